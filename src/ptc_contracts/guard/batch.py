"""The admitted calls of one response, from their start to their replies.

Calls start in order. Reads overlap up to the stage's concurrency; a write starts only when nothing else is running.
"""

from __future__ import annotations

from typing import Any

from ..errors import UsageError
from ..events import (
    DENIED,
    AnswerCall,
    ApprovalAnswered,
    AskApproval,
    CallFailed,
    Execute,
    Grant,
    Pause,
    WriteResolved,
    tool_error,
)
from ..plan.checked import CheckedStage
from ..result import Approval, Failure
from ..util.jsondata import show
from .admission import Admission, PendingCall
from .budget import Meter
from .calls import CallJudge, Refused, invalid_result
from .ledger import Entry, Ledger
from .state import RunState, StageOver

_FIRST_DELAY, _LONGEST_DELAY = 0.2, 10.0


class Batch:
    def __init__(self, stage: CheckedStage, run: RunState, ledger: Ledger, judge: CallJudge, meter: Meter) -> None:
        self._stage, self._run, self._ledger, self._judge, self._meter = stage, run, ledger, judge, meter
        self.admitted = Admission(stage, run, ledger, judge)
        self._queue, self._writes = self.admitted.queue, self.admitted.writes
        self._running: dict[str, PendingCall] = {}
        self.granted: dict[str, PendingCall] = {}
        """What the provider will run with the next request."""
        self._asking: dict[str, tuple[PendingCall, Approval]] = {}
        self._rejudge = self._closed = False

    @property
    def done(self) -> bool:
        return not self._queue and not self._running

    @property
    def approvals(self) -> list[Approval]:
        return [approval for _, approval in self._asking.values()]

    @property
    def granted_write(self) -> PendingCall | None:
        return next((job for job in self.granted.values() if job.entry.write_id), None)

    def may_withdraw(self, call: str) -> bool:
        return call in self.granted and not self.granted[call].in_doubt

    def contingent(self) -> list[str]:
        return self.admitted.contingent([*self._running.values(), *self.granted.values(), *self._queue])

    def start(self) -> None:
        self._meter.spend_calls(len(self._queue))
        for job in self._queue:
            if not job.approved:
                self._ask(job)
        self._advance()

    def _ask(self, job: PendingCall) -> None:
        entry = job.entry
        job.approved, job.approval = False, "ap_" + self._run.name_for(entry.key, job.calls[0])[:12]
        approval = Approval(job.approval, entry.key[0], entry.args)
        self._asking[approval.id] = job, approval
        self._run.decisions.append(AskApproval(approval, job.calls[0]))

    def _advance(self) -> None:
        queue, running = self._queue, self._running
        most = self._stage.spec.concurrency
        while queue and len(running) < most:
            job = queue[0]
            is_write = job.entry.use.tool.is_write
            if running and (is_write or next(iter(running.values())).entry.write_id):
                return
            if job.entry.row is not None or (self._rejudge and not self._still_allowed(job)):
                queue.popleft()
            elif job.approved:
                self._begin(queue.popleft(), is_write)
            else:
                if not running:
                    self._run.decisions.append(Pause())
                return
        if not queue and not running and not self._closed:
            self._closed = True
            for entry in self.admitted.reads.values():
                if entry.row is not None:
                    self._ledger.evidence.add(entry)
            # While calls were waiting, a percentage was given the benefit of the doubt.
            for entry in {job.entry.key[0]: job.entry for job in self._writes.values() if job.attempts}.values():
                self.admitted.check_tolerated(entry)

    def _still_allowed(self, job: PendingCall) -> bool:
        """Calls were admitted on the strength of the writes before them, and one of those did not happen."""
        try:
            self._judge.check_allowed(job.entry)
        except Refused as refused:
            self._asking.pop(job.approval or "", None)
            self._refund(job)
            self.admitted.refuse(job.calls, refused)
            return False
        if job.approval is None and self._judge.needs_approval(job.entry):
            self._ask(job)
        return True

    def _refund(self, job: PendingCall) -> None:
        self._meter.spend_calls(-1)
        self._judge.uncount(job.entry)

    def _begin(self, job: PendingCall, is_write: bool) -> None:
        self._meter.check_time()
        entry = job.entry
        if is_write:
            self._ledger.begin_write(entry, self._run)
        self._run.usage.calls += 1
        if entry.use.tool.is_hosted:
            job.attempts, self.granted[job.calls[0]] = 1, job
            self._run.decisions.append(Grant(job.calls[0], entry.key[0], entry.args))
        else:
            self._running[job.calls[0]] = job
            self._execute(job)

    def _execute(self, job: PendingCall, delay: float = 0.0) -> None:
        entry = job.entry
        job.attempts, job.sent, job.doubt = job.attempts + 1, True, None
        timeout = entry.use.tool.spec.timeout
        self._run.decisions.append(
            Execute(job.calls[0], entry.key[0], entry.args, timeout, job.attempts, delay, entry.write_id)
        )

    def returned(self, call: str, value: Any) -> None:
        if call not in self._running and call not in self.granted and self.done and call in self.admitted.reads:
            self._reread(call, value)
            return
        job = self._job(call)
        if job.entry.write_id and (why := job.entry.use.tool.cut_short(value)):
            raise self.unknown(job, why)
        try:
            self._judge.settle(job.entry, value)
        except Refused as refused:
            self._unusable(job, refused)
        self._settled(job)

    def _reread(self, call: str, value: Any) -> None:
        """The host ran a read that the ledger had answered. What the program was given is the evidence."""
        known = self.admitted.reads[call]
        entry = Entry(known.use, known.key, known.args)
        try:
            self._judge.settle(entry, value)
        except Refused as refused:
            self._unusable(PendingCall(entry, [call]), refused)
        self._ledger.evidence.add(entry)

    def _unusable(self, job: PendingCall, refused: Refused) -> None:
        self._run.report(refused.code, refused.full)
        if job.entry.write_id:  # It happened, but no rule could count it. Nothing may build on that.
            job.entry.succeed(None, tool_error(refused.code, refused.public))
            raise StageOver("rejected", "fallback")
        job.entry.fail(refused.code, refused.public)

    def failed(self, event: CallFailed) -> None:
        job = self._job(event.id)
        entry = job.entry
        nothing_happened = event.kind in ("declined", "refused") and not job.in_doubt
        if event.kind == "unreadable":
            self._unusable(job, invalid_result(entry.key[0], event.detail))
        elif event.kind == "transient" and self._retry(job, event.retry_after):
            return
        elif entry.write_id and not nothing_happened:
            raise self.unknown(job, event.message)
        elif event.code == DENIED and event.id in self.granted:  # Whoever drives has said no in the guard's place.
            self._run.usage.calls -= 1
            self._run.writes.pop(entry.key, None)
            entry.write_id = None
            self._deny(self.granted.pop(event.id))
            return
        elif event.kind == "refused":
            self._withdraw(job, event.message)
        else:
            entry.fail(event.code, event.message)
        self._settled(job)

    def _retry(self, job: PendingCall, retry_after: float | None) -> bool:
        entry = job.entry
        spent = self._ledger.retries.get(entry.key, 0)
        if spent >= self._stage.spec.retries or (entry.write_id and not entry.use.tool.spec.idempotent):
            return False
        if entry.write_id and self._meter.seconds_left < 0:
            return False  # Its outcome is unknown, which matters more than the budget.
        self._meter.check_time()
        if retry_after is not None and retry_after > self._meter.seconds_left:
            return False
        self._ledger.retries[entry.key] = spent + 1
        self._run.usage.retries += 1
        job.in_doubt = entry.write_id is not None
        self._execute(
            job, min(_FIRST_DELAY * 2 ** min(spent, 10), _LONGEST_DELAY) if retry_after is None else retry_after
        )
        return True

    def _withdraw(self, job: PendingCall, why: str) -> None:
        """The host would not run a call that the contract allowed."""
        self._run.usage.calls -= 1
        self._run.writes.pop(job.entry.key, None)
        self._refund(job)
        self.admitted.refuse(job.calls, Refused("call-not-allowed", f"`{job.entry.key[0]}`: {why}"))

    def unknown(self, job: PendingCall, why: str) -> StageOver:
        entry, job.in_doubt = job.entry, True
        if job.doubt is None:
            what = f"`{entry.key[0]}` with {show(entry.args)}"
            job.doubt = f"the write {entry.write_id} to {what} may have happened: {why}"
            self._run.report("write-outcome-unknown", job.doubt)
        return StageOver("failed", "resume", Failure(job.doubt))

    def _job(self, call: str) -> PendingCall:
        job = self._running.get(call) or self.granted.get(call)
        if job is None:
            raise UsageError(f"the call `{call}` is not running: it was never released, or it already has a result")
        return job

    def _settled(self, job: PendingCall) -> None:
        entry = job.entry
        del (self.granted if entry.use.tool.is_hosted else self._running)[job.calls[0]]
        if entry.write_id and entry.outcome != "done":
            self._distrust_admissions(entry)
        if entry.row is not None:
            self._reply(job)
            if not entry.write_id:
                self._ledger.reads[entry.key] = entry
                if self._closed:
                    self._ledger.evidence.add(entry)
            else:
                self._ledger.enter_write(entry)
                if entry.outcome == "failed":
                    self.admitted.check_tolerated(entry)
        self._advance()

    def _reply(self, job: PendingCall) -> None:
        self._run.decisions.append(AnswerCall(job.calls[0], job.entry.reply, "handler" if job.attempts else "guard"))
        if len(job.calls) > 1:
            self._run.decisions += [AnswerCall(call, job.entry.reply, "ledger") for call in job.calls[1:]]

    def _distrust_admissions(self, missed: Entry) -> None:
        self._ledger.evidence.withdraw(missed)
        if not self._rejudge:
            self._rejudge = True
            for job in self._writes.values():
                if job.entry.row is None:
                    self._ledger.evidence.withdraw(job.entry)

    # People and restarts

    def answer(self, event: ApprovalAnswered) -> None:
        if event.id not in self._asking:
            raise UsageError(f"no approval `{event.id}` is waiting")
        job, _ = self._asking.pop(event.id)
        job.approved = event.granted
        if not event.granted:
            self._deny(job)
        self._advance()

    def _deny(self, job: PendingCall) -> None:
        entry = job.entry
        entry.fail(DENIED, "approval was denied; do not try this call again")
        self._run.denied[entry.key], entry.denied = entry, True
        self._refund(job)
        self._reply(job)
        if entry.use.tool.is_write:
            self._distrust_admissions(entry)
            self._ledger.enter_write(entry)
        else:
            self._ledger.evidence.add(entry)

    def interrupted(self, unstarted: list[str]) -> None:
        for call in unstarted:
            self._job(call).sent = False

    def resume(self) -> None:
        for job in self._running.values():
            if job.entry.write_id and job.sent:
                job.in_doubt = True
                if not job.entry.use.tool.spec.idempotent:
                    raise self.unknown(job, "the process stopped while it ran")
            self._execute(job)
        self._advance()

    def resolve(self, event: WriteResolved) -> None:
        jobs = (*self._running.values(), *self.granted.values())
        job = next((job for job in jobs if job.in_doubt and job.entry.write_id == event.id), None)
        if job is None:
            raise UsageError(f"no write `{event.id}` has an unknown outcome")
        if event.outcome == "retry":
            job.in_doubt, job.doubt = False, None
            if not job.entry.use.tool.is_hosted:
                self._execute(job)
            return
        if event.outcome == "failed":
            job.entry.fail("tool-error", "the write did not happen")
        elif event.value is None:
            if self._stage.reads("calls", job.entry.key[0], "*", "result"):
                raise UsageError(
                    f"the rules read the result of `{job.entry.key[0]}`, so give it: `--resolve "
                    f"{event.id}=done:RESULT.json`, or `('done', result)` in Python"
                )
            job.entry.succeed(None, tool_error("result-lost", "the write was done, but its result was lost"))
        else:
            try:
                self._judge.settle(job.entry, event.value)
            except Refused as refused:
                raise UsageError(refused.full) from None
        self._settled(job)
