"""Using a journal from the event loop, which must not wait for a disk or a database."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import TypeVar

from ..journal.base import Journal
from ..journal.locate import JournalSource, opened
from ..util.threads import Threads

T = TypeVar("T")
_pools: dict[asyncio.AbstractEventLoop, Threads] = {}
_users: Counter[asyncio.AbstractEventLoop] = Counter()


@contextmanager
def _threads() -> Iterator[Threads]:
    """Starting a thread costs more than a commit, so the runs of a loop share theirs until the last run leaves."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _pools[loop] = Threads()
    _users[loop] += 1
    try:
        yield _pools[loop]
    finally:
        _users[loop] -= 1
        if not _users[loop]:
            del _users[loop]
            _pools.pop(loop).close()


async def in_journal_thread(source: JournalSource, work: Callable[[], T]) -> T:
    """Do work that uses a journal. A cancellation waits for it, so that no commit or lock is left in doubt."""
    if isinstance(source, Journal) and not source.blocks:
        return work()
    outcome: asyncio.Future[tuple[T, BaseException | None]] = asyncio.get_running_loop().create_future()
    with _threads() as threads:
        threads.submit(work, lambda value, error: outcome.set_result((value, error)))
    cancelled = None
    while not outcome.done():
        try:
            await asyncio.shield(outcome)
        except asyncio.CancelledError as error:
            cancelled = error
    value, failure = outcome.result()
    if (raised := cancelled or failure) is not None:
        raise raised
    return value


@asynccontextmanager
async def holding(
    source: JournalSource, run_id: str, begin: Callable[[Journal], T], *, create: bool
) -> AsyncIterator[T]:
    """Open a journal, lock a run, and give what `begin` then makes of it."""
    stack = ExitStack()

    def enter() -> T:
        journal = stack.enter_context(opened(source, create=create))
        stack.enter_context(journal.lock(run_id))
        return begin(journal)

    with _threads():
        try:
            yield await in_journal_thread(source, enter)
        finally:
            await in_journal_thread(source, stack.close)
