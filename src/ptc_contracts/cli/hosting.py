"""What the commands that drive a run share: the host's options, and what to do after the run."""

from __future__ import annotations

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, get_args

from ..integrations.mcp import addresses
from ..providers.base import TransportName
from ..result import Result
from ..runner.stream import HostOptions
from . import apis, terminal
from . import options as shared
from .render import print_result


def add_handlers(parser: ArgumentParser) -> None:
    parser.add_argument("--handlers", metavar="FILE", help="a Python file or module with one function for each tool")
    parser.add_argument(
        "--mcp",
        action="append",
        default=[],
        metavar="SERVER",
        help="run the other tools on an MCP server: 'COMMAND', a URL, CONFIG.json or CONFIG.json#NAME (repeatable)",
    )
    apis.configure(parser)


def handlers(options: Namespace) -> list[Any]:
    """What `add_handlers` was given, as the `handlers` of a run. It is empty if none of its options was."""
    python = [options.handlers] if options.handlers else []
    return [*python, *(server for text in options.mcp for server in addresses.servers(text)), *apis.servers(options)]


def configure(parser: ArgumentParser) -> None:
    add_handlers(parser)
    shared.add_journal(parser)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--transport", choices=get_args(TransportName), default="http", help="how to reach the API")
    how.add_argument(
        "--stream", dest="transport", action="store_const", const="stream", help="same as --transport stream"
    )
    parser.add_argument("--no-prompt", action="store_true", help="pause for approvals even on a terminal")
    shared.add_json(parser)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="use this model for every stage")
    shared.add_target(parser)


def model(options: Namespace) -> dict[str, Any]:
    """What `add_model` was given, as options of a run."""
    return {"model": options.model, "provider": options.provider, "runtime": options.runtime}


class CommandHost:
    """The command as the host of runs. `settings` are the options to give each of them."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._progress = progress = terminal.Progress()
        interactive = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty() and not options.no_prompt
        self.settings: HostOptions = {
            "handlers": handlers(options),
            "journal": options.journal,
            "transport": options.transport,
            "approve": (lambda approval: terminal.ask(approval, progress)) if interactive else None,
            "on_update": progress.update if sys.stderr.isatty() else None,
        }

    def drive(self, run_id: str, act: Callable[[], Result]) -> Result:
        command = _resume_command(self._options, run_id)
        try:
            # What a handler prints must not spoil the result.
            with redirect_stdout(sys.stderr), terminal.explaining_the_wait(self._progress):
                result = act()
        except KeyboardInterrupt:
            self._progress.clear()
            print(f"interrupted; go on with: {command}", file=sys.stderr)
            raise
        self._progress.finish()
        return result

    def report(self, result: Result) -> int:
        """Print the result and what to do next, and give the exit status."""
        options, run_id = self._options, result.run_id
        status = print_result(result, as_json=options.json)
        if not options.json:
            print(f"run: {run_id}")
            if status == 1:
                show = shlex.join(["ptcc", "show", run_id, *shared.journal_words(options)])
                print(f"each step, with any error's text: {show}")
            if advice := _next_step(result, _resume_command(options, run_id)):
                print(advice)
        return status


def host(options: Namespace, run_id: str, act: Callable[[HostOptions], Result]) -> int:
    """Drive one run, and report on it."""
    command = CommandHost(options)
    return command.report(command.drive(run_id, lambda: act(command.settings)))


def _resume_command(options: Namespace, run_id: str) -> str:
    words = ["ptcc", "resume", run_id, *shared.journal_words(options)]
    words += ["--handlers", options.handlers] if options.handlers else []
    words += [word for text in options.mcp for word in ("--mcp", addresses.without_secrets(text))]
    words += apis.printable_words(options)
    words += ["--transport", options.transport] if options.transport != "http" else []
    words += ["--no-prompt"] if options.no_prompt else []
    return shlex.join(words)


def _next_step(result: Result, command: str) -> str | None:
    if result.approvals:
        return f"next: {command} {' '.join(f'--approve {each.id}' for each in result.approvals)}   (or --deny)"
    if not result.resumable:
        return None
    if unknown := [write.id for write in result.writes if write.outcome == "unknown"]:
        resolve = f"--resolve {unknown[0]}=done:RESULT.json   (or =done if no rule reads its result, =failed, =retry)"
        return f"find out what became of the write (`ptcc show` has its error), then: {command} {resolve}"
    return f"next: {command}"
