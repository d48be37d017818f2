"""The tables and statements that SQLite and PostgreSQL share.

`ptcc_log` has a row for each commit: a JSON list of steps, under the number of the first. Row 0 is the header.
`ptcc_runs.steps` counts a run's steps, and a commit that does not follow on from it is refused. That count, not the
lock, is what keeps a second driver from acting.

Format 2 added the table `ptcc_keys`, and fields and kinds of step that a release of format 1 cannot read. No stored row
changes. Reading leaves a journal of format 1 as it is, the first write raises its stated format, and the first claim of
a key adds the table. So a PostgreSQL role that may not create tables can still resume the runs that it began.
"""

from __future__ import annotations

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec

from ..errors import JournalError
from ..loop.steps import Step
from ..plan.upgrade import upgraded
from ..util.jsondata import encode
from . import keys
from .base import (
    FINAL,
    FORMAT,
    Header,
    Journal,
    JournalUnavailable,
    KeyClaim,
    KeyOutcome,
    RunInfo,
    State,
    busy,
    checked_id,
)
from .history import latest_result

T = TypeVar("T")
_TABLES = (
    "CREATE TABLE ptcc_format (format INTEGER NOT NULL)",
    f"INSERT INTO ptcc_format VALUES ({FORMAT})",
    "CREATE TABLE ptcc_runs (run_id TEXT PRIMARY KEY, contract TEXT NOT NULL, state TEXT NOT NULL,"
    " started DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL, steps BIGINT NOT NULL)",
    "CREATE TABLE ptcc_log (run_id TEXT NOT NULL REFERENCES ptcc_runs ON DELETE CASCADE, seq BIGINT NOT NULL,"
    " crc BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_id, seq))",
    *keys.TABLES,
)
_INFO = "run_id, contract, state, started, updated"
_RUN_WITH_LOG = "ptcc_runs LEFT JOIN ptcc_log USING (run_id) WHERE run_id = ?"
_DELETED_AT_ONCE = 500
_decode_steps = msgspec.json.Decoder(list[Step]).decode


class DatabaseCursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...


Execute = Callable[[str, Sequence[Any]], DatabaseCursor]
"""Runs a statement whose parameters are marked `?`."""


class _Versioned(msgspec.Struct):
    format: int


