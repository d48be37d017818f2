"""`ptcc prune`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ..journal.locate import opened
from ..util import durations
from ..util.diagnostics import plural
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--older-than", required=True, type=_age, metavar="AGE", help="such as 30d or 12h")
    parser.add_argument("--unfinished", action="store_true", help="also delete chats, and runs that could be resumed")
    shared.add_journal(parser)


def _age(text: str) -> float:
    if (age := durations.seconds(text)) is None:
        raise ArgumentTypeError("write a number and a unit, such as 30d or 12h")
    return age


def main(options: Namespace) -> int:
    with opened(options.journal, create=False) as journal:
        deleted = journal.prune(options.older_than, unfinished=options.unfinished)
        print(f"deleted {plural(deleted, 'run')}, kept {len(journal.runs()):,}")
    return 0
