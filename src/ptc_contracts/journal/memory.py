"""A journal that lasts as long as its process."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from ..loop.loop import Step
from .base import Header, Journal, RunInfo, State, busy, checked_id


class MemoryJournal(Journal):
    blocks = False

    def __init__(self) -> None:
        self._runs: dict[str, tuple[RunInfo, Header, list[Step]]] = {}
        self._driven: set[str] = set()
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

    def close(self) -> None:
        """There is nothing to release."""

    def _now(self) -> float:
        return time.time()

    def _delete(self, run_ids: Sequence[str], cutoff: float) -> int:
        with self._mutex:
            old = [each for each in run_ids if each in self._runs and self._runs[each][0].updated <= cutoff]
            for each in old:
                del self._runs[each]
            return len(old)
