"""The calls of one response, from admission to their replies.

Calls start in order. Reads overlap up to the stage's concurrency; a write starts only when nothing else is running.
"""

from __future__ import annotations

from collections import deque
from typing import Any

from msgspec import Struct

from ..checked import CheckedStage
from ..errors import UsageError
from ..events import ApprovalAnswered, AskApproval, Call, CallFailed, Execute, Pause, Reply, WriteResolved
from ..expr.rule import Rule
from ..jsondata import show
from ..result import Approval
from .budget import Meter
from .calls import CallJudge, Refused, invalid_result
from .ledger import DENIED, Entry, Key, Ledger, tool_error
from .run import Run, StageOver

_FIRST_DELAY, _LONGEST_DELAY = 0.2, 10.0


class _Job(Struct, eq=False):
    entry: Entry
    calls: list[str]
    """The ids that wait for this execution. The first one names it."""
    approved: bool = False
    approval: str | None = None
    attempts: int = 0
    sent: bool = False
    stop: StageOver | None = None
    in_doubt: bool = False
    """An earlier attempt at this write may have taken effect."""


class Batch:
    def __init__(self, stage: CheckedStage, run: Run, ledger: Ledger, judge: CallJudge, meter: Meter) -> None:
        self._stage, self._run, self._ledger, self._judge, self._meter = stage, run, ledger, judge, meter
        self._queue: deque[_Job] = deque()
        self._running: dict[str, _Job] = {}
        self._asking: dict[str, tuple[_Job, Approval]] = {}
        self.reads: dict[str, Entry] = {}
        self._open_reads: dict[Key, _Job] = {}
        self._writes: dict[Key, _Job] = {}
        self._rejudge = False
        self.repeated_writes: list[str] = []

    @property
    def done(self) -> bool:
        return not self._queue and not self._running

    @property
    def approvals(self) -> list[Approval]:
        return [approval for _, approval in self._asking.values()]

    # Admission

    def admit(self, call: Call) -> None:
        try:
            entry = self._judge.read(call)
            if entry.use.tool.is_write:
                self._admit_write(call.id, entry)
            else:
                self._admit_read(call.id, entry)
        except Refused as refused:
            self.refuse([call.id], refused, taints=call.program is not None)

    def refuse(self, calls: list[str], refused: Refused, *, taints: bool = True) -> None:
        self._run.report(refused.code, refused.full, refused.rule)
        self._ledger.evidence.refused += taints
        self._run.decisions += [Reply(call, tool_error(refused.code, refused.public), "guard") for call in calls]

    def _admit_read(self, call: str, entry: Entry) -> None:
        self._judge.check_allowed(entry)
        known = self._run.denied.get(entry.key)
        if not known and not entry.use.tool.spec.repeatable:
            if job := self._open_reads.get(entry.key):
                job.calls.append(call)
                self.reads[call] = job.entry
                return
            known = None if self._writes else self._ledger.reads.get(entry.key)
        if known:
            self._run.decisions.append(Reply(call, known.reply, "ledger"))
        else:
            self._open_reads[entry.key] = self._enqueue(call, entry)
        self.reads[call] = known or entry

    def _admit_write(self, call: str, entry: Entry) -> None:
        run, key = self._run, entry.key
        if key in self._writes or key in run.writes:
            if key != next(reversed(self._writes or run.writes)):
                raise Refused("duplicate-call", f"`{key[0]}` already ran with these arguments, before another write")
            self.repeated_writes.append(call)
            if job := self._writes.get(key):
                job.calls.append(call)
                return
        known = run.writes.get(key) or run.denied.get(key)
        if key not in self._ledger.writes:
            self._judge.check_allowed(entry)
        if known:
            self._enter_write(known)
            run.decisions.append(Reply(call, known.reply, "ledger"))
            if known.outcome == "failed" and key in run.writes:
                self._check_tolerated(entry)
        else:
            self._writes[key] = self._enqueue(call, entry)
            self._open_reads.clear()
            self._ledger.evidence.add(entry)

    def _enqueue(self, call: str, entry: Entry) -> _Job:
        self._judge.count(entry)
        job = _Job(entry, [call], approved=not self._judge.needs_approval(entry))
        self._queue.append(job)
        return job

    def start(self) -> None:
        self._meter.spend_calls(len(self._queue))
        for job in self._queue:
            if not job.approved:
                self._ask(job)
        self._advance()

    def _ask(self, job: _Job) -> None:
        entry = job.entry
        job.approved, job.approval = False, "ap_" + self._run.name_for(entry.key, job.calls[0])[:12]
        approval = Approval(job.approval, entry.key[0], entry.args)
        self._asking[approval.id] = job, approval
        self._run.decisions.append(AskApproval(approval, job.calls[0]))

    # Execution

    def _advance(self) -> None:
        queue, running = self._queue, self._running
        while queue and len(running) < self._stage.spec.concurrency:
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
        if self.done:
            for entry in self.reads.values():
                if entry.row is not None:
                    self._ledger.evidence.add(entry)
            # While calls were waiting, a percentage was given the benefit of the doubt.
            for entry in {job.entry.key[0]: job.entry for job in self._writes.values() if job.attempts}.values():
                self._check_tolerated(entry)

    def _still_allowed(self, job: _Job) -> bool:
        """Calls were admitted on the strength of the writes before them, and one of those did not happen."""
        try:
            self._judge.check_allowed(job.entry)
        except Refused as refused:
            self._asking.pop(job.approval or "", None)
            self._refund(job)
            self.refuse(job.calls, refused)
            return False
        if job.approval is None and self._judge.needs_approval(job.entry):
            self._ask(job)
        return True

    def _refund(self, job: _Job) -> None:
        self._meter.spend_calls(-1)
        self._judge.uncount(job.entry)

    def contingent(self) -> list[str]:
        """The calls that may go ahead unasked only if a write before them in this batch succeeds."""
        jobs, evidence, found = [*self._running.values(), *self._queue], self._ledger.evidence, []
        for job in self._writes.values():
            evidence.withdraw(job.entry)
        awaited: set[str] = set()
        for job in jobs:
            use = job.entry.use
            reads = {name for rule in (use.allow, use.approval) if isinstance(rule, Rule) for name in rule.typed.free}
            if awaited and (reads & awaited or not self._would_go_ahead(job)):
                found.append(job.calls[0])
            if use.tool.is_write:
                awaited.add(f"errors.{use.tool.name}")
        for job in self._writes.values():
            evidence.add(job.entry)
        return found

    def _would_go_ahead(self, job: _Job) -> bool:
        try:
            self._judge.check_allowed(job.entry)
        except Refused:
            return False
        return job.approval is not None or not self._judge.needs_approval(job.entry)

    def _begin(self, job: _Job, is_write: bool) -> None:
        self._meter.check_time()
        entry = job.entry
        if is_write:
            entry.write_id = self._run.name_for(entry.key, "write")[:32]
            self._run.writes[entry.key] = entry
            self._ledger.reads.clear()
        self._run.usage.calls += 1
        self._running[job.calls[0]] = job
        self._execute(job)

    def _execute(self, job: _Job, delay: float = 0.0) -> None:
        entry = job.entry
        job.attempts, job.sent, job.stop = job.attempts + 1, True, None
        timeout = entry.use.tool.spec.timeout
        self._run.decisions.append(
            Execute(job.calls[0], entry.key[0], entry.args, timeout, job.attempts, delay, entry.write_id)
        )

    def returned(self, call: str, value: Any) -> None:
        if call not in self._running and self.done and call in self.reads:
            self._reread(call, value)
            return
        job = self._job(call)
        try:
            self._judge.settle(job.entry, value)
        except Refused as refused:
            self._unusable(job, refused)
        self._settled(job)

    def _reread(self, call: str, value: Any) -> None:
        """The host ran a read that the ledger had answered. What the program was given is the evidence."""
        known = self.reads[call]
        entry = Entry(known.use, known.key, known.args)
        try:
            self._judge.settle(entry, value)
        except Refused as refused:
            self._unusable(_Job(entry, [call]), refused)
        self._ledger.evidence.add(entry)

    def _unusable(self, job: _Job, refused: Refused) -> None:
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
        elif event.kind == "transient" and self._retry(job):
            return
        elif entry.write_id and not nothing_happened:
            job.in_doubt = True
            raise self._unknown(job, event.message)
        elif event.kind == "refused":
            self._withdraw(job, event.message)
        else:
            entry.fail(event.code, event.message)
        self._settled(job)

    def _retry(self, job: _Job) -> bool:
        entry = job.entry
        spent = self._ledger.retries.get(entry.key, 0)
        if spent >= self._stage.spec.retries or (entry.write_id and not entry.use.tool.spec.idempotent):
            return False
        if entry.write_id and self._meter.seconds_left < 0:
            return False  # Its outcome is unknown, which matters more than the budget.
        self._meter.check_time()
        self._ledger.retries[entry.key] = spent + 1
        self._run.usage.retries += 1
        job.in_doubt = entry.write_id is not None
        self._execute(job, min(_FIRST_DELAY * 2 ** min(spent, 10), _LONGEST_DELAY))
        return True

    def _withdraw(self, job: _Job, why: str) -> None:
        """The host would not run a call that the contract allowed."""
        self._run.usage.calls -= 1
        self._run.writes.pop(job.entry.key, None)
        self._refund(job)
        self.refuse(job.calls, Refused("call-not-allowed", f"`{job.entry.key[0]}`: {why}"))

    def _unknown(self, job: _Job, why: str) -> StageOver:
        entry = job.entry
        message = f"the write {entry.write_id} to `{entry.key[0]}` with {show(entry.args)} may have happened: {why}"
        job.stop = job.stop or self._run.failure("write-outcome-unknown", message, "resume")
        return job.stop

    def _job(self, call: str) -> _Job:
        if call not in self._running:
            raise UsageError(f"the call `{call}` is not running: it was never released, or it already has a result")
        return self._running[call]

    def _settled(self, job: _Job) -> None:
        entry = job.entry
        del self._running[job.calls[0]]
        if entry.write_id and entry.outcome != "done":
            self._distrust_admissions(entry)
        if entry.row is not None:
            self._reply(job)
            if not entry.write_id:
                self._ledger.reads[entry.key] = entry
            else:
                self._enter_write(entry)
                if entry.outcome == "failed":
                    self._check_tolerated(entry)
        self._advance()

    def _reply(self, job: _Job) -> None:
        first, *repeats = job.calls
        self._run.decisions.append(Reply(first, job.entry.reply, "handler" if job.attempts else "guard"))
        if repeats:
            self._run.decisions += [Reply(call, job.entry.reply, "ledger") for call in repeats]

    def _enter_write(self, entry: Entry) -> None:
        self._ledger.writes[entry.key] = entry
        self._ledger.evidence.add(entry)

    def _distrust_admissions(self, missed: Entry) -> None:
        self._ledger.evidence.withdraw(missed)
        if not self._rejudge:
            self._rejudge = True
            for job in self._writes.values():
                if job.entry.row is None:
                    self._ledger.evidence.withdraw(job.entry)

    def _check_tolerated(self, entry: Entry) -> None:
        """In a program stage this waits for the output, since the program decides what to do about a failure."""
        tool = entry.key[0]
        waiting = sum(job.entry.key[0] == tool for job in self._queue) if entry.use.spec.tolerate_percent else 0
        if not self._stage.is_program and self._ledger.evidence.intolerable(entry.use, waiting):
            error = self._ledger.evidence.failures(tool)[-1]["error"]
            raise self._run.failure("unhandled-error", f"the write `{tool}` failed: {error['message']}", "fallback")

    # People and restarts

    def answer(self, event: ApprovalAnswered) -> None:
        if event.id not in self._asking:
            raise UsageError(f"no approval `{event.id}` is waiting")
        job, _ = self._asking.pop(event.id)
        entry = job.entry
        job.approved = event.granted
        if not event.granted:
            entry.fail(DENIED, "approval was denied; do not try this call again")
            self._run.denied[entry.key], entry.denied = entry, True
            self._refund(job)
            self._reply(job)
            if entry.use.tool.is_write:
                self._distrust_admissions(entry)
                self._enter_write(entry)
        self._advance()

    def interrupted(self, unstarted: list[str]) -> None:
        for call in unstarted:
            self._job(call).sent = False

    def resume(self) -> None:
        for job in self._running.values():
            if job.entry.write_id and job.sent:
                job.in_doubt = True
                if not job.entry.use.tool.spec.idempotent:
                    raise self._unknown(job, "the process stopped while it ran")
            self._execute(job)
        self._advance()

    def resolve(self, event: WriteResolved) -> None:
        job = next((job for job in self._running.values() if job.in_doubt and job.entry.write_id == event.id), None)
        if job is None:
            raise UsageError(f"no write `{event.id}` has an unknown outcome")
        if event.outcome == "retry":
            job.in_doubt = False
            self._execute(job)
            return
        if event.outcome == "failed":
            job.entry.fail("tool-error", "the write did not happen")
        elif event.value is None:
            if self._stage.reads_result(job.entry.key[0]):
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
