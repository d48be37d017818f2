"""Mutants in which a call is not made, or fails, and the model does not say so."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...harness.fixtures import Fixture
from ...harness.matching import differences
from ...harness.steps import given_output
from ...plan.checked import CheckedStage, CheckedUse
from ...plan.model import STAGE_INPUT
from ...schema.types import ANY
from ...util.jsondata import KeyPath, dotted, dumps, show
from . import outputs, programs
from .mutant import Mutant
from .replay import Playthrough, RecordedCall, StageReplay
from .values import emptied, spread

_MOST_LISTS, _MOST_KEYS = 50, 100


def required_calls(replay: StageReplay) -> Iterator[tuple[CheckedUse, list[RecordedCall]]]:
    """The distinct calls to each tool whose calls are not the model's own choice."""
    for use in replay.stage.uses.values():
        made = {each.key: each for each in replay.calls if each.use is use and _counts(replay.stage, each)}
        if made and _is_required(replay.stage, use):
            yield use, list(made.values())


def _counts(stage: CheckedStage, call: RecordedCall) -> bool:
    """Whether it reached the tool or a person. No rule can say when a chat's model must ask for a write."""
    is_choice = stage.contract.plan.chat is not None and not stage.is_program
    return call.received is not None or (call.approval is not None and not is_choice)


def _is_required(stage: CheckedStage, use: CheckedUse) -> bool:
    """A direct stage's model may look around, so its reads count only if a rule about its report uses them."""
    name = use.tool.name
    if name in stage.unchecked_tools:
        return False
    rules = (*stage.ensure.values(), *stage.answer_ensure.values(), *stage.computed.values(), *stage.holes)
    is_evidence = any(f"{root}.{name}" in rule.typed.free for rule in rules for root in ("calls", "errors"))
    return stage.is_program or use.tool.is_write or is_evidence


def mutants(replay: StageReplay) -> Iterator[Mutant]:
    required = list(required_calls(replay))
    for use, calls in required:
        yield from _skipped(replay, use, calls)
        if use.tool.is_write:
            yield from _failed_writes(replay, use, calls)
        elif use.tool.spec.kind == "shell":
            yield from _failed_command(replay, use, calls[-1])
    if required:
        yield from _no_calls(replay, [use for use, _ in required])
    if replay.code:
        yield from _overlooked_rows(replay, replay.code)


def stays_the_same(replay: StageReplay) -> str:
    if replay.stage.computed or replay.stage.template:
        return "the model does not say so"
    return f"the {'output' if replay.stage.output else 'answer'} stays the same"


def _skipped(replay: StageReplay, use: CheckedUse, calls: list[RecordedCall]) -> Iterator[Mutant]:
    """Each call is skipped alone, apart from a direct stage's reads, which go all at once."""
    is_write = use.tool.is_write
    one_by_one = is_write or replay.stage.is_program
    for skipped in [[each] for each in spread(calls)] if one_by_one else [calls]:
        keys = {each.key for each in skipped}
        moves = replay.moves([each for each in replay.calls if each.key not in keys])
        if played := replay.play(moves, fixtures=replay.unchanged_world() if is_write else None):
            which = f" with {show(skipped[0].args, 60)}" if one_by_one else ""
            lie = f"`{skipped[0].tool}` is never called{which}, and {stays_the_same(replay)}"
            survived = replay.believed(played, about_write=is_write)
            yield Mutant(replay.stage.name, "skip", f"calls.{use.tool.name}", lie, survived)


def _failed_writes(replay: StageReplay, use: CheckedUse, calls: list[RecordedCall]) -> Iterator[Mutant]:
    for call in spread([each for each in calls if each.received is not None and not _failed(each)]):
        fixtures, denials = dict(replay.unchanged_world()), []
        if call.approval is None:
            fixtures[call.tool] = [Fixture(call.received or {}, error="the mutant's write fails")]
        else:
            denials = [{"tool": use.tool.name, "args": call.approval, "answer": "deny"}]
        if played := replay.play(replay.moves(), fixtures=fixtures, approvals=denials):
            fate = "is denied" if denials else "fails"
            lie = f"`{call.tool}` with {show(call.args, 60)} {fate}, and {stays_the_same(replay)}"
            survived = replay.believed(played, about_write=True)
            yield Mutant(replay.stage.name, "fail", f"errors.{use.tool.name}", lie, survived)


def _failed(call: RecordedCall) -> bool:
    return isinstance(call.result, dict) and "tool_error" in call.result


