"""Deciding when each call of a batch may start."""

from __future__ import annotations

from typing import Literal

from ..errors import UsageError
from ..events import OWN_CALL, AnswerCall, ApprovalAnswered, Execute, Grant, KeyClaimed, Pause
from ..expr.rule import Reason
from .admission import Admission
from .approvals import enter_denial
from .calls import Refused
from .entries import Entry
from .pending import PendingCall
from .records import StageRecords


class Batch:
    """Owns the queue and the calls that are running. `outcomes.py` deals with what comes of them.

    Calls start in order. Reads overlap up to the stage's concurrency, and a write runs alone. Just before a write
    starts, the reads that its rules used are made again if they are outdated, and it is judged again.
    """

    def __init__(self, records: StageRecords) -> None:
        self.records = records
        self._stage, self._run, self._ledger = records.stage, records.run, records.ledger
        self.admission = Admission(records)
        self.queue = self.admission.queue
        self.running: dict[str, PendingCall] = {}
        self.granted: dict[str, PendingCall] = {}
        """The calls that the provider will run with the next request."""
        self._claiming: dict[str, PendingCall] = {}
        self._judge_again = False
        """The facts on which the queued calls were allowed have changed."""
        self._reads_before_write: list[Entry] = []
        self._own_reads = 0
        self._closed = False

    @property
    def done(self) -> bool:
        return not self.queue and not self.running

    @property
    def granted_write(self) -> PendingCall | None:
        return next((call for call in self.granted.values() if call.entry.write_id), None)

    def start(self) -> None:
        self.records.meter.spend_calls(sum(call.counted for call in self.queue))
        for call in self.admission.writes:
            if self._refused_as_void(call):
                continue
            if call.entry.use.spec.once_across_runs:
                call.claiming, self._claiming[call.id] = True, call
                self.records.counter.claim(call.entry, call.id)
        for call in self.queue:
            if not call.approved and not call.claiming and not call.dropped:
                self.records.approvals.require(call)
        self.advance()

    def advance(self) -> None:
        """Start every call that may start now."""
        queue, running = self.queue, self.running
        most = self._stage.spec.concurrency
        while queue and len(running) < most:
            call = queue[0]
            is_write = call.entry.use.tool.is_write
            if call.dropped:
                queue.popleft()
            elif call.claiming or (running and (is_write or next(iter(running.values())).entry.write_id)):
                return
            elif (is_write or self._judge_again) and not self._passes_last_checks(call):
                continue
            elif call.approved:
                self._begin(queue.popleft(), is_write)
            else:
                if not running:
                    self._ledger.freshness.note_pause()
                    self._run.decisions.append(Pause())
                return
        if not queue and not running and not self._closed:
            self._close()

    def _passes_last_checks(self, call: PendingCall) -> bool:
        """False if the call has been dropped, or if reads have been queued ahead of it."""
        if call.for_write:
            return True
        is_write = call.entry.use.tool.is_write
        if is_write:
            self._show_reads_to_write()
            if self._refused_as_void(call) or (call.approved and self._reads_first(call)):
                return False
        if self._judge_again:
            try:
                if is_write:
                    self.records.counter.check_new_to_chat(call.entry)
                self.records.judge.check_allowed(call.entry)
            except Refused as refused:
                self.refuse(call, refused)
                return False
            if call.approval is None and self.admission.needs_approval(call.entry):
                self.records.approvals.require(call)
        return True

    def _show_reads_to_write(self) -> None:
        """The write was allowed before the reads ahead of it in this batch had run, so judge it by their results."""
        for read in self._reads_before_write:
            if read.row and self._ledger.evidence.add_latest(read):
                self._ledger.freshness.note_read(read)
                self.distrust_queue()
        self._reads_before_write.clear()

    def _refused_as_void(self, write: PendingCall) -> bool:
        try:
            self.admission.check_not_void(write.entry)
        except Refused as refused:
            self.refuse(write, refused)
        return write.dropped

    def _reads_first(self, write: PendingCall) -> bool:
        """Queue the outdated reads that a write rests on ahead of it, and say whether there are any."""
        if self.records.is_watched:
            return False
        outdated = self._ledger.freshness.outdated_reads(write.entry, self._stage, self._ledger.evidence)
        if hosted := next((read for read in outdated if read.use.tool.is_hosted), None):
            self.refuse_as_outdated(write, f"call `{hosted.tool}` again, and then `{write.entry.tool}`")
        elif outdated:
            self.distrust_queue()
            for read in reversed(outdated):
                self._own_reads += 1
                ids = [f"{OWN_CALL}{write.id}:{self._own_reads}"]
                self.queue.appendleft(
                    PendingCall(Entry(read.use, read.key, read.args), ids, counted=False, for_write=write)
                )
        return bool(outdated)

    def withdraw_outdated_grant(self) -> None:
        """A hosted write's request was never carried out, and the run has paused since the write was allowed."""
        write = self.granted_write
        if write and self._ledger.freshness.outdated_reads(write.entry, self._stage, self._ledger.evidence):
            self.take_back(write)
            self.refuse_as_outdated(write, f"call `{write.entry.tool}` again")

    def refuse_as_outdated(self, write: PendingCall, why: str) -> None:
        if write.dropped:
            return
        if write.approval:
            self.records.approvals.keep(write.entry)
        message = f"`{write.entry.tool}` did not run, since the facts that allowed it may have changed; {why}"
        self.refuse(write, Refused("call-not-allowed", message, rule="allow"))

    def distrust_queue(self) -> None:
        """From now on judge each call again as it starts, and count only the writes that have really run."""
        if not self._judge_again:
            self._judge_again = True
            for write in self.admission.writes:
                if write.entry.row is None:
                    self._ledger.evidence.withdraw_write(write.entry)

    def _begin(self, call: PendingCall, is_write: bool) -> None:
        self.records.meter.check_time()
        entry = call.entry
        if is_write:
            self._ledger.begin_write(entry)
        else:
            self._ledger.begin_read(entry)
            if self.admission.writes and not call.for_write:
                self._reads_before_write.append(entry)
        self._run.usage.calls += 1
        if entry.use.tool.is_hosted:
            call.attempts, self.granted[call.id] = 1, call
            self._run.decisions.append(Grant(call.id, entry.tool, entry.args))
        else:
            self.running[call.ids[0]] = call
            self.execute(call)

    def execute(self, call: PendingCall, delay: float = 0.0) -> None:
        entry = call.entry
        call.attempts, call.sent, call.doubt_report = call.attempts + 1, True, None
        timeout = entry.use.tool.spec.timeout
        self._run.decisions.append(
            Execute(call.ids[0], entry.key[0], entry.args, timeout, call.attempts, delay, entry.write_id)
        )

    def _close(self) -> None:
        """Add the reads to the evidence in the order of their calls, whatever order they finished in."""
        self._closed = True
        for entry in self.admission.reads.values():
            if entry.row is not None:
                self._ledger.enter(entry)
        if writes := self.admission.writes:
            # While calls were waiting, a percentage under `tolerate` was given the benefit of the doubt.
            for entry in {call.entry.tool: call.entry for call in writes if call.attempts}.values():
                self.admission.check_tolerated(entry)

    # Calls that leave the batch

    def find(self, id: str) -> PendingCall:
        call = self.running.get(id) or self.granted.get(id)
        if call is None:
            raise UsageError(f"the call `{id}` is not running: it was never released, or it already has a result")
        return call

    def finish(self, call: PendingCall) -> None:
        """Answer a call whose entry now has its outcome."""
        entry = call.entry
        if self.running.pop(call.ids[0], None) is None:
            del self.granted[call.id]
        self._answer(call, "handler")
        failed = entry.outcome == "failed"
        if entry.write_id:
            self.records.counter.settle(entry, "unused" if failed else "written")
            self._ledger.enter(entry)
            if failed:
                self.distrust_queue()
                self.admission.check_tolerated(entry)
        elif call.for_write:
            self._finish_own_read(entry, call.for_write)
        else:
            self._ledger.reads[entry.key] = entry
            if failed:
                self.records.counter.settle(entry, "unused")
            if self._closed:
                self._ledger.enter(entry)
        self.advance()

    def _finish_own_read(self, read: Entry, write: PendingCall) -> None:
        if read.outcome == "done":
            self._ledger.evidence.refresh(read)
            self._ledger.reads[read.key] = read
        else:
            self.refuse_as_outdated(write, f"`{read.tool}` failed when the host called it again")

    def _answer(self, call: PendingCall, source: Literal["handler", "guard"]) -> None:
        self._run.decisions.append(AnswerCall(call.ids[0], call.entry.reply, source))
        if len(call.ids) > 1:
            self._run.decisions += [AnswerCall(id, call.entry.reply, "ledger") for id in call.ids[1:]]

    def take_back(self, call: PendingCall) -> None:
        """Undo the start of a call that never reached its tool."""
        if self.running.pop(call.id, None) is None:
            del self.granted[call.id]
        self._run.usage.calls -= 1
        self._run.writes.withdraw(call.entry)

    def refuse(self, call: PendingCall, refused: Refused) -> None:
        """Refuse a call that had been allowed."""
        if call.for_write:
            self._answer_with_refusal(call, refused)
            return
        self._drop(call, "unused")
        self.admission.refuse(call.ids, refused)

    def _answer_with_refusal(self, read: PendingCall, refused: Refused) -> None:
        assert read.for_write is not None
        read.entry.fail(refused.code, refused.public)
        self._answer(read, "guard")
        self._finish_own_read(read.entry, read.for_write)

    def deny(self, call: PendingCall, reason: str | None) -> None:
        enter_denial(self._run, call.entry, reason)
        self.records.counter.note_denial(call.entry)
        self._drop(call, "denied")
        self._answer(call, "guard")
        self._ledger.enter(call.entry)

    def _drop(self, call: PendingCall, outcome: Literal["denied", "unused"]) -> None:
        call.dropped = True
        self.records.approvals.cancel(call)
        self.records.counter.settle(call.entry, outcome)
        if call.counted:
            self.records.meter.spend_calls(-1)
            self.records.counter.uncount(call.entry)
        if call.entry.use.tool.is_write:
            self._ledger.evidence.withdraw_write(call.entry)
            self.distrust_queue()

    def abandon(self) -> None:
        """The stage is over. Free the keys of the writes that will never start."""
        for call in self.admission.writes:
            if call.entry.write_id is None:
                self.records.counter.settle(call.entry, "unused")

    # Answers from people and from the journal

    def approval_answered(self, event: ApprovalAnswered) -> None:
        asked = self.records.approvals.answer(event)
        if isinstance(asked, PendingCall):
            if not event.granted:
                self.deny(asked, event.reason)
            self.advance()
        elif not event.granted:
            enter_denial(self._run, asked, event.reason)
            self.records.counter.note_denial(asked)
            self.records.counter.settle(asked, "denied")

    def key_claimed(self, event: KeyClaimed) -> None:
        call = self._claiming.pop(event.call, None)
        if call is None:
            raise UsageError(f"the call `{event.call}` waits for no key")
        call.claiming = False
        if call.dropped:
            return
        if event.taken_by is not None:
            call.entry.claim = None
            message = f"`{call.entry.tool}` was already called with the same `{call.entry.use.spec.once_per}`"
            reason = Reason(f"by the run `{event.taken_by}`", "by another run")
            self.refuse(call, Refused("duplicate-call", message, reason, "once_per"))
        elif event.after_denial or not call.approved:
            self.records.approvals.require(call)
        self.advance()

    def claim_again(self) -> None:
        """After a resume, ask the journal again for each key that it has not answered about."""
        self._run.decisions += [call.entry.claim for call in self._claiming.values() if call.entry.claim]
