"""What the commands that drive a run share: the host's options, approvals on a terminal, and progress."""

from __future__ import annotations

import os
import shlex
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from .. import jsondata
from ..diagnostics import printable
from ..integrations.mcp import addresses
from ..result import Approval, Decided, Result
from ..running import HostOptions, current_user
from ..timeline import Update
from . import options as shared
from .render import plural, print_result

_PATIENCE = 0.2


def add_handlers(parser: ArgumentParser) -> None:
    parser.add_argument("--handlers", metavar="FILE", help="a Python file or module with one function for each tool")
    parser.add_argument(
        "--mcp",
        action="append",
        default=[],
        metavar="SERVER",
        help="run the other tools on an MCP server: 'COMMAND', a URL, CONFIG.json or CONFIG.json#NAME (repeatable)",
    )


def handlers(options: Namespace) -> list[Any]:
    """What `add_handlers` was given, as the `handlers` of a run. It is empty if neither option was."""
    servers = [server for text in options.mcp for server in addresses.servers(text)]
    return [options.handlers, *servers] if options.handlers else servers


def configure(parser: ArgumentParser) -> None:
    add_handlers(parser)
    shared.add_journal(parser)
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--transport", choices=("http", "stream", "websocket"), default="http", help="how to reach the API"
    )
    how.add_argument(
        "--stream", dest="transport", action="store_const", const="stream", help="same as --transport stream"
    )
    parser.add_argument("--no-prompt", action="store_true", help="pause for approvals even on a terminal")
    shared.add_json(parser)


def host(options: Namespace, run_id: str, act: Callable[[HostOptions], Result]) -> int:
    progress = _Progress()
    interactive = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty() and not options.no_prompt
    settings: HostOptions = {
        "handlers": handlers(options),
        "journal": options.journal,
        "transport": options.transport,
        "approve": (lambda approval: _ask(approval, progress)) if interactive else None,
        "on_update": progress.update if sys.stderr.isatty() else None,
    }
    command = _resume_command(options, run_id)
    try:
        # What a handler prints must not spoil the result.
        with redirect_stdout(sys.stderr), _explaining_the_wait(progress):
            result = act(settings)
    except KeyboardInterrupt:
        progress.clear()
        print(f"interrupted; go on with: {command}", file=sys.stderr)
        raise
    progress.clear()
    status = print_result(result, as_json=options.json)
    if not options.json:
        print(f"run: {run_id}")
        if advice := _next_step(result, command):
            print(advice)
    return status


def _resume_command(options: Namespace, run_id: str) -> str:
    words = ["ptcc", "resume", run_id, *shared.journal_words(options)]
    words += ["--handlers", options.handlers] if options.handlers else []
    words += [word for text in options.mcp for word in ("--mcp", addresses.without_secrets(text))]
    words += ["--transport", options.transport] if options.transport != "http" else []
    return shlex.join(words + ["--no-prompt"] * options.no_prompt)


@contextmanager
def _explaining_the_wait(progress: _Progress) -> Iterator[None]:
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


def _next_step(result: Result, command: str) -> str | None:
    if result.approvals:
        return f"next: {command} {' '.join(f'--approve {each.id}' for each in result.approvals)}   (or --deny)"
    if "journal" not in vars(result):
        return None
    if unknown := [write.id for write in result.writes if write.outcome == "unknown"]:
        resolve = f"--resolve {unknown[0]}=done:RESULT.json   (or =done if no rule reads its result, =failed, =retry)"
        return f"find out what became of the write (`ptcc show` has its error), then: {command} {resolve}"
    return f"next: {command}"


def _ask(approval: Approval, progress: _Progress) -> Decided | None:
    progress.clear()
    _discard_typed_ahead()
    # ASCII, so that no invisible or reordering character can disguise what is being approved.
    shown = jsondata.pretty(approval.args).encode("ascii", "backslashreplace").decode()
    print(f"{approval.tool} needs approval:\n{printable(shown)}", end="", file=sys.stderr)
    while True:
        print("approve? [y]es, [n]o, [l]ater: ", end="", file=sys.stderr, flush=True)
        # Unbuffered: after Ctrl-C this thread is still reading, and must hold no lock that the exit needs.
        line = os.read(sys.stdin.fileno(), 1024).decode(errors="replace")
        answer = line.strip().lower()
        if not line or answer in ("l", "later"):
            return None
        if answer in ("y", "yes", "n", "no"):
            return Decided(answer[0] == "y", current_user())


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


class _Progress:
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

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
