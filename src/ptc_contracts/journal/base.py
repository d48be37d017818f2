"""What every journal does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Literal

from msgspec import Struct

from ..diagnostics import suggest
from ..errors import JournalError, RunBusy
from ..jsondata import Json
from ..loop import Step
from ..plan import Plan
from ..providers.prices import Price

FORMAT = 1
State = Literal["running", "awaiting_approval", "stopped", "completed", "failed", "rejected"]
"""A run that is `stopped` has failed in a way that a resume can mend."""
FINAL: tuple[State, ...] = ("completed", "failed", "rejected")


class Header(Struct, frozen=True, kw_only=True):
    """A run's first row: all that a resume needs but the handlers."""

    format: int = FORMAT
    version: str
    plan: Plan
    plan_hash: str
    requests: dict[str, Json]
    prices: dict[str, Price]


class RunInfo(Struct, frozen=True):
    run_id: str
    contract: str
    state: State
    started: float
    updated: float


class Journal(ABC):
    """Errors are `JournalError`. One journal may serve many runs at once, on any threads."""

    @abstractmethod
    def append(self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None) -> None:
        """Commit steps, numbered from `first`. Raises `RunBusy` if another driver has taken one of the numbers.

        A run's first steps come with its header, and the two are one commit.
        """

    @abstractmethod
    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]: ...

    @abstractmethod
    def runs(self) -> list[RunInfo]:
        """Newest first."""

    @abstractmethod
    def lock(self, run_id: str) -> AbstractContextManager[None]:
        """The right to drive a run, which dies with its holder. Raises `RunBusy` at once if it is taken."""

    @abstractmethod
    def delete(self, run_id: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def prune(self, before: float, *, unfinished: bool = False) -> list[str]:
        """Delete the finished runs that were last touched before a time, in seconds since 1970."""
        deleted = []
        for run in self.runs():
            if run.updated < before and (unfinished or run.state in FINAL):
                try:
                    with self.lock(run.run_id):
                        self.delete(run.run_id)
                except RunBusy:
                    continue
                deleted.append(run.run_id)
        return deleted

    def _unknown(self, run_id: str) -> JournalError:
        hint = suggest(run_id, [run.run_id for run in self.runs()[:5]], "latest runs") or "it holds no runs"
        return JournalError(f"{self} has no run `{run_id}`; {hint}")

    def _taken(self, run_id: str) -> JournalError:
        return JournalError(f"{self} already has a run `{run_id}`; resume it, or choose another id")


def busy(run_id: str) -> RunBusy:
    return RunBusy(f"another process is driving the run `{run_id}`, so it was left alone")
