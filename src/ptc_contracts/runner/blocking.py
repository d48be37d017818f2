"""The bridge for synchronous callers.

Their runs share one event loop on a background thread. So it does not matter whether the caller's thread is running a
loop of its own, and async clients and handlers keep their connections from one run to the next.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from ..errors import UsageError

T = TypeVar("T")
_THREAD = "ptc-loop"
_mutex = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _loop() -> asyncio.AbstractEventLoop:
    with _mutex:
        if os.getpid() not in _loops:  # A forked child does not inherit the thread.
            _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[_loops[os.getpid()]], name=_THREAD, daemon=True).start()
        return _loops[os.getpid()]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that a handler started may raise these.
            loop.run_forever()


def block_on(work: Callable[[], Awaitable[T]]) -> T:
    """Wait for async work. Ctrl-C cancels it and waits for it to wind down; a second Ctrl-C does not wait."""
    if threading.current_thread().name == _THREAD:
        raise UsageError("an async handler must not block; use `await ptc.arun(…)` here")
    loop = _loop()
    outcome: Future[T] = Future()

    async def carry() -> None:
        try:
            outcome.set_result(await work())
        except BaseException as error:
            outcome.set_exception(error)

    carrier = asyncio.run_coroutine_threadsafe(carry(), loop)
    try:
        wait([outcome])
    except BaseException:
        carrier.cancel()
        wait([outcome])
        raise
    if (error := outcome.exception()) is not None:  # `result` would miss one that is falsy.
        raise error
    return outcome.result()
