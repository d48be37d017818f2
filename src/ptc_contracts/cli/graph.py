"""`ptcc graph`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..contract import load
from ..review.diagram import mermaid
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_contract(parser)
    parser.add_argument("--format", choices=("mermaid", "markdown"), default="mermaid", help="markdown adds a fence")
    parser.add_argument("--direction", choices=("TD", "LR"), default="TD", help="top down, or left to right")


def main(options: Namespace) -> int:
    chart = mermaid(load(options.file).checked.plan, options.direction)
    print(f"```mermaid\n{chart}```\n" if options.format == "markdown" else chart, end="")
    return 0
