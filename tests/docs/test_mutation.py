"""Every whole contract in the manual has an honest scenario under `scenarios/`, and believes no mutant of it."""

import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ptc_contracts.testing.scenarios.suite import check

from support import EXAMPLES, ROOT

SCENARIOS = Path(__file__).with_name("scenarios")
EXAMPLE_CONTRACTS = [file.read_text(encoding="utf-8") for file in EXAMPLES.glob("*/stage.yaml")]


def whole_contracts():
    """One that only quotes an example is left to that example's own scenarios."""
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
            keys = dict(re.findall(r"^(\w+): *(.*)$", token.content, re.MULTILINE)) if token.info == "yaml" else {}
            if {"ptc", "stages"} <= keys.keys() and not any(token.content in text for text in EXAMPLE_CONTRACTS):
                yield pytest.param(keys["name"], token.content, id=f"{page.name}-{keys['name']}")


@pytest.mark.parametrize(("name", "contract"), list(whole_contracts()))
def test_no_mutant_survives(name, contract, tmp_path):
    shutil.copytree(SCENARIOS, tmp_path, dirs_exist_ok=True)
    (tmp_path / "stage.yaml").write_text(contract, encoding="utf-8")
    files = sorted(tmp_path.glob(f"{name}.*scenario.yaml"))
    assert files, f"write tests/docs/scenarios/{name}.scenario.yaml, with no `contract` key"
    results = [check(file, mutating=True) for file in files]
    assert [each.report() for each in results if not each.passed] == []
    assert any(each.mutants is not None and each.outcome.result.stages for each in results)
