"""From what a user names to an open journal."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import UsageError
from ..util import forks
from .base import Journal
from .urls import is_url

JournalSource = Journal | str | os.PathLike[str]


def default_location() -> str:
    return os.environ.get("PTCC_JOURNAL") or ".ptcc/runs.db"


def open_journal(location: str | os.PathLike[str], *, create: bool = True) -> Journal:
    """Open a SQLite file or a `postgresql://` URL. The caller closes it."""
    if is_url(location):
        from .postgres import PostgresJournal

        return PostgresJournal(os.fspath(location), create=create)
    from .sqlite import SqliteJournal

    return SqliteJournal(location, create=create)


@dataclass
class _SharedJournal:
    journal: Journal | None = None
    users: int = 0
    opening: threading.Lock = field(default_factory=threading.Lock)


class _OpenJournals:
    """The journals that are in use, by their place."""

    def __init__(self) -> None:
        self.by_place: dict[str, _SharedJournal] = {}
        self.mutex = threading.Lock()

    def after_fork(self) -> None:
        self.by_place, self.mutex = {}, threading.Lock()


_open = _OpenJournals()
forks.reset_in_child(_open)


@contextmanager
def opened(source: JournalSource, *, create: bool = True) -> Iterator[Journal]:
    """All who name one place at the same time share one journal, and so its connections. The last one closes it."""
    if isinstance(source, Journal):
        yield source
        return
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"`journal` is a path, a URL or a `Journal`, not {type(source).__name__}")
    place, by_place = os.fspath(source) if is_url(source) else os.path.realpath(source), _open.by_place
    with _open.mutex:
        shared = by_place.setdefault(place, _SharedJournal())
        shared.users += 1
    try:
        with shared.opening:
            shared.journal = shared.journal or open_journal(source, create=create)
        yield shared.journal
    finally:
        with _open.mutex:
            shared.users -= 1
            last = not shared.users and by_place.pop(place)
        if last and last.journal:
            last.journal.close()
