"""`ptcc lsp`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ..util.extras import needing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="talk over standard input and output, as it always does; editors add this"
    )


def main(options: Namespace) -> int:
    with needing("lsp"):
        from ..lsp.server import serve
    return serve()
