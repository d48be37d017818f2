"""`ptcc run`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import get_args

from ..contract import load, new_run_id
from ..plan.model import Runtime
from ..providers import PROVIDERS
from ..runner.api import run
from . import hosting
from . import options as shared
from .render import print_diagnostics


def configure(parser: ArgumentParser) -> None:
    shared.add_contract(parser)
    shared.add_data(parser)
    parser.add_argument("--model", help="use this model for every stage")
    parser.add_argument("--provider", choices=PROVIDERS, help="use this provider for every stage")
    parser.add_argument("--runtime", choices=get_args(Runtime), help="run programs at the provider, or on this machine")
    parser.add_argument("--run-id", metavar="ID", help="name the run; an id that the journal already has is refused")
    hosting.configure(parser)


def main(options: Namespace) -> int:
    contract, data, run_id = load(options.file), shared.data(options), options.run_id or new_run_id()
    print_diagnostics(contract.warnings, sys.stderr)
    chosen = {"model": options.model, "provider": options.provider, "runtime": options.runtime}
    return hosting.host(options, run_id, lambda host: run(contract, run_id=run_id, **chosen, **data, **host))
