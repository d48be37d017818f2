import json
import os
import subprocess
import sys

import jsonschema
import pytest

import ptc_contracts as ptc
from ptc_contracts.compiler import emit
from ptc_contracts.compiler.includes import contract_format

from support import EXAMPLES, contract, example, shared

NAMES = sorted(path.parent.name for path in EXAMPLES.glob("*/stage.yaml"))


@pytest.mark.parametrize("name", NAMES)
def test_requests_fit_the_apis_schema(name):
    wire = json.loads(shared("data/openai-responses.wire.schema.json").read_text(encoding="utf-8"))
    for request in example(name).setup(None, None).requests.values():
        jsonschema.validate(request, {"$defs": wire["$defs"], "$ref": "#/$defs/CreateResponse"})


@pytest.mark.parametrize("name", NAMES)
def test_guard_json_loads_without_the_yaml(tmp_path, name):
    files = emit.files(example(name).checked)
    emit.write(tmp_path, files)
    assert emit.files(ptc.load(tmp_path / "guard.json").checked) == files


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('"format": 2', '"format": 3', "upgrade ptc-contracts"),
        ("output.total ==", "output.totl ==", "no field `totl`"),
        ('"to": "rerun"', '"to": "elsewhere"', "no stage is named"),
        ('"allow"', '"alow"', "unknown field `alow`"),
        ('"type": "integer"', '"type": "int"', "not valid JSON Schema"),
    ],
)
def test_an_edited_guard_json_is_checked_again(tmp_path, old, new, error):
    (tmp_path / "guard.json").write_text(emit.files(example("build_status").checked)["guard.json"].replace(old, new))
    with pytest.raises(ptc.InputError, match=error):
        ptc.load(tmp_path / "guard.json")


def test_output_does_not_depend_on_the_hash_seed(tmp_path):
    for seed in "12":
        command = [sys.executable, "-m", "ptc_contracts", "compile", EXAMPLES / "expense_audit/stage.yaml", "-o", seed]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / seed).rglob("*.*")} for seed in "12")
    assert one == two


def test_prompts_of_one_mode_share_their_beginning():
    first, second = (example(name).prompt() for name in ("inventory", "refunds"))
    assert first.partition("# Stage")[0] == second.partition("# Stage")[0]


def test_an_authors_text_stays_text():
    prompt = contract("""
        input:
          a: 'string "``` {{ 7 * 7 }}"'
        stages:
          one:
            mode: direct
            goal: "{{ 7 * 7 }} {% raw %}"
            ensure:
              r: answer != "`a  b`"
    """).prompt()
    assert "{{ 7 * 7 }} {% raw %}" in prompt
    assert "````ts\n" in prompt
    assert '`` answer != "`a  b`" ``' in prompt


def test_a_bound_argument_is_not_offered():
    assert "tenant" not in json.dumps([example("refunds").tools(), example("refunds").prompt()])


def test_namespaces_group_their_tools_and_deferral_adds_search():
    tools = contract("""
        namespaces: {ship: Shipping.}
        tools: {eta: {effect: read, namespace: ship, defer: true}, other: {effect: read}}
    """).tools()
    assert [tool["type"] for tool in tools] == ["namespace", "function", "tool_search"]
    assert [(tool["name"], tool["defer_loading"]) for tool in tools[0]["tools"]] == [("eta", True)]


def test_every_key_has_hover_text():
    schema = contract_format().schema
    keys = [part for each in (schema, *schema["$defs"].values()) for part in each.get("properties", {}).values()]
    assert all(part.get("description") for part in keys)


USER_CODE = """
import ptc_contracts as ptc
from contract_types import GetBuildStatusResult, Handlers, RerunBuildResult, outputs
import odd

class Good:
    async def get_build_status(self, repo: str) -> GetBuildStatusResult:
        return {"repo": repo, "status": "passed", "failed_tests": []}
    def rerun_build(self, repo: str, idempotency_key: str = "") -> RerunBuildResult:
        return {"build_id": 1}  # wrong

class Bad(Good):
    def rerun_build(self, name: str) -> RerunBuildResult:  # type: ignore[override]
        return {"build_id": ""}

good: Handlers = Good()
bad: Handlers = Bad()  # wrong
result = ptc.run(ptc.load("guard.json"), handlers=good)
total: str = outputs(result)["summarize"]["total"]  # wrong

import dataclasses, datetime, decimal, enum, pydantic, typed

class Size(enum.Enum):
    BIG = "big"
class Box(pydantic.BaseModel):
    n: int
@dataclasses.dataclass
class Row:
    n: int

class Typed:
    def pack(self, size: Size, day: datetime.date, box: Box, cost: decimal.Decimal, note: str | None) -> Box:
        return box
    async def rows(self, sizes: set[Size]) -> list[Row]:
        return []

class Mistyped(Typed):
    def pack(self, size: Size, day: str, box: Box, cost: float, note: int) -> Box:  # type: ignore[override]
        return box

fine: typed.Handlers = Typed()
mistyped: typed.Handlers = Mistyped()  # wrong
"""
TYPED = """
types: {Box: {n: integer}}
tools:
  pack:
    effect: read
    args: {size: enum<big>, day: date, box: Box, cost: number, note: string | null}
    returns: Box
  rows: {effect: read, args: {sizes: list<enum<big>>}, returns: list<Box>}
"""
ODD = """
types: {Result: {next?: Result, list: list<string>, 1st: any}}
tools:
  get-it: {effect: read, returns: Result}
  from_to: {effect: read, args: {from: date, self?: map<integer>}, returns: list<Result>}
"""


def test_mypy_checks_handlers_and_results_against_the_stubs(tmp_path):
    from mypy import api

    emit.write(tmp_path, emit.files(example("build_status").checked))
    (tmp_path / "odd.py").write_text(emit.files(contract(ODD).checked)["contract_types.py"])
    (tmp_path / "typed.py").write_text(emit.files(contract(TYPED).checked)["contract_types.py"])
    (tmp_path / "user.py").write_text(USER_CODE)
    report, _, _ = api.run(["--strict", str(tmp_path / "user.py")])
    wrong = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert wrong == {number for number, line in enumerate(USER_CODE.splitlines(), 1) if line.endswith("# wrong")}
