"""Everything that docs/language.md and docs/rules.md show must compile, and do what they say."""

import json
import re

import pytest
import yaml

from ptc_contracts.compiler.includes import contract_format
from ptc_contracts.compiler.pipeline import check
from ptc_contracts.expr.mentions import Text

from support import ROOT, compiled, contract

LANGUAGE, RULES = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("language.md", "rules.md"))
ORDERS = [
    {"status": "open", "placed_at": "2027-01-01T09:00:00Z", "total": 0.3, "lines": [{"price": 0.1, "units": 3}]},
    {"status": "shipped", "placed_at": "2027-01-02T09:00:00Z", "total": 9, "lines": [{"price": 9, "units": 1}]},
]
HONEST = {
    "input": {"ids": ["A-1", "A-2"], "today": "2027-01-31", "limit": 50},
    "context": {"region": "us"},
    "calls.get_order": [{"args": {"id": f"A-{n}"}, "result": order} for n, order in enumerate(ORDERS, 1)],
    "calls.list_stock": [{"args": {}, "result": {"next": "2"}}, {"args": {"cursor": "2"}, "result": {"next": None}}],
    "calls.refund": [],
    "errors.get_order": [],
    "args": {"id": "A-2", "amount": 9},
    "answer": "A-1 is late. The total is $9.30.",
    "output": {
        "count": 2,
        "total": 9.3,
        "largest": [{"id": "A-2", "total": 9}, {"id": "A-1", "total": 0.3}],
        "by_status": {"open": 1, "shipped": 1},
        "late": ["A-1"],
        "lost": [],
    },
}
LYING = HONEST | {
    "calls.list_stock": HONEST["calls.list_stock"][:1],
    "args": {"id": "A-2", "amount": 10},
    "answer": "A-2 is late.",
    "output": HONEST["output"] | {"count": 3, "largest": [{"id": "A-1", "total": 9}], "lost": ["A-2"]},
}


def blocks(page):
    return re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)


def table(page, header):
    """The code in each cell of each row."""
    rows = page.split(f"\n{header}\n")[1].split("\n\n")[0].splitlines()[1:]
    cells = (re.split(r"(?<!\\)\|", row)[1:-1] for row in rows)
    return [[re.findall("`(.+?)`", cell.replace("\\|", "|")) for cell in row] for row in cells]


def review(fragment):
    """The contract of rules.md, with more keys for its stage."""
    whole = yaml.load(blocks(RULES)[0], yaml.CSafeLoader)
    stage = whole["stages"]["review"]
    stage |= {key: stage.get(key, {}) | value for key, value in fragment.items()}
    return compiled(json.dumps(whole))


def stage_with(fragment):
    found = review(fragment)
    assert [each.render() for each in found.diagnostics if each.severity == "error"] == []
    return found.contract.stages["review"]


def test_every_contract_compiles_without_a_warning(tmp_path):
    for text in blocks(LANGUAGE):
        file = tmp_path / (text.split()[1] if text.startswith("#") else "stage.yaml")
        file.write_text(text, encoding="utf-8")
        assert check(file).diagnostics == []
    assert compiled(blocks(RULES)[0]).contract


def test_every_key_is_in_a_table():
    schema = contract_format().schema
    names = {"Request": "request", "Tools": "tool", "Stages": "stage", "A tool in a stage": "use", "Budget": "budget"}
    for heading, part in [("Top level", schema), *((title, schema["$defs"][name]) for title, name in names.items())]:
        section = LANGUAGE.split(f"# {heading}\n")[1].split("\n#")[0]
        first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        assert set(re.findall(r"`(\w+)`", first_cells)) == part["properties"].keys(), heading
    assert [key for key in contract_format().homes if f"`{key}`" not in LANGUAGE] == []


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


def test_every_form_compiles():
    shown = [code for row in table(RULES, "| Form | Examples |") for code in row[1]]
    assert len(stage_with({"let": {f"v{n}": code for n, code in enumerate(shown)}}).spec.let) > 25


@pytest.mark.parametrize("rule", [code for row in table(RULES, "| | Each of these is true |") for code in row[1]])
def test_each_truth_holds(rule):
    assert stage_with({"ensure": {"rule": rule}}).ensure["rule"].test(dict(HONEST))


@pytest.mark.parametrize("row", table(RULES, "| Refused | Write |"))
def test_each_slip_is_refused_and_each_fix_compiles(row):
    [slip], [fix] = row
    assert [each.code for each in review({"ensure": {"rule": slip}}).diagnostics] == ["type-mismatch"]
    assert stage_with({"ensure": {"rule": fix}}).ensure["rule"].test(dict(HONEST))


@pytest.mark.parametrize("recipe", blocks(RULES)[1:], ids=range(len(blocks(RULES)) - 1))
def test_each_recipe_passes_the_truth_and_catches_a_lie(recipe):
    stage = stage_with(yaml.safe_load(recipe))
    rules = [*stage.ensure.values(), *stage.answer_ensure.values(), *filter(None, [stage.uses["refund"].allow])]
    assert [rule.source for rule in rules if rule.objection(dict(HONEST))] == []
    assert any(rule.objection(dict(LYING)) for rule in rules)


@pytest.mark.parametrize("row", table(RULES, "| Value | Found in | Not found in |"))
def test_mentions_are_found_as_shown(row):
    [value], found, absent = row
    assert [text for text in found + absent if not Text(text).missing(json.loads(value))] == found
