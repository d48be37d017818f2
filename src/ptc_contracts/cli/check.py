"""`ptcc check`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..compiler.pipeline import check
from ..compiler.retarget import retargeted
from ..errors import InputError
from ..util import jsondata
from ..util.diagnostics import Diagnostic, plural
from ..util.display import error_text, printable
from .options import add_target
from .render import print_diagnostics


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="the contracts")
    parser.add_argument("--format", choices=("text", "json", "github"), default="text", help="how to report")
    parser.add_argument("--deny-warnings", action="store_true", help="exit 1 on a warning too")
    add_target(parser)


def main(options: Namespace) -> int:
    found: dict[Diagnostic, None] = {}
    unreadable = False
    for file in options.files:
        try:
            if file.suffix.lower() == ".json":
                from ..contract import load

                retargeted(load(file).checked, options.provider, options.runtime)
            else:
                found |= dict.fromkeys(check(file, None, options.provider, options.runtime).diagnostics)
        except InputError as error:
            print(error_text(error), file=sys.stderr)
            unreadable = True
    if options.format == "json":
        print(jsondata.pretty([each.to_dict() for each in found]), end="")
    elif options.format == "github":
        print(*map(_annotation, found), sep="", end="")
    elif found or unreadable:
        print_diagnostics(list(found), sys.stdout)
    else:
        print(f"{plural(len(options.files), 'contract')} checked: no findings")
    return 2 if unreadable else int(any(options.deny_warnings or each.severity == "error" for each in found))


def _annotation(diagnostic: Diagnostic) -> str:
    def escaped(text: str, characters: str = "%\n") -> str:
        return printable(text).translate({ord(character): f"%{ord(character):02X}" for character in characters})

    span = diagnostic.span
    file = escaped(span.file, "%\n:,")
    message = escaped(diagnostic.message + (f"\nhelp: {diagnostic.help}" if diagnostic.help else ""))
    return (
        f"::{diagnostic.severity} file={file},line={span.line},col={span.column},title={diagnostic.code}::{message}\n"
    )
