"""The workers of this process, and which program uses which.

Programs that compute little share a worker, and take turns in it. A program that computes more gets a worker to itself,
at a low priority, so that it holds up nobody.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections import deque

from .process import WAIT, Waits, WorkerProcess

SHARED_WORKERS, PRIVATE_WORKERS = 8, 16
PAUSED = 256
"""Programs that one shared worker holds. One that is pushed out is run again when it resumes."""
_PRIVATE_NICENESS = 10
_LONG_PAUSE = 1.0
"""Seconds after which a paused program gives up its private worker to one that needs it."""


class Worker:
    """A place for a process, which is started when it is needed and again after it is lost."""

    def __init__(self, *, private: bool) -> None:
        self.private = private
        self.turn = threading.Lock()
        """Held for each use of `process` and `loaded`."""
        self.process: WorkerProcess | None = None
        self.loaded: dict[int, None] = {}
        """The keys of the programs that are paused in the process, the longest unused first."""
        self.assigned: set[int] = set()
        """The keys of the programs that will come here for their next step."""
        self.last_used = 0.0
        self._closed: deque[int] = deque()

    def ask(self, verb: bytes, key: int, seconds: float, content: bytes) -> Waits[tuple[float, bytes]]:
        """One request. If it is not seen through, for whatever reason, the process is ended."""
        try:
            if self.process is None:
                yield
                self.process = WorkerProcess(_PRIVATE_NICENESS if self.private else 0)
                yield from self.process.started()
            self.loaded.pop(key, None)
            request = b"%b%b %d %f %d\n%b" % (self._drops(), verb, key, seconds, len(content), content)
            spent, state = yield from self.process.ask(request, seconds)
        except BaseException:
            self.stop()
            raise
        if state.startswith(b'["Waiting"'):
            self.loaded[key] = None
        self.last_used = time.monotonic()
        return spent, state

    def _drops(self) -> bytes:
        """The requests that free the programs which were closed, and that make room for one more."""
        requests = b""
        while self._closed or len(self.loaded) >= PAUSED:
            key = self._closed.popleft() if self._closed else next(iter(self.loaded))
            if key in self.loaded:
                del self.loaded[key]
                requests += b"drop %d 0 0\n" % key
        return requests

    def release(self, key: int) -> None:
        """A program needs this worker no more. The caller does not hold the turn."""
        self.assigned.discard(key)
        if not self.private:
            if key in self.loaded:
                self._closed.append(key)
        elif self.turn.acquire(blocking=False):
            if not self.assigned:
                self.stop()
            self.turn.release()

    def stop(self) -> None:
        process, self.process = self.process, None
        self.loaded.clear()
        if process:
            process.kill()
            process.close_pipes()


class WorkerPool:
    def __init__(self) -> None:
        self._make_places()

    def _make_places(self) -> None:
        self.shared = [Worker(private=False) for _ in range(SHARED_WORKERS)]
        self.private = [Worker(private=True) for _ in range(PRIVATE_WORKERS)]

    def take_shared(self, key: int, last: Worker | None) -> Waits[Worker]:
        """A shared worker, with its turn held. `last` is the one that the program used before."""
        worker = last
        if worker is None or key not in worker.assigned:
            with_room = (each for each in self.shared if len(each.assigned) < PAUSED)
            worker = next(with_room, self.shared[key % len(self.shared)])
        while not worker.turn.acquire(timeout=WAIT):
            yield
        worker.assigned.add(key)
        return worker

    def take_private(self, key: int, last: Worker | None) -> Waits[Worker]:
        """A worker whose process has never held another program, with its turn held."""
        while True:
            is_kept = last is not None and key in last.assigned
            for worker in [last] if last and is_kept else sorted(self.private, key=lambda each: len(each.assigned)):
                if not worker.turn.acquire(blocking=False):
                    continue
                if key in worker.assigned:
                    return worker
                if not worker.assigned or time.monotonic() - worker.last_used > _LONG_PAUSE:
                    worker.stop()
                    worker.assigned = {key}
                    return worker
                worker.turn.release()
            yield
            time.sleep(4 * WAIT)

    def processes(self) -> list[WorkerProcess]:
        return [process for worker in (*self.shared, *self.private) if (process := worker.process)]

    def kill(self) -> None:
        for process in self.processes():
            process.kill()

    def leave_to_parent(self) -> None:
        """After a fork, the child lets go of the parent's workers. Its paused programs run again in its own."""
        for process in self.processes():
            process.close_pipes()
        for worker in (*self.shared, *self.private):
            worker.process, worker.assigned = None, set()
        self._make_places()


POOL = WorkerPool()
atexit.register(POOL.kill)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.leave_to_parent)
