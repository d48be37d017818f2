"""Running a scenario: the real runner and guard, against the simulator."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import Any

from msgspec import Struct

from ...journal.memory import MemoryJournal
from ...loop.steps import Step
from ...plan.model import Stage
from ...providers import stages_by_provider
from ...result import Result
from ...runner.api import run
from ...util.diagnostics import Finding
from ...util.display import entry, printable
from ..simulator.refusals import CANNOT_GO_ON
from .expect import unmet
from .fixtures import ScenarioFakes
from .scenario import Scenario
from .variants import ANY_MODEL, variant


class Outcome(Struct, frozen=True):
    scenario: Scenario
    result: Result
    steps: list[Step]
    gaps: list[Finding]
    """Where the scenario itself ran out: a call with no fixture, or a script with no turn left."""
    findings: list[Finding]
    """The gaps or, if there are none, the expectations that were not met."""

    @property
    def passed(self) -> bool:
        return not self.findings

    def report(self) -> str:
        """Why the scenario failed."""
        locate = self.scenario.locate
        problems = [locate(each).render() if locate else entry(f"error: {each.message}") for each in self.findings[:20]]
        seen = [
            f"note: {each}"
            for each in list(dict.fromkeys(self.result.violations))[:10]
            if CANNOT_GO_ON not in each.message
        ]
        if (failure := self.result.failure) and not self.result.violations:
            seen.append(f"note: the program could not finish: {failure.reason}")
        return printable("\n".join([*problems, *map(entry, seen)]))


def _for_script(scenario: Scenario, name: str, stage: Stage) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if name in scenario.script:  # A pinned stage that has turns is meant to fall back on them, so it too needs a model.
        changes["model"] = stage.model or ANY_MODEL
    if stage.mode == "program" and not scenario.has_message(name):
        changes["answer_sources"] = "any"  # The simulator reads the output out, unchecked fields and all.
    return changes


def run_scenario(scenario: Scenario) -> Outcome:
    fakes, journal = ScenarioFakes(scenario), MemoryJournal()
    contract = variant(scenario.contract, partial(_for_script, scenario))
    with fakes.simulator() as simulator, ExitStack() as stack:
        clients = [stack.enter_context(simulator.client(each.name)) for each in stages_by_provider(contract.checked)]
        result = run(
            contract,
            scenario.input,
            context=scenario.context,
            handlers=fakes.handlers(),
            client=clients,
            journal=journal,
            approve=fakes.approve,
        )
    help = "add a fixture under `tools`, or name `handlers`"
    gaps = [Finding("no-fixture", f"nothing answers {call}", ("tools",), help) for call in fakes.unanswered[:3]]
    for violation in result.violations:
        if CANNOT_GO_ON in violation.message:
            problem = violation.message[violation.message.index(CANNOT_GO_ON) :]
            gaps.append(
                Finding("script-error", f"in the stage `{violation.stage}`, {problem}", ("model", violation.stage))
            )
    return Outcome(
        scenario,
        result,
        journal.read(result.run_id)[2],
        gaps,
        gaps or list(unmet(contract.checked, scenario.expect, result)),
    )
