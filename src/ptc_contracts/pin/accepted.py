"""The accepted programs of a journaled run, and running them again against its record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from .. import events
from ..harness import steps as reading
from ..journal.history import decided
from ..loop.steps import Step
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import STAGE_INPUT
from ..sandbox.program import End, RunningProgram, Waiting
from ..util import jsondata
from ..util.jsondata import parsed, show

Key = tuple[str, bytes]
"""A call's tool and its arguments."""


class Accepted(Struct):
    stage: CheckedStage
    code: str
    began: float
    replies: dict[Key, list[str]]
    """What the program was given for each of its calls, in order."""
    output: Any
    """What it emitted, which is the output without its computed fields."""
    inherited: str | None
    """A write that an earlier program of the stage made, and this one did not."""


def programs(contract: CheckedPlan, steps: Sequence[Step]) -> dict[str, Accepted]:
    """For each stage that passed with a program of the model's, that program."""
    return {
        name: _last_program(contract.stages[name], own)
        for name, own in reading.by_stage(steps).items()
        if any(each.result and each.result.route in ("program", "local") for each in decided(own, events.EndStage))
    }


def _last_program(stage: CheckedStage, steps: list[Step]) -> Accepted:
    """The programs before the last were rejected, or only looked at the data."""
    began, written = list(reading.written_programs(steps))[-1]
    outputs = (
        item for step in steps for item in reading.items_of(step.event) if isinstance(item, events.ProgramOutput)
    )
    emitted = list(outputs)[-1].text
    calls = reading.requested_calls(steps)
    replies: dict[Key, list[str]] = {}
    for each in calls:
        if each.program == written.id and each.reply:
            replies.setdefault(key_of(each.call.tool, each.call.arguments), []).append(each.reply.text)
    writes = (each.call for each in calls if each.executed and each.executed.idempotency_key)
    inherited = next((call.tool for call in writes if key_of(call.tool, call.arguments) not in replies), None)
    return Accepted(stage, written.code, began, replies, reading.given_output(stage, emitted), inherited)


def key_of(tool: str, arguments: str) -> Key:
    return tool, jsondata.canonical(parsed(arguments))


def run(accepted: Accepted, reply_to: Callable[[str, str], str | None]) -> End | Waiting:
    """Run the program as a pinned one would run. It stops at the first call that gets no reply, and gives that call."""
    tools = [*accepted.stage.uses, STAGE_INPUT]
    with RunningProgram(accepted.code, tools, now=accepted.began, forgiving=True) as program:
        state = program.start()
        while isinstance(state, Waiting):
            replies = {}
            for call in state.calls:
                if (reply := reply_to(call.tool, call.arguments)) is None:
                    return Waiting([call])
                replies[call.id] = reply
            state = program.resume(replies)
    return state


def departure(accepted: Accepted) -> str | None:
    """How the program, run locally, departs from the record."""
    left = {key: texts[::-1] for key, texts in accepted.replies.items()}
    state = run(accepted, lambda tool, args: texts.pop() if (texts := left.get(key_of(tool, args))) else None)
    if isinstance(state, Waiting):
        [call] = state.calls
        return f"it calls `{call.tool}` with {call.arguments[:200]}, which it did not do in the run"
    if state.error is not None:
        return f"it does not run to its end: {state.error}"
    if skipped := next((tool for (tool, _), texts in left.items() if texts), None):
        return f"it leaves out a call to `{skipped}`"
    return (
        None
        if reading.given_output(accepted.stage, state.text) == accepted.output
        else f"it emits {show(state.text)} instead"
    )
