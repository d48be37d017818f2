"""What every journal does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import ClassVar, Literal

from msgspec import Struct

from ..errors import JournalError, RunBusy
from ..loop.loop import Step
from ..plan.model import Plan
from ..providers.prices import Price
from ..util.diagnostics import suggest
from ..util.jsondata import Json

FORMAT = 1
"""Raise it with any change to the tables, `Header` or `Step` that an older release could not read."""
State = Literal["running", "awaiting_approval", "stopped", "completed", "failed", "rejected"]
"""A run that is `stopped` has failed in a way that a resume can mend."""
FINAL: tuple[State, ...] = ("completed", "failed", "rejected")
_LONGEST_ID = 200


class JournalUnavailable(JournalError):
    """The storage failed. What it holds is intact, so a later attempt may succeed."""


class Header(Struct, frozen=True, kw_only=True):
    """A run's first row: all that a resume needs but the handlers."""

    format: int = FORMAT
    version: str
    plan: Plan
    plan_hash: str
    requests: dict[str, Json]
    prices: dict[str, Price]


class RunInfo(Struct, frozen=True):
    """The times are on the journal's own clock."""

    run_id: str
    contract: str
    state: State
    started: float
    updated: float


class Journal(ABC):
    """Errors are `JournalError`. One journal may serve many runs at once, on any threads."""

    blocks: ClassVar[bool] = True
    """Whether it waits for a disk or a network, so that the runner must keep it off the event loop."""

    @abstractmethod
    def append(
        self, run_id: str, first: int, steps: Sequence[Step], state: State, header: Header | None, flush: bool = True
    ) -> None:
        """Commit steps, numbered from `first`. Raises `RunBusy` unless the run's last step is the one before.

        A run's first steps come with its header, and the two are one commit. Without `flush`, the commit
        outlives its process, but a power cut before the next flush may undo it.
        """

    @abstractmethod
    def read(self, run_id: str) -> tuple[RunInfo, Header, list[Step]]: ...

    @abstractmethod
    def runs(self, *, state: State | None = None, limit: int | None = None) -> list[RunInfo]:
        """Newest first."""

    @abstractmethod
    def lock(self, run_id: str) -> AbstractContextManager[None]:
        """The right to drive a run, which dies with its holder. Raises `RunBusy` at once if it is taken."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _now(self) -> float:
        """Seconds since 1970, on a clock that all the journal's users share."""

    @abstractmethod
    def _delete(self, run_ids: Sequence[str], cutoff: float) -> int:
        """Delete those of the runs that have not been touched since the cutoff, and count them."""

    def prune(self, older_than: float, *, unfinished: bool = False) -> int:
        """Delete the finished runs that have been untouched for so many seconds, and count them."""
        cutoff = self._now() - older_than
        old = [run for run in self.runs() if run.updated <= cutoff]
        deleted = self._delete([run.run_id for run in old if run.state in FINAL], cutoff)
        for run in old:
            if unfinished and run.state not in FINAL:
                with suppress(RunBusy), self.lock(run.run_id):
                    deleted += self._delete([run.run_id], cutoff)
        return deleted

    def _unknown(self, run_id: str) -> JournalError:
        hint = suggest(run_id, [run.run_id for run in self.runs(limit=5)], "latest runs") or "it holds no runs"
        return JournalError(f"{self} has no run `{run_id}`; {hint}")

    def _taken(self, run_id: str) -> JournalError:
        return JournalError(f"{self} already has a run `{run_id}`; resume it, or choose another id")


def busy(run_id: str) -> RunBusy:
    return RunBusy(f"another process is driving the run `{run_id}`, so it was left alone")


def checked_id(run_id: object) -> str:
    """What one journal can store, all can."""
    if not isinstance(run_id, str) or not run_id.isprintable() or not 0 < len(run_id) <= _LONGEST_ID:
        raise JournalError(f"a run's id is a string of 1 to {_LONGEST_ID} printable characters, not {run_id!r:.60}")
    return run_id
