"""Blocking calls from the event loop, on the threads that all of the process's runs share.

| Lane | At once | Why |
|---|---|---|
| handlers and `authorize` | `HANDLER_THREADS`, for each depth of nesting | a handler may wait for a run of its own |
| journals | `JOURNAL_THREADS` | commits take turns on a few connections anyway |
| the rest, such as a sync client's request | no limit | a run makes one at a time, and it may last for hours |
"""

from __future__ import annotations

import asyncio
import inspect
import math
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any

from ..errors import UsageError
from .workers import WORKERS, Done, Job, Lane

HANDLER_THREADS = 64
"""The default of `PTCC_THREADS`."""
JOURNAL_THREADS = 16
_depth = ContextVar("ptc_handler_depth", default=0)
"""How many sync handlers are waiting for the code that runs in this context."""


class Threads:
    """One run's use of the shared threads. Its methods, and each `done` that they take, run on the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._context = copy_context()
        self._finished: deque[tuple[Done, Any, BaseException | None]] = deque()
        self._delivering = False
        self._handlers: dict[Done, Job] = {}
        """The jobs of `submit_handler` that have not been delivered."""
        self._most_handlers = _most_handlers()

    def submit(self, function: Callable[[], Any], done: Done) -> Job:
        """Start a call at once."""
        job = self._job(function, copy_context(), done, Lane("unlimited"), math.inf)
        WORKERS.add(job)
        return job

    def submit_to_journal(self, function: Callable[[], Any], done: Done) -> None:
        """The call fails with `NoThread` rather than wait for a thread that a handler or a person is keeping."""
        WORKERS.add(self._job(function, copy_context(), done, Lane("journals", borrows=False), JOURNAL_THREADS))

    def submit_handler(
        self, function: Callable[[], Any], done: Done, *, concurrency: int = 1, is_write: bool = False
    ) -> Job:
        """Queue a call of the host's code. Abandon the job when it times out, so that a hung call starves no other.

        A stage's `concurrency` raises the limit, if it is higher. A write goes to the head of the queue: the journal
        already says that it has started, so a crash while it waits would leave its outcome unknown.
        """
        context, depth = copy_context(), _depth.get()
        context.run(_depth.set, depth + 1)
        job = self._job(function, context, done, Lane("handlers", depth), max(self._most_handlers, concurrency))
        self._handlers[done] = job
        WORKERS.add(job, first=is_write)
        return job

    async def run(self, function: Callable[[], Any]) -> Any:
        return await self._outcome(partial(self.submit, function), None)

    async def call(self, hook: Callable[[Any], Any], argument: Any, timeout: float | None = None) -> Any:
        """Call a host's hook, which may be sync or async. With a `timeout`, a sync one queues as a handler does."""
        if inspect.iscoroutinefunction(hook):
            value = hook(argument)
        else:
            submit = self.submit if timeout is None else self.submit_handler
            value = await self._outcome(partial(submit, partial(hook, argument)), timeout)
        return await asyncio.wait_for(value, timeout) if inspect.isawaitable(value) else value

    def close(self) -> None:
        """Abandon the handlers that are still queued or running."""
        for job in self._handlers.values():
            job.withdraw()  # All of them first, or each place that is given up would start the next.
        while self._handlers:
            self._handlers.popitem()[1].abandon()

    async def _outcome(self, submit: Callable[[Done], Job], timeout: float | None) -> Any:
        future: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()
        job = submit(lambda *outcome: None if future.done() else future.set_result(outcome))
        try:
            while timeout is not None and not future.done():
                if (left := job.seconds_left(timeout)) <= 0:
                    raise TimeoutError
                await asyncio.wait([future], timeout=left)
            value, error = await future
        except BaseException:
            job.abandon()
            raise
        if error is not None:
            raise error
        return value

    def _job(self, function: Callable[[], Any], context: Context, done: Done, lane: Lane, limit: float) -> Job:
        return Job(function, context, partial(self._hand_back, done), lane, limit)

    def _hand_back(self, done: Done, value: Any, error: BaseException | None) -> None:
        self._finished.append((done, value, error))
        if not self._delivering:  # Waking the loop costs a system call, so one serves all that are ready.
            self._delivering = True
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._deliver, context=self._context)

    def _deliver(self) -> None:
        self._delivering = False
        while self._finished:
            done, value, error = self._finished.popleft()
            self._handlers.pop(done, None)
            done(value, error)


def _most_handlers() -> int:
    given = os.environ.get("PTCC_THREADS", "").strip() or str(HANDLER_THREADS)
    if not given.isdecimal() or len(given) > 9 or not int(given):
        raise UsageError(f"PTCC_THREADS is {given!r:.40}; set it to how many sync handlers may run at once, such as 64")
    return int(given)
