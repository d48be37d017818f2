"""What `run` and `resume` share: the host's options, approvals on a terminal, and progress."""

from __future__ import annotations

import os
import shlex
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout

from .. import jsondata
from ..diagnostics import printable
from ..result import Approval, Decided, Result
from ..running import HostOptions, current_user
from ..timeline import Update
from . import options as shared
from .render import plural, print_result


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--handlers", metavar="FILE", help="a Python file or module with one function for each tool")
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
        "handlers": options.handlers,
        "journal": options.journal,
        "transport": options.transport,
        "approve": (lambda approval: _ask(approval, progress)) if interactive else None,
        "on_update": progress.update if sys.stderr.isatty() else None,
    }
    words = ["ptcc", "resume", run_id, "--journal", options.journal]
    command = shlex.join(words + (["--handlers", options.handlers] if options.handlers else []))
    try:
        with redirect_stdout(sys.stderr):  # What a handler prints must not spoil the result.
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


def _next_step(result: Result, command: str) -> str | None:
    if result.approvals:
        return f"next: {command} {' '.join(f'--approve {each.id}' for each in result.approvals)}   (or --deny)"
    if "journal" not in vars(result):
        return None
    if unknown := [write.id for write in result.writes if write.outcome == "unknown"]:
        return f"find out what became of the write, then: {command} --resolve {unknown[0]}=done   (or failed, retry)"
    return f"next: {command}"


def _ask(approval: Approval, progress: _Progress) -> Decided | None:
    progress.clear()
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
