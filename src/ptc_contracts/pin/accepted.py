"""The accepted programs of a journaled run, and replaying them against its ledger."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from .. import events, jsondata
from ..checked import CheckedPlan, CheckedStage
from ..jsondata import show
from ..loop import Pinned, Step
from ..plan import STAGE_INPUT
from ..runner import pins

Key = tuple[str, bytes]


class Accepted(Struct):
    stage: CheckedStage
    code: str
    began: float
    replies: dict[Key, list[str]] = field(default_factory=dict)
    """What the program was given for each of its calls, in order."""
    output: Any = None

    @property
    def data(self) -> Any:
        """What `stage_input()` gave it, if it asked."""
        given = self.replies.get((STAGE_INPUT, b"{}"))
        return given and jsondata.loads(given[0])


def programs(contract: CheckedPlan, steps: Sequence[Step]) -> dict[str, Accepted]:
    """For each stage that passed with a program of the model's, that program."""
    found: dict[str, Accepted] = {}
    written: dict[str, Accepted] = {}
    calls: dict[str, events.Call] = {}
    stage = ""
    for step in steps:
        if isinstance(step.event, events.StageEntered):
            stage, written, calls = step.event.stage, {}, {}
        for item in step.event.items if isinstance(step.event, events.ModelResponded) else ():
            if isinstance(item, events.Program):
                written[item.id] = Accepted(contract.stages[stage], item.code, step.at)
            elif isinstance(item, events.Call):
                calls[item.id] = item
        for decision in step.decisions:
            if isinstance(decision, events.Reply) and (call := calls.get(decision.id)) and call.program in written:
                written[call.program].replies.setdefault(_key(call), []).append(decision.text)
            elif isinstance(decision, events.EndStage) and decision.result and decision.result.route == "program":
                found[stage] = next(reversed(written.values()))
                found[stage].output = decision.result.output
    return found


def _key(call: events.Call) -> Key:
    try:
        return call.tool, jsondata.canonical(jsondata.loads(call.arguments))
    except ValueError:
        return call.tool, call.arguments.encode()


def departure(accepted: Accepted, data: Any = None) -> str | None:
    """How the program, run locally, departs from the record. `data` replaces the result of `stage_input()`."""
    replies = {key: list(texts) for key, texts in accepted.replies.items()}
    with pins.program_of(accepted.stage, Pinned(accepted.code, accepted.began)) as program:
        advanced = pins.event_of(program.start())
        while advanced.output is None:
            given = {}
            for call in advanced.calls:
                if not replies.get(_key(call)):
                    return f"it calls `{call.tool}` with {call.arguments[:200]}, which it did not do in the run"
                text = replies[_key(call)].pop(0)
                given[call.id] = jsondata.dumps(data) if data is not None and call.tool == STAGE_INPUT else text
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
