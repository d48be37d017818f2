"""What a run did, read from the guard's events and decisions. Nothing here depends on a provider or a runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from .. import events
from ..expr.values import EvaluationError
from ..loop.steps import Step
from ..plan.checked import CheckedPlan, CheckedStage, CheckedTool
from ..result import Approval
from ..util.jsondata import Json, parsed

CallEnded = events.CallReturned | events.CallFailed


class MadeCall(Struct):
    """A call that really ran."""

    tool: str
    args: Json
    succeeded: bool = False


class RequestedCall(Struct):
    """A call as the model or its program made it, whether or not the guard let it run."""

    call: events.ToolCall
    program: str | None
    batch: int
    """Calls that were started together have the same number."""
    reply: events.AnswerCall | None = None
    executed: events.Execute | None = None
    hosted: events.HostedCall | None = None
    approval: Approval | None = None


def by_stage(steps: Iterable[Step]) -> dict[str, list[Step]]:
    stages: dict[str, list[Step]] = {}
    current: list[Step] = []
    for step in steps:
        if isinstance(step.event, events.StageEntered):
            current = stages.setdefault(step.event.stage, [])
        current.append(step)
    return stages


def items_of(event: events.Event) -> Sequence[events.Item]:
    """What the model, or a program in our own sandbox, produced in one step."""
    if isinstance(event, events.ProgramAdvanced):
        return [*event.calls, *([event.output] if event.output else [])]
    return event.items if isinstance(event, events.ModelResponded) else ()


def written_programs(steps: Iterable[Step]) -> Iterator[tuple[float, events.ProgramCode]]:
    """Each program that the model wrote, with the time at which it began."""
    for step in steps:
        yield from ((step.at, item) for item in items_of(step.event) if isinstance(item, events.ProgramCode))
        for decision in step.decisions:
            if isinstance(decision, events.RunProgram) and decision.code is not None:
                yield step.at, events.ProgramCode(decision.id, decision.code)


def requested_calls(steps: Iterable[Step]) -> list[RequestedCall]:
    """The calls of one stage, in the order in which they were made."""
    found: list[RequestedCall] = []
    by_id: dict[str | None, RequestedCall] = {}
    running: str | None = None
    for batch, step in enumerate(steps):
        for item in items_of(step.event):
            if isinstance(item, events.ProgramCode | events.ProgramOutput):
                running = item.id if isinstance(item, events.ProgramCode) else None
            elif isinstance(item, events.HostedCall) and item.request and item.request in by_id:
                by_id[item.request].hosted = item
            elif isinstance(item, events.HostedCall):  # A hosted call does not name its program.
                found.append(RequestedCall(item.call, item.call.program or running, batch, hosted=item))
            elif isinstance(item, events.ToolCall):
                by_id[item.id] = RequestedCall(item, item.program or (running if item.kind == "mcp" else None), batch)
                found.append(by_id[item.id])
        for decision in step.decisions:
            if isinstance(decision, events.AnswerCall) and decision.id in by_id:
                by_id[decision.id].reply = decision
            elif isinstance(decision, events.Execute) and decision.id in by_id:
                by_id[decision.id].executed = decision
            elif isinstance(decision, events.AskApproval) and decision.call in by_id:
                by_id[decision.call].approval = decision.approval
    return found


def given_output(stage: CheckedStage, text: str) -> Any:
    """The part of a stage's output that the model or its program gave in `text`: all but the computed fields."""
    value = parsed(text)
    if isinstance(value, dict):
        value = {name: each for name, each in value.items() if name not in stage.spec.computed}
    return stage.asked.as_declared(value) if stage.asked else None


def attempts(steps: Iterable[Step]) -> Iterator[tuple[events.Execute, CallEnded]]:
    """Each time that a handler ran, with what came of it. The guard's own reads before a write are among them."""
    started: dict[str, events.Execute] = {}
    for step in steps:
        if isinstance(step.event, CallEnded) and step.event.id in started:
            yield started[step.event.id], step.event
        started |= {each.id: each for each in step.decisions if isinstance(each, events.Execute)}


def approvals(steps: Iterable[Step]) -> Iterator[tuple[Approval, bool]]:
    """Each approval that was answered, and whether it was granted."""
    asked: dict[str, Approval] = {}
    for step in steps:
        if isinstance(step.event, events.ApprovalAnswered):
            yield asked[step.event.id], step.event.granted
        asked |= {each.approval.id: each.approval for each in step.decisions if isinstance(each, events.AskApproval)}


def made_calls(steps: Sequence[Step], contract: CheckedPlan) -> list[MadeCall]:
    """The model's calls that really ran. Further attempts at a call are the same call."""
    made = []
    for name, own in by_stage(steps).items():
        for each in requested_calls(own):
            if each.executed:
                succeeded = each.reply is not None and events.error_in(each.reply.text) is None
                made.append(MadeCall(each.executed.tool, each.executed.args, succeeded))
            elif each.hosted and (use := contract.stages[name].use_of(each.hosted.call)):
                made.append(_made_by_provider(each.hosted, use.tool))
    return made


def _made_by_provider(item: events.HostedCall, tool: CheckedTool) -> MadeCall:
    try:
        args: Any = tool.arguments_from(item.call)
        failed = item.error is not None
        if tool.error_when and not failed:
            result = tool.result_from(item.result) if tool.server else item.result
            failed = tool.error_when.test({"result": result, "args": args})
    except (ValueError, EvaluationError):
        return MadeCall(tool.name, {})
    return MadeCall(tool.name, args, not failed) if isinstance(args, dict) else MadeCall(tool.name, {})
