"""A chat's log. The journal stores it like a run, under the chat's id; each turn is a run of its own."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from copy import deepcopy
from typing import Any

from ..errors import JournalError, RunBusy, UsageError
from ..events import AskApproval, ChatOpened, TurnRecorded, TurnState
from ..guard.chat import pruned_record, turn_record, unchanged_record
from ..guard.recorded import RecordedRun
from ..journal.base import Header, Journal, NoSuchRun, RunInfo, State
from ..journal.history import decided
from ..loop.steps import Step
from ..result import Approval
from ..util.jsondata import canonical
from .holding import in_journal_thread
from .recorder import contract_of

_FIRST_WAIT, _LONGEST_WAIT = 0.005, 0.1
_STATES: dict[State, TurnState] = {
    "awaiting_approval": "awaiting_approval",
    "completed": "completed",
    "failed": "failed",
    "rejected": "rejected",
}


class ChatLog:
    """The records are a summary of the turns' runs, so that a turn need not read the runs before it.

    A `running` record is written before a turn is driven, and its summary afterwards. After a crash in between, the
    next user of the chat finds that record last, and writes the summary from the run's own steps.
    """

    def __init__(self, journal: Journal, chat_id: str) -> None:
        self._journal, self.chat_id = journal, chat_id
        self.records: list[TurnRecorded] = []
        self._opened: tuple[RunInfo, Step] | None = None
        """None for a chat that has had no message."""
        with suppress(NoSuchRun):
            info, _, steps = journal.read(chat_id)
            self._opened = info, steps[0]
            self.records = [step.event for step in steps if isinstance(step.event, TurnRecorded)]

    def check_same(self, contract: str, context: Any) -> None:
        if self._opened:
            check_opened_with(*self._opened, contract, context)

    def create(self, header: Header, context: Any) -> None:
        if self._opened is None:
            self._journal.append(self.chat_id, 1, [Step(time.time(), ChatOpened(context), [])], "chat", header)

    def mark_running(self, run_id: str) -> None:
        last = self._last_records().get(run_id)
        self._append(unchanged_record(last, "running") if last else TurnRecorded(run_id, "running"))

    def catch_up(self) -> None:
        """Write the summary of each turn that has been driven since its last one. The caller holds the chat's lock."""
        for last in [record for record in self._last_records().values() if record.state == "running"]:
            self._append(self._summary(last))

    def close_pruned_turns(self) -> None:
        """Nobody can approve the calls of a pruned turn, so they must not block the same calls for ever."""
        for last in self.waiting():
            try:
                self._journal.first_step(last.run_id)
            except NoSuchRun:
                self._append(pruned_record(last))

    def refresh(self) -> ChatLog:
        """The log with what a crash or a prune has changed. If a turn is being driven, its driver sees to that."""
        if not self.waiting() and not (self.records and self.records[-1].state == "running"):
            return self
        with suppress(RunBusy), self._journal.lock(self.chat_id):
            return _caught_up(self._journal, self.chat_id)
        return self

    def waiting(self) -> list[TurnRecorded]:
        """The last record of each turn that a resume can take further."""
        begun = {record.run_id for record in self.records if record.message is not None}
        latest = self._last_records().values()
        return [each for each in latest if each.run_id in begun and each.state in ("awaiting_approval", "interrupted")]

    def approvals(self, run_id: str) -> list[Approval]:
        """The approvals that one of the turns waits for."""
        _, header, steps = self._journal.read(run_id)
        unanswered = RecordedRun(contract_of(header), steps).stage.asked
        asked = {each.approval.id: each.approval for each in decided(steps, AskApproval)}
        return [deepcopy(asked[id]) for id in unanswered]

    def _summary(self, last: TurnRecorded) -> TurnRecorded:
        try:
            info, header, steps = self._journal.read(last.run_id)
        except NoSuchRun:  # The turn's run could not start, or has been pruned.
            return unchanged_record(last, "interrupted")
        contract = contract_of(header)
        recorded = RecordedRun(contract, steps)
        has_begun = any(each.run_id == last.run_id and each.message is not None for each in self.records)
        state = _STATES.get(info.state, "interrupted")
        return turn_record(contract, recorded.run, state, recorded.stage.asked.values(), last if has_begun else None)

    def _last_records(self) -> dict[str, TurnRecorded]:
        return {record.run_id: record for record in self.records}

    def _append(self, record: TurnRecorded) -> None:
        self._journal.append(self.chat_id, len(self.records) + 2, [Step(time.time(), record, [])], "chat", None)
        self.records.append(record)


def check_opened_with(info: RunInfo, first: Step, contract: str, context: Any) -> None:
    """A chat's history is one user's, so it must not be read under another's context."""
    if not isinstance(first.event, ChatOpened):
        raise UsageError(f"`{info.run_id}` is the id of a run of `{info.contract}`; give the chat another")
    if info.contract != contract:
        raise UsageError(f"the chat `{info.run_id}` belongs to the contract `{info.contract}`; use another id")
    if canonical(first.event.context) != canonical(context):
        raise UsageError(
            f"the chat `{info.run_id}` was opened with another `context`; pass the same, or use another id"
        )


@asynccontextmanager
async def taking_turn(journal: Journal, chat_id: str) -> AsyncIterator[ChatLog]:
    """Wait until nobody else drives a turn of the chat, in any process. On leaving, the turn's summary is written."""
    stack, wait = ExitStack(), _FIRST_WAIT
    try:
        while True:
            try:
                await in_journal_thread(journal, lambda: stack.enter_context(journal.lock(chat_id)))
                break
            except RunBusy:
                await asyncio.sleep(wait)
                wait = min(wait * 2, _LONGEST_WAIT)
        log = await in_journal_thread(journal, lambda: _caught_up(journal, chat_id))
        stack.callback(log.catch_up)
        yield log
    finally:
        await in_journal_thread(journal, stack.close)


def _caught_up(journal: Journal, chat_id: str) -> ChatLog:
    log = ChatLog(journal, chat_id)
    log.catch_up()
    log.close_pruned_turns()
    return log


def records_for_resume(log: ChatLog, run_id: str) -> Sequence[TurnRecorded]:
    if not any(record.run_id == run_id for record in log.records):
        raise JournalError(f"the run `{run_id}` is a turn of the chat `{log.chat_id}`, which has been pruned")
    return log.records
