"""Every whole contract in the manual has no warning, and believes no mutant of its scenarios in `scenarios/`."""

import re
import shutil

import pytest
from docs.pages import PAGES, SCENARIOS, blocks

import ptc_contracts as ptc
from ptc_contracts.testing.scenarios.suite import check

from support import EXAMPLES

EXAMPLE_CONTRACTS = [file.read_text(encoding="utf-8") for file in EXAMPLES.glob("*/stage.yaml")]


def whole_contracts():
    """One that only quotes an example is left to that example's own scenarios."""
    for page in PAGES:
        for language, marks, text in blocks(page):
            if language != "yaml" or "broken" in marks:
                continue
            keys = dict(re.findall(r"^(\w+): *(.*)$", text, re.MULTILINE))
            if {"ptc", "stages"} <= keys.keys() and not any(text in example for example in EXAMPLE_CONTRACTS):
                yield pytest.param(keys["name"], text, id=f"{page.name}-{keys['name']}")


@pytest.mark.parametrize(("name", "contract"), list(whole_contracts()))
def test_no_mutant_survives(name, contract, tmp_path):
    shutil.copytree(SCENARIOS, tmp_path, dirs_exist_ok=True)
    (tmp_path / "stage.yaml").write_text(contract, encoding="utf-8")
    assert ptc.load(tmp_path / "stage.yaml").warnings == ()
    files = sorted(tmp_path.glob(f"{name}.*scenario.yaml"))
    assert files, f"write tests/docs/scenarios/{name}.scenario.yaml, with no `contract` key"
    results = [check(file, mutating=True) for file in files]
    assert [each.report() for each in results if not each.passed] == []
    assert any(each.mutants is not None and each.outcome.result.stages for each in results)
