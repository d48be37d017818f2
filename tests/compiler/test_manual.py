"""The manual's reference pages list everything that exists, and what they show does what they say."""

import ast
import inspect
import json
import re
from typing import get_args

import pytest
from docs.pages import blocks

import ptc_contracts as ptc
from ptc_contracts.compiler.includes import contract_format
from ptc_contracts.compiler.pipeline import check
from ptc_contracts.evaluation.cases import Case, Expect
from ptc_contracts.loop import timeline
from ptc_contracts.runner.api import HostOptions, ResumeOptions, RunOptions

from support import ROOT, compiled, contract

LANGUAGE, API, SCENARIOS = (
    (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("language.md", "api.md", "scenarios.md")
)


def table(page, header):
    """The code in each cell of each row."""
    rows = page.split(f"\n{header}\n")[1].split("\n\n")[0].splitlines()[1:]
    cells = (re.split(r"(?<!\\)\|", row)[1:-1] for row in rows)
    return [[re.findall("`(.+?)`", cell.replace("\\|", "|")) for cell in row] for row in cells]


def listed(page, heading):
    """The names in the first column of a section's tables, apart from the functions of `ptc`."""
    section = page.split(f"# {heading}\n")[1].split("\n#")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    return set(re.findall(r"`(?:await )?(?!ptc\.)([\w.]+)(?:\(.*?\))?`", first_cells))


def keys(schema):
    return set(schema["properties"])


@pytest.mark.parametrize("page", ["language.md", "tool-kinds.md"])
def test_every_contract_compiles_without_a_warning(page, tmp_path):
    for language, marks, text in blocks(ROOT / "docs" / page):
        if language == "yaml":
            file = tmp_path / marks.get("title", "stage.yaml")
            if "stages:" in text and not text.startswith("ptc:"):
                text = f"ptc: 1\nname: fragment\n{text}"
            file.write_text(text, encoding="utf-8")
            assert check(file).diagnostics == []


def test_every_key_of_a_contract_is_listed():
    schema = contract_format().schema
    parts = schema["$defs"]
    expected = {
        "Top level": keys(schema),
        "Request": keys(parts["request"]),
        "Chats": keys(schema["properties"]["chat"]["properties"]["budget"]),
        "Tools": keys(parts["tool"]),
        "Stages": keys(parts["stage"]),
        "A tool in a stage": keys(parts["use"]) | keys(parts["use"]["properties"]["once_per"]),
        "Answer": keys(parts["answer"]),
        "Budget": keys(parts["budget"]),
    }
    assert {heading: listed(LANGUAGE, heading) for heading in expected} == expected
    assert [key for key in contract_format().homes if f"`{key}`" not in LANGUAGE] == []


@pytest.mark.parametrize(("heading", "part"), [("Tools", "tool"), ("Stages", "stage"), ("Budget", "budget")])
def test_the_defaults_are_those_of_the_schema(heading, part):
    section = LANGUAGE.split(f"# {heading}\n")[1].split("\n#")[0]
    shown = dict(re.findall(r"^\| `(\w+)`.*\| (.+) \|$", section, re.MULTILINE))
    properties = contract_format().schema["$defs"][part]["properties"]
    defaults = {key: json.dumps(each["default"]).strip('"') for key, each in properties.items() if "default" in each}
    assert {key: re.sub("[`,]", "", shown[key]) for key in defaults} == defaults


def test_every_key_of_a_scenario_and_a_case_is_listed():
    schema = json.loads((ROOT / "grammar/scenario.schema.json").read_text(encoding="utf-8"))
    parts = schema["$defs"]
    expected = {
        "Top level": keys(schema),
        "Fixtures": keys(parts["fixtures"]["items"]),
        "Moves": keys(parts["move"]),
        "Approvals": keys(parts["answers"]["items"]),
        "Expectations": keys(parts["expect"]),
        "Chats": keys(schema["properties"]["chat"]["items"]),
        "Cases": {*Case.__struct_fields__, *(f"expect.{key}" for key in Expect.__struct_fields__)} - {"expect"},
    }
    assert {heading: listed(SCENARIOS, heading) for heading in expected} == expected


def test_every_option_and_field_of_the_api_is_listed():
    errors = (getattr(ptc, name) for name in ptc.__all__ if name != "PtcError")
    expected = {
        "Options": RunOptions.__optional_keys__,
        "Resume": ResumeOptions.__optional_keys__ - HostOptions.__optional_keys__,
        "Chat": {name for name in vars(ptc.Chat) if not name.startswith("_")} | {"id", "journal"},
        "Call": set(ptc.Call.__struct_fields__),
        "Wrap and verify": inspect.signature(ptc.wrap).parameters.keys()
        - {"client", *inspect.signature(ptc.verify).parameters},
        "Result": {*ptc.Result.__struct_fields__, "resumable", "to_dict"},
        "StageResult": set(ptc.StageResult.__struct_fields__),
        "Usage": set(ptc.Usage.__struct_fields__),
        "Updates": set(get_args(timeline.Kind)),
        "Exceptions": {each.__name__ for each in errors if isinstance(each, type) and issubclass(each, Exception)},
    }
    assert {heading: listed(API, heading) for heading in expected} == expected


def test_what_is_listed_for_a_contract_and_a_guard_exists():
    loaded = ptc.load(ROOT / "examples/inventory/stage.yaml")
    assert listed(API, "Contract") <= set(dir(loaded))
    assert listed(API, "Guard") <= set(dir(loaded.guard({"sku": "a"})))


def test_the_data_of_each_update_is_listed():
    shown = {kind: set(data) for [kind], _, data in table(API, "| Kind | What happened | Keys of `data` |")}
    calls = (node for node in ast.walk(ast.parse(inspect.getsource(timeline))) if isinstance(node, ast.Call))
    made = [call for call in calls if ast.unparse(call.func) == "self._update" and type(call.args[0]) is ast.Constant]
    assert made
    for call in made:
        assert {keyword.arg for keyword in call.keywords if keyword.arg} <= shown[call.args[0].value]


def test_every_environment_variable_is_listed():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r'environ\.get\("(\w+)"', source)) <= listed(API, "Environment variables")


def test_every_type_compiles():
    shown = [code for row in table(LANGUAGE, "| Type | Values |") for code in row[0]]
    assert len(shown) > 20
    contract("types:\n" + "".join(f"  T{index}: {code}\n" for index, code in enumerate(shown)))


@pytest.mark.parametrize("row", table(LANGUAGE, "| Written | YAML would | Error | Write |"))
def test_each_trap_gets_its_error_and_each_fix_compiles(row):
    [written], _, [code], [fix] = row
    start = "ptc: 1\nname: x\ntools: {t: {effect: read, args: {force: boolean, n: number, tag: string}}}\n"
    start += "stages:\n  s:\n    mode: direct\n    goal: Go.\n    tools:\n      t:\n        "
    assert [each.code for each in compiled(start + written).diagnostics] == [code]
    assert compiled(start + fix).diagnostics == []
