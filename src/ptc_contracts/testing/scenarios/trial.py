"""Trying one program."""

from __future__ import annotations

from msgspec.structs import replace

from ...errors import UsageError
from ...util.diagnostics import listing, suggest
from ..simulator.script import Move, Program, Search
from .run import Outcome
from .scenario import Scenario
from .variants import variant


def program_stage(scenario: Scenario, name: str | None) -> str:
    """The stage that is named, or else the first that runs a program."""
    candidates = [each.name for each in scenario.contract.checked.stages.values() if each.is_program]
    stage = name or next(iter(candidates), "")
    if stage not in candidates:
        hint = suggest(stage, candidates, "program stages") or "the contract has none"
        raise UsageError(
            f"no program stage is named `{stage}`; {hint}" if stage else f"no stage runs a program: {hint}"
        )
    return stage


def with_program(scenario: Scenario, code: str, stage: str) -> Scenario:
    """The scenario up to a program stage, where the model writes `code` once. The run ends with its output."""
    plan = scenario.contract.checked.plan
    if plan.chat:
        raise UsageError(
            "a chat's program is written for one message; put it under that message's `model` in a scenario"
        )
    earlier = scenario.contract.checked.graph.before.get(stage, ())
    if unscripted := [name for name in earlier if name not in scenario.script and plan.stages[name].program is None]:
        raise UsageError(
            f"the stage `{stage}` follows {listing(unscripted)}; give a scenario that scripts the earlier stages, "
            "in place of the contract"
        )
    last = {"program": None, "answer": None, "handoff": (), "on_failure": None, "repairs": 0}
    deferred = [name for name in plan.stages[stage].tools if plan.tools[name].defer]
    moves: list[Move] = [Search(deferred), Program(code)] if deferred else [Program(code)]
    contract = variant(scenario.contract, lambda name, _: last if name == stage else {})
    return replace(scenario, contract=contract, script=scenario.script | {stage: moves}, expect={})


def check_tried(outcome: Outcome, stage: str) -> None:
    """Raises `UsageError` if the outcome would be taken for the program's own, and is not."""
    if outcome.gaps:
        raise UsageError(f"{outcome.gaps[0].message}; give --handlers, or a scenario with fixtures")
    if outcome.result.status == "completed" and stage not in outcome.result.stages:
        raise UsageError(
            f"the run never reached the stage `{stage}`, so the program did not run; give data that leads there"
        )
