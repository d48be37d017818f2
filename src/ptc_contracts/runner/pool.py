"""Running the calls that the guard has released. The guard decides how many; this paces, starts and times them."""

from __future__ import annotations

import asyncio
import inspect
import math
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct

from ..loop.loop import Call
from ..util.exceptions import describe
from ..util.threads import Threads
from ..util.workers import Job, NoThread
from .handlers import Handler

Authorize = Callable[[Call], bool | Awaitable[bool]]
_POLL = 0.01
_MOST_ITEMS = 1_000_000
"""How many items are taken from an iterator that a handler returns, since it may never end."""


class Attempt(Struct, eq=False):
    call: Call
    started: bool = False
    """Whether the handler has been entered."""
    awaits_turn: bool = False
    """Whether it is held back by its tool's `rate`."""
    value: Any = None
    error: BaseException | None = None
    refusal: str | None = None
    task: asyncio.Task[None] | None = None
    job: Job | None = None
    """A sync handler's call, which may have to wait for a thread."""
    deadline: float = math.inf


class CallPool:
    def __init__(self, handlers: Mapping[str, Handler], authorize: Authorize | None, threads: Threads) -> None:
        self._handlers, self._authorize, self._threads = handlers, authorize, threads
        self._loop = asyncio.get_running_loop()
        self._wake: asyncio.Future[None] | None = None
        self.concurrency = 1
        self.running: set[Attempt] = set()
        self.finished: deque[Attempt] = deque()
        self._has_new_tasks = False
        self._wait_ends = math.inf
        self._timer: asyncio.TimerHandle | None = None
        """One timer serves all the attempts and `wait`."""
        self._rings_at = math.inf
        """This is never later than the first of their deadlines."""
        self._overdue: set[Attempt] = set()
        """Timed out, but still in the handler, as a thread cannot be stopped."""

    def start(self, call: Call) -> None:
        attempt = Attempt(call)
        self.running.add(attempt)
        if call.delay or self._authorize or self._overdue or self._handlers[call.name].pace:
            attempt.task = self._loop.create_task(self._prepare(attempt))
        else:
            self._enter(attempt)

    async def wait(self, seconds: float | None) -> None:
        """Until an attempt has finished, or the time is up."""
        if self._has_new_tasks:  # A handler that answers from memory finishes in its first turn on the event loop.
            self._has_new_tasks = False
            await asyncio.sleep(0)
        if not self.finished:
            self._wake = self._loop.create_future()
            self._wait_ends = math.inf if seconds is None else self._loop.time() + seconds
            self._ring_by(self._wait_ends)
            await self._wake

    async def wait_for_write(self, seconds: float) -> None:
        """Until the write has finished, however long it runs. Only its wait for a turn ends when the time is up."""
        if any(self._handlers[attempt.call.name].pace for attempt in self.running):
            await self.wait(seconds)
            for attempt in [each for each in self.running if each.awaits_turn]:
                self.abandon(attempt)
                attempt.refusal = "the stage's time ran out while the call waited for its turn under `rate`"
                self.finished.append(attempt)
        await self.wait(None)

    def abandon(self, attempt: Attempt) -> None:
        """Stop waiting for an attempt. A task is cancelled; a thread cannot be, and its result is ignored."""
        self.running.discard(attempt)
        if attempt.task:
            attempt.task.cancel()
        if attempt.job:
            attempt.job.abandon()

    def withdraw_queued(self) -> None:
        """Keep the attempts that are waiting for a thread from ever starting."""
        for attempt in self.running:
            if attempt.job and attempt.job.withdraw():
                attempt.started = False

    def close(self) -> None:
        self.withdraw_queued()
        for attempt in list(self.running):
            self.abandon(attempt)
        if self._timer:
            self._timer.cancel()

    def _rouse(self) -> None:
        if self._wake and not self._wake.done():
            self._wake.set_result(None)

    async def _wait_for_room(self, call: Call) -> None:
        """An overdue thread keeps its place for one more timeout. After that it counts as hung."""
        most = 1 if call.idempotency_key else self.concurrency
        with suppress(TimeoutError):
            async with asyncio.timeout(call.timeout):
                while self._overdue and len(self._overdue) + sum(each.started for each in self.running) >= most:
                    await asyncio.sleep(_POLL)
            return
        self._overdue.clear()

    async def refusal_of(self, call: Call) -> str | None:
        try:
            verdict = True if self._authorize is None else await self._threads.call(self._authorize, call, call.timeout)
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            return f"`authorize` raised {describe(error)}"
        return None if verdict is True else f"`authorize` returned {verdict!r}"

    async def _prepare(self, attempt: Attempt) -> None:
        call = attempt.call
        await asyncio.sleep(call.delay)
        attempt.refusal = await self.refusal_of(call)
        if not attempt.refusal:
            await self._wait_for_room(call)
            if pace := self._handlers[call.name].pace:  # Last, so that no other wait bunches the calls up again.
                attempt.awaits_turn = True
                await pace.turn()
                attempt.awaits_turn = False
        attempt.task = None
        if attempt.refusal:
            self._finish(attempt, None, None)
        elif attempt in self.running:
            self._enter(attempt)

    def _enter(self, attempt: Attempt) -> None:
        call = attempt.call
        handler = self._handlers[call.name]
        attempt.started = True
        attempt.deadline = self._loop.time() + call.timeout
        self._ring_by(attempt.deadline)
        if handler.is_async:
            attempt.task = self._loop.create_task(self._await(attempt, partial(handler.run, call)))
            self._has_new_tasks = True
        else:
            attempt.job = self._threads.submit_handler(
                partial(_run_to_its_end, handler, call),
                partial(self._returned, attempt),
                concurrency=self.concurrency,
                is_write=call.idempotency_key is not None,
            )
            if handler.pace:
                handler.pace.wait_for(attempt.job)

    async def _await(self, attempt: Attempt, work: Callable[[], Awaitable[Any]]) -> None:
        try:
            value = await work()
            if type(value) is not dict:
                value = await _collected(value)
        except BaseException as error:  # `SystemExit` and its like would end the event loop, and every run on it.
            self._finish(attempt, None, error)
        else:
            self._finish(attempt, value, None)

    def _returned(self, attempt: Attempt, value: Any, error: BaseException | None) -> None:
        self._overdue.discard(attempt)
        if isinstance(error, NoThread) and attempt.job and attempt.job.started_at is None:
            attempt.refusal = str(error)
        if type(value) is not dict and attempt in self.running and inspect.isawaitable(value):
            attempt.task = self._loop.create_task(self._await(attempt, lambda: value))
        elif type(value) is not dict and attempt in self.running and isinstance(value, AsyncIterator):
            attempt.task = self._loop.create_task(self._await(attempt, partial(_collected, value)))
        else:
            self._finish(attempt, value, error)

    def _ring_by(self, when: float) -> None:
        if when < self._rings_at:
            if self._timer:
                self._timer.cancel()
            self._timer, self._rings_at = self._loop.call_at(when, self._ring), when

    def _ring(self) -> None:
        when, self._rings_at = self._rings_at, math.inf
        if self._wait_ends <= when:
            self._wait_ends = math.inf
            self._rouse()
        for attempt in [each for each in self.running if each.deadline <= when]:
            if attempt.job and (left := attempt.job.seconds_left(attempt.call.timeout)) > 0:
                attempt.deadline = self._loop.time() + left  # The wait for a thread is no part of the timeout.
            else:
                self._expire(attempt)
        self._ring_by(min([self._wait_ends, *(each.deadline for each in self.running)]))

    def _expire(self, attempt: Attempt) -> None:
        task, job = attempt.task, attempt.job
        self._finish(attempt, None, TimeoutError(f"no result after {attempt.call.timeout:g}s"))
        self._overdue.add(attempt)
        if job:
            job.abandon()
        if task:
            task.add_done_callback(lambda _: self._overdue.discard(attempt))
            task.cancel()

    def _finish(self, attempt: Attempt, value: Any, error: BaseException | None) -> None:
        if attempt in self.running:
            attempt.value, attempt.error = value, error
            attempt.task = attempt.job = (
                None  # Each refers to the attempt, so only the garbage collector could free it.
            )
            self.running.remove(attempt)
            self.finished.append(attempt)
            self._rouse()


def _run_to_its_end(handler: Handler, call: Call) -> Any:
    value = handler.run(call)
    return value if type(value) is dict else _listed(value)


def _listed(value: Any) -> Any:
    """An iterator's items. A generator, such as one that a decorator hid, does its work only while they are taken."""
    if not isinstance(value, Iterator):
        return value
    items = list(islice(value, _MOST_ITEMS + 1))
    if len(items) > _MOST_ITEMS:
        raise ValueError(f"the handler's iterator has more than the limit of {_MOST_ITEMS:,} items")
    return items


async def _collected(value: Any) -> Any:
    """What an async handler gave, with all the work done that it had put off."""
    while inspect.isawaitable(value):
        value = await value
    if not isinstance(value, AsyncIterator):
        return _listed(value)
    items = []
    async for item in value:
        items.append(item)
        if len(items) > _MOST_ITEMS:
            break
    return _listed(iter(items))
