"""The bridge for synchronous callers.

Their runs share one event loop on a background thread. So it does not matter whether the caller's thread is running a
loop of its own, and async clients and handlers keep their connections from one run to the next.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ..errors import UsageError
from ..util import forks
from ..util.workers import NoThread

T = TypeVar("T")
_SIGNAL_CHECK = 0.05
"""Seconds between looks for a Ctrl-C. On Windows, a signal does not wake a thread that is waiting for a lock."""


class _SharedLoop:
    """The background event loop, which starts when it is first needed."""

    def __init__(self) -> None:
        self.after_fork()
        forks.reset_in_child(self)

    def after_fork(self) -> None:
        self._mutex = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.thread: threading.Thread | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._mutex:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                self.thread = threading.Thread(target=_serve, args=[loop], name="ptc-loop", daemon=True)
                try:
                    self.thread.start()
                except RuntimeError:
                    loop.close()
                    raise NoThread from None
                self._loop = loop
                _every_loop.append(loop)
            return self._loop


_shared = _SharedLoop()
_every_loop: list[asyncio.AbstractEventLoop] = []
"""A forked child keeps its parent's loop alive. Closing it would remove the parent's sockets from their selector."""


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that a handler started may raise these.
            loop.run_forever()


def block_on(work: Callable[[], Awaitable[T]]) -> T:
    """Wait for async work. Ctrl-C cancels it and waits for it to wind down; a second Ctrl-C does not wait."""
    if threading.current_thread() is _shared.thread:
        raise UsageError("an async handler must not block; use `await ptc.arun(…)` here")
    values: list[T] = []
    errors: list[BaseException] = []
    working = threading.Lock()  # Unlike a `Future`, a bare lock has no inner lock for a Ctrl-C to leave held.
    working.acquire()

    async def carry() -> None:
        try:
            values.append(await work())
        except BaseException as error:
            errors.append(error)
        working.release()

    def wait() -> None:
        is_main = threading.current_thread() is threading.main_thread()  # Only the main thread is given signals.
        while not values and not errors:
            working.acquire(timeout=_SIGNAL_CHECK if is_main else -1)

    def cancel() -> None:
        if tasks:
            loop.call_soon(tasks[0].cancel)  # After the task's first step, or `carry` would never report.
        else:
            errors.append(asyncio.CancelledError())
            working.release()

    loop = _shared.get()
    tasks: list[asyncio.Task[None]] = []
    try:  # A Ctrl-C may also come while the work is being handed over.
        loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(carry())))
        wait()
    except BaseException:
        loop.call_soon_threadsafe(cancel)
        wait()
        raise
    if errors:
        raise errors[0]
    return values[0]
