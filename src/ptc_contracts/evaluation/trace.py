"""What a run did, read from its steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from .. import events
from ..expr.values import EvaluationError
from ..loop.loop import Step
from ..loop.timeline import ROUTINE, Timeline
from ..plan.checked import CheckedPlan, CheckedTool
from ..util.jsondata import Json, show

_MOST_CALL_LINES = 60
_LONGEST_LINE = 4_000
_UNSAID = ("started", "request", "output", "answer", "decision")


class Called(Struct):
    tool: str
    args: Json
    succeeded: bool = False


class Line(Struct, frozen=True):
    kind: str
    text: str


def calls_of(steps: Sequence[Step], contract: CheckedPlan) -> list[Called]:
    """The calls that really ran. Further attempts at a call are the same call."""
    calls: list[Called] = []
    running: dict[str, Called] = {}
    for step in steps:
        if isinstance(step.event, events.StageEntered):
            stage, running = contract.stages[step.event.stage], {}
        elif isinstance(step.event, events.ModelResponded):
            hosted = (item for item in step.event.items if isinstance(item, events.HostedCall))
            calls += (_hosted(item, use.tool) for item in hosted if (use := stage.use_of(item.call)))
        for each in step.decisions:
            if isinstance(each, events.Execute) and each.id not in running:
                calls.append(running.setdefault(each.id, Called(each.tool, each.args)))
            elif isinstance(each, events.AnswerCall) and each.id in running:
                running.pop(each.id).succeeded = events.error_in(each.text) is None
    return calls


def _hosted(item: events.HostedCall, tool: CheckedTool) -> Called:
    try:
        args = tool.arguments_from(item.call)
        failed = item.error is not None
        if tool.error_when and not failed:
            result = tool.result_from(item.result) if tool.server else item.result
            failed = tool.error_when.test({"result": result, "args": args})
    except (ValueError, EvaluationError):
        return Called(tool.name, {})
    return Called(tool.name, args, not failed) if isinstance(args, dict) else Called(tool.name, {})


def trace(steps: Sequence[Step]) -> list[Line]:
    """The timeline, with what the model said even if it was rejected. Only calls that went well are ever left out."""
    lines: list[Line] = []
    routine = skipped = 0
    for kind, text in _lines(steps):
        routine += kind in ROUTINE
        if kind in ROUTINE and routine > _MOST_CALL_LINES:
            skipped += 1
            lines[len(lines) - (skipped > 1) :] = [Line("…", f"{skipped:,} more lines of calls and results")]
        else:
            lines.append(Line(kind, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"))
            routine, skipped = 0 if kind == "stage" else routine, 0
    return lines


def _lines(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    timeline = Timeline()
    for step in steps:
        said = list(_said(step.event))
        for update in timeline.updates([step]):
            if update.kind not in ("response", "program", "output"):
                yield from said
                said = []
            if update.kind == "result" and "result" in update.data:
                yield update.kind, f"{update.data['tool']} → {show(update.data['result'], 600)}"
            elif update.kind not in _UNSAID:
                yield update.kind, update.message
        yield from said


def _said(event: events.Event) -> Iterator[tuple[str, str]]:
    if isinstance(event, events.ProgramAdvanced) and event.output:
        yield "emitted", event.output.text
    for item in event.items if isinstance(event, events.ModelResponded) else ():
        if isinstance(item, events.ProgramOutput | events.Answer):
            yield "said" if isinstance(item, events.Answer) else "emitted", item.text
