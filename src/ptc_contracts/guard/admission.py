"""Sorting the calls of one response into those that are refused, those that the ledger answers, and jobs."""

from __future__ import annotations

from collections import deque

from msgspec import Struct

from ..events import AnswerCall, ToolCall, tool_error
from ..expr.rule import Rule
from ..plan.checked import CheckedStage
from .calls import CallJudge, Refused
from .ledger import Entry, Key, Ledger
from .state import RunState


class PendingCall(Struct, eq=False, gc=False):
    """A call that is to run."""

    entry: Entry
    calls: list[str]
    """The ids that wait for this execution. The first one names it."""
    approved: bool = False
    approval: str | None = None
    attempts: int = 0
    sent: bool = False
    doubt: str | None = None
    """The report of its unknown outcome, once that has been made."""
    in_doubt: bool = False
    """An earlier attempt at this write may have taken effect."""


class Admission:
    def __init__(self, stage: CheckedStage, run: RunState, ledger: Ledger, judge: CallJudge) -> None:
        self._stage, self._run, self._ledger, self._judge = stage, run, ledger, judge
        self.queue: deque[PendingCall] = deque()
        self.reads: dict[str, Entry] = {}
        self.writes: dict[Key, PendingCall] = {}
        self.repeated_writes: list[str] = []
        self._open_reads: dict[Key, PendingCall] = {}
        self._hosted_write: str | None = None

    def admit(self, call: ToolCall) -> None:
        try:
            entry = self._judge.read(call)
            if self._hosted_write:  # It runs only with the next request, so this call would overtake it.
                raise Refused("call-not-allowed", f"call `{entry.key[0]}` again once `{self._hosted_write}` has run")
            if entry.use.tool.is_write:
                self._admit_write(call.id, entry)
            else:
                self._admit_read(call.id, entry)
        except Refused as refused:
            self.refuse([call.id], refused, taints=call.program is not None)

    def refuse(self, calls: list[str], refused: Refused, *, taints: bool = True) -> None:
        self._run.report(refused.code, refused.full, refused.rule)
        self._ledger.evidence.refused += taints
        self._run.decisions += [AnswerCall(call, tool_error(refused.code, refused.public), "guard") for call in calls]

    def _admit_read(self, call: str, entry: Entry) -> None:
        self._judge.check_allowed(entry)
        known = self._run.denied.get(entry.key)
        if not known and entry.use.tool.is_remembered:
            if job := self._open_reads.get(entry.key):
                job.calls.append(call)
                self.reads[call] = job.entry
                return
            known = None if self.writes else self._ledger.reads.get(entry.key)
        if known:
            self._run.decisions.append(AnswerCall(call, known.reply, "ledger"))
        else:
            self._open_reads[entry.key] = self._enqueue(call, entry)
        self.reads[call] = known or entry

    def _admit_write(self, call: str, entry: Entry) -> None:
        run, key = self._run, entry.key
        if key in self.writes or key in run.writes:
            if key != next(reversed(self.writes or run.writes)):
                raise Refused("duplicate-call", f"`{key[0]}` already ran with these arguments, before another write")
            self.repeated_writes.append(call)
            if job := self.writes.get(key):
                job.calls.append(call)
                return
        known = run.writes.get(key) or run.denied.get(key)
        if key not in self._ledger.writes:
            self._judge.check_allowed(entry)
        if known:
            self._ledger.enter_write(known)
            run.decisions.append(AnswerCall(call, known.reply, "ledger"))
            if known.outcome == "failed" and key in run.writes:
                self.check_tolerated(entry)
        else:
            self.writes[key] = self._enqueue(call, entry)
            self._open_reads.clear()
            self._ledger.evidence.add(entry)
            self._hosted_write = key[0] if entry.use.tool.is_hosted else None

    def _enqueue(self, call: str, entry: Entry) -> PendingCall:
        self._judge.count(entry)
        job = PendingCall(entry, [call], approved=not self._judge.needs_approval(entry))
        self.queue.append(job)
        return job

    def check_tolerated(self, entry: Entry) -> None:
        """In a program stage this waits for the output, since the program decides what to do about a failure."""
        tool = entry.key[0]
        waiting = sum(job.entry.key[0] == tool for job in self.queue) if entry.use.spec.tolerate_percent else 0
        if not self._stage.is_program and self._ledger.evidence.intolerable(entry.use, waiting):
            error = self._ledger.evidence.failures(tool)[-1]["error"]
            raise self._run.failure("unhandled-error", f"the write `{tool}` failed: {error['message']}", "fallback")

    def contingent(self, jobs: list[PendingCall]) -> list[str]:
        """The calls that may go ahead unasked only if a write before them succeeds."""
        evidence, found, awaited = self._ledger.evidence, [], set[str]()
        for job in self.writes.values():
            evidence.withdraw(job.entry)
        for job in jobs:
            use = job.entry.use
            reads = (rule.typed.free for rule in (use.allow, use.approval) if isinstance(rule, Rule))
            if awaited and (any(names & awaited for names in reads) or not self._would_go_ahead(job)):
                found.append(job.calls[0])
            if use.tool.is_write:
                awaited.add(f"errors.{use.tool.name}")
        for job in self.writes.values():
            evidence.add(job.entry)
        return found

    def _would_go_ahead(self, job: PendingCall) -> bool:
        try:
            self._judge.check_allowed(job.entry)
        except Refused:
            return False
        return job.approval is not None or not self._judge.needs_approval(job.entry)
