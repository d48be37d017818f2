"""A journal that lasts as long as its process."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from ..loop.steps import Step
from ..util import forks
from .base import NO_HOLDER, Header, Journal, KeyClaim, KeyOutcome, RunInfo, State, busy, checked_id


class _KeyRecord(Struct):
    run_id: str
    holder: str
    keep_for: float | None
    after_denial: bool
    outcome: KeyOutcome | None = None
    expires: float = math.inf

    def settle(self, outcome: KeyOutcome, now: float) -> None:
        if self.outcome is not None:
            return
        self.outcome = outcome
        if outcome == "written":
            self.after_denial = False
            self.expires = math.inf if self.keep_for is None else now + self.keep_for
        elif outcome == "denied":
            self.after_denial = True

    def is_free_for(self, run_id: str, holder: str, now: float) -> bool:
        if self.outcome == "written":
            return self.expires <= now and (self.run_id, self.holder) != (run_id, holder)
        return self.outcome is not None


class MemoryJournal(Journal):
    blocks = False

    def __init__(self) -> None:
        self._runs: dict[str, tuple[RunInfo, Header, list[Step]]] = {}
        self._driven: set[str] = set()
        self._keys: dict[str, _KeyRecord] = {}
        self._mutex = threading.RLock()
        forks.reset_in_child(self)

    def after_fork(self) -> None:
        """The runs that the parent is driving stay locked: driving the child's copy too would repeat their writes."""
        self._mutex = threading.RLock()

    def __str__(self) -> str:
        return "the journal in memory"

    def append(
        self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None, flush: bool = True
    ) -> None:
        with self._mutex:
            now = self._now()
            if header:
                if run_id in self._runs:
                    raise self._taken(run_id)
                self._runs[run_id] = RunInfo(run_id, header.plan.name, state, now, now), header, []
            if run_id not in self._runs or first != len(self._runs[run_id][2]) + 1:
                raise busy(run_id)
            info, header, earlier = self._runs[run_id]
            earlier += steps
            self._runs[run_id] = replace(info, state=state, updated=now), header, earlier

    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]:
        with self._mutex:
            if checked_id(run_id) not in self._runs:
                raise self._unknown(run_id)
            info, header, steps = self._runs[run_id]
            return info, header, list(steps)

    def runs(self, *, state: State | None = None, limit: int | None = None) -> list[RunInfo]:
        with self._mutex:
            return [info for info, _, _ in reversed(self._runs.values()) if state in (None, info.state)][:limit]

    @contextmanager
    def lock(self, run_id: str) -> Iterator[None]:
        with self._mutex:
            if checked_id(run_id) in self._driven:
                raise busy(run_id)
            self._driven.add(run_id)
        try:
            yield
        finally:
            self._driven.remove(run_id)

    def claim_key(self, key: str, run_id: str, holder: str, keep_for: float | None) -> KeyClaim:
        with self._mutex:
            record = self._keys.get(key)
            if record is None or record.is_free_for(run_id, holder, self._now()):
                after_denial = record is not None and record.after_denial
                record = self._keys[key] = _KeyRecord(run_id, holder, keep_for, after_denial)
            has_it = (record.run_id, record.holder) == (run_id, holder)
            return KeyClaim(None if has_it else record.run_id, record.after_denial)

    def settle_key(self, key: str, holder: str, outcome: KeyOutcome) -> None:
        with self._mutex:
            if (record := self._keys.get(key)) and record.holder == holder:
                record.settle(outcome, self._now())

    def close(self) -> None:
        """There is nothing to release."""

    def _now(self) -> float:
        return time.time()

    def _ids_near(self, run_id: str) -> list[str]:
        return list(islice(reversed(self._runs), 5))

    def _delete(self, run_ids: Sequence[str], cutoff: float) -> int:
        with self._mutex:
            old = {each for each in run_ids if each in self._runs and self._runs[each][0].updated <= cutoff}
            for each in old:
                del self._runs[each]
            for record in self._keys.values():
                if record.run_id in old:
                    record.settle("written", self._now())
                    record.holder = NO_HOLDER
            return len(old)
