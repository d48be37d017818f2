"""`ptcc verify`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..contract import load
from ..watch.verification import verify
from . import options as shared
from .render import print_result


def configure(parser: ArgumentParser) -> None:
    shared.add_contract(parser)
    parser.add_argument(
        "transcript", type=Path, metavar="TRANSCRIPT", help="messages or exchanges, as JSON or JSON Lines"
    )
    shared.add_data(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    return print_result(verify(load(options.file), options.transcript, **shared.data(options)), as_json=options.json)
