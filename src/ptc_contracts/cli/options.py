"""Options that several commands share."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..files import read_json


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
    default = os.environ.get("PTCC_JOURNAL") or ".ptcc/runs.db"
    help = "the SQLite journal (default: $PTCC_JOURNAL, or .ptcc/runs.db)"
    parser.add_argument("--journal", default=default, metavar="DB", help=help)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
