"""A journal in one SQLite file that only its owner can read."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import msgspec

from ..errors import JournalError
from ..jsondata import encode
from ..loop import Step
from .base import FORMAT, Header, Journal, RunInfo, State, busy

_APPLICATION = int.from_bytes(b"ptcc")
_TABLES = (
    "CREATE TABLE runs (run_id TEXT PRIMARY KEY, contract TEXT, state TEXT, started REAL, updated REAL, header TEXT)",
    "CREATE TABLE steps (run_id TEXT, seq INTEGER, step TEXT NOT NULL, PRIMARY KEY (run_id, seq))",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_INFO = "run_id, contract, state, started, updated"
_decode_step = msgspec.json.Decoder(Step).decode


class SqliteJournal(Journal):
    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._path = Path(path)
        self._mutex = threading.RLock()
        if not create and not self._path.exists():
            raise JournalError(f"there is no journal at {self._path}; name the one that the run used")
        with self._reporting():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # SQLite gives its side files the same mode.
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            self._db = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __str__(self) -> str:
        return f"the journal {self._path}"

    def _prepare(self) -> None:
        if self._is_empty():
            self._path.chmod(0o600)
            with self._transaction("BEGIN IMMEDIATE") as db:
                for statement in _TABLES if self._is_empty() else ():
                    db.execute(statement)
        if self._db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise JournalError(f"{self._path} is another program's database; name a new file")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise JournalError(f"{self} has format {version}, and this release reads {FORMAT}; upgrade ptc-contracts")
        with suppress(sqlite3.OperationalError):  # Only a speed-up, which a busy or read-only file can do without.
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")

    def _is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            reason = getattr(error, "strerror", None) or error
            raise JournalError(f"cannot use {self}: {reason}; mend that, or name another file") from None

    @contextmanager
    def _transaction(self, begin: str = "BEGIN") -> Iterator[sqlite3.Connection]:
        with self._mutex, self._reporting(), self._db:
            self._db.execute(begin)
            yield self._db

    def append(self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None) -> None:
        rows = [(run_id, seq, encode(step).decode()) for seq, step in enumerate(steps, first)]
        with self._transaction("BEGIN IMMEDIATE") as db:
            if header:
                row = run_id, header.plan.name, state, steps[0].at, steps[0].at, encode(header).decode()
                if not db.execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
                    raise self._taken(run_id)
            try:
                db.executemany("INSERT INTO steps VALUES (?, ?, ?)", rows)
            except sqlite3.IntegrityError:
                raise busy(run_id) from None
            db.execute("UPDATE runs SET state = ?, updated = ? WHERE run_id = ?", (state, steps[-1].at, run_id))

    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]:
        with self._transaction() as db:
            run = db.execute(f"SELECT {_INFO}, header FROM runs WHERE run_id = ?", (run_id,)).fetchone()
            rows = db.execute("SELECT seq, step FROM steps WHERE run_id = ? ORDER BY seq", (run_id,)).fetchall()
        if run is None:
            raise self._unknown(run_id)
        try:
            info, steps = msgspec.convert(dict(zip(RunInfo.__struct_fields__, run, strict=False)), RunInfo), []
            for expected, (seq, text) in enumerate(rows, 1):
                if seq != expected:
                    raise ValueError(f"step {expected} is missing")
                steps.append(_decode_step(text))
            # A lost last step could hide a write that has started.
            if not steps or steps[-1].at != info.updated:
                raise ValueError("its last step is missing")
            return info, msgspec.json.decode(run[-1], type=Header), steps
        except (msgspec.MsgspecError, ValueError, TypeError) as error:
            raise JournalError(f"the run `{run_id}` in {self} is damaged ({error}); restore a backup") from None

    def runs(self) -> list[RunInfo]:
        with self._transaction() as db:
            return [RunInfo(*row) for row in db.execute(f"SELECT {_INFO} FROM runs ORDER BY started DESC")]

    @contextmanager
    def lock(self, run_id: str) -> Iterator[None]:
        real = self._path.resolve()
        file = real.with_name(f"{real.name}-{hashlib.sha256(run_id.encode()).hexdigest()[:16]}.lock")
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

    def delete(self, run_id: str) -> None:
        with self._transaction("BEGIN IMMEDIATE") as db:
            db.execute("DELETE FROM steps WHERE run_id = ?", (run_id,))
            db.execute("DELETE FROM runs WHERE run_id = ?", (run_id,))

    def close(self) -> None:
        with self._mutex:
            self._db.close()
