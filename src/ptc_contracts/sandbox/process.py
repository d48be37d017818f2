"""One worker process as the host sees it: starting it, asking it, and holding its limits from outside.

Whatever has to wait is a generator that yields after each short wait. A caller on an event loop can so try the work
there, and move it to a thread only if it turns out to be slow.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from ..errors import UsageError
from ..util import limits
from .pipes import Pipes

T = TypeVar("T")
Waits = Generator[None, None, T]
Cause = Literal["time", "memory", "broken", "crash"]

WAIT = 0.005
"""The seconds of one short wait."""
MEMORY_BYTES = 2**30
_CHECK_EVERY = 0.02
_GRACE = 0.25
"""The processor time that a worker has to stop a program itself, before it is killed."""
_PATIENCE = 5.0
"""A worker that gets no processor time is killed after this many seconds, and three times those that it may use."""
_START_SECONDS = 60
_ANSWER_BYTES = 8 * limits.RESULT_CHARACTERS
_NEEDED_TO_START = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT")
"""Variables without which some builds of Python do not start. The worker removes them before it loads V8."""
_BOOT = (
    "import sys; sys.path += sys.argv[2:]; from ptc_contracts.sandbox.worker.serving import prepare; "
    "prepare(confined=sys.argv[1] != '1').run()"
)


class WorkerLost(Exception):
    """The process has ended, or must be ended."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class WorkerProcess:
    def __init__(self, niceness: int) -> None:
        folders = [str(Path(__file__).parents[2]), *(str(Path(each).absolute()) for each in sys.path if each)]
        unconfined = os.environ.get("PTCC_SANDBOX_UNCONFINED", "")
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _BOOT, unconfined, *folders],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ},
                # Its own group keeps Ctrl-C from it. In a session of its own, Linux would ignore its low priority.
                process_group=0,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise UsageError(f"cannot start the JavaScript sandbox: {error}") from None
        if niceness and sys.platform != "win32":
            with suppress(OSError):  # It has already ended, which `started` reports.
                os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)
        assert self._child.stdin and self._child.stdout
        self._files = self._child.stdin, self._child.stdout
        self._pipes = Pipes(*(file.fileno() for file in self._files))
        self.pid = self._child.pid
        self._unchecked = 0.0
        """The seconds that it has worked since its memory was last looked at."""

    def started(self) -> Waits[None]:
        """Until the worker says that it is ready. Anything else that it says is why it is not."""
        said = b""
        for _ in range(int(_START_SECONDS / WAIT)):
            chunk = self._pipes.receive(WAIT)
            if chunk == b"":
                raise UsageError(f"cannot start the JavaScript sandbox: {_why_not(said, self._child.wait())}")
            said += chunk or b""
            if said.endswith(b"\n") and (last := said.splitlines()[-1]).startswith(b"ready "):
                self.pid = int(last.split()[1])  # On Windows, a virtual environment's `python` is only a launcher.
                return
            yield
        raise UsageError(f"cannot start the JavaScript sandbox: its worker was not ready after {_START_SECONDS}s")

    def ask(self, request: bytes, seconds: float) -> Waits[tuple[float, bytes]]:
        """The processor time that the program has used so far, and its state. The request may use `seconds`."""
        began = time.monotonic()
        self._pipes.send(request)
        answer, waits, first_reading = bytearray(), 0, None
        while not answer.endswith(b"\n"):
            chunk = self._pipes.receive(WAIT)
            if chunk is not None:
                answer += chunk
                if not chunk or len(answer) > _ANSWER_BYTES:
                    raise WorkerLost("broken" if chunk else "crash")
                continue
            yield
            waits += 1  # Counting waits, and not reading the clock, spares a program whose machine was suspended.
            if waits % round(_CHECK_EVERY / WAIT) == 0:
                reading = self._check()
                first_reading = first_reading or reading
                if reading - first_reading > seconds + _GRACE or waits * WAIT > 3 * seconds + _PATIENCE:
                    raise WorkerLost("time")
        used, _, state = bytes(answer).partition(b" ")
        try:
            spent = float(used)
        except ValueError:
            raise WorkerLost("broken") from None
        self._unchecked += time.monotonic() - began
        if self._unchecked > _CHECK_EVERY:
            self._check()
        return spent, state

    def _check(self) -> float:
        """Hold the worker to its memory, and give its processor time so far."""
        import psutil  # Most runs never need it.

        self._unchecked = 0.0
        try:
            process = psutil.Process(self.pid)
            memory, times = process.memory_info().rss, process.cpu_times()
        except psutil.Error:  # It has just ended, which the pipe will show.
            return 0.0
        if memory > MEMORY_BYTES:
            raise WorkerLost("memory")
        return float(times.user + times.system)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close_pipes(self) -> None:
        for file in self._files:
            file.close()


def _why_not(said: bytes, status: int) -> str:
    lines = [line.strip("# ") for line in said.decode(errors="replace").splitlines() if line.strip("# ")]
    if status == 1 and lines:  # Python's own exit: the last line of a traceback names the cause.
        return lines[-1]
    quoted = f" ({lines[0][:200]})" if lines else ""
    return (
        f"V8 ended with status {status}{quoted}. It needs threads and reserves far more address space than it uses, "
        "so lift any `ulimit -v` or limit on processes"
    )
