"""Scenarios, cases and a scripted model as version 0.1 shipped them. The copies under `released/` are never edited."""

from pathlib import Path

import pytest

import ptc_contracts as ptc
from ptc_contracts.evaluation import Evaluation, derive, read_cases
from ptc_contracts.evaluation.scripted import scripted_clients
from ptc_contracts.testing import load_scenario, run_scenario

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*/scenarios/*.yaml")), ids=lambda file: file.name)
def test_a_released_scenario_passes(file):
    outcome = run_scenario(load_scenario(file))
    assert outcome.passed, outcome.report()


def test_released_cases_run_on_a_released_script():
    folder = RELEASED / "build_status"
    contract = ptc.load(folder / "stage.yaml")
    cases, arms = read_cases(folder / "eval/cases.jsonl", contract.checked), derive(contract, ["direct", "program"])
    with scripted_clients(str(folder / "eval/model.py"), "http", arms) as clients:
        handlers = folder / "eval/handlers.py"
        report = Evaluation(contract=contract, cases=cases, arms=arms, handlers=handlers, client=clients).run()
    assert [run.faults for run in report.runs] == [[]] * 8
