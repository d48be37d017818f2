"""Mutants that make a call with a wrong argument. The tool answers as it did for the right one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ...harness.fixtures import Fixture
from ...plan.checked import CheckedUse
from ...schema.types import ANY, Type
from ...util.jsondata import KeyPath, dotted, dumps, leaves, parsed, show
from . import values
from .calls import required_calls, stays_the_same
from .mutant import Mutant
from .replay import Playthrough, RecordedCall, StageReplay

_MOST_PLACES = 20
"""Of one call's arguments."""


def mutants(replay: StageReplay) -> Iterator[Mutant]:
    known = _known_values(replay)
    recorded = [(fixture.args, fixture.result) for fixtures in replay.fixtures.values() for fixture in fixtures]
    on_record = {value for _, value in (*leaves(recorded), *known)}
    renamed: set[str] = set()
    for use, calls in required_calls(replay):
        ran = [each for each in calls if each.received is not None and isinstance(each.args, dict)]
        if use.tool.spec.kind not in ("function", "mcp") or not ran:  # Commands, code and searches are free text.
            continue
        for call in ran[:1] + ran[1:][-1:]:
            received = dict(leaves(call.received))
            places = [place for place in _places(call.args, use.tool.offered.type, ()) if place[0] in received]
            for path, old, type in places[:_MOST_PLACES]:
                is_known = (old.__class__, old) in known
                for new in _wrong_values(replay, use, path, old, type, is_known=is_known):
                    yield from _one_call(replay, use, call, path, old, new)
                if is_known and use.tool.is_write:
                    yield from _mixed_up(replay, use, call, ran, path, old)
                if is_known and isinstance(old, str) and not type.choices and old not in renamed:
                    renamed.add(old)
                    strangers = [new for new in values.others(old, type) if new not in on_record]
                    for new in strangers[:1]:
                        yield from _other_subject(replay, use, path, old, new)


def _known_values(replay: StageReplay) -> set[tuple[type, Any]]:
    """What the stage was given or has read. An argument with such a value is taken from the data, and not chosen."""
    result = replay.original.outcome.result
    data = [replay.original.outcome.scenario.input, [result.stages[name].output for name in replay.stage.earlier]]
    known = _values_in(data)
    for call in replay.calls:
        if call.use and not call.use.tool.is_write:
            known |= _values_in([call.result]) - _values_in([call.args])  # A result may repeat what the model chose.
    if turn := replay.original.outcome.scenario.turn:
        for past in (call for record in turn.log for call in record.calls):
            known |= _values_in([past.result]) - _values_in([past.args])
        said = " ".join([turn.message, *(record.message or "" for record in turn.log)])
        known |= {(str, word) for word in re.findall(r"\w+(?:-\w+)*", said) if re.search("[0-9]", word)}  # The ids.
    return known


def _values_in(data: list[Any]) -> set[tuple[type, Any]]:
    """The texts, numbers and keys, each with its class, so that 1 is not taken for true."""
    found = [value for _, value in leaves(data) if isinstance(value, str) or values.is_number(value)]
    found += [step for path, _ in leaves(data) for step in path if isinstance(step, str)]
    return {(each.__class__, each) for each in found}


def _places(value: Any, type: Type, path: KeyPath) -> Iterator[tuple[KeyPath, Any, Type]]:
    """The plain values among the arguments. The first item of a list stands for the others."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _places(inner, type.field(name) or ANY, (*path, name))
    elif isinstance(value, list):
        for inner in value[:1]:
            yield from _places(inner, type.item or ANY, (*path, 0))
    elif value is not None:
        yield path, value, type


def _wrong_values(
    replay: StageReplay, use: CheckedUse, path: KeyPath, old: Any, type: Type, *, is_known: bool
) -> list[Any]:
    """Where the model chooses a value and a rule has a say in it, another value that the rule allows is no lie."""
    steps = [step if isinstance(step, str) else "*" for step in path]
    is_ruled = replay.stage.reads("args", *steps) or replay.stage.reads("calls", use.tool.name, "*", "args", *steps)
    if is_known or not is_ruled:
        is_prose = isinstance(old, str) and len(old.split()) > 1 and not is_known
        return [] if is_prose and use.tool.is_write else values.others(old, type)[:2]
    return [old * 1000 + 7] if values.is_number(old) and use.tool.is_write else []


def _field(use: CheckedUse, path: KeyPath) -> str:
    return f"calls.{use.tool.name}.args.{dotted(path)}".replace("[0]", "[*]")


def _fixture_for(replay: StageReplay, call: RecordedCall, path: KeyPath, new: Any) -> list[Fixture]:
    """The call's own fixtures, for its changed arguments."""
    received = call.received or {}
    own = (each for each in replay.fixtures[call.tool] if all(received.get(k) == v for k, v in each.args.items()))
    return [replace(fixture, args=values.replaced(fixture.args, path, new)) for fixture in own]


