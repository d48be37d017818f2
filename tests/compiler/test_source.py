import pytest

import ptc_contracts as ptc
from ptc_contracts.compiler import emit
from ptc_contracts.compiler.pipeline import check
from ptc_contracts.util import limits

from support import EXAMPLES, Played, call, compiled, contract, emitted, message, program

GERMAN_AND_CHINESE = """
input: {größen: list<string>}
types: {状态: enum<有货 | 缺货>}
tools:
  stock: {description: 查询库存, effect: read, args: {größe: string}, returns: {状态: 状态}}
stages:
  prüfung:
    mode: program
    goal: Prüfe jede Größe.
    tools: {stock: {allow: args.größe in input.größen}}
    output: {缺货: list<string>}
    ensure:
      vollständig: same(calls.stock[*].args.größe, input.größen)
      正确: same(output.缺货, [c.args.größe for c in calls.stock if c.result.状态 == "缺货"])
    answer: {mention: output.缺货}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_how_a_file_was_saved_changes_nothing(tmp_path, encoding, newline):
    original = EXAMPLES / "refunds/stage.yaml"
    (tmp_path / "stage.yaml").write_text(original.read_text(), encoding=encoding, newline=newline)
    assert emit.files(ptc.load(tmp_path / "stage.yaml").checked) == emit.files(ptc.load(original).checked)


def test_a_legacy_encoding_is_named_not_guessed(tmp_path):
    (tmp_path / "stage.yaml").write_bytes("ptc: 1\nname: Größe\n".encode("cp1252"))
    with pytest.raises(ptc.InputError, match=r"stage.yaml:2: .* save the file as UTF-8"):
        ptc.load(tmp_path / "stage.yaml")


def test_contracts_work_in_any_script():
    found = contract(GERMAN_AND_CHINESE)
    turns = [[program(), call("stock", {"größe": "大号"}, "p1")], [emitted({"缺货": ["大号"]}), message("大号已售完")]]
    assert found.warnings == ()
    assert "Prüfe jede Größe." in found.prompt()
    assert (
        Played(found, turns, {"stock": lambda größe: {"状态": "缺货"}}, {"größen": ["大号"]}).result.status
        == "completed"
    )


def test_yaml_does_not_turn_names_into_values():
    found = contract("""
        request: {store: no, metadata: {v: 1.10}, seed: 1e3}
        tools:
          on:
            effect: read
            parameters:
              type: object
              properties: {no: {type: string, enum: [no, 1e3, 010]}, 1e3: {type: [string, null]}}
              required: [no, 1e3]
        stages:
          no: {mode: direct, goal: yes, tools: [on], handoff: [{to: 1e3}]}
          1e3: {mode: direct, goal: 2027-01-02}
    """)
    plan = found.checked.plan
    assert found.stages == ["no", "1e3"]
    assert plan.stages["no"].request == {"store": False, "metadata": {"v": "1.10"}, "seed": 1000}
    assert plan.tools["on"].parameters["required"] == ["no", "1e3"]
    assert plan.tools["on"].parameters["properties"] == {
        "no": {"type": "string", "enum": ["no", "1e3", "010"]},
        "1e3": {"type": ["string", "null"]},
    }


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('{type: [string, "null"], enum: [010, 1.10, true, null]}', {"enum": ["010", "1.10", "true", None]}),
        ("{type: string, default: 1.10, description: null, format: ~}", {"default": "1.10"}),
        ("{type: string, oneOf: [{const: 010}]}", {"oneOf": [{"const": "010"}]}),
        ("{type: [string, integer], enum: [1, '1']}", {"enum": [1, "1"]}),
        ("{type: object, dependentRequired: {a: [1e3]}}", {"dependentRequired": {"a": ["1e3"]}}),
        ("{type: string, description: 'null', maxLength: 5.0}", {"description": "null", "maxLength": 5}),
    ],
)
def test_a_pasted_schema_is_read_by_its_type(written, meant):
    schema = contract(f"input_schema: {written}\ntypes: {{T: string}}").checked.plan.input
    assert schema == meant | {"type": schema["type"]}


def test_null_for_a_text_is_the_same_as_leaving_it_out():
    plan = contract("""
        tools: {t: {effect: read, description: null, namespace: ~}}
        stages: {one: {mode: direct, goal: Go., model: null, on_failure: null}}
    """).checked.plan
    assert (plan.tools["t"].description, plan.tools["t"].namespace) == ("", None)
    assert (plan.stages["one"].model, plan.stages["one"].on_failure) == ("gpt-5.6-terra", None)


def test_a_comment_may_follow_a_whole_type():
    types = contract("""
        input:
          a: enum<x/y | z>  # either
          b: /[/'<]+/ "it's <odd"  # a pattern
        types: {T: string}
    """).checked.plan.input["properties"]
    assert (types["a"]["enum"], types["b"]["description"]) == (["x/y", "z"], "it's <odd")


def test_a_file_of_another_kind_gets_one_error():
    guard = emit.files(ptc.load(EXAMPLES / "refunds/stage.yaml").checked)["guard.json"]
    assert [each.message for each in compiled(guard).diagnostics] == ["this is a compiled contract"]
    assert len(compiled('{"repos": [], "user_id": 1}').diagnostics) == 1


def test_brackets_comments_and_anchors_are_read_as_meant():
    found = contract("""
        input: {ids: list<string>}
        stages:
          one: &stage
            mode: direct
            goal: Say it.  # to the point
            let:
              both: [x + x for x in input.ids]  # a comprehension
            answer:
              mention: [both, 1]
            handoff: [{to: two}]
          two:
            <<: *stage
            handoff: []
    """)
    two = found.checked.plan.stages["two"]
    assert (two.goal, two.let, two.answer.mention) == (
        "Say it.",
        {"both": "[x + x for x in input.ids]"},
        ("[both, 1]",),
    )


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)),
        "a: " + "[" * 200_000,
        "".join(" " * n + "a:\n" for n in range(500)),
        "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500)),
    ],
    ids=["alias bomb", "brackets", "indentation", "alias chain"],
)
def test_bombs_are_refused(text):
    assert [each.code for each in compiled(text).diagnostics] == ["too-large"]


RULE = "ptc: 1\nname: x\nstages:\n  s:\n    mode: direct\n    goal: Go.\n    ensure:\n      r: "


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("ptc: 1\n" + "".join(f"k{n}: 1\n" for n in range(1100)), 1001),
        ("types:\n" + "".join(f"  T{n}: 'a b'\n" for n in range(1100)), 1001),
        ("ptc: 1\nname: x\nstages:\n" + "".join(f"  s{n}: {{mode: direct, goal: Go.}}\n" for n in range(1001)), 1),
        (RULE + "(1 < " * 28 + "2" + " < 3)" * 28, 1),
        ("types:\n  T: a " + "/[ enum<" * 100_000 + " # a comment", 1),
    ],
    ids=["keys", "types", "stages", "chained comparisons", "type"],
)
def test_checking_stops_at_a_limit(text, count):
    found = compiled(text).diagnostics
    assert (len(found), found[-1].code) == (count, "too-large")


def test_a_huge_file_is_refused(tmp_path):
    (tmp_path / "stage.yaml").write_bytes(b" " * (limits.CONTRACT_BYTES + 1))
    with pytest.raises(ptc.InputError, match="larger than the limit"):
        ptc.load(tmp_path / "stage.yaml")


@pytest.mark.parametrize("text", ["", "just text", "- a", "a: &x [*x]", "a: 1\n---\nb: 2", "a: \x01", "? [a]\n: b"])
def test_what_is_no_contract_is_an_error(text):
    assert compiled(text).contract is None


def diagnose(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.yaml").write_text(text)
    return [(each.code, each.span.file[-6:], each.span.text) for each in check(folder / "a.yaml").diagnostics]


def test_a_file_may_be_included_along_two_paths(tmp_path):
    files = {"b": "include: d.yaml", "c": "include: d.yaml", "d": "types: {T: string}"}
    assert diagnose(tmp_path, a="include: [b.yaml, c.yaml]\ntypes: {U: T}", **files) == []


def test_a_mistake_in_an_included_file_points_into_it(tmp_path):
    found = diagnose(tmp_path, a="include: b.yaml\ntypes: {T: string}", b="types: {T: date, U: list<V>}")
    assert found == [("duplicate-name", "b.yaml", "T"), ("unknown-type", "b.yaml", "V")]


def test_an_empty_included_file_is_one_error(tmp_path):
    assert diagnose(tmp_path, a="include: b.yaml\ntypes: {U: T}", b="") == [("invalid-value", "b.yaml", "")]


def test_an_include_cycle_is_refused(tmp_path):
    assert diagnose(tmp_path, a="include: b.yaml", b="include: [./a.yaml]") == [("include-cycle", "b.yaml", "./a.yaml")]