class SqlJournal(Journal):
    _CLOCK: ClassVar[str]
    """The SQL for seconds since 1970."""

    def __init__(self, place: object) -> None:
        self._place = place
        self._format = FORMAT
        self._keys_exist = False

    def __str__(self) -> str:
        return f"the journal {self._place}"

    @abstractmethod
    def _do(
        self, work: Callable[[Execute], T], *, writing: bool = False, run_id: str | None = None, flush: bool = True
    ) -> T:
        """Work that writes is one transaction. If its connection is lost, it may be done again."""

    @abstractmethod
    def _has_tables(self, execute: Execute) -> bool: ...

    @abstractmethod
    def _has_key_table(self, execute: Execute) -> bool: ...

    @abstractmethod
    def _before_creating(self, execute: Execute) -> None:
        """Keep other processes from creating the tables until this transaction ends."""

    def _prepare(self, *, create: bool) -> None:
        if not self._do(self._has_tables):
            if not create:
                raise self._absent()
            self._do(self._create, writing=True)
        self._format = self._stated_format()

    def _stated_format(self) -> int:
        match self._rows("SELECT format FROM ptcc_format"):
            case [(int(format),)]:
                self._check_format(format, str(self))
                return format
            case _:
                raise JournalError(f"{self} is damaged (it does not state its format); restore a backup")

    def _create(self, execute: Execute) -> None:
        self._before_creating(execute)
        for statement in () if self._has_tables(execute) else _TABLES:
            execute(statement, ())

    def _write(self, work: Callable[[Execute], T], *, run_id: str | None = None, flush: bool = True) -> T:
        """One transaction, which also marks a journal of an earlier format as holding this one."""

        def migrate_and_work(execute: Execute) -> T:
            if self._format < FORMAT:
                execute("UPDATE ptcc_format SET format = ? WHERE format < ?", (FORMAT, FORMAT))
            return work(execute)

        result = self._do(migrate_and_work, writing=True, run_id=run_id, flush=flush)
        self._format = FORMAT
        return result

    def _rows(self, query: str, *values: object, run_id: str | None = None) -> list[Any]:
        return self._do(lambda execute: execute(query, values).fetchall(), run_id=run_id)

    def append(
        self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None, flush: bool = True
    ) -> None:
        try:
            bodies = {first: encode(steps)} | ({0: encode(header)} if header else {})
        except UnicodeError as error:
            raise JournalError(f"the run `{run_id}` holds text that {self} cannot store: {error.args[-1]}") from None
        rows = [(run_id, seq, zlib.crc32(body), body.decode()) for seq, body in bodies.items()]
        last, clock, sent = first + len(steps) - 1, self._CLOCK, False

        def commit(execute: Execute) -> None:
            nonlocal sent
            if sent:  # The answer was lost. If the commit stands and nobody has added to it, all is well.
                query = f"SELECT 1 FROM {_RUN_WITH_LOG} AND seq = ? AND crc = ? AND body = ? AND steps = ?"
                if execute(query, (*rows[0], last)).fetchall():
                    return
            if header:
                statement = f"INSERT INTO ptcc_runs VALUES (?, ?, ?, {clock}, {clock}, ?) ON CONFLICT DO NOTHING"
                if not execute(statement, (run_id, header.plan.name, state, last)).rowcount:
                    raise self._taken(run_id)
            else:
                statement = (
                    f"UPDATE ptcc_runs SET state = ?, updated = {clock}, steps = ? WHERE run_id = ? AND steps = ?"
                )
                if not execute(statement, (state, last, run_id, first - 1)).rowcount:
                    raise busy(run_id)
            for row in rows:
                execute("INSERT INTO ptcc_log VALUES (?, ?, ?, ?)", row)
            sent = True

        self._write(commit, run_id=run_id, flush=flush)

    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]:
        # One statement, so that a run which is being driven is seen at one moment.
        query = f"SELECT {_INFO}, steps, seq, crc, body FROM {_RUN_WITH_LOG} ORDER BY seq"
        rows = self._rows(query, checked_id(run_id), run_id=run_id)
        self._stated_format()  # A newer release may have added to the run since this journal was opened.
        if not rows:
            raise self._unknown(run_id)
        name = f"the run `{run_id}` in {self}"
        with _undamaged(name):
            info, count = _info(rows[0][:5]), rows[0][5]
            steps: list[Step] = []
            with _decoding(name):
                header = self._header(_body(0, *rows[0][6:]), name)
                for row in rows[1:]:
                    steps += _decode_steps(_body(len(steps) + 1, *row[6:]))
            if not steps or len(steps) != count:  # A lost last step could hide a write that has started.
                raise ValueError(f"it has {len(steps)} of {count} steps")
            if info.state in FINAL and latest_result(steps[-1:]) is None:
                raise ValueError(f"it is marked {info.state} and has no result")
            return info, header, steps

    def first_step(self, run_id: str) -> tuple[RunInfo, Step]:
        query = f"SELECT {_INFO}, seq, crc, body FROM {_RUN_WITH_LOG} AND seq = 1"
        rows = self._rows(query, checked_id(run_id), run_id=run_id)
        if not rows:  # `read` tells an unknown run from a damaged one.
            return super().first_step(run_id)
        name = f"the run `{run_id}` in {self}"
        with _undamaged(name), _decoding(name):
            return _info(rows[0][:5]), _decode_steps(_body(1, *rows[0][5:]))[0]

    def _header(self, body: bytes, name: str) -> Header:
        self._check_format(msgspec.json.decode(body, type=_Versioned).format, name)
        fields = msgspec.json.decode(body)
        return msgspec.convert(fields | {"plan": upgraded(fields.get("plan"))}, Header, str_keys=True)

    def runs(self, *, state: State | None = None, limit: int | None = None) -> list[RunInfo]:
        where, values = ("WHERE state = ?", [state]) if state else ("", [])
        most = "" if limit is None else f"LIMIT {limit:d}"
        rows = self._rows(f"SELECT {_INFO} FROM ptcc_runs {where} ORDER BY started DESC {most}", *values)
        self._stated_format()
        with _undamaged(str(self)):
            return list(map(_info, rows))

    def claim_key(self, key: str, run_id: str, holder: str, keep_for: float | None) -> KeyClaim:
        if not self._stores_keys():
            self._write(self._create_key_table)
        return self._write(
            lambda execute: keys.claim(execute, self._CLOCK, key, run_id, holder, keep_for), run_id=run_id
        )

    def settle_key(self, key: str, holder: str, outcome: KeyOutcome) -> None:
        if self._stores_keys():
            self._write(lambda execute: keys.settle(execute, self._CLOCK, key, holder, outcome))

    def _stores_keys(self) -> bool:
        self._keys_exist = self._keys_exist or self._do(self._has_key_table)
        return self._keys_exist

    def _create_key_table(self, execute: Execute) -> None:
        self._before_creating(execute)
        for statement in () if self._has_key_table(execute) else keys.TABLES:
            execute(statement, ())

    def _now(self) -> float:
        return float(self._rows(f"SELECT {self._CLOCK}")[0][0])

    def _ids_near(self, run_id: str) -> list[str]:
        sides = ("run_id < ? ORDER BY run_id DESC", "run_id > ? ORDER BY run_id")
        rows = (
            row for side in sides for row in self._rows(f"SELECT run_id FROM ptcc_runs WHERE {side} LIMIT 3", run_id)
        )
        return [each for (each,) in rows if isinstance(each, str)]

    def _delete(self, run_ids: Sequence[str], cutoff: float) -> int:
        def delete(some: Sequence[str], execute: Execute) -> int:
            marks = ", ".join("?" * len(some))
            statement = f"DELETE FROM ptcc_runs WHERE updated <= ? AND run_id IN ({marks})"
            deleted = execute(statement, (cutoff, *some)).rowcount
            if self._has_key_table(execute):
                keys.outlive_runs(execute, self._CLOCK, some)
            return deleted

        batches = (run_ids[start : start + _DELETED_AT_ONCE] for start in range(0, len(run_ids), _DELETED_AT_ONCE))
        return sum(self._do(partial(delete, some), writing=True) for some in batches)

    def prune(self, older_than: float, *, unfinished: bool = False) -> int:
        deleted = super().prune(older_than, unfinished=unfinished)
        if self._stores_keys():
            self._write(lambda execute: keys.forget_spent(execute, self._CLOCK))
        return deleted

    def _check_format(self, format: int, name: str) -> None:
        if format > FORMAT:
            raise JournalError(f"{name} has format {format}, and this release reads {FORMAT}; upgrade ptc-contracts")

    def _absent(self) -> JournalError:
        return JournalError(f"there is no journal at {self._place}; name the one that the run used")

    def _unavailable(self, reason: object) -> JournalUnavailable:
        return JournalUnavailable(f"cannot use {self}: {reason}; fix that, then resume any run that had begun")


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except (msgspec.MsgspecError, ValueError) as error:
        raise JournalError(f"{name} is damaged ({error}); restore a backup") from None


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    """A row that matches its checksum but cannot be decoded is a newer release's, and is not damaged."""
    try:
        yield
    except msgspec.DecodeError as error:
        what = f"what only a newer release can read ({str(error)!r:.200})"
        raise JournalError(f"{name} holds {what}; upgrade ptc-contracts") from None


def _info(row: Sequence[Any]) -> RunInfo:
    return RunInfo(*msgspec.convert(row, tuple[str, str, State, float, float]))


def _body(expected: int, seq: object, crc: object, body: object) -> bytes:
    name = f"step {expected}" if expected else "the header"
    if seq != expected:
        raise ValueError(f"{name} is missing")
    if not isinstance(body, str) or zlib.crc32(data := body.encode()) != crc:
        raise ValueError(f"{name} does not match its checksum")
    return data
