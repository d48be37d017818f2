"""The `ptcc` command. Each command is a module that parses, calls the library and renders; only one is imported."""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import ContractError, PtcError
from ..util.display import error_text

COMMANDS = {
    "init": "write a starter contract",
    "check": "report a contract's errors and warnings",
    "compile": "write tool definitions, prompts, guard.json and type stubs",
    "verify": "judge a recorded conversation against a contract",
    "run": "run a contract with a model",
    "chat": "talk to a contract that has `chat: true`",
    "resume": "go on with a run after an approval, an API error or a crash",
    "show": "list the journal's runs, or draw a run or a chat as a timeline",
    "prune": "delete old runs from the journal",
    "test": "run scenarios offline, and find the lies that a contract would believe",
    "simulate": "serve a scenario's scripted model on a local port, in place of a provider",
    "pin": "save a run's accepted program, so that its stage needs no model",
    "import": "write tool definitions from Python functions, an OpenAPI file, an MCP server or a list of tools",
    "eval": "compare routes, models and providers on your cases",
    "diff": "say how a change to a contract widens, breaks or narrows it",
    "graph": "draw the stages as a Mermaid chart",
    "lsp": "serve errors, completion and hover to an editor",
}
EXIT_STATUS = """exit status: 0 completed or clean; 1 problems found, rejected or failed;
2 bad usage or unreadable file; 3 awaiting approval"""


def parser(command: str | None) -> argparse.ArgumentParser:
    """The parser, with the options of one command."""
    root = argparse.ArgumentParser(
        prog="ptcc", description="Contracts that hold a model to the calls that really ran.", epilog=EXIT_STATUS
    )
    root.add_argument("--version", action="version", version=f"ptcc {__version__}")
    commands = root.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        each = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == command:
            gc.disable()  # Importing makes no garbage, so looking for some, now and again at exit, only costs time.
            module = import_module(f".{name}", __name__)
            gc.freeze()
            gc.enable()
            module.configure(each)
            each.set_defaults(main=module.main)
    return root


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if not words:
        parser(None).print_help(sys.stderr)
        return 2
    try:
        options = parser(next(iter(words), None)).parse_args(words)
        status: int = options.main(options)
        sys.stdout.flush()
    except ContractError as error:
        from .render import print_diagnostics

        print_diagnostics(error.diagnostics, sys.stderr)
        return 1
    except PtcError as error:
        print(error_text(error), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _discard_output()
        return 141
    except OSError as error:  # Such as a full disk under the standard output.
        print(error_text(f"{error.filename or 'cannot write'}: {error.strerror or error}"), file=sys.stderr)
        _discard_output()
        return 2
    return status


def _discard_output() -> None:
    """Python flushes once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
