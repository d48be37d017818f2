"""The terminal during a run: progress, questions about approvals, and Ctrl-C."""

from __future__ import annotations

import os
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..loop.timeline import Update
from ..result import Approval, Decided
from ..runner.api import current_user
from ..util import jsondata
from ..util.diagnostics import plural
from ..util.display import printable

_PATIENCE = 0.2


@contextmanager
def explaining_the_wait(progress: Progress) -> Iterator[None]:
    """After Ctrl-C, say why the run has not stopped yet."""

    def explain() -> None:
        progress.clear()
        print("stopping: a write that has started is waited for; Ctrl-C again leaves it unknown", file=sys.stderr)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer.start()
        raise KeyboardInterrupt

    timer = threading.Timer(_PATIENCE, explain)
    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        timer.cancel()
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def ask(approval: Approval, progress: Progress) -> Decided | None:
    progress.clear()
    _discard_typed_ahead()
    # ASCII, so that no invisible or reordering character can disguise what is being approved.
    shown = jsondata.pretty(approval.args).encode("ascii", "backslashreplace").decode()
    print(f"{approval.tool} needs approval:\n{printable(shown)}", end="", file=sys.stderr)
    while True:
        print("approve? [y]es, [n]o and any reason, [l]ater: ", end="", file=sys.stderr, flush=True)
        # Unbuffered: after Ctrl-C this thread is still reading, and must hold no lock that the exit needs.
        line = os.read(sys.stdin.fileno(), 4096).decode(errors="replace")
        answer = line.strip().lower()
        if not line or answer in ("l", "later"):
            return None
        if answer in ("y", "yes"):
            return Decided(True, current_user())
        if denial := re.fullmatch(r"(?is)no?(?:[\s,:.]+(.*))?", line.strip()):
            return Decided(False, current_user(), denial[1] or None)


def _discard_typed_ahead() -> None:
    """What was typed before a call was shown is no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(termios.error):  # The terminal has hung up, and the read will say so.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


class Progress:
    """One line on the terminal, rewritten as the run goes on."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._drawn = 0.0

    def update(self, update: Update) -> None:
        counts = self._counts
        counts[update.kind] += 1
        if update.kind in ("call", "result") and time.monotonic() - self._drawn < 0.1:
            return
        self._drawn = time.monotonic()
        parts = [plural(counts["response"], "response"), plural(counts["call"], "call")]
        parts += [plural(counts[kind], kind) for kind in ("error", "violation") if counts[kind]]
        print(f"\r\x1b[K{update.stage or 'starting'}: {', '.join(parts)} …", end="", file=sys.stderr, flush=True)

    def finish(self) -> None:
        """The next update belongs to another run."""
        self.clear()
        self._counts.clear()

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
