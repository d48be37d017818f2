"""Blocking calls from the event loop, on daemon threads: one that hangs holds up neither the run nor the exit."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

Done = Callable[[Any, BaseException | None], None]


class Threads:
    """Grows as needed. All methods are for the event loop's own thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._work: SimpleQueue[tuple[contextvars.Context, Callable[[], Any], Done] | None] = SimpleQueue()
        self._finished: deque[tuple[Done, Any, BaseException | None]] = deque()
        self._delivering = False
        self._threads = self._busy = 0

    def submit(self, function: Callable[[], Any], done: Done) -> None:
        self._busy += 1
        if self._busy > self._threads:
            threading.Thread(target=self._serve, name="ptc-worker", daemon=True).start()
            self._threads += 1
        self._work.put((contextvars.copy_context(), function, done))

    async def run(self, function: Callable[[], Any]) -> Any:
        future: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()
        self.submit(function, lambda *outcome: None if future.done() else future.set_result(outcome))
        value, error = await future
        if error is not None:
            raise error
        return value

    async def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call a host's hook, which may be sync or async."""
        value = (
            function(argument) if inspect.iscoroutinefunction(function) else await self.run(lambda: function(argument))
        )
        return await value if inspect.isawaitable(value) else value

    def close(self) -> None:
        for _ in range(self._threads):
            self._work.put(None)

    def _serve(self) -> None:
        for context, function, done in iter(self._work.get, None):
            try:
                self._finished.append((done, context.run(function), None))
            except BaseException as error:
                self._finished.append((done, None, error))
            if not self._delivering:  # Waking the loop costs a system call, so one serves all that are ready.
                self._delivering = True
                with suppress(RuntimeError):  # The loop has closed.
                    self._loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._delivering = False
        while self._finished:
            done, value, error = self._finished.popleft()
            self._busy -= 1
            done(value, error)
