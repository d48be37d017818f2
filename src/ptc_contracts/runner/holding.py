"""Using a journal from the event loop, which must not wait for a disk or a database."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from ..journal.base import Journal
from ..journal.locate import JournalSource, opened
from ..util.threads import Threads
from ..util.workers import NoThread

T = TypeVar("T")


async def in_journal_thread(source: JournalSource, work: Callable[[], T]) -> T:
    """Do work that uses a journal. A cancellation waits for it, so that no commit or lock is left in doubt."""
    if isinstance(source, Journal) and not source.blocks:
        return work()
    outcome: asyncio.Future[tuple[T, BaseException | None]] = asyncio.get_running_loop().create_future()
    Threads().submit_to_journal(work, lambda value, error: outcome.set_result((value, error)))
    cancelled = None
    while not outcome.done():
        try:
            await asyncio.shield(outcome)
        except asyncio.CancelledError as error:
            cancelled = error
    value, failure = outcome.result()
    if isinstance(failure, NoThread):  # Blocking the loop for one commit does less harm than losing the commit.
        value, failure = work(), None
    if (raised := cancelled or failure) is not None:
        raise raised
    return value


@asynccontextmanager
async def holding(
    source: JournalSource, run_id: str, begin: Callable[[Journal], T], *, create: bool
) -> AsyncIterator[T]:
    """Open a journal, lock a run, and give what `begin` returns for that journal."""
    stack = ExitStack()

    def enter() -> T:
        journal = stack.enter_context(opened(source, create=create))
        stack.enter_context(journal.lock(run_id))
        return begin(journal)

    try:
        yield await in_journal_thread(source, enter)
    finally:
        await in_journal_thread(source, stack.close)
