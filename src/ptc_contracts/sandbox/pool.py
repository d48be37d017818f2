"""The worker processes of this process. A program has a worker to itself only while it computes."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError
from ..util import jsondata
from ..util.jsondata import Json

WORKERS = max(4, min(os.cpu_count() or 1, 8))
PAUSED = 256
"""Programs that one worker holds. One that is pushed out is run again when it resumes."""
MEMORY_BYTES = 2**30
OUT_OF_TIME, OUT_OF_MEMORY = 71, 72
_PATIENCE = 0.25
"""Seconds that a worker may compute before others stop queueing for it."""


class Worker:
    def __init__(self) -> None:
        script, limits = Path(__file__).with_name("worker.py"), (MEMORY_BYTES, OUT_OF_TIME, OUT_OF_MEMORY)
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", script, *map(str, limits)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"TZ": "UTC", "LC_ALL": "en_US.UTF-8"},
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot start the JavaScript sandbox: {error}") from None
        self.paused: dict[int, None] = {}
        """The keys of the programs that it holds, the longest unused first."""
        self.dropped: list[int] = []
        self.busy_since: float | None = None

    def ask(self, header: Json, replies: bytes) -> bytes | None:
        """The answer, or None if the process has ended."""
        assert self.process.stdin and self.process.stdout
        request = b"%b\n%b\n" % (jsondata.encode(header), replies)
        with suppress(OSError):
            self.process.stdin.write(request)
            self.process.stdin.flush()
            if (answer := self.process.stdout.readline()).endswith(b"\n"):
                return answer
        self.process.wait()
        return None

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


class WorkerPool:
    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self._changed = threading.Condition()

    def take(self, key: int, *, fresh: bool = False) -> tuple[Worker, bool, list[int]]:
        """A worker for one step, whether it still holds the program, and the programs that it should forget."""
        with self._changed:
            while not (worker := self._replace() if fresh else self._choose(key)):
                self._changed.wait(_PATIENCE)
            worker.busy_since, holds = time.monotonic(), key in worker.paused
            if holds:
                del worker.paused[key]
            else:
                self.forget(key)
            if len(worker.paused) >= PAUSED:
                self.forget(next(iter(worker.paused)))
            dropped, worker.dropped = worker.dropped, []
            return worker, holds, dropped

    def release(self, worker: Worker, paused: int | None) -> None:
        with self._changed:
            worker.busy_since = None
            if paused is not None:
                worker.paused[paused] = None
            self._changed.notify_all()

    def discard(self, worker: Worker) -> None:
        worker.stop()
        with self._changed:
            self.workers = [other for other in self.workers if other is not worker]
            self._changed.notify_all()

    def forget(self, key: int) -> None:
        with self._changed:
            for worker in self.workers:
                if key in worker.paused:
                    del worker.paused[key]
                    worker.dropped.append(key)

    def close(self) -> None:
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()

    def _choose(self, key: int) -> Worker | None:
        now = time.monotonic()
        moving = [each for each in self.workers if each.busy_since is None or now - each.busy_since < _PATIENCE]
        suitable = [each for each in moving if key in each.paused] or [
            each for each in moving if len(each.paused) < PAUSED or len(self.workers) >= WORKERS
        ]
        if not suitable and len(self.workers) < WORKERS:
            return self._add()
        return next((each for each in suitable if each.busy_since is None), None)

    def _replace(self) -> Worker | None:
        if len(self.workers) >= WORKERS and (idle := [each for each in self.workers if each.busy_since is None]):
            self.discard(idle[-1])
        return self._add() if len(self.workers) < WORKERS else None

    def _add(self) -> Worker:
        self.workers.append(Worker())
        return self.workers[-1]


POOL = WorkerPool()
atexit.register(POOL.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: WorkerPool.__init__(POOL))
