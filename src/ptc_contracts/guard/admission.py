"""Sorting the calls of one batch: refused, answered from the ledger, or queued to run."""

from __future__ import annotations

from collections import deque

from ..events import AnswerCall, ToolCall, tool_error
from .calls import Refused
from .entries import Entry, Key
from .pending import PendingCall
from .records import StageRecords


class Admission:
    def __init__(self, records: StageRecords) -> None:
        self._stage, self._run, self._ledger = records.stage, records.run, records.ledger
        self._judge, self._counter = records.judge, records.counter
        self._is_watched = records.is_watched
        self.queue: deque[PendingCall] = deque()
        self.reads: dict[str, Entry] = {}
        """Every read of the batch by call id, remembered ones included."""
        self.writes: list[PendingCall] = []
        self._write_keys: set[Key] = set()
        self._reads_since_write: dict[Key, PendingCall] = {}
        self._hosted_write: str | None = None

    def admit(self, call: ToolCall) -> None:
        try:
            entry = self._judge.read(call)
            if self._hosted_write:  # That write runs only with the next request, so this call would overtake it.
                raise Refused("call-not-allowed", f"call `{entry.tool}` again once `{self._hosted_write}` has run")
            if entry.use.tool.is_write:
                self._admit_write(call.id, entry)
            else:
                self._admit_read(call.id, entry)
        except Refused as refused:
            self.refuse([call.id], refused, voids=call.program is not None)

    def refuse(self, ids: list[str], refused: Refused, *, voids: bool = True) -> None:
        """`voids` is false for a call that the running program did not make."""
        self._run.report(refused.code, refused.full, refused.rule)
        if voids and self._stage.is_program:
            self._ledger.evidence.refusals.append(f"{refused.code}: {refused.public}")
        self._run.decisions += [AnswerCall(id, tool_error(refused.code, refused.public), "guard") for id in ids]

    def check_not_void(self, write: Entry) -> None:
        if self._ledger.evidence.refusals:
            raise Refused(
                "call-not-allowed", f"`{write.tool}` did not run, since another call of its program was refused"
            )

    def _admit_read(self, call: str, entry: Entry) -> None:
        self._judge.check_allowed(entry)
        key, is_retry = entry.key, False
        known = self._run.denied.get(key)
        if not known and entry.use.tool.is_remembered:
            if twin := self._reads_since_write.get(key):
                twin.ids.append(call)
                self.reads[call] = twin.entry
                return
            known = None if self.writes else self._ledger.remembered(key)
            if known and known.outcome == "failed" and self._ledger.retries.get(key, 0) < self._stage.spec.retries:
                self._ledger.retries[key] = self._ledger.retries.get(key, 0) + 1
                known, is_retry = None, True
        if known:
            self._run.decisions.append(AnswerCall(call, known.reply, "ledger"))
        else:
            self._reads_since_write[key] = self._enqueue(
                call, entry, is_retry=is_retry or self._ledger.take_paid_read(key)
            )
        self.reads[call] = known or entry

    def _admit_write(self, call: str, entry: Entry) -> None:
        if known := self._recorded_outcome(entry):
            self._ledger.enter(known)
            self._run.decisions.append(AnswerCall(call, known.reply, "ledger"))
            if known.outcome == "failed" and not known.denied:
                self.check_tolerated(entry)
            return
        self.check_not_void(entry)
        self._counter.check_new_to_chat(entry)
        self._judge.check_allowed(entry)
        pending = self._enqueue(call, entry)
        if self._ledger.may_repeat_an_earlier_attempt(entry):
            pending.approved = False
        self.writes.append(pending)
        self._write_keys.add(entry.key)
        self._reads_since_write.clear()
        self._ledger.evidence.add_write(entry)
        self._hosted_write = entry.tool if entry.use.tool.is_hosted else None

    def _recorded_outcome(self, entry: Entry) -> Entry | None:
        """The earlier write that answers this one, or None if it is to run. Raises `Refused` for a repeat."""
        if known := self._ledger.take_earlier_write(entry.key) or self._run.denied.get(entry.key):
            return known
        if entry.use.tool.spec.repeatable:
            return None
        last = self._run.writes.last_like(entry)
        if last and last.outcome == "failed" and entry.key not in self._write_keys:
            return None if self._is_watched else last  # A foreign driver runs it again, and nothing happened before.
        if last or entry.key in self._write_keys:
            raise Refused("duplicate-call", f"`{entry.tool}` was already called with these arguments")
        return None

    def _enqueue(self, call: str, entry: Entry, *, is_retry: bool = False) -> PendingCall:
        self._counter.count(entry, is_retry=is_retry)
        pending = PendingCall(entry, [call], approved=not self.needs_approval(entry), counted=not is_retry)
        self.queue.append(pending)
        return pending

    def needs_approval(self, entry: Entry) -> bool:
        return self._judge.needs_approval(entry) or (entry.once is not None and self._counter.follows_denial(entry))

    def check_tolerated(self, write: Entry) -> None:
        """End a direct stage in which too many writes have failed. A program decides for itself what to do."""
        if self._stage.is_program:
            return
        use, evidence = self._stage.uses[write.tool], self._ledger.evidence
        waiting = sum(each.entry.tool == write.tool for each in self.queue) if use.spec.tolerate_percent else 0
        if evidence.intolerable(use, waiting):
            message = f"the write `{write.tool}` failed: {evidence.failures(write.tool)[-1]['error']['message']}"
            raise self._run.failure("unhandled-error", message, "fallback")
