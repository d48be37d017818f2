"""The tables and fragments of the guide to answers, and the tutorial's warnings, are true."""

import json
import re
import textwrap

import pytest
from answers.shop import after_calls

from ptc_contracts.expr.grounding import Sources
from ptc_contracts.expr.mentions import Text

from support import ROOT, compiled

ANSWERS = (ROOT / "docs/guides/check-answers.md").read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}[^\n]*\n(.*?)```", page, re.DOTALL)


def table(header):
    """The code in each cell of each row."""
    rows = ANSWERS.split(f"\n{header}\n")[1].split("\n\n")[0].splitlines()[1:]
    return [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:-1]] for row in rows]


@pytest.mark.parametrize("row", table("| Accepted | Source | Answer |"))
def test_each_figure_is_accepted(row):
    _, [source], answers = row
    assert [text for text in answers if Sources((json.loads(source),)).ungrounded(text)] == []


@pytest.mark.parametrize("row", table("| Value | Found in | Not found in |"))
def test_mentions_are_found_as_shown(row):
    [value], found, absent = row
    assert [text for text in found + absent if not Text(text).missing(json.loads(value))] == found


@pytest.mark.parametrize("row", table("| Hole | Gives |"))
def test_each_hole_gives_its_text(row):
    holes, [text] = row
    for hole in holes:
        assert after_calls(f"answer:\n  template: {json.dumps(hole)}", "Done.").result.answer == text


@pytest.mark.parametrize("fragment", blocks(ANSWERS, "yaml")[1:])
def test_each_fragment_fits_the_first_contract(fragment):
    start = blocks(ANSWERS, "yaml")[0].partition("    answer:")[0]
    assert compiled(start + textwrap.indent(fragment, "    ")).diagnostics == []


def test_without_its_rules_the_tutorials_contract_gets_the_warnings_shown():
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    found = compiled(re.sub(r"    ensure:\n(      .*\n)+", "", blocks(page, "yaml")[0])).diagnostics
    assert [each.render().partition("\n")[0] for each in found] == blocks(page, "text")[0].splitlines()
