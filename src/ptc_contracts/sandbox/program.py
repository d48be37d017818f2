"""One program, from its start to its end.

The same code, clock and replies always give the same calls. So a paused program survives the loss of its worker:
it is run again elsewhere, against the replies that it has had.
"""

from __future__ import annotations

import asyncio
import itertools
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import closing
from typing import Self
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from ..errors import UsageError
from ..util import jsondata, limits
from ..util.programs import unfenced
from . import explanations
from .pool import POOL, Worker
from .process import Waits, WorkerLost

SECONDS = 10.0
SHARED_STEP_SECONDS, SHARED_SECONDS = 0.05, 0.5
"""The processor time that a program may use in a shared worker: between two pauses, and in all."""


class ProgramCall(Struct, frozen=True, array_like=True, gc=False):
    id: int
    """Counts the program's calls from 0."""
    tool: str
    arguments: str
    """JSON text."""


class Waiting(Struct, frozen=True, array_like=True, tag=True):
    """The calls that the program started before it had to wait."""

    calls: list[ProgramCall]


class End(Struct, frozen=True):
    text: str
    """The output: what `text()` was given, with a newline between calls."""
    error: str | None = None
    """Why it did not finish. From a forgiving sandbox, this is fit for a model to read."""
    thrown: str | None = None
    """What it threw, if `error` leaves some of that out. This may quote a tool's result."""


class _Ended(Struct, frozen=True, array_like=True, tag="Ended"):
    """An end as the worker reports it."""

    text: str
    fault: str | None
    message: str = ""
    line: int = 0


ProgramState = Waiting | End
InThread = Callable[[Callable[[], ProgramState | None]], Awaitable[ProgramState | None]]
_decode = msgspec.json.Decoder(Waiting | _Ended).decode
_keys = itertools.count()
_queues: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakValueDictionary()
"""An event loop's programs queue here for the shared workers, so that a slow step ties up only one thread."""


