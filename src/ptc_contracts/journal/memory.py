"""A journal that lasts as long as its process."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from ..loop import Step
from .base import Header, Journal, RunInfo, State, busy


class MemoryJournal(Journal):
    def __init__(self) -> None:
        self._runs: dict[str, tuple[RunInfo, Header, list[Step]]] = {}
        self._driven: set[str] = set()
        self._mutex = threading.Lock()

    def __str__(self) -> str:
        return "the journal in memory"

    def append(self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None) -> None:
        with self._mutex:
            if header:
                if run_id in self._runs:
                    raise self._taken(run_id)
                self._runs[run_id] = RunInfo(run_id, header.plan.name, state, steps[0].at, steps[0].at), header, []
            info, header, earlier = self._runs[run_id]
            if first != len(earlier) + 1:
                raise busy(run_id)
            earlier += steps
            self._runs[run_id] = replace(info, state=state, updated=steps[-1].at), header, earlier

    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]:
        if run_id not in self._runs:
            raise self._unknown(run_id)
        with self._mutex:
            info, header, steps = self._runs[run_id]
            return info, header, list(steps)

    def runs(self) -> list[RunInfo]:
        return [info for info, _, _ in reversed(list(self._runs.values()))]

    @contextmanager
    def lock(self, run_id: str) -> Iterator[None]:
        with self._mutex:
            if run_id in self._driven:
                raise busy(run_id)
            self._driven.add(run_id)
        try:
            yield
        finally:
            self._driven.remove(run_id)

    def delete(self, run_id: str) -> None:
        self._runs.pop(run_id, None)

    def close(self) -> None:
        """There is nothing to release."""
