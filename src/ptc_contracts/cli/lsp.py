"""`ptcc lsp`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from ..errors import UsageError
from ..util.extras import needing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="talk over standard input and output, as it always does; editors add this"
    )


def main(options: Namespace) -> int:
    with needing("lsp"):
        from ..lsp.server import serve
    if sys.stdin.isatty():
        raise UsageError("an editor starts `ptcc lsp` and talks to it; in a terminal, use `ptcc check FILE`")
    return serve()
