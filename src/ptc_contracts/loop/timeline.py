"""The steps of a run as people read them. `ptc.stream`, progress output and `ptcc show` all draw on this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from .. import events
from ..providers.base import RawResponse
from ..util.jsondata import Json, show
from .steps import Step

Kind = Literal[
    "started", "stage", "request", "response", "program", "call", "retry", "result", "error", "remembered", "output",
    "violation", "accepted", "repair", "unpinned", "approval", "decision", "answer", "ended", "interrupted", "resumed",
    "finished", "granted", "hosted", "search",
]  # fmt: skip
ROUTINE: tuple[Kind, ...] = ("call", "result", "remembered")
QUIET: tuple[Kind, ...] = ("request", "output", "ended")
"""They mark a start or an end, and tell a reader little that their neighbours do not."""


class Update(Struct, frozen=True):
    """One thing that happened. None holds an output or an answer before it has passed its rules."""

    kind: Kind
    at: float
    stage: str
    message: str
    data: Json


class Timeline:
    def __init__(self) -> None:
        self._stage = ""
        self._at = 0.0
        self._tools: dict[str, str] = {}
        self._pin_started = self._objected = False

    def updates(self, steps: Iterable[Step]) -> Iterator[Update]:
        for step in steps:
            self._at = step.at
            yield from self._of_event(step.event, step.response)
            for decision in step.decisions:
                yield from self._of_decision(decision)

    def _update(self, kind: Kind, message: str, **data: Any) -> Update:
        return Update(kind, self._at, self._stage, message, msgspec.to_builtins(data))

    def _tool(self, call: str) -> str:
        return self._tools.get(call, call)

    def _of_event(self, event: events.Event, response: RawResponse | None) -> Iterator[Update]:
        match event:
            case events.RunStarted():
                yield self._update("started", event.run_id, run_id=event.run_id)
            case events.StageEntered():
                self._stage, self._pin_started = event.stage, False
                message = f"{event.stage}, begun again" if event.again else event.stage
                yield self._update("stage", message, **({"again": True} if event.again else {}))
            case events.ModelResponded():
                yield from self._of_response(event, response)
            case events.ProgramAdvanced():
                yield from self._of_items([*event.calls, *filter(None, [event.output])])
            case events.RequestFailed():
                yield self._update("error", f"request: {event.message}", code="api-error")
            case events.CallReturned():
                tool = self._tool(event.id)
                yield self._update(
                    "result", f"{tool} → {show(event.value, 100)}", id=event.id, tool=tool, result=event.value
                )
            case events.CallFailed():
                tool, why = self._tool(event.id), event.detail or event.message
                yield self._update("error", f"{tool}: {why}", id=event.id, tool=tool, code=event.code)
            case _:
                yield from self._of_intervention(event)

    def _of_intervention(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.ApprovalAnswered():
                message = f"{event.id} {'approved' if event.granted else 'denied'} by {event.by}"
                yield self._update("decision", message, id=event.id, granted=event.granted, by=event.by)
            case events.WriteResolved():
                message = f"write {event.id} resolved as {event.outcome} by {event.by}"
                yield self._update("decision", message, id=event.id, outcome=event.outcome, by=event.by)
            case events.Interrupted():
                yield self._update("interrupted", "the run can be resumed")
            case events.Resumed():
                yield self._update("resumed", "")

    def _of_response(self, event: events.ModelResponded, response: RawResponse | None) -> Iterator[Update]:
        used = event.usage
        cost = "cost unknown" if used.cost is None else f"${used.cost:.4f}"
        message = f"{used.model}: {used.input:,} tokens in ({used.cached:,} cached), {used.output:,} out, {cost}"
        if used.simulated:
            message += " (simulated)"
        yield self._update("response", message, id=response and response.id, usage=msgspec.structs.asdict(used))
        yield from self._of_items(event.items)

    def _of_items(self, items: Sequence[events.Item]) -> Iterator[Update]:
        self._tools = {item.id: item.tool for item in items if isinstance(item, events.ToolCall)}
        for item in items:
            if isinstance(item, events.ProgramCode):
                yield self._update("program", item.code, id=item.id)
            elif isinstance(item, events.ProgramOutput):
                message = "the program ended" if item.complete else "the program did not run to its end"
                yield self._update("output", message, id=item.program, complete=item.complete)
            elif isinstance(item, events.HostedCall):
                call, outcome = (
                    item.call,
                    f"→ {show(item.result, 100)}" if item.error is None else f"failed: {show(item.error)}",
                )
                message = f"{call.tool} {call.arguments[:100]} {outcome}"
                yield self._update("hosted", message, call=call, result=item.result, failed=item.error is not None)
            elif isinstance(item, events.ToolSearch) and item.id is None:
                yield self._update("search", f"the provider looked for {show(item.query)}")

    def _of_decision(self, decision: events.Decision) -> Iterator[Update]:
        match decision:
            case events.Execute(id=id, tool=tool, args=args, attempt=attempt, delay=delay):
                self._tools[id] = tool
                message = f"{tool} {show(args, 100)}" + (f", attempt {attempt}" if attempt > 1 else "")
                kind: Kind = "retry" if attempt > 1 else "call"
                yield self._update(kind, message, id=id, tool=tool, args=args, attempt=attempt, delay=delay)
            case events.AnswerCall(id=id, source="ledger"):
                yield self._update("remembered", self._tool(id), id=id, tool=self._tool(id))
            case events.AnswerCall():
                pass
            case events.AskModel(delay=delay):
                if (
                    self._objected
                    and (decision.feedback or decision.force_program or decision.answer_only)
                    and not delay
                ):
                    yield self._update("repair", "the model was told what went wrong")
                self._objected = False
                yield self._update("request", f"after {delay:g}s" if delay else "sent", delay=delay)
            case events.RunProgram(code=str(code)):
                yield self._update("program", code, id=decision.id)
            case events.RunProgram(id=events.PIN) if not self._pin_started:
                self._pin_started = True
                yield self._update("program", "the pinned program", id=events.PIN)
            case events.Grant(id=id, tool=tool, args=args):
                yield self._update("granted", f"{tool} {show(args, 100)}", id=id, tool=tool, args=args)
            case events.OfferTools(tools=tools):
                yield self._update("search", f"offered {', '.join(tools) or 'no tool'}", tools=tools)
            case events.AskApproval(approval=approval):
                yield self._update(
                    "approval", f"{approval.id}: {approval.tool} {show(approval.args)}", approval=approval
                )
            case _:
                yield from self._of_verdict(decision)

    def _of_verdict(self, decision: events.Decision) -> Iterator[Update]:
        match decision:
            case events.ReportViolation(violation=violation):
                self._objected = True
                yield self._update("violation", f"{violation.code}: {violation.message}", violation=violation)
            case events.Accept(rules=rules):
                self._objected = False
                summary = f"rules held: {', '.join(rules)}" if rules else "the built-in checks held"
                yield self._update("accepted", summary, rules=rules)
            case events.Unpin(reason=reason):
                self._objected = False
                yield self._update("unpinned", f"the model takes over: {reason}", code=reason.partition(":")[0])
            case events.EndStage(result=passed, next=following):
                if passed:
                    yield self._update("answer", passed.answer or show(passed.output), result=passed)
                message = ("passed" if passed else "did not pass") + (f"; next is {following}" if following else "")
                yield self._update("ended", message, passed=passed is not None, next=following)
            case events.Finish(result=result):
                yield self._update("finished", result.status, status=result.status)