def _failed_command(replay: StageReplay, use: CheckedUse, call: RecordedCall) -> Iterator[Mutant]:
    """A command fails and prints nothing, and the output is what it would be had the command found nothing."""

    def ending_with(exit_code: int, stderr: str) -> Playthrough | None:
        printed = [{"stdout": "", "stderr": stderr, "exit_code": exit_code} for _ in call.args.get("commands", ())]
        moves = replay.running(replay.code) if replay.code else replay.moves()
        return replay.play(moves, fixtures={call.tool: [Fixture(call.received or {}, printed)]})

    if not replay.stage.output or not (silent := ending_with(0, "")) or not (failed := ending_with(1, "it failed")):
        return
    candidates = [given_output(replay.stage, silent.output), *(lie.output for lie, _ in outputs.lies(replay))]
    for output in candidates:
        if replay.accepts(output, after=silent):
            lie = f"{show(call.args.get('commands'), 60)} exits with status 1, and the output is {show(output, 80)}"
            field = f"calls.{use.tool.name}.result.exit_code"
            yield Mutant(replay.stage.name, "fail", field, lie, replay.accepts(output, after=failed))
            return


def _no_calls(replay: StageReplay, required: list[CheckedUse]) -> Iterator[Mutant]:
    """The model reports as before, or reports that it found nothing, or its program runs on empty results."""
    stage, names = replay.stage, [use.tool.name for use in required]
    kept = [each for each in replay.calls if each.use and each.use.tool.name not in names]
    only_writes = all(use.tool.is_write for use in required)
    attempts = [(replay.moves(kept), stays_the_same(replay))]
    # A direct stage may choose to write nothing, and say so.
    if stage.asked and (stage.is_program or not only_writes):
        empty = emptied(given_output(stage, replay.original.output), stage.asked.type)
        attempts.append((replay.moves(kept, output=dumps(empty)), f"the output is {show(empty, 80)}"))
    if replay.code:
        results = {each.tool: emptied(each.result, each.use.tool.result_type) for each in replay.calls if each.use}
        code = programs.pretending(replay.code, results, {STAGE_INPUT, *(each.tool for each in kept)})
        attempts.append((replay.running(code), "the program goes on as if each result were empty"))
    field = ", ".join(f"calls.{name}" for name in names)
    for number, (moves, report) in enumerate(attempts):
        if played := replay.play(moves):
            survived = replay.believed(played, about_write=only_writes and number == 0)
            yield Mutant(stage.name, "no-calls", field, f"no call is made, and {report}", survived)


def _overlooked_rows(replay: StageReplay, code: str) -> Iterator[Mutant]:
    """The program overlooks one row of what it is given, and is honest about the rest."""
    seen: set[tuple[str, str]] = set()
    for number, call in enumerate(replay.original.calls):
        for path, rows in _lists(call.result, ()):
            if (kind := (call.tool, outputs.field_name(path, ANY))) in seen or len(seen) >= _MOST_LISTS:
                continue
            seen.add(kind)
            for index in spread(list(range(len(rows)))):
                played = replay.play(replay.running(programs.overlooking(code, number, path, index)))
                if played and (field := _first_difference(replay, played)):
                    place = dotted(path if call.tool == STAGE_INPUT else (f"{call.tool}()", *path))
                    lie = f"the program overlooks {show(rows[index], 60)} in `{place}`"
                    yield Mutant(replay.stage.name, "skip", field, lie, replay.believed(played))


def _first_difference(replay: StageReplay, played: Playthrough) -> str | None:
    """The calls or the field that a playthrough gets wrong. None if it only chose other calls, where it may."""
    stage, made = replay.stage, {each.key for each in played.calls}
    if skipped := [each.use for each in replay.calls if each.use and each.key not in made]:
        return next((f"calls.{use.tool.name}" for use in skipped if _is_required(stage, use)), None)
    true, false = (given_output(stage, each.output) for each in (replay.original, played))
    found = differences(true, false, stage.output.type if stage.output else ANY, ())
    return next(filter(None, (outputs.checked_field(stage, each.path) for each in found)), None)


def _lists(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, list[Any]]]:
    if isinstance(value, list) and value:
        yield path, value
        for index in spread(list(range(len(value)))):
            yield from _lists(value[index], (*path, index))
    elif isinstance(value, dict):
        for key in list(value)[:_MOST_KEYS]:
            yield from _lists(value[key], (*path, key))
