"""The process's worker threads, and the queues in which jobs wait for them.

Each job belongs to a lane, which limits how many of its jobs run at once. Lanes share the threads but not their limits,
so a full lane delays no other. The threads are daemons: one that hangs does not hold up the exit.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextvars import Context
from queue import Empty, SimpleQueue
from typing import Any, Literal

from msgspec import Struct

from ..errors import UsageError
from . import forks

Done = Callable[[Any, BaseException | None], None]
_IDLE_SECONDS = 1.0


class NoThread(UsageError):
    """The system refused to start a thread, so a job never ran."""

    def __init__(self) -> None:
        super().__init__("the system refuses to start another thread; raise its limit, or drive fewer runs at once")


class Lane(Struct, frozen=True, cache_hash=True):
    name: str
    depth: int = 0
    borrows: bool = True
    """If the system refuses a thread, whether a job waits for one that another lane is using, rather than fail."""


class Job(Struct, eq=False):
    """A function to call in a context. `done` is given its value or its exception, on any thread."""

    function: Callable[[], Any]
    context: Context
    done: Done
    lane: Lane
    limit: float
    """The job starts only while fewer than this many of its lane's jobs are running."""
    state: Literal["queued", "running", "over"] = "queued"
    started_at: float | None = None

    def seconds_left(self, timeout: float) -> float:
        """What is left of a timeout that counts from when the job got its thread."""
        return timeout if self.started_at is None else self.started_at + timeout - time.monotonic()

    def withdraw(self) -> bool:
        """Take the job off its queue. True means that it has not started, and never will."""
        return WORKERS.withdraw(self)

    def abandon(self) -> None:
        """Withdraw the job or, as a thread cannot be stopped, let the next job have its place in the lane."""
        WORKERS.abandon(self)


class _Traffic:
    """The jobs of one lane."""

    def __init__(self) -> None:
        self.queue: deque[Job] = deque()
        self.running = 0


class Workers:
    """Starts a thread when a job may run and none is idle. A thread that stays idle ends."""

    def __init__(self) -> None:
        self.after_fork()
        forks.reset_in_child(self)

    def after_fork(self) -> None:
        self._mutex = threading.Lock()
        self._lanes: defaultdict[Lane, _Traffic] = defaultdict(_Traffic)
        self._ready: SimpleQueue[Job] = SimpleQueue()
        """Jobs that have been promised a thread."""
        self._idle = 0

    def add(self, job: Job, *, first: bool = False) -> None:
        with self._mutex:
            queue = self._lanes[job.lane].queue
            if first:
                queue.appendleft(job)
            else:
                queue.append(job)
            self._dispatch()

    def withdraw(self, job: Job) -> bool:
        with self._mutex:
            if job.state == "queued":
                job.state = "over"
            return job.started_at is None

    def abandon(self, job: Job) -> None:
        with self._mutex:
            self._end(job)

    def _end(self, job: Job) -> None:
        if job.state == "running" and job.lane in self._lanes:  # A child that a job has forked has no lanes.
            self._lanes[job.lane].running -= 1
        job.state = "over"
        self._dispatch()

    def _dispatch(self) -> None:
        for lane, traffic in self._lanes.items():
            while traffic.queue:
                job = traffic.queue[0]
                if job.state == "over":
                    traffic.queue.popleft()
                elif traffic.running >= job.limit:
                    break
                elif self._reserve_thread():
                    job.state, job.started_at = "running", time.monotonic()
                    traffic.running += 1
                    self._ready.put(traffic.queue.popleft())
                elif traffic.running or (lane.borrows and any(each.running for each in self._lanes.values())):
                    break  # The next job to end frees a thread.
                else:
                    job.state = "over"
                    job.done(None, NoThread())

    def _reserve_thread(self) -> bool:
        if self._idle:
            self._idle -= 1
            return True
        try:
            threading.Thread(target=self._serve, name="ptc-worker", daemon=True).start()
        except RuntimeError:
            return False
        return True

    def _serve(self) -> None:
        while True:
            try:
                self._run(self._ready.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._mutex:
                    if self._idle:  # Otherwise a job has been promised this thread just now.
                        self._idle -= 1
                        return

    def _run(self, job: Job) -> None:
        value = failure = None
        try:
            value = job.context.run(job.function)
        except BaseException as error:
            failure = error
        with self._mutex:
            self._idle += 1
            self._end(job)
        job.done(value, failure)


WORKERS = Workers()
