"""Holding a tool to its `rate` across all the runs of this process, whatever their thread or event loop.

A turn is taken at the moment when its call starts, and never booked ahead. So a call that is cancelled while it waits
has used nothing, and an event loop that stalls holds up only its own runs.
"""

from __future__ import annotations

import asyncio
import math
import threading
import time

from msgspec import Struct, field

from ..plan.checked import CheckedTool
from ..util.forks import on_fork
from ..util.workers import Job

_POLL = 0.01
_SLACK = 0.002
"""Seconds by which a timer may ring late without delaying the turns after it. Turns are spaced that much wider in each
second, so that catching up never puts more than `rate` calls into one."""


class _WaitingLine(Struct):
    """The calls of one event loop that wait, in their order. Only the first watches the clock."""

    first: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class Pace:
    def __init__(self, rate: float) -> None:
        self._interval = (1 + _SLACK) / rate
        self._next = -math.inf
        self._mutex = threading.Lock()
        self._queued: list[Job] = []
        """Calls that have had their turn, but still wait for a thread."""
        self._lines: dict[asyncio.AbstractEventLoop, _WaitingLine] = {}

    async def turn(self) -> None:
        """Wait until a call may start."""
        loop = asyncio.get_running_loop()
        line = self._lines.setdefault(loop, _WaitingLine())
        line.length += 1
        try:
            async with line.first:
                while seconds := self._take():  # Another loop may take the turn first.
                    await asyncio.sleep(seconds)
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[loop]

    def wait_for(self, job: Job) -> None:
        """Count a turn from when its job gets a thread, or else such jobs would pile up and then start together."""
        if job.state == "queued":
            with self._mutex:
                self._queued.append(job)

    def _take(self) -> float:
        """Take the turn if it has come. If not, give the seconds to wait before asking again."""
        with self._mutex:
            while self._queued:
                if self._queued[-1].state == "queued":
                    return _POLL
                if (started := self._queued.pop().started_at) is not None:
                    self._next = max(self._next, started + self._interval)
            now = time.monotonic()
            if now < self._next:
                return self._next - now
            self._next = (self._next if now - self._next <= _SLACK else now) + self._interval
            return 0.0


_paces: dict[tuple[str, float], Pace] = {}
on_fork(after_in_child=_paces.clear)  # A mutex may have been held by a thread that the child lacks.


def pace_of(tool: CheckedTool) -> Pace | None:
    """Tools of the same name and rate share one pace, as they do when several contracts include one file of tools."""
    rate = tool.spec.rate
    return None if rate is None else _paces.setdefault((tool.name, rate), Pace(rate))
