"""From what a user names to an open journal."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..errors import JournalError
from .base import Journal

JournalSource = Journal | str | os.PathLike[str]


def open_journal(location: str | os.PathLike[str], *, create: bool = True) -> Journal:
    """Open a journal file. The caller closes it."""
    if "://" in str(location):
        raise JournalError(f"a journal is a file, not a `{str(location).partition(':')[0]}` URL")
    from .sqlite import SqliteJournal

    return SqliteJournal(location, create=create)


@contextmanager
def opened(source: JournalSource, *, create: bool = True) -> Iterator[Journal]:
    if isinstance(source, Journal):
        yield source
    else:
        with closing(open_journal(source, create=create)) as journal:
            yield journal
