"""One connection to PostgreSQL, and the locks that live and die with it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from ..util import forks
from .sql import DatabaseCursor

_DEFAULTS = {
    "fallback_application_name": "ptcc",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# The keepalives free the locks of a host that vanishes. The join leaves out settings that an older server lacks.
_SETTINGS = """
SELECT set_config(name, wanted, false) FROM (VALUES
    ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '4'),
    ('tcp_user_timeout', '30s'), ('idle_session_timeout', '0'), ('lock_timeout', '30s'),
    ('default_transaction_isolation', 'read committed'),
    ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
) AS settings (name, wanted) WHERE current_setting(name, true) IS NOT NULL
"""


class Disconnected(Exception):
    """There is no connection, and so no lock."""


class PostgresSession:
    """Connects when it is first used, and again after a loss. One thread at a time is inside `using`."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | parameters | {"client_encoding": "utf8"}
        self._db: psycopg.Connection[Any] | None = None
        self._pid = os.getpid()
        self._mutex = threading.Lock()
        self._refusal = 0.0, ""
        self._locks: set[int] = set()
        forks.reset_in_child(self)

    def after_fork(self) -> None:
        """Close the child's copy of the socket, which would keep the parent's locks alive after the parent's death."""
        self._mutex = threading.Lock()
        if self._db and not self._db.closed:
            os.close(self._db.fileno())
        self._drop()

    @contextmanager
    def using(self, *, writing: bool = False) -> Iterator[None]:
        asked = time.monotonic()
        with self._mutex:
            db = self._connected(asked)
            try:
                if writing:
                    db.execute("BEGIN")
                yield
                if writing:
                    db.execute("COMMIT")
            except BaseException as error:
                with suppress(psycopg.Error):
                    db.rollback()
                # After a failover, the same address may lead to the new primary.
                if db.closed or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                    self._drop()
                    if isinstance(error, psycopg.Error):
                        raise Disconnected(reason(error)) from None
                raise

    def execute(self, statement: str, values: Sequence[Any]) -> DatabaseCursor:
        assert self._db
        return self._db.execute(statement.replace("?", "%s"), values)

    def lock(self, key: int) -> bool:
        """Take a lock unless this connection has it already, and say whether it has it now."""
        if key not in self._locks and self.execute("SELECT pg_try_advisory_lock(?)", [key]).fetchall()[0][0]:
            self._locks.add(key)
        return key in self._locks

    def unlock(self, key: int) -> None:
        with self._mutex:
            if key in self._locks:
                self._locks.remove(key)
                try:
                    self.execute("SELECT pg_advisory_unlock(?)", [key])
                except psycopg.Error:
                    self._drop()

    def close(self) -> None:
        with self._mutex:
            self._drop()

    def _connected(self, asked: float) -> psycopg.Connection[Any]:
        if self._db and self._pid == os.getpid():
            return self._db
        self._drop()
        when, why = self._refusal
        if when > asked:  # Callers who queued behind a failed attempt do not each wait for a timeout.
            raise Disconnected(why)
        try:
            self._db = psycopg.connect(**self._parameters, autocommit=True)
            self._db.execute(_SETTINGS)
        except (psycopg.Error, UnicodeError) as error:
            self._drop()
            self._refusal = time.monotonic(), reason(error)
            raise Disconnected(reason(error)) from None
        return self._db

    def _drop(self) -> None:
        if self._db and self._pid == os.getpid():  # A forked child must leave its parent's connection alone.
            self._db.close()
        self._db, self._pid = None, os.getpid()
        self._locks.clear()


def reason(error: Exception) -> str:
    """The first line alone: the others may quote a row."""
    return " ".join(str(error).partition("\n")[0].split())
