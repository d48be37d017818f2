import json

import pytest

import ptc_contracts as ptc
from ptc_contracts.evaluation import read_cases
from ptc_contracts.harness.matching import differences

from support import contract, example

SHAPE = "{n: number, at: datetime, note: string, ok: any, counts: map<integer>, rows: list<Row>}"
ACTUAL = {
    "n": 0.1 + 0.2,
    "at": "2027-01-01T01:00:00+01:00",
    "note": "free text",
    "ok": True,
    "counts": {"a": 1, "b": 2},
    "rows": [{"id": 1, "tags": ["x", "y"], "by": {"k": 1}}, {"id": 2, "tags": [], "by": {}}],
}


@pytest.mark.parametrize(
    ("expected", "any_order", "right"),
    [
        ({"n": 0.3, "at": "2027-01-01T00:00:00Z"}, False, True),
        ({"n": 0.31}, False, False),
        ({"ok": 1}, False, False),
        ({"note": None}, False, False),
        ({"counts": {"a": 1}}, False, False),
        ({"rows": [{"id": 1}, {"id": 2}]}, False, True),
        ({"rows": [{"id": 2}, {"id": 1}]}, False, False),
        ({"rows": [{"id": 2, "tags": []}, {"id": 1, "tags": ["y", "x"]}]}, True, True),
        ({"rows": [{"id": 1, "tags": []}, {"id": 2, "tags": ["y", "x"]}]}, True, False),
        ({"rows": [{"id": 1, "by": {}}, {"id": 2, "by": {}}]}, True, False),
        ({"rows": [{"id": 1}, {"id": 1}]}, True, False),
        ({"rows": [{"id": 1}]}, True, False),
        ({"rows": []}, False, False),
    ],
)
def test_an_output_is_compared_in_the_fields_that_are_expected(expected, any_order, right):
    types = "types: {Row: {id: integer, tags: list<string>, by: map<integer>}}"
    type = contract(f"{types}\nstages: {{s: {{mode: direct, goal: g, output: {SHAPE}}}}}").checked.outputs["s"].type
    assert (not list(differences(expected, ACTUAL, type, ("output",), partial=True, any_order=any_order))) == right


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"tools": {"rerun_build": [{"fault": "Crash"}]}}, "a fault is `transient`"),
        ({"expected": {}}, "did you mean `expect`?"),
        ({"id": "first"}, "an earlier case has this id"),
        ({"input": {"repos": []}}, "the input does not fit"),
        ({"expect": {"output": {"totl": 1}}}, "has no field `totl`"),
        ({"expect": {"stages": {"summarize": {"total": "3"}}}}, "the contract has `integer` there"),
        ({"expect": {"stages": {"summarize": {"total": None}}}}, "is null, but the contract has `integer`"),
        ({"expect": {"stages": {"summarise": {}}}}, "did you mean `summarize`?"),
        ({"expect": {"answer": "All pass."}}, '{"mention"'),
        ({"expect": {"calls": {"get_build_status": [{"rep": "a"}]}}}, "has no field `rep`"),
        ({"expect": {"writes": {"get_build_status": []}}}, "is a read"),
        ({"tools": {"rerun_build": [{}]}}, "needs exactly one of `result`, `error`"),
        ({"tools": {"rerun_build": [{"result": {}}]}}, "build_id"),
    ],
)
def test_a_faulty_case_is_named_with_its_fault(tmp_path, more, said):
    first = {"id": "first", "input": {"repos": ["a"]}}
    (tmp_path / "c.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(first | {'id': 'second'} | more)}\n")
    with pytest.raises(ptc.InputError, match="case 2") as raised:
        read_cases(tmp_path / "c.jsonl", example("build_status").checked)
    assert said in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_json_list_saved_on_windows_is_read_and_an_optional_field_may_be_expected_absent(tmp_path, encoding):
    source = contract("stages: {s: {mode: direct, goal: g, output: {note?: string}}}")
    written = [
        {"id": 7, "description": None, "expect": {"output": {"note": None}}},
        {"metadata": {"by": "é"}, "approve": True},
    ]
    (tmp_path / "c.json").write_text(json.dumps(written, indent=2), encoding=encoding, newline="\r\n")
    assert [case.id for case in read_cases(tmp_path / "c.json", source.checked)] == ["7", "#2"]


def test_a_copy_of_a_case_is_no_further_evidence(tmp_path):
    (tmp_path / "c.jsonl").write_text("\n".join(json.dumps({"id": n, "input": {"repos": ["a"]}}) for n in (1, 2)))
    with pytest.raises(ptc.InputError, match="repeats case 1"):
        read_cases(tmp_path / "c.jsonl", example("build_status").checked)
