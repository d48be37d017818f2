"""The keys of `once_per … across: runs` in SQL. Each function runs inside one transaction.

A row's `state` is `held` from a claim until its holder settles it, and then `written` or `free`. A written key with an
`expires` can be claimed again from that time. `clock` is the SQL for seconds since 1970.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .base import NO_HOLDER, KeyClaim, KeyOutcome

if TYPE_CHECKING:
    from .sql import Execute

TABLES = (
    "CREATE TABLE ptcc_keys (key TEXT PRIMARY KEY, run_id TEXT NOT NULL, holder TEXT NOT NULL, state TEXT NOT NULL,"
    " keep_for DOUBLE PRECISION, expires DOUBLE PRECISION, after_denial INTEGER NOT NULL)",
    "CREATE INDEX ptcc_keys_by_run ON ptcc_keys (run_id)",
)
_SETTLED: dict[KeyOutcome, str] = {
    "written": "state = 'written', expires = {clock} + keep_for, after_denial = 0",
    "denied": "state = 'free', after_denial = 1",
    "unused": "state = 'free'",
}


def claim(execute: Execute, clock: str, key: str, run_id: str, holder: str, keep_for: float | None) -> KeyClaim:
    # The upsert locks the row even when it changes nothing, so the query after it sees what the upsert saw.
    execute(
        "INSERT INTO ptcc_keys AS old VALUES (?, ?, ?, 'held', ?, NULL, 0) ON CONFLICT (key) DO UPDATE"
        " SET run_id = excluded.run_id, holder = excluded.holder, state = 'held', keep_for = excluded.keep_for,"
        f" expires = NULL WHERE old.state = 'free' OR (old.expires <= {clock}"
        " AND (old.run_id, old.holder) <> (excluded.run_id, excluded.holder))",
        (key, run_id, holder, keep_for),
    )
    query = "SELECT run_id, holder, after_denial FROM ptcc_keys WHERE key = ?"
    [(its_run, its_holder, after_denial)] = execute(query, (key,)).fetchall()
    return KeyClaim(None if (its_run, its_holder) == (run_id, holder) else its_run, bool(after_denial))


def settle(execute: Execute, clock: str, key: str, holder: str, outcome: KeyOutcome) -> None:
    changes = _SETTLED[outcome].format(clock=clock)
    execute(f"UPDATE ptcc_keys SET {changes} WHERE key = ? AND holder = ? AND state = 'held'", (key, holder))


def outlive_runs(execute: Execute, clock: str, run_ids: Sequence[str]) -> None:
    """Keep the keys of those of the runs that have been deleted."""
    marks = ", ".join("?" * len(run_ids))
    deleted = f"run_id IN ({marks}) AND NOT EXISTS (SELECT 1 FROM ptcc_runs WHERE ptcc_runs.run_id = ptcc_keys.run_id)"
    execute(
        f"UPDATE ptcc_keys SET {_SETTLED['written'].format(clock=clock)} WHERE state = 'held' AND {deleted}", run_ids
    )
    execute(f"UPDATE ptcc_keys SET holder = ? WHERE {deleted}", (NO_HOLDER, *run_ids))


def forget_spent(execute: Execute, clock: str) -> None:
    """Delete the rows that say no more than a missing row does."""
    execute(f"DELETE FROM ptcc_keys WHERE expires <= {clock} OR (state = 'free' AND after_denial = 0)", ())
