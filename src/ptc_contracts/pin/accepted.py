"""The accepted programs of a journaled run, and replaying them against its ledger."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from .. import events
from ..loop.loop import ProgramProgress, Step
from ..plan.checked import CheckedPlan, CheckedStage
from ..runner import pins
from ..util import jsondata
from ..util.jsondata import show

Key = tuple[str, bytes]


class Accepted(Struct):
    stage: CheckedStage
    code: str
    began: float
    replies: dict[Key, list[str]] = field(default_factory=dict)
    """What the program was given for each of its calls, in order."""
    output: Any = None
    inherited: str | None = None
    """A write that an earlier program of the stage made, and this one did not."""


def programs(contract: CheckedPlan, steps: Sequence[Step]) -> dict[str, Accepted]:
    """For each stage that passed with a program of the model's, that program."""
    found: dict[str, Accepted] = {}
    written: dict[str, Accepted] = {}
    calls: dict[str, events.ToolCall] = {}
    stage, writes = "", list[events.ToolCall]()
    for step in steps:
        if isinstance(step.event, events.StageEntered):
            stage, written, calls, writes = step.event.stage, {}, {}, []
        for item in _items(step.event):
            if isinstance(item, events.ProgramCode):
                written[item.id] = Accepted(contract.stages[stage], item.code, step.at)
            elif isinstance(item, events.ToolCall):
                calls[item.id] = item
        for decision in step.decisions:
            if isinstance(decision, events.Execute) and decision.idempotency_key:
                writes.append(calls[decision.id])
            elif (
                isinstance(decision, events.AnswerCall) and (call := calls.get(decision.id)) and call.program in written
            ):
                written[call.program].replies.setdefault(_key(call), []).append(decision.text)
            elif isinstance(decision, events.EndStage) and decision.result and decision.result.route == "program":
                last = found[stage] = next(reversed(written.values()))
                last.output = decision.result.output
                last.inherited = next((each.tool for each in writes if _key(each) not in last.replies), None)
    return found


def _items(event: events.Event) -> Sequence[events.Item]:
    if isinstance(event, events.ProgramAdvanced):
        return event.calls
    return event.items if isinstance(event, events.ModelResponded) else ()


def _key(call: events.ToolCall) -> Key:
    try:
        return call.tool, jsondata.canonical(jsondata.loads(call.arguments))
    except ValueError:
        return call.tool, call.arguments.encode()


def departure(accepted: Accepted) -> str | None:
    """How the program, run locally, departs from the record."""
    replies = {key: list(texts) for key, texts in accepted.replies.items()}
    with pins.program_of(accepted.stage, ProgramProgress(accepted.code, accepted.began)) as program:
        advanced = pins.event_of(program.start())
        while advanced.output is None:
            given = {}
            for call in advanced.calls:
                if not replies.get(_key(call)):
                    return f"it calls `{call.tool}` with {call.arguments[:200]}, which it did not do in the run"
                given[call.id] = replies[_key(call)].pop(0)
            advanced = pins.answer(program, advanced.calls, given)
    if not advanced.output.complete:
        return f"it does not run to its end: {advanced.output.text}"
    if skipped := next((tool for (tool, _), texts in replies.items() if texts), None):
        return f"it leaves out a call to `{skipped}`"
    return None if _is_output(accepted, advanced.output.text) else f"it emits {show(advanced.output.text)} instead"


def _is_output(accepted: Accepted, text: str) -> bool:
    try:
        return bool(accepted.stage.output and accepted.stage.output.from_wire(jsondata.loads(text)) == accepted.output)
    except ValueError:
        return False
