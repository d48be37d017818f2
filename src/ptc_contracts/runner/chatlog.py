"""A chat's log. The journal stores it like a run, under the chat's id; each turn is a run of its own."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from msgspec.structs import replace

from ..errors import JournalError, RunBusy, UsageError
from ..events import ChatOpened, TurnRecorded, TurnState
from ..guard.chat import turn_record
from ..guard.recorded import RecordedRun
from ..journal.base import Header, Journal, NoSuchRun, State
from ..loop.steps import Step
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
        self._opened: tuple[str, Any] | None = None
        """The name of the chat's contract, and its context. None for a chat that has had no message."""
        try:
            info, header, steps = journal.read(chat_id)
        except NoSuchRun:
            return
        if not isinstance(first := steps[0].event, ChatOpened):
            raise UsageError(f"`{chat_id}` is the id of a run of `{info.contract}`; give the chat another")
        self._opened = header.plan.name, first.context
        self.records = [step.event for step in steps if isinstance(step.event, TurnRecorded)]

    def check_same(self, contract: str, context: Any) -> None:
        """A chat's history is one user's, so it must not be read under another's context."""
        if self._opened and self._opened[0] != contract:
            raise UsageError(f"the chat `{self.chat_id}` belongs to the contract `{self._opened[0]}`; use another id")
        if self._opened and canonical(self._opened[1]) != canonical(context):
            raise UsageError(
                f"the chat `{self.chat_id}` was opened with another `context`; pass the same, or use another id"
            )

    def create(self, header: Header, context: Any) -> None:
        if self._opened is None:
            self._journal.append(self.chat_id, 1, [Step(time.time(), ChatOpened(context), [])], "chat", header)
            self._opened = header.plan.name, context

    def mark_running(self, run_id: str) -> None:
        last = self._last_records().get(run_id)
        self._append(_unchanged(last, "running") if last else TurnRecorded(run_id, "running"))

    def catch_up(self) -> None:
        """Write the summary of each turn that has been driven since its last one."""
        for last in [record for record in self._last_records().values() if record.state == "running"]:
            self._append(self._summary(last))

    def _summary(self, last: TurnRecorded) -> TurnRecorded:
        try:
            info, header, steps = self._journal.read(last.run_id)
        except NoSuchRun:  # It could not start, or has been pruned.
            return _unchanged(last, "interrupted")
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


def _unchanged(last: TurnRecorded, state: TurnState) -> TurnRecorded:
    """A record that adds nothing to its turn's last one."""
    return replace(last, state=state, message=None, note=None, answer=None, calls=[], sources=[])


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
    return log


def records_for_resume(log: ChatLog, run_id: str) -> Sequence[TurnRecorded]:
    if not any(record.run_id == run_id for record in log.records):
        raise JournalError(f"the run `{run_id}` is a turn of the chat `{log.chat_id}`, which has been pruned")
    return log.records
