"""Mutants that give a false output after the true calls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...expr.values import keyer
from ...harness.steps import given_output
from ...plan.checked import CheckedStage
from ...schema.types import ANY, Type
from ...util.jsondata import KeyPath, dumps
from ..simulator.script import Move, Program, Say
from . import programs, values
from .answers import INVENTED
from .mutant import Mutant
from .replay import StageReplay


def field_name(path: KeyPath, type: Type) -> str:
    """A path as `unchecked` writes it: with `[*]` for any row of a list or entry of a map."""
    name = "output"
    for step in path:
        known = (type.fields or {}).get(step) if isinstance(step, str) else None
        name += f".{step}" if known or (isinstance(step, str) and not type.rest) else "[*]"
        type = known or (type.item if isinstance(step, int) else type.rest) or ANY
    return name


def checked_field(stage: CheckedStage, path: KeyPath) -> str | None:
    """The name of the output's field at a path, unless the stage lists it under `unchecked`."""
    name = field_name(path, stage.output.type if stage.output else ANY)
    for entry in stage.spec.unchecked:
        unchecked = entry if entry.partition(".")[0] == "output" else f"output.{entry}"
        if f"{name}.".startswith((f"{unchecked}.", f"{unchecked}[")):
            return None
    return name


def lies(replay: StageReplay) -> Iterator[tuple[values.Lie, str]]:
    """Each distinct false output that fits the schema, with the fields that it lies about."""
    if (shape := replay.stage.asked) is None:
        return
    truth, key_of = given_output(replay.stage, replay.original.output), keyer(shape.type)
    seen = {key_of(truth)}
    for lie in values.lies(truth, shape.type):
        fields = dict.fromkeys(filter(None, (checked_field(replay.stage, path) for path in lie.paths)))
        if fields and not shape.problem(lie.output, "output") and (key := key_of(lie.output)) not in seen:
            seen.add(key)
            yield lie, ", ".join(fields)


def mutants(replay: StageReplay) -> Iterator[Mutant]:
    caught: dict[str, values.Lie] = {}
    for lie, fields in lies(replay):
        survived = replay.accepts(lie.output)
        yield Mutant(replay.stage.name, lie.kind, fields, lie.told, survived)
        if not survived and len(lie.paths) == 1:
            caught.setdefault(fields, lie)
    yield from _through_fallback(replay, list(caught.values()))


def _through_fallback(replay: StageReplay, caught: list[values.Lie]) -> Iterator[Mutant]:
    """The stage is rejected for a lie, and its `on_failure` stage tells one too, with no call of its own."""
    fallback = replay.stage.contract.stages.get(replay.stage.spec.on_failure or "")
    if fallback is None or not caught:
        return
    for lie in caught if fallback.output else caught[:1]:
        text, told = dumps(lie.output), f"then gives the same output, in which {lie.told}"
        moves: list[Move] = [Program(programs.making([], text))] if fallback.is_program else [Say(text)]
        if fallback.output is None:
            moves, told = [Say(INVENTED)], f'then says "{INVENTED}"'
        if played := replay.play(replay.moves(output=text), fallback=moves):
            passed = played.outcome.result.stages.get(fallback.name)
            delivered = passed is not None and (_holds(passed.output, lie.output) or passed.answer == INVENTED)
            told = f"`{replay.stage.name}` is rejected, and `{fallback.name}` {told}"
            yield Mutant(replay.stage.name, "fallback", "on_failure", told, delivered)


def _holds(delivered: Any, lie: Any) -> bool:
    """Whether the lie was delivered. A stage that computes the field overwrites it."""
    if isinstance(delivered, dict) and isinstance(lie, dict):
        return all(delivered.get(name) == value for name, value in lie.items())
    return bool(delivered == lie)