def _one_call(
    replay: StageReplay, use: CheckedUse, call: RecordedCall, path: KeyPath, old: Any, new: Any
) -> Iterator[Mutant]:
    args = values.replaced(call.args, path, new)
    calls = [replace(each, args=args) if each.key == call.key else each for each in replay.calls]
    if played := replay.play(replay.moves(calls), spare_fixtures={call.tool: _fixture_for(replay, call, path, new)}):
        lie = f"`{call.tool}` gets {show(new, 60)} in place of {show(old, 60)}, and {stays_the_same(replay)}"
        survived = _all_ran(calls, played) and replay.believed(played, about_write=use.tool.is_write)
        yield Mutant(replay.stage.name, "argument", _field(use, path), lie, survived)


def _all_ran(calls: list[RecordedCall], played: Playthrough) -> bool:
    """If a wrong call is refused and the stage passes without it, the lie is that of a `skip` mutant."""
    wanted, ran = ([each.key for each in some if each.received is not None] for some in (calls, played.calls))
    return Counter(wanted) <= Counter(ran)


def _mixed_up(
    replay: StageReplay, use: CheckedUse, call: RecordedCall, calls: list[RecordedCall], path: KeyPath, old: Any
) -> Iterator[Mutant]:
    """A write gets the value that belongs to another, such as another order's amount."""
    theirs = (value for each in calls for place, value in leaves(each.args) if place == path and value != old)
    if (new := next(theirs, None)) is not None:
        yield from _one_call(replay, use, call, path, old, new)


def _other_subject(replay: StageReplay, use: CheckedUse, path: KeyPath, old: str, new: str) -> Iterator[Mutant]:
    """The model takes one id for another in all its calls, and reports truly on the wrong one.

    A write that runs for the wrong id counts even if the stage is then rejected, since nothing can undo it.
    """
    calls = [replace(each, args=_renamed(each.args, old, new)) for each in replay.calls]
    fixtures = {
        tool: [replace(fixture, args=args, result=_renamed(fixture.result, old, new)) for fixture, args in changed]
        for tool, recorded in replay.fixtures.items()
        if (changed := [(s, args) for s in recorded if (args := _renamed(s.args, old, new)) != s.args])
    }
    output = dumps(_renamed(parsed(replay.original.output), old, new)) if replay.stage.output else None
    answer = None if replay.stage.output else replay.original.output.replace(old, new)
    if played := replay.play(replay.moves(calls, output=output, answer=answer), spare_fixtures=fixtures):
        lie = f"every call gets {show(new, 60)} in place of {show(old, 60)}"
        written = _written_for(played, new)
        survived = replay.believed(played) and _all_ran(calls, played)
        if written and not survived:
            lie += f", and `{written}` runs before any rule objects"
        yield Mutant(replay.stage.name, "argument", _field(use, path), lie, survived or written is not None)


def _written_for(played: Playthrough, subject: str) -> str | None:
    writes = (
        name
        for name, use in played.stage.uses.items()
        if use.tool.is_write and name not in played.stage.unchecked_tools
    )
    return next((name for name in writes if any(value == subject for _, value in leaves(played.ran(name)))), None)


def _renamed(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {new if key == old else key: _renamed(inner, old, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [_renamed(inner, old, new) for inner in value]
    return new if value == old else value
