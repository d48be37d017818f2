"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..util.files import read_json


def add_contract(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a contract, or a compiled guard.json")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("--input", type=Path, metavar="FILE", help="the run's input, as JSON")
    parser.add_argument("--context", type=Path, metavar="FILE", help="the host's context, as JSON")
    parser.add_argument("--prices", type=Path, metavar="FILE", help="prices that add to or replace the built-in ones")


def data(options: Namespace) -> dict[str, Any]:
    files = {"input": options.input, "context": options.context}
    return {name: file and read_json(file) for name, file in files.items()} | {"prices": options.prices}


def add_journal(parser: ArgumentParser) -> None:
    from ..journal.locate import default_location

    help = "a SQLite file or a postgresql:// URL (default: $PTCC_JOURNAL, or .ptcc/runs.db)"
    parser.add_argument("--journal", default=default_location(), type=_place, metavar="DB", help=help)


def _place(text: str) -> str:
    if not text:  # An unset variable in a script must not send the run to a journal that nobody keeps.
        raise ArgumentTypeError("name a file or a postgresql:// URL")
    return text


def journal_words(options: Namespace) -> list[str]:
    """The journal, for a command that is printed. It never holds a password."""
    from ..journal.locate import default_location
    from ..journal.urls import without_password

    shown = without_password(options.journal)
    return [] if shown != options.journal == default_location() else ["--journal", shown]


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
