import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from importers.oracle import compiled, tool

import ptc_contracts as ptc
from ptc_contracts.importers import entries, inference
from ptc_contracts.importers.catalogue import Definition

from support import Played, call, contract, outputs_in, program

FIND = [tool("find")]
STAGE = """
include: tools.yaml
stages:
  count:
    mode: program
    goal: Count.
    tools: [find]
    output: {n: integer}
    ensure:
      counted: output.n == len(calls.find[0].result.%s)
"""


@pytest.fixture
def infer(bring):
    def run(*samples, tools=FIND):
        Path("sample.jsonl").write_text("\n".join(map(json.dumps, samples)))
        return bring(tools, "--sample", "find=sample.jsonl")

    return run


def returns():
    return " ".join(Path("tools.yaml").read_text().partition("returns:")[2].split())


def text(value, **more):
    return {"content": [{"type": "text", "text": json.dumps(value)}]} | more


def test_a_tool_with_no_output_schema_gets_a_type_before_a_program_may_call_it(bring, infer):
    bring(FIND)
    with pytest.raises(ptc.ContractError, match="missing-returns"):
        contract(STAGE % "items")
    infer({"items": []})
    with pytest.raises(ptc.ContractError, match="unknown-field"):
        contract(STAGE % "rows")
    played = Played(contract(STAGE % "items"), [[program(), call("find", {}, "p1")]], {"find": lambda: {"rows": []}})
    assert outputs_in(played.guard.request())[0]["tool_error"]["code"] == "invalid-result"


@pytest.mark.parametrize(
    ("samples", "written"),
    [
        ([{"a": 10, "b": None}, {"a": 1.5, "b": "x", "c": True}], "a: number b: string | null c?: boolean"),
        ([{"a": None, "b": [], "c": {}}], "a: any b: list<any> c: map<any>"),
        ([[], [{"id": "a"}, {"id": 1}]], "list<FindResult> types: FindResult: id: string | number"),
        ([{"A-104": 1, "ada@example.com": 2}], "map<number>"),
        ([{"sha256": "x", "line2": "y", "url": "z"}], "sha256: string line2: string url: string"),
        ([text({"a": "x"})], "a: string"),
        ([{"jsonrpc": "2.0", "id": 1, "result": text(["x"], isError=False)}], "list<string>"),
        ([text("other", structuredContent={"a": 1})], "a: number"),
        ([text({"a": 1}, structuredContent={"result": '{"a": 1}'})], "a: number"),
        ([{"content": [{"type": "text", "text": "42"}]}], "string"),
        ([{"content": [{"type": "paragraph"}]}], "content: list<FindContentItem> types: FindContentItem: type: string"),
        ([json.loads('{"a":' * 50 + "1" + "}" * 50)], "a: " * 9 + "any"),
        ([{"content": "a page", "id": 1}], "content: string id: number"),
    ],
)
def test_what_samples_show(infer, samples, written):
    assert (infer(*samples).status, returns()) == (0, written)


def test_an_inferred_type_lasts_widens_and_can_be_started_again(bring, infer):
    infer({"units": 1, "secret": "hunter"})
    assert (bring(FIND, "--check").status, bring([tool("find", {"a": {"type": "string"}})]).status) == (0, 0)
    assert "+ returns.qty: optional field added" in infer({"units": 1, "qty": 2}).out
    assert returns() == "units: number secret?: string qty?: number"
    assert "hunter" not in Path("tools.lock.json").read_text()
    Path("tools.yaml").write_text(Path("tools.yaml").read_text().partition("    returns:")[0])
    infer({"qty": 2})
    assert returns() == "qty: number"


def test_samples_do_not_overwrite_an_edited_type(infer):
    infer({"units": 1})
    Path("tools.yaml").write_text(Path("tools.yaml").read_text().replace("number", "integer"))
    assert (infer({"units": 2}).status, infer({"qty": 2}).status, returns()) == (0, 1, "units: integer")


def test_an_output_schema_that_upstream_adds_replaces_the_inferred_type_and_says_so(bring, infer):
    infer({"units": 1})
    done = bring([tool("find", outputSchema={"type": "object", "properties": {"qty": {"type": "integer"}}})])
    assert ("- returns.units" in done.out, [*compiled()[0].tools["find"].returns["properties"]]) == (True, ["qty"])


def test_a_failure_is_no_sample(infer):
    done = infer(text("no such order", isError=True))
    assert (done.status, "is a failure, not a sample" in done.err) == (2, True)


VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "x"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "type", "1234", "b?", ""]), inner)
    ),
    max_leaves=8,
)


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_every_sample_fits_its_type_whole(samples):
    outline = inference.widened(inference.widened(None, samples[:1]), samples[1:])
    found = entries.entry("t", Definition(name="t", effect="read", inferred=outline), {}).tool
    assert all(found.returns.validator.accepts(each) for each in samples)
