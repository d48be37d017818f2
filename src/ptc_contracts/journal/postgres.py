"""A journal in four PostgreSQL tables, which any number of hosts may share.

A run's lock is an advisory lock, and its commits go through the connection that holds it. So a driver that has lost
its connection commits nothing, and starts nothing, until it has the lock again and finds the run as it left it.
"""

from __future__ import annotations

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import JournalError
from ..util import forks
from ..util.extras import needing
from . import urls
from .base import busy, checked_id
from .sql import Execute, SqlJournal, T

with needing("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    from .session import Disconnected, PostgresSession, reason

CONNECTIONS = 4
PATIENCE = 10.0
"""Seconds for which an open journal tries to get a connection and its lock back."""
_SCHEMA = """
SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname = 'ptcc_format' AND pg_table_is_visible(pg_class.oid)
"""


class PostgresJournal(SqlJournal):
    _CLOCK = "date_part('epoch', statement_timestamp())"

    def __init__(self, url: str, *, create: bool = True) -> None:
        super().__init__(urls.without_password(url))
        try:
            parameters = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            raise urls.unreadable() from None
        self._sessions = [PostgresSession(parameters) for _ in range(CONNECTIONS)]
        self._driven: dict[str, PostgresSession] = {}
        self._load: Counter[PostgresSession] = Counter()
        self._mutex = threading.Lock()
        self._schema = ""
        self._patience = 0.0
        try:
            if (encoding := self._rows("SHOW server_encoding")[0][0]) not in ("UTF8", "SQL_ASCII"):
                raise JournalError(
                    f"{self} cannot store all text, since its encoding is {encoding}; use a UTF8 database"
                )
            self._prepare(create=create)
            self._schema = self._rows(_SCHEMA)[0][0]
        except BaseException:
            self.close()
            raise
        self._patience = PATIENCE
        forks.reset_in_child(self)

    def after_fork(self) -> None:
        self._driven, self._load, self._mutex = {}, Counter(), threading.Lock()

    def _has_tables(self, execute: Execute) -> bool:
        return bool(execute(_SCHEMA, ()).fetchall())

    def _has_key_table(self, execute: Execute) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'ptcc_keys'"
        return bool(execute(query, [self._schema]).fetchall())

    def _before_creating(self, execute: Execute) -> None:
        if self._schema:  # A table that is added later goes beside the others, wherever the search path begins.
            execute("SELECT set_config('search_path', quote_ident(?), true)", [self._schema])
        execute("SELECT pg_advisory_xact_lock(?)", [self._key("")])

    def _key(self, run_id: str) -> int:
        """Every release must derive the same key, or two of them could hold one run."""
        return int.from_bytes(hashlib.sha256(f"ptcc\0{self._schema}\0{run_id}".encode()).digest()[:8], signed=True)

    def _do(
        self, work: Callable[[Execute], T], *, writing: bool = False, run_id: str | None = None, flush: bool = True
    ) -> T:
        """Every commit is flushed, so that a run can go on after the server has crashed."""
        holder = self._driven.get(run_id or "")
        session = holder or self._sessions[0]

        def attempt() -> T:
            if holder and run_id and writing and not holder.lock(self._key(run_id)):
                raise Disconnected("the connection was lost, and with it the run's lock")
            return work(session.execute)

        return self._patiently(session, attempt, writing=writing)

    def _patiently(self, session: PostgresSession, attempt: Callable[[], T], *, writing: bool = False) -> T:
        deadline, pause = None, 0.0
        while True:
            try:
                with session.using(writing=writing):
                    return attempt()
            except psycopg.Error as error:
                raise self._unavailable(reason(error)) from None
            except Disconnected as error:
                deadline = deadline or time.monotonic() + self._patience
                if time.monotonic() >= deadline:
                    raise self._unavailable(error) from None
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 1.0)

    @contextmanager
    def lock(self, run_id: str) -> Iterator[None]:
        key, driven, load = self._key(checked_id(run_id)), self._driven, self._load
        with self._mutex:
            if run_id in driven:  # The server would grant a connection its own lock again.
                raise busy(run_id)
            session = driven[run_id] = min(self._sessions, key=load.__getitem__)
            load[session] += 1
        try:
            if not self._patiently(session, lambda: session.lock(key)):
                raise busy(run_id)
            yield
        finally:
            session.unlock(key)
            with self._mutex:
                del driven[run_id]
                load[session] -= 1

    def close(self) -> None:
        for session in self._sessions:
            session.close()
