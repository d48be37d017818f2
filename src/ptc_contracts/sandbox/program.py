"""One program, from its start to its end.

The same code, clock and replies always give the same calls. So a paused program survives the loss of its worker:
it is run again elsewhere, against the replies that it has had.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
from msgspec import Struct

from ..errors import UsageError
from ..util import jsondata, limits
from .pool import MEMORY_BYTES, OUT_OF_MEMORY, OUT_OF_TIME, POOL, Worker

SECONDS = 10.0


class ToolCall(Struct, frozen=True, array_like=True, gc=False):
    id: int
    """Counts the program's calls from 0."""
    tool: str
    arguments: str
    """JSON text."""


class Waiting(Struct, frozen=True, array_like=True, tag=True):
    """The calls that the program started before it had to wait."""

    calls: list[ToolCall]


class End(Struct, frozen=True, array_like=True, tag=True):
    text: str
    """What `text()` was given, with a newline between calls."""
    error: str | None = None


ProgramState = Waiting | End
_decode = msgspec.json.Decoder(ProgramState).decode
_keys = itertools.count()
_STOPPED = End("", "the program was stopped")


class RunningProgram:
    """`start` and `resume` block. Whatever the program does comes back as a step, never as an exception.

    `seconds` limits its processor time in all; pauses are free. `now` is where its clock stands, in epoch seconds,
    and also seeds `Math.random`.
    """

    def __init__(self, code: str, tools: Iterable[str], *, seconds: float = SECONDS, now: float | None = None) -> None:
        self._key, self._seconds = next(_keys), seconds
        self._start = {
            "code": code,
            "tools": list(tools),
            "now": 1000.0 * (time.time() if now is None else now),
        }
        self._history: list[tuple[int, bytes]] = []
        """For each batch so far, its hash and its replies."""
        self._waiting: tuple[int, Waiting] | None = None
        self._lock = threading.Lock()
        self._worker: Worker | None = None
        self._started = self._closed = False

    def start(self) -> ProgramState:
        if self._started:
            raise UsageError("the program has already started")
        self._started = True
        return self._advance()

    def resume(self, replies: Mapping[int, str]) -> ProgramState:
        """Answer every call of the last batch, by its id, with JSON text."""
        if self._waiting is None:
            raise UsageError("the program is not waiting for replies")
        digest, batch = self._waiting
        try:
            self._history.append((digest, jsondata.encode([replies[call.id] for call in batch.calls])))
        except KeyError as error:
            raise UsageError(f"call {error} of the program has no reply") from None
        self._waiting = None
        return self._advance()

    def close(self) -> None:
        """Free the program. From another thread, this also ends a `start` or `resume` that is computing."""
        with self._lock:
            self._closed = True
            if self._worker:
                self._worker.process.kill()
        POOL.forget(self._key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advance(self) -> ProgramState:
        # Other programs may have filled the worker's memory, so a death counts only in a new worker.
        for fresh in (False, True):
            if self._closed:
                return _STOPPED
            worker, holds, dropped = POOL.take(self._key, fresh=fresh)
            step = None
            try:
                with self._lock:
                    self._worker = worker
                step = None if self._closed else self._compute(worker, holds, dropped)
            finally:
                with self._lock:
                    self._worker = None
                    if step is None or self._closed:
                        POOL.discard(worker)
                    else:
                        POOL.release(worker, self._key if isinstance(step, Waiting) else None)
            if step is not None or worker.process.returncode == OUT_OF_TIME:
                break
        return _STOPPED if self._closed else step or End("", self._cause(worker.process.returncode))

    def _compute(self, worker: Worker, holds: bool, dropped: list[int]) -> ProgramState | None:
        header = {"key": self._key, "seconds": self._seconds, "characters": limits.RESULT_CHARACTERS, "drop": []}
        if holds:
            answer = worker.ask(header | {"drop": dropped}, self._history[-1][1])
        else:
            answer = worker.ask(header | self._start | {"drop": dropped}, b"")
            for digest, replies in self._history:
                if answer is None or hash(answer) != digest:
                    worker.process.kill()
                    return None
                answer = worker.ask(header, replies)
        if answer is None:
            return None
        try:
            step: ProgramState = _decode(answer)
        except msgspec.DecodeError:  # The program has replaced a built-in that the runtime uses.
            worker.process.kill()
            return None
        if isinstance(step, Waiting):
            self._waiting = hash(answer), step
        return step

    def _cause(self, status: int) -> str:
        if status == OUT_OF_TIME:
            return f"the program computed for longer than the limit of {self._seconds:g}s"
        if status == OUT_OF_MEMORY:
            return f"the program used more memory than the limit of {MEMORY_BYTES // 2**20} MiB"
        if status == 1:
            return "the sandbox's worker failed; check that `mini-racer` and `psutil` can be imported"
        return f"the JavaScript engine ended with status {status}, as it does when a value outgrows its memory"
