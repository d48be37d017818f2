"""Everything that docs/language.md shows must compile, and do what it says."""

import re

import pytest

from ptc_contracts.compiler.includes import contract_format
from ptc_contracts.compiler.pipeline import check

from support import ROOT, compiled, contract

LANGUAGE = (ROOT / "docs/language.md").read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)


def table(page, header):
    """The code in each cell of each row."""
    rows = page.split(f"\n{header}\n")[1].split("\n\n")[0].splitlines()[1:]
    cells = (re.split(r"(?<!\\)\|", row)[1:-1] for row in rows)
    return [[re.findall("`(.+?)`", cell.replace("\\|", "|")) for cell in row] for row in cells]


def test_every_contract_compiles_without_a_warning(tmp_path):
    for text in blocks(LANGUAGE):
        file = tmp_path / (text.split()[1] if text.startswith("#") else "stage.yaml")
        file.write_text(text, encoding="utf-8")
        assert check(file).diagnostics == []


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
