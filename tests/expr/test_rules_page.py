"""Everything that docs/rules.md shows must compile, and do what it says."""

import json
import re

import pytest
import yaml

from ptc_contracts.expr import javascript
from ptc_contracts.util.diagnostics import WARNINGS

from support import ROOT, compiled

PAGE = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
[FIRST_RECIPE, *_] = re.findall(r"^ptc: 1.*?(?=```)", PAGE, re.DOTALL | re.MULTILINE)
ORDER = {"status": "open", "placed_at": "2027-01-01T09:00:00Z", "lines": [{"sku": "a", "price": 0.1, "units": 3}]}
SCOPE = {
    "input": {"ids": ["A-1"], "today": "2027-01-31"},
    "calls.get_order": [{"args": {"id": "A-1"}, "result": ORDER}],
    "output": {"total": 0.3, "by_status": {"open": 1}, "late": ["A-1"]},
}


def rows(header):
    """The code in each cell of each row, of every table with this header."""
    lines = [line for table in PAGE.split(f"\n{header}\n")[1:] for line in table.split("\n\n")[0].splitlines()[1:]]
    assert lines
    return [[re.findall("`(.+?)`", cell) for cell in line.split("|")[1:-1]] for line in lines]


def code_in_bullets(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n#")[0]
    bullets = re.findall(r"^- .*(?:\n  .*)*", section, re.MULTILINE)
    assert bullets
    return re.findall("`(.+?)`", "\n".join(bullets))


def first_recipe_with(rule):
    whole = yaml.load(FIRST_RECIPE, yaml.CSafeLoader)
    whole["stages"]["summarize"]["ensure"]["shown"] = rule
    return compiled(json.dumps(whole))


def holds(rule):
    return first_recipe_with(rule).contract.stages["summarize"].ensure["shown"].test(dict(SCOPE))


def test_every_form_has_a_value():
    shown = [code for row in rows("| Form | Examples |") for code in row[1]]
    assert holds(" and ".join(f"len([{code}]) == 1" for code in shown))


@pytest.mark.parametrize("rule", code_in_bullets("Numbers and money") + code_in_bullets("Other values"))
def test_each_truth_holds(rule):
    assert holds(rule)


@pytest.mark.parametrize("row", rows("| Refused | Write |"))
def test_each_slip_is_refused_and_each_fix_holds(row):
    [slip], [fix] = row
    assert [each.code for each in first_recipe_with(slip).diagnostics] == ["type-mismatch"]
    assert holds(fix)


def test_the_warnings_that_it_explains_exist():
    explained = set(re.findall(r"^- \*\*`(.+?)`", PAGE, re.MULTILINE))
    assert explained
    assert explained <= WARNINGS.keys()


def test_it_shows_the_rounding_function_of_the_prompt():
    assert f"```js\n{javascript.ROUND}\n```" in PAGE
