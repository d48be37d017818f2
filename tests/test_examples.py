import pytest

import ptc_contracts as ptc
from ptc_contracts.testing.scenarios.find import find
from ptc_contracts.testing.scenarios.suite import check

from support import EXAMPLES

each_example = pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/stage.yaml")))


@each_example
def test_it_compiles_with_no_warning(name):
    assert ptc.load(EXAMPLES / name / "stage.yaml").warnings == ()


@each_example
def test_its_scenarios_pass_and_no_mutant_survives(name):
    results = [check(file, mutating=True) for file in find([EXAMPLES / name])]
    assert [each.report() for each in results if not each.passed] == []
    assert results
    # The airline checks only which writes may run, and test_airline.py tries each of those rules both ways.
    assert any(each.mutants for each in results) or name == "airline"


@each_example
def test_snapshot(name, ptc_snapshot):
    ptc_snapshot(EXAMPLES / name / "stage.yaml")
