"""A journal in one SQLite file that only its owner can read."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from ..errors import JournalError
from .base import busy, checked_id
from .sql import Execute, SqlJournal, T

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


class SqliteJournal(SqlJournal):
    _CLOCK = "(julianday('now') - 2440587.5) * 86400"

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        super().__init__(Path(path))
        self._mutex = threading.Lock()
        with self._reporting():
            self._path = Path(os.path.realpath(path))
            if create:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):  # SQLite gives its side files the same mode.
                    os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            elif not self._path.exists():
                raise self._absent()
            if not self._path.is_file():
                raise JournalError(f"{self._place} is not a file; name one, such as runs.db")
            self._db = self._connect()
            try:
                self._prepare(create=create)
                self._tune()
            except BaseException:
                self._db.close()
                raise

    def _connect(self) -> sqlite3.Connection:
        # In a read-only folder SQLite cannot make its side files, and reads only if told that nothing will change.
        frozen = not os.access(self._path.parent, os.W_OK) and not Path(f"{self._path}-wal").exists()
        uri = self._path.as_uri() + ("?immutable=1" if frozen else "")
        return sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)

    def _tune(self) -> None:
        with suppress(sqlite3.OperationalError):  # Only a speed-up, which a busy or read-only file can do without.
            self._db.execute("PRAGMA journal_mode = WAL")
        for setting in ("secure_delete = ON", "foreign_keys = ON"):
            self._db.execute(f"PRAGMA {setting}")

    def _has_tables(self, execute: Execute) -> bool:
        names = execute("SELECT name FROM sqlite_master", ()).fetchall()
        if names and ("ptcc_format",) not in names:
            raise JournalError(f"{self._place} is another program's database; name a new file")
        return bool(names)

    def _before_creating(self, execute: Execute) -> None:
        self._path.chmod(0o600)  # A transaction that writes is alone already.

    def _do(
        self, work: Callable[[Execute], T], *, writing: bool = False, run_id: str | None = None, flush: bool = True
    ) -> T:
        with self._mutex, self._reporting(), self._db:
            if writing:
                self._db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                self._db.execute("BEGIN IMMEDIATE")
            return work(self._db.execute)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unavailable(error.strerror or error) from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise JournalError(f"{self._place} is not a database; name a new file, or restore a backup") from None
            if code in _DAMAGE:
                raise JournalError(f"{self} is damaged ({str(error)!r:.100}); restore a backup") from None
            if not code and not isinstance(error, sqlite3.ProgrammingError):  # Its message quotes the stored text.
                raise JournalError(f"{self} is damaged (it holds unreadable text); restore a backup") from None
            raise self._unavailable(error) from None

    @contextmanager
    def lock(self, run_id: str) -> Iterator[None]:
        file = Path(f"{self._path}-{hashlib.sha256(checked_id(run_id).encode()).hexdigest()[:16]}.lock")
        held = filelock.FileLock(file, timeout=0, mode=0o600, thread_local=False)
        with self._reporting():
            try:
                held.acquire()
            except filelock.Timeout:
                raise busy(run_id) from None
        try:
            yield
        finally:
            with suppress(OSError):  # A rival that opened the file just now is still stopped by the step numbers.
                file.unlink()
            held.release()

    def close(self) -> None:
        with self._mutex:
            self._db.close()
