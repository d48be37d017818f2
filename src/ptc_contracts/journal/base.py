"""What every journal does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import ClassVar, Literal

from msgspec import Struct

from ..errors import JournalError, RunBusy
from ..events import TurnRecorded
from ..loop.steps import Step
from ..plan.model import Plan
from ..providers.prices import Price
from ..util.diagnostics import nearest
from ..util.jsondata import Json

FORMAT = 2
"""Raise it with any change to the tables, `Header` or `Step` that the last release would misread or could not read."""
State = Literal["running", "awaiting_approval", "stopped", "completed", "failed", "rejected", "chat"]
"""A run that is `stopped` has failed, but can be resumed. A chat is stored as a run is, and its state is `chat`."""
FINAL: tuple[State, ...] = ("completed", "failed", "rejected")
KeyOutcome = Literal["written", "denied", "unused"]
NO_HOLDER = ""
"""The holder of a pruned run's keys. A new run may take the pruned run's id, and must not pass for their holder."""
_LONGEST_ID = 200


class JournalUnavailable(JournalError):
    """The storage failed. What it holds is intact, so a later attempt may succeed."""


class NoSuchRun(JournalError):
    """The journal holds no run or chat with this id."""


class Header(Struct, frozen=True, kw_only=True):
    """A run's first row: all that a resume needs but the handlers."""

    format: int = FORMAT
    version: str
    provider: str = "openai"
    plan: Plan
    plan_hash: str
    requests: dict[str, Json]
    prices: dict[str, Price]
    on_other_servers: tuple[str, ...] = ()


class RunInfo(Struct, frozen=True):
    """The times are on the journal's own clock."""

    run_id: str
    contract: str
    state: State
    started: float
    updated: float


class KeyClaim(Struct, frozen=True):
    """The answer to `Journal.claim_key`."""

    taken_by: str | None
    """None if the claimant has the key now. Otherwise the id of the run that has it."""
    after_denial: bool
    """A write with this key was denied, and none has been written since."""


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

    def first_step(self, run_id: str) -> tuple[RunInfo, Step]:
        """How a run or a chat began. A journal that stores its steps reads none of the later ones."""
        info, _, steps = self.read(run_id)
        return info, steps[0]

    @abstractmethod
    def runs(self, *, state: State | None = None, limit: int | None = None) -> list[RunInfo]:
        """Newest first."""

    @abstractmethod
    def lock(self, run_id: str) -> AbstractContextManager[None]:
        """The right to drive a run, which dies with its holder. Raises `RunBusy` at once if it is taken."""

    @abstractmethod
    def claim_key(self, key: str, run_id: str, holder: str, keep_for: float | None) -> KeyClaim:
        """Take a `once_per` key that all the journal's runs share, unless another holder has it.

        `holder` names one call of one run, and may claim its own key again. The claim is durable before this returns,
        even if the run has no commit yet, and lasts until it is settled.
        """

    @abstractmethod
    def settle_key(self, key: str, holder: str, outcome: KeyOutcome) -> None:
        """Say what became of a claim. This does nothing unless `holder` has the key and has not settled it yet.

        `written` keeps the key for the claim's `keep_for` seconds from now, or for ever. The other outcomes free it.
        """

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _now(self) -> float:
        """Seconds since 1970, on a clock that all the journal's users share."""

    @abstractmethod
    def _ids_near(self, run_id: str) -> list[str]:
        """A few ids that this one may be a slip for. Every new chat asks, so no whole table may be read."""

    @abstractmethod
    def _delete(self, run_ids: Sequence[str], cutoff: float) -> int:
        """Delete those of the runs that have not been touched since the cutoff, and count them.

        Their keys stay, with `NO_HOLDER`. One that was not settled counts as written from now.
        """

    def prune(self, older_than: float, *, unfinished: bool = False) -> int:
        """Delete the finished runs that have been untouched for so many seconds, and count them."""
        cutoff = self._now() - older_than
        old = [run for run in self.runs() if run.updated <= cutoff]
        needed = {
            turn for run in old if run.state == "chat" and not unfinished for turn in self._unrecorded(run.run_id)
        }
        deleted = self._delete([run.run_id for run in old if run.state in FINAL and run.run_id not in needed], cutoff)
        for run in old:
            if unfinished and run.state not in FINAL:
                with suppress(RunBusy), self.lock(run.run_id):
                    deleted += self._delete([run.run_id], cutoff)
        return deleted

    def _unrecorded(self, chat_id: str) -> list[str]:
        """The turn whose process died before the chat's log took it in, if any. Only its run knows its writes."""
        try:
            last = self.read(chat_id)[2][-1].event
        except JournalUnavailable:
            raise
        except JournalError:  # A chat that cannot be read cannot go on either.
            return []
        return [last.run_id] if isinstance(last, TurnRecorded) and last.state == "running" else []

    def _unknown(self, run_id: str) -> NoSuchRun:
        meant = nearest(run_id, self._ids_near(run_id))
        hint = f"did you mean `{meant}`?" if meant else "`ptcc show` lists its runs"
        return NoSuchRun(f"{self} has no run `{run_id}`; {hint}")

    def _taken(self, run_id: str) -> JournalError:
        return JournalError(f"{self} already has a run `{run_id}`; resume it, or choose another id")


def busy(run_id: str) -> RunBusy:
    return RunBusy(f"another process is driving the run `{run_id}`, so it was left alone")


def checked_id(run_id: object) -> str:
    """Every kind of journal refuses the ids that any of them could not store."""
    if not isinstance(run_id, str) or not run_id.isprintable() or not 0 < len(run_id) <= _LONGEST_ID:
        raise JournalError(f"a run's id is a string of 1 to {_LONGEST_ID} printable characters, not {run_id!r:.60}")
    return run_id
