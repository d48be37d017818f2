"""`ptcc diff`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..contract import load
from ..errors import UsageError
from ..review.diff import Change, compare, render
from ..review.diff.git import load_at
from ..util import jsondata


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [--format FORMAT] (OLD NEW | --against GIT_REF FILE [FILE ...])"
    parser.epilog = "exit status: 1 if a change widens or breaks"
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="contracts, or compiled guard.json files")
    parser.add_argument("--against", metavar="GIT_REF", help="compare each file with itself at this commit")
    parser.add_argument("--format", choices=("text", "markdown", "json"), default="text", help="how to report")


def main(options: Namespace) -> int:
    found: dict[str, list[Change]] = {}
    if options.against is not None:
        for file in options.files:
            new = load(file).checked
            found[str(file)] = compare(load_at(options.against, file), new)
    elif len(options.files) == 2:
        before, after = options.files
        found[str(after)] = compare(load(before).checked, load(after).checked)
    else:
        raise UsageError("give two files, OLD and NEW, or name a commit with --against")
    if options.format == "json":
        print(jsondata.pretty([{"file": file, "changes": changes} for file, changes in found.items()]), end="")
    else:
        form = render.markdown if options.format == "markdown" else render.text
        for file, changes in found.items():
            print(*form(file, changes), sep="\n")
    return int(any(change.needs_review for changes in found.values() for change in changes))
