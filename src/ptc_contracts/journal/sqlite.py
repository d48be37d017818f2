"""A journal in one SQLite file that only its owner can read.

No connection may cross a `fork`. SQLite keeps a table of the file locks that its process holds, and a child inherits
that table without the locks. Even a new connection in the child would then go unseen by other processes, and lose its
commits. So every connection is closed before a fork, and opened again when it is next used.
"""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

import filelock

from ..errors import JournalError
from ..util import forks
from .base import busy, checked_id
from .sql import Execute, SqlJournal, T

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


class SqliteJournal(SqlJournal):
    _CLOCK = "(julianday('now') - 2440587.5) * 86400"

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        super().__init__(Path(path))
        self._mutex = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._pid = os.getpid()
        """The process that opened the connection."""
        self._closed = False
        with self._reporting(), _registering:
            self._path = Path(os.path.realpath(path))
            _journals.add(self)
            if create:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):  # SQLite gives its side files the same mode.
                    os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            elif not self._path.exists():
                raise self._absent()
            if not self._path.is_file():
                raise JournalError(f"{self._place} is not a file; name one, such as runs.db")
            for other in _journals:
                if other._path == self._path:
                    other._refuse_inherited_connection()
        try:
            self._prepare(create=create)
            self._do(_use_write_ahead_log)
        except BaseException:
            self.close()
            raise

    def _refuse_inherited_connection(self) -> None:
        if self._db and self._pid != os.getpid():
            raise JournalError(
                f"{self} was open when this process was forked without Python's fork hooks, so commits would be lost; "
                "open it after the fork (in uWSGI, set `lazy-apps`)"
            )

    def _connection(self) -> sqlite3.Connection:
        if self._closed:
            raise self._unavailable("it has been closed")
        self._refuse_inherited_connection()
        if self._db is None:
            self._db, self._pid = self._connect(), os.getpid()
        return self._db

    def _connect(self) -> sqlite3.Connection:
        # In a read-only folder SQLite cannot make its side files, and reads only if told that nothing will change.
        frozen = not os.access(self._path.parent, os.W_OK) and not Path(f"{self._path}-wal").exists()
        uri = self._path.as_uri() + ("?immutable=1" if frozen else "?mode=rw")
        db = sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False)
        # On macOS a plain `fsync` leaves a commit in the drive's cache. Other systems ignore `fullfsync`.
        for setting in ("secure_delete", "foreign_keys", "fullfsync"):
            db.execute(f"PRAGMA {setting} = ON")
        return db

    def _disconnect(self) -> None:
        if self._db and self._pid == os.getpid():
            self._db.close()
            self._db = None

    def _has_tables(self, execute: Execute) -> bool:
        names = execute("SELECT name FROM sqlite_master", ()).fetchall()
        if names and ("ptcc_format",) not in names:
            raise JournalError(f"{self._place} is another program's database; name a new file")
        return bool(names)

    def _has_key_table(self, execute: Execute) -> bool:
        return bool(execute("SELECT 1 FROM sqlite_master WHERE name = 'ptcc_keys'", ()).fetchall())

    def _before_creating(self, execute: Execute) -> None:
        self._path.chmod(0o600)  # No lock is needed: SQLite runs one writing transaction at a time.

    def _do(
        self, work: Callable[[Execute], T], *, writing: bool = False, run_id: str | None = None, flush: bool = True
    ) -> T:
        with self._mutex, self._reporting(), self._connection() as db:
            if writing:
                db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                db.execute("BEGIN IMMEDIATE")
            return work(db.execute)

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
            # An error with no code quotes the stored text, so its message is not shown.
            if not code and not isinstance(error, sqlite3.ProgrammingError):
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
        pid = os.getpid()
        try:
            yield
        finally:
            if pid == os.getpid():  # A forked child that leaves this block never had the lock.
                with suppress(OSError):  # A rival that opened the file just now is still stopped by the step numbers.
                    file.unlink()
                held.release()

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self._disconnect()


def _use_write_ahead_log(execute: Execute) -> None:
    with suppress(sqlite3.OperationalError):  # Only a speed-up, which a busy or read-only file can do without.
        execute("PRAGMA journal_mode = WAL", ())


_journals: WeakSet[SqliteJournal] = WeakSet()
_registering = threading.Lock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    """Wait for the transactions in flight, close every connection, and let none be opened until the fork is over."""
    _registering.acquire()
    for journal in _journals:
        _held_for_fork.enter_context(journal._mutex)
        journal._disconnect()


def _after_fork() -> None:
    _held_for_fork.close()
    _registering.release()


forks.on_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
