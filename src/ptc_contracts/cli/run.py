"""`ptcc run`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from ..contract import load, new_run_id
from ..runner.api import run
from . import hosting
from . import options as shared
from .render import print_diagnostics


def configure(parser: ArgumentParser) -> None:
    shared.add_contract(parser)
    shared.add_data(parser)
    hosting.add_model(parser)
    parser.add_argument("--run-id", metavar="ID", help="name the run; an id that the journal already has is refused")
    hosting.configure(parser)


def main(options: Namespace) -> int:
    contract, data, run_id = load(options.file), shared.data(options), options.run_id or new_run_id()
    print_diagnostics(contract.warnings, sys.stderr)
    chosen = hosting.model(options)
    return hosting.host(options, run_id, lambda host: run(contract, run_id=run_id, **chosen, **data, **host))
