"""A loop joined to its journal: beginning a run, restoring one, and committing steps before they are acted on."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from .. import __version__, events
from ..compiler import stored
from ..contract import Contract
from ..errors import JournalError, PtcError
from ..journal.base import Header, Journal, State
from ..journal.history import latest_result
from ..loop.loop import Loop, Setup, Step
from ..plan.checked import CheckedPlan
from ..result import Result
from ..util.jsondata import encode
from .holding import in_journal_thread

_LONGEST_UNCOMMITTED = 1.0
"""Seconds for which the results of reads may wait to share a commit. If they are lost, the reads run again."""
_ROUTINE = (events.ModelResponded, events.ProgramAdvanced, events.CallReturned, events.CallFailed)
_checking = threading.Lock()


@lru_cache(maxsize=16)
def _checked(plan: bytes) -> CheckedPlan:
    """Checking a plan costs more than replaying a small run, and a worker meets the same few again and again."""
    return stored.load(msgspec.json.decode(plan), "the run's stored contract")


def contract_of(header: Header) -> CheckedPlan:
    with _checking:
        return _checked(encode(header.plan))


class Recorder:
    def __init__(self, journal: Journal, run_id: str, loop: Loop, history: Sequence[Step] = ()) -> None:
        self.loop, self.history, self._journal, self._run_id = loop, history, journal, run_id
        self._committed = len(history)
        self._waiting: list[Step] = []
        self._deferred = 0
        """So many of the waiting steps are known to release no write."""
        self._header: Header | None = None
        loop.steps = self._waiting

    @classmethod
    def begin(cls, journal: Journal, contract: Contract, setup: Setup, start: events.RunStarted) -> Recorder:
        """Nothing is written before the first commit, so a run that cannot start leaves no trace."""
        recorder = cls(journal, start.run_id, Loop(contract.checked, setup, time.time))
        recorder.loop.send(start)
        recorder._header = Header(
            version=__version__,
            plan=contract.checked.plan,
            plan_hash=contract.digest,
            requests=dict(setup.requests),
            prices=dict(setup.prices),
        )
        return recorder

    @classmethod
    def restore(cls, journal: Journal, run_id: str, header: Header, history: Sequence[Step]) -> Recorder:
        """Replay a run against the plan that it began with."""
        loop = Loop(contract_of(header), Setup(header.requests, header.prices), time.time)
        for number, step in enumerate(history, 1):
            try:
                same = loop.replay(step)
            except (PtcError, LookupError):
                same = False
            if not same:
                raise JournalError(
                    f"cannot resume the run `{run_id}`: step {number} no longer leads to the decisions on record; "
                    f"restore the journal if it was edited, or resume with ptc-contracts {header.version}"
                )
        return cls(journal, run_id, loop, history)

    async def acommit(self, *, lazily: bool = False) -> list[Step]:
        """`commit`, off the event loop. A lazy one may be put off, but never if a step releases a write."""
        if not self._waiting or (lazily and self._may_wait()):
            return []
        return await in_journal_thread(self._journal, self.commit)

    def _may_wait(self) -> bool:
        steps = self._waiting
        for step in steps[self._deferred :]:
            for decision in step.decisions:
                if type(decision) is events.Execute and decision.idempotency_key:
                    return False
        self._deferred = len(steps)
        return steps[-1].at - steps[0].at < _LONGEST_UNCOMMITTED

    def commit(self) -> list[Step]:
        """Make the waiting steps durable, and give them back."""
        steps = self._waiting
        if not steps:
            return []
        self._journal.append(
            self._run_id, self._committed + 1, steps, self._state(), self._header, not self._only_reading()
        )
        self._header, self._deferred = None, 0
        self._committed += len(steps)
        self.loop.steps = self._waiting = []
        return steps

    def _only_reading(self) -> bool:
        """Whether the waiting steps lie within a stage that cannot write, so that doing them again is harmless."""
        loop = self.loop
        return (
            not loop.done
            and all(isinstance(step.event, _ROUTINE) for step in self._waiting)
            and not any(use.tool.is_write for use in loop.contract.stages[loop.stage].uses.values())
        )

    def _state(self) -> State:
        status = self.loop.status
        if status == "failed" and not self.loop.finished:
            return "stopped"
        return status or "running"


def last_result(history: Sequence[Step]) -> Result:
    """A copy of a finished run's result. It needs no replay, so every later release can give it."""
    final = latest_result(history)
    assert final is not None
    return msgspec.convert(final.to_dict(), Result)
