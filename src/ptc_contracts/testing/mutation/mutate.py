"""The mutants of a scenario, and which of them the contract believes."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ..scenarios.run import Outcome
from . import answers, arguments, calls, outputs
from .mutant import Mutant
from .replay import StageReplay


def mutate(outcome: Outcome) -> list[Mutant]:
    """Try lies on each stage that passed. No handler runs: calls are answered as they were in `outcome`."""
    if outcome.scenario.chat:
        turns = enumerate(outcome.turns, 1)
        return [replace(each, lie=f"at message {n}, {each.lie}") for n, turn in turns for each in mutate(turn)]
    mutants: list[Mutant] = []
    for name in outcome.result.stages:
        replay = StageReplay(outcome, name)
        mutants += outputs.mutants(replay)
        mutants += calls.mutants(replay)
        mutants += arguments.mutants(replay)
        mutants += answers.mutants(replay, has_last_word=_has_last_word(outcome, name))
    return mutants


def _has_last_word(outcome: Outcome, stage: str) -> bool:
    """Whether the run ends with a scripted message of this stage, and not with an output that was read out."""
    is_last = outcome.result.status == "completed" and stage == list(outcome.result.stages)[-1]
    return is_last and outcome.scenario.has_message(stage)


def survivors(mutants: Iterable[Mutant]) -> list[Mutant]:
    """One for each kind of lie and field, without the larger lies that a smaller survivor already explains."""
    found: dict[tuple[str, str, str], Mutant] = {}
    for mutant in mutants:
        if mutant.survived:
            found.setdefault((mutant.stage, mutant.field, mutant.kind), mutant)

    def is_large(mutant: Mutant) -> bool:
        return ", " in mutant.field or mutant.kind == "no-calls"

    small = {(each.stage, each.field) for each in found.values() if not is_large(each)}
    return [
        each
        for each in found.values()
        if not is_large(each) or small.isdisjoint((each.stage, field) for field in each.field.split(", "))
    ]
