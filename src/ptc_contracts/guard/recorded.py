"""What a run has done, read from its steps. Nothing is judged here, so the facts stand whichever release reads them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from .. import events
from ..events import OWN_CALL, Decision, Event, error_in, is_guards_own, tool_error
from ..plan.checked import CheckedPlan
from .approvals import enter_denial
from .budget import Stopwatch
from .chat import use_of
from .entries import Entry
from .history import StageHistory
from .outcomes import RESULT_LOST
from .state import RunState


class RecordedStep(Protocol):
    @property
    def at(self) -> float: ...

    @property
    def event(self) -> Event: ...

    @property
    def decisions(self) -> list[Decision]: ...


class RecordedRun:
    def __init__(self, contract: CheckedPlan, steps: Sequence[RecordedStep]) -> None:
        start = steps[0].event
        assert isinstance(start, events.RunStarted)
        self._contract = contract
        input, context = contract.input.mapper.restore(start.input), contract.context.mapper.restore(start.context)
        self.run = RunState(start.run_id, input, context, start.chat)
        self.chat_records = start.chat.records if start.chat else None
        """How much of its chat's log the run has seen."""
        self.stage = StageHistory(self.run)
        self.stopwatch = Stopwatch()
        self.next_stage: str | None = contract.plan.entry
        """The stage that the steps lead to, or the one that they stop in."""
        self._started: dict[str, Entry] = {}
        """By call id, the calls that have no outcome yet."""
        self._results: dict[str, Any] = {}
        self._still_unknown: set[str] = set()
        """The ids of the writes whose outcome is unknown in the result that the current step gives, if any."""
        self._approved: set[str] = set()
        """The started calls that a person approved."""
        self._in_doubt: set[str] = set()
        """The started writes of which an earlier attempt may have taken effect."""
        self._approval_of_call: dict[str, str] = {}
        for step in steps:
            self._read(step)

    def _read(self, step: RecordedStep) -> None:
        self.stage.spent.add_time(self.stopwatch.since_last_step(step.event, step.at))
        last = step.decisions[-1] if step.decisions else None
        writes = last.result.writes if isinstance(last, events.Finish) else []
        self._still_unknown = {write.id for write in writes if write.outcome == "unknown"}
        self._read_event(step.event)
        if isinstance(step.event, events.Resumed | events.StageEntered) and step.event.chat_records is not None:
            self.chat_records = step.event.chat_records
        for decision in step.decisions:
            self._read_decision(decision, step.event)
        self.stopwatch.step_taken(step.decisions)

    # Events

    def _read_event(self, event: Event) -> None:
        match event:
            case events.CallReturned():
                self._results[event.id] = event.value
            case events.ModelResponded():
                self.stage.spent.add_response(event.usage)
                self.stage.spent.programs += sum(isinstance(item, events.ProgramCode) for item in event.items)
                self.stage.request_may_have_run = False
                self._read_hosted([item for item in event.items if isinstance(item, events.HostedCall)])
            case events.RequestFailed():
                self.stage.request_may_have_run = not event.unprocessed
                self._read_hosted(event.ran)
            case events.StageEntered():
                self._enter_stage(event)
            case events.ApprovalAnswered():
                self._read_approval(event)
            case events.WriteResolved():
                self._read_resolution(event)
            case events.Interrupted():
                for id in (self._started.keys() & event.unstarted) - self._in_doubt:
                    self._take_back(id)
            case events.Resumed():
                self.stage.spent.refund_request()

    def _enter_stage(self, event: events.StageEntered) -> None:
        self.run.entered.append(event.stage)
        if not event.again:
            self.stage = StageHistory(self.run)
        self.stage.spent.refund_interrupted_work()
        self._started = {f"{OWN_CALL}{write.write_id}": write for write in self.run.writes if write.row is None}
        self._in_doubt = set(self._started)
        self._results, self._approved, self._approval_of_call = {}, set(), {}

    def _read_hosted(self, items: Sequence[events.HostedCall]) -> None:
        for item in items:
            counts = self.run.usage.hosted_calls
            counts[item.call.kind] = counts.get(item.call.kind, 0) + 1
            use = self._contract.stages[self.run.stage].use_of(item.call)
            if use and item.request in self._started:
                if item.error is None:
                    self._results[item.request] = use.tool.result_from(item.result)
            elif use:
                with suppress(ValueError):  # Arguments that cannot be read ended the run.
                    entry = Entry.of(use, use.tool.arguments_from(item.call))
                    self._count(entry)
                    if use.tool.is_write:
                        self._add_write(entry, None)
                    if use.tool.is_write or item.error is None:
                        entry.succeed(item.result, "")
                        self.run.note_call(entry)

    def _read_approval(self, event: events.ApprovalAnswered) -> None:
        entry = self.stage.asked.pop(event.id)
        if event.granted:
            self.stage.granted[entry.exact_key] += 1
        else:
            enter_denial(self.run, entry, event.reason)
            self.run.note_call(entry)

    def _read_resolution(self, event: events.WriteResolved) -> None:
        id = next(id for id, entry in self._started.items() if entry.write_id == event.id)
        self._in_doubt.discard(id)
        if event.outcome == "done":
            self._results[id] = event.value
        elif event.outcome == "retry" and (is_guards_own(id) or not self._started[id].use.tool.is_hosted):
            self._take_back(id)

    # Decisions

    def _read_decision(self, decision: Decision, event: Event) -> None:
        match decision:
            case events.Execute() if decision.id in self._started:
                self.run.usage.retries += isinstance(event, events.CallFailed)
                was_turned_away = isinstance(event, events.CallFailed) and event.unprocessed
                if self._started[decision.id].write_id and not was_turned_away:
                    self._in_doubt.add(decision.id)
            case events.Execute() | events.Grant():
                self._start(decision)
            case events.AnswerCall():
                self._read_answer(decision)
            case events.AskApproval(approval=approval):
                self.stage.asked[approval.id] = self._entry(approval.tool, approval.args)
                self._approval_of_call[decision.call] = approval.id
                self.run.approval_ids.add(approval.id)
            case events.ClaimKey():
                self.stage.claims[decision.holder] = decision
            case events.SettleKey():
                self.stage.claims.pop(decision.holder, None)
            case events.ReportViolation():
                self.run.violations.append(decision.violation)
            case _:
                self._read_progress(decision)

    def _read_progress(self, decision: Decision) -> None:
        match decision:
            case events.AskModel():
                self.stage.spent.begin_request()
                self.stage.request_may_have_run = True
            case events.RunProgram(code=str()):
                self.stage.spent.programs += 1
            case events.Finish():  # The run has stopped, and has told the host about any request in doubt.
                self.stage.request_may_have_run = False
            case events.EndStage():
                self._end_stage(decision)

    def _entry(self, tool: str, args: Any) -> Entry:
        use = self._contract.stages[self.run.stage].uses.get(tool) or use_of(self._contract, tool)
        assert use is not None
        return Entry.of(use, args)

    def _start(self, decision: events.Execute | events.Grant) -> None:
        entry = self._started[decision.id] = self._entry(decision.tool, decision.args)
        entry.writes_before = len(self.stage.reads_before)
        earlier = self.stage.reads.get(entry.key)
        self._count(entry, in_budget=not is_guards_own(decision.id) and not (earlier and earlier.outcome == "failed"))
        if self.stage.granted and self.stage.granted[entry.exact_key] > 0:
            self.stage.granted[entry.exact_key] -= 1
            self._approved.add(decision.id)
        if entry.use.tool.is_write:
            self._add_write(entry, decision.idempotency_key if isinstance(decision, events.Execute) else None)

    def _count(self, entry: Entry, by: int = 1, *, in_budget: bool = True) -> None:
        self.run.usage.calls += by
        if in_budget:
            self.stage.spent.calls += by
            self.stage.calls[entry.tool] += by

    def _add_write(self, entry: Entry, write_id: str | None) -> None:
        self.run.writes.add(entry, self.run.stage, write_id)
        self.stage.reads_before[entry], self.stage.reads = self.stage.reads, {}

    def _take_back(self, id: str) -> None:
        """A call that was released never reached its tool."""
        entry = self._started.pop(id)
        self._count(entry, -1, in_budget=bool(entry.write_id) or not is_guards_own(id))
        if id in self._approved or (entry.write_id and is_guards_own(id)):
            self.stage.granted[entry.exact_key] += 1
        self.run.writes.withdraw(entry)

    def _read_answer(self, decision: events.AnswerCall) -> None:
        id, reply = decision.id, decision.text
        self.stage.asked.pop(self._approval_of_call.get(id, ""), None)
        if id not in self._started:
            return
        if decision.source == "guard":  # The host refused it.
            self._take_back(id)
            return
        entry, error = self._started.pop(id), error_in(reply)
        if error is None or (id in self._results and error.get("code") == RESULT_LOST):
            entry.succeed(self._results.pop(id, None), reply)
        else:
            entry.fail(str(error.get("code")), str(error.get("message")))
        if entry.write_id or not is_guards_own(id):
            self.run.note_call(entry)
        if not entry.write_id and entry.use.tool.is_remembered:
            self.stage.reads[entry.key] = entry

    def _end_stage(self, decision: events.EndStage) -> None:
        """A write that has no answer when its stage ends gave an invalid result, or never ran, or stays unknown."""
        for id, entry in list(self._started.items()):
            if entry.write_id in self._still_unknown:
                continue
            if entry.write_id and (id in self._results or not entry.use.tool.is_hosted):
                entry.succeed(None, tool_error("invalid-result", f"`{entry.tool}` gave an invalid result"))
                self.run.note_call(entry)
            elif entry.write_id:
                self._take_back(id)
        self.stage.asked.clear()
        self.run.end_stage(decision.result)
        self.next_stage = decision.next
