"""A worker's main loop. It holds an isolate for each program, and serves one request at a time.

A request is a line, `VERB KEY SECONDS LENGTH`, and then that many bytes. `start` carries a line of options and the
code, `resume` carries the replies, and `drop` nothing. The first two are answered with a line: the processor time that
the program has used so far, a space, and its state as JSON.

The thread that writes an answer also reads the next request, so a program that pauses again and again stays on its
isolate's thread. The main thread starts and frees isolates, and stops a step that uses more than its `SECONDS`.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Generator
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock
from typing import NamedTuple

from . import rewriting
from .engine import FIRST_FAILURE, SYNTAX_ERROR, TEXT, Engine

_RUNTIME = Path(__file__).with_name("runtime.js").read_bytes()
_BUSY_TICK, _IDLE_TICK = 0.01, 0.5
_OUT_OF_TIME, _BROKEN = b'["Ended","","time"]', b'["Ended","","broken"]'
Scripts = Generator[bytes, tuple[int, bytes], bytes]
"""The work of one step: it yields scripts, is sent the kind and text of each one's result, and returns the state."""


class _Request(NamedTuple):
    verb: bytes
    key: int
    seconds: float
    content: bytes


class _Computation:
    """One step of a program."""

    def __init__(self, request: _Request, isolate: int) -> None:
        self.key, self.seconds, self.isolate = request.key, request.seconds, isolate
        self.scripts = _start(request.content) if request.verb == b"start" else _resume(request.content)
        self.deadline: float | None = None
        """Set when the main thread first sees the step. Most steps are over by then, and the clock is slow to read."""


class _Service:
    def __init__(self) -> None:
        self._engine = Engine(self._on_result)
        self._isolates: dict[int, int] = {}
        self._step: _Computation | None = None
        self._lock = Lock()
        """Held to change `_step`, so that a step is either answered or stopped, never both."""
        self._for_main: SimpleQueue[_Request | None] = SimpleQueue()
        """Requests that only the main thread can serve. None tells it that a step has begun."""
        self._main_is_idle = False
        self._parent = os.getppid()

    def run(self) -> None:
        # This isolate is never used. If V8 cannot work here, making it shows that before any program is blamed.
        # While it lives, V8 also keeps the read-only heap, which it would otherwise build again for each program.
        self._engine.new_isolate()
        _write(b"ready %d" % os.getpid())
        os.close(2)
        request = _read()
        while True:
            if request.verb == b"drop":
                self._engine.free(self._isolates.pop(request.key))
                request = _read()
            else:
                self._begin(request)
                request = self._watch()

    def _begin(self, request: _Request) -> None:
        if request.verb == b"start":
            self._isolates[request.key] = self._engine.new_isolate()
        step = _Computation(request, self._isolates[request.key])
        with self._lock:
            self._step = step
            if self._main_is_idle:
                self._main_is_idle = False
                self._for_main.put(None)
        self._engine.evaluate(step.isolate, next(step.scripts))

    def _watch(self) -> _Request:
        """Keep the time while the isolates' threads serve requests, until there is one for the main thread."""
        tick = _BUSY_TICK
        while os.getppid() == self._parent:
            try:
                if request := self._for_main.get(timeout=tick):
                    return request
                tick = _BUSY_TICK
            except Empty:
                if self._stop_if_late():
                    return _read()
                with self._lock:
                    self._main_is_idle = self._step is None
                    tick = _IDLE_TICK if self._main_is_idle else _BUSY_TICK
        os._exit(0)

    def _stop_if_late(self) -> bool:
        with self._lock:
            if (step := self._step) is None:
                return False
            step.deadline = step.deadline or time.process_time() + step.seconds
            if time.process_time() < step.deadline:
                return False
            self._step = None
        self._engine.free(self._isolates.pop(step.key))
        _write(b"%f %b" % (step.seconds, _OUT_OF_TIME))
        return True

    def _on_result(self, kind: int, text: bytes) -> None:
        with self._lock:
            if (step := self._step) is None:  # The main thread has stopped it.
                return
            try:
                self._engine.evaluate(step.isolate, step.scripts.send((kind, text)))
                return
            except StopIteration as finished:
                state, self._step = finished.value, None
        _write(b"%f %b" % (time.thread_time(), state))
        request = _read() if state.startswith(b'["Waiting"') else _Request(b"drop", step.key, 0, b"")
        if request.verb == b"resume":
            self._begin(request)
        else:
            self._for_main.put(request)


def _start(content: bytes) -> Scripts:
    options, _, code = content.partition(b"\n")
    yield b"const $$sandbox = %b(%b);" % (_RUNTIME, options)
    complaint = b""
    for version in rewriting.versions(code) if json.loads(options)["forgiving"] else [code]:
        wrapped = b"$$sandbox.start(async function ($$hooks) {'use strict'; %b\n})\n//# sourceURL=program.js" % version
        kind, complaint = yield wrapped
        if kind != SYNTAX_ERROR:
            return _BROKEN if kind >= FIRST_FAILURE else (yield from _state())
    found = re.match(r"\S+:(\d+): (?:Uncaught )?(.*)", complaint.decode(errors="replace"))
    line, message = (int(found[1]), found[2][:2000]) if found else (0, "SyntaxError")
    return json.dumps(["Ended", "", "syntax", message, line]).encode()


def _resume(replies: bytes) -> Scripts:
    yield b"$$sandbox.resume(%b)" % replies
    return (yield from _state())


def _state() -> Scripts:
    while True:
        kind, state = yield b"$$sandbox.state()"
        if kind != TEXT or b"\n" in state:
            return _BROKEN
        if state:  # If it is empty, a timer has fired and the program has gone on.
            return state


def _read() -> _Request:
    header = sys.stdin.buffer.readline()
    if not header.endswith(b"\n"):
        os._exit(0)
    verb, key, seconds, length = header.split()
    return _Request(verb, int(key), float(seconds), sys.stdin.buffer.read(int(length)))


def _write(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def prepare(*, confined: bool) -> _Service:
    """Load all that the worker will need, and then give up the means to load more."""
    os.environ.clear()
    os.environ.update(TZ="UTC", LC_ALL="en_US.UTF-8")  # Dates and numbers are written alike on every machine.
    sys.unraisablehook = lambda _: os._exit(1)  # An exception on an isolate's thread would leave nobody reading.
    service = _Service()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put tool results on the disk.
    if sys.platform == "linux" and confined:
        from .confinement import confine

        try:
            confine()
        except OSError as error:
            sys.exit(
                f"the kernel refused to confine it with seccomp ({error}), as happens under an emulator. "
                "Set PTCC_SANDBOX_UNCONFINED=1 to run programs without that protection"
            )
    return service
