"""The steps of a run as people read them. `ptc.stream`, progress output and `ptcc show` all draw on this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from . import events
from .jsondata import Json, show
from .loop import Step

Kind = Literal[
    "started", "stage", "response", "program", "call", "retry", "result", "error", "remembered", "violation",
    "accepted", "repair", "approval", "decision", "answer", "interrupted", "resumed", "finished",
]  # fmt: skip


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

    def updates(self, steps: Iterable[Step]) -> Iterator[Update]:
        for step in steps:
            self._at = step.at
            yield from self._of_event(step.event)
            for decision in step.decisions:
                yield from self._of_decision(decision)

    def _update(self, kind: Kind, message: str, **data: Any) -> Update:
        return Update(kind, self._at, self._stage, message, msgspec.to_builtins(data))

    def _of_event(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.RunStarted():
                yield self._update("started", event.run_id, run_id=event.run_id)
            case events.StageEntered():
                self._stage = event.stage
                yield self._update("stage", event.stage)
            case events.ModelResponded():
                yield from self._of_response(event)
            case events.RequestFailed():
                yield self._update("error", f"request: {event.message}")
            case events.CallReturned():
                tool = self._tools[event.id]
                yield self._update(
                    "result", f"{tool} → {show(event.value, 100)}", id=event.id, tool=tool, result=event.value
                )
            case events.CallFailed():
                tool, why = self._tools[event.id], event.detail or event.message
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

    def _of_response(self, event: events.ModelResponded) -> Iterator[Update]:
        used = event.usage
        cost = "cost unknown" if used.cost is None else f"${used.cost:.4f}"
        message = f"{used.model}: {used.input:,} tokens in ({used.cached:,} cached), {used.output:,} out, {cost}"
        yield self._update("response", message, usage=used)
        self._tools = {item.id: item.tool for item in event.items if isinstance(item, events.Call)}
        for item in event.items:
            if isinstance(item, events.Program):
                yield self._update("program", item.code, id=item.id)

    def _of_decision(self, decision: events.Decision) -> Iterator[Update]:
        match decision:
            case events.Execute(id=id, tool=tool, args=args, attempt=attempt):
                message = f"{tool} {show(args, 100)}" + (f", attempt {attempt}" if attempt > 1 else "")
                yield self._update(
                    "retry" if attempt > 1 else "call", message, id=id, tool=tool, args=args, attempt=attempt
                )
            case events.Reply(id=id, source="ledger"):
                yield self._update("remembered", self._tools[id], id=id, tool=self._tools[id])
            case events.Report(violation=violation):
                yield self._update("violation", f"{violation.code}: {violation.message}", violation=violation)
            case events.Accept(rules=rules):
                yield self._update("accepted", f"rules held: {', '.join(rules) or 'there are none'}", rules=rules)
            case events.AskModel(feedback=str()):
                yield self._update("repair", "the model was told what went wrong")
            case events.AskApproval(approval=approval):
                yield self._update(
                    "approval", f"{approval.id}: {approval.tool} {show(approval.args)}", approval=approval
                )
            case events.EndStage(result=passed) if passed:
                yield self._update("answer", passed.answer or show(passed.output), result=passed)
            case events.Finish(result=result):
                yield self._update("finished", result.status)
