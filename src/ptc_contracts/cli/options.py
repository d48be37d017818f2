"""Options that several commands share."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any, get_args

from ..plan.model import Runtime
from ..providers import PROVIDERS
from ..util.files import json_value, read_json

VALUE_HELP = {
    "input": "the run's input: a JSON file, or the JSON itself",
    "context": "what rules may read and the model may not, such as who is signed in: given like --input",
}


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument("--provider", choices=PROVIDERS, help="use this provider for every stage")
    parser.add_argument("--runtime", choices=get_args(Runtime), help="run programs at the provider, or on this machine")


def add_contract(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a contract, or a compiled guard.json")


def add_data(parser: ArgumentParser) -> None:
    for name, help in VALUE_HELP.items():
        parser.add_argument(f"--{name}", metavar="JSON", help=help)
    parser.add_argument("--prices", type=Path, metavar="FILE", help="prices that add to or replace the built-in ones")


def data(options: Namespace) -> dict[str, Any]:
    return {"input": None, "context": None, **given_values(options), "prices": options.prices}


def given_values(options: Namespace) -> dict[str, Any]:
    """The input and the context, as far as they were given."""
    return {name: _value(text, f"--{name}") for name in VALUE_HELP if (text := getattr(options, name)) is not None}


def _value(text: str, option: str) -> Any:
    # `Path.exists` raises for a text that is too long to be a name.
    is_json = text.lstrip().startswith(("{", "[")) and not os.path.exists(text)  # noqa: PTH110
    return json_value(text, option) if is_json else read_json(Path(text))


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