class RunningProgram:
    """Whatever the program does comes back as a state. Only a sandbox that cannot start raises, with `UsageError`.

    `seconds` limits its processor time in all; pauses are free. `now` is where its clock stands, in epoch seconds,
    and also seeds `Math.random`. With `forgiving`, models' habits are accepted, as docs/sandbox.md lists them.
    Without it, the program is treated as OpenAI's hosted runtime would treat it.
    """

    def __init__(
        self,
        code: str,
        tools: Iterable[str],
        *,
        seconds: float = SECONDS,
        now: float | None = None,
        forgiving: bool = False,
    ) -> None:
        self._code, self._tools, self._seconds, self._forgiving = code, dict.fromkeys(tools), seconds, forgiving
        self._now = time.time() if now is None else now
        self._key = next(_keys)
        self._history: list[tuple[int, bytes]] = []
        """For each batch so far, its hash and its replies."""
        self._waiting: tuple[int, Waiting] | None = None
        self._calls = 0
        self._spent = 0.0
        self._worker: Worker | None = None
        self._queue: asyncio.Lock | None = None
        self._started = self._closed = self._needs_own_worker = False

    def start(self) -> ProgramState:
        return self.advance(None)

    def resume(self, replies: Mapping[int, str]) -> ProgramState:
        """Answer every call of the last batch, by its id, with JSON text."""
        return self.advance(replies)

    def advance(self, replies: Mapping[int, str] | None) -> ProgramState:
        """Start the program, given None, or resume it. This blocks."""
        self._accept(replies)
        while (state := self._finish(self._step())) is None:
            pass
        return state

    async def aadvance(self, replies: Mapping[int, str] | None, in_thread: InThread) -> ProgramState:
        """The same from an event loop. A quick step is waited for right here; a slow one goes on in a thread."""
        self._accept(replies)
        state = None
        if not self._needs_own_worker:
            self._queue = self._queue or _queues.setdefault(asyncio.get_running_loop(), asyncio.Lock())
            async with self._queue:
                state = await self._afinish(self._step(), in_thread)
        while state is None:
            state = await self._afinish(self._step(), in_thread)
        return state

    def close(self) -> None:
        """Free the program. From another thread, this also ends a step that is computing."""
        self._closed = True
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accept(self, replies: Mapping[int, str] | None) -> None:
        if replies is None:
            if self._started:
                raise UsageError("the program has already started")
            self._started = True
            return
        if self._waiting is None:
            raise UsageError("the program is not waiting for replies")
        digest, batch = self._waiting
        try:
            self._history.append((digest, jsondata.encode([replies[call.id] for call in batch.calls])))
        except KeyError as error:
            raise UsageError(f"call {error} of the program has no reply") from None
        self._waiting = None

    def _finish(self, step: Waits[ProgramState | None]) -> ProgramState | None:
        with closing(step):
            try:
                while not self._closed:
                    next(step)
            except StopIteration as finished:
                state: ProgramState | None = finished.value
                return state
        return self._end(_Ended("", "stopped"))

    async def _afinish(self, step: Waits[ProgramState | None], in_thread: InThread) -> ProgramState | None:
        try:
            next(step)
        except StopIteration as finished:
            state: ProgramState | None = finished.value
            return state
        # The step may hold a worker's turn. If no thread ever takes it over, it has to be closed here.
        taken = threading.Lock()
        try:
            return await in_thread(lambda: self._finish(step) if taken.acquire(blocking=False) else None)
        finally:
            if taken.acquire(blocking=False):
                step.close()

    def _step(self) -> Waits[ProgramState | None]:
        """The next state, or None if the program has outgrown the shared worker and the step must be taken again."""
        if self._closed or len(self._code) > limits.CONTRACT_BYTES:
            return self._end(_Ended("", "stopped" if self._closed else "code"))
        take = POOL.take_private if self._needs_own_worker else POOL.take_shared
        self._worker = worker = yield from take(self._key, self._worker)
        state: Waiting | _Ended | None = None
        was_running = worker.process is not None
        try:
            state = yield from self._compute(worker)
        except WorkerLost as lost:
            state = _Ended("", lost.cause)
        finally:
            worker.turn.release()
            if self._closed or not isinstance(state, Waiting):
                self._release()
        if isinstance(state, Waiting):
            return state
        # Another program may have filled a shared worker, and anyone may kill one that is idle. So a program is
        # blamed only for what happens in a worker of its own.
        if state.fault in ("time", "memory", "crash") and not worker.private:
            self._needs_own_worker = True
            return None
        return None if state.fault == "crash" and was_running else self._end(state)

    def _compute(self, worker: Worker) -> Waits[Waiting | _Ended]:
        if self._key in worker.loaded:
            answer = yield from self._ask(worker, b"resume", self._history[-1][1])
        else:
            self._spent = 0.0
            answer = yield from self._ask(worker, b"start", self._opening())
            for digest, replies in self._history:
                if hash(answer) != digest:
                    raise WorkerLost("time" if answer.startswith(b'["Ended","","time"') else "broken")
                yield
                answer = yield from self._ask(worker, b"resume", replies)
        try:
            state: Waiting | _Ended = _decode(answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise WorkerLost("broken") from None
        if isinstance(state, Waiting):
            if not state.calls:
                raise WorkerLost("broken")
            for id, call in enumerate(state.calls, self._calls):
                if call.id != id or call.tool not in self._tools:
                    raise WorkerLost("broken")
            self._calls += len(state.calls)
            self._waiting = hash(answer), state
        return state

    def _ask(self, worker: Worker, verb: bytes, content: bytes) -> Waits[bytes]:
        seconds = self._seconds - self._spent
        if not worker.private:
            seconds = min(seconds, SHARED_STEP_SECONDS, SHARED_SECONDS - self._spent)
        if seconds <= 0:
            return b'["Ended","","time"]'
        self._spent, answer = yield from worker.ask(verb, self._key, seconds, content)
        return answer

    def _opening(self) -> bytes:
        options = {
            "names": list(self._tools),
            "now": 1000.0 * self._now,
            "forgiving": self._forgiving,
            "characters": limits.RESULT_CHARACTERS,
        }
        code = unfenced(self._code) if self._forgiving else self._code
        return b"%b\n%b" % (jsondata.encode(options), code.encode(errors="backslashreplace"))

    def _release(self) -> None:
        if self._worker:
            self._worker.release(self._key)

    def _end(self, ended: _Ended) -> End:
        if ended.fault is None:
            return End(ended.text)
        details = ended.fault, ended.message, ended.line
        in_full = explanations.plainly(*details, self._seconds)
        if not self._forgiving or ended.fault not in ("throw", "syntax"):
            return End(ended.text, in_full)
        error = explanations.for_model(*details, self._code, list(self._tools), saw_results=bool(self._history))
        return End(ended.text, error, None if ended.message in error else in_full)
