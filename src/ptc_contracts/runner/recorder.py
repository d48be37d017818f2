"""A loop joined to its journal: beginning a run, restoring one, and committing steps before they are acted on."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from .. import __version__, events
from ..contract import Contract
from ..errors import JournalError
from ..journal.base import Header, Journal, State
from ..journal.history import latest_result
from ..loop.loop import Loop, Setup
from ..loop.steps import Step
from ..plan.checked import CheckedPlan
from ..plan.model import Plan
from ..providers import PROVIDERS
from ..result import Result
from ..util.jsondata import encode
from . import keys
from .holding import in_journal_thread

_LONGEST_UNCOMMITTED = 1.0
"""Seconds for which the results of reads may wait to share a commit. If they are lost, the reads run again."""
_ROUTINE = (events.ModelResponded, events.ProgramAdvanced, events.CallReturned, events.CallFailed)


@lru_cache(maxsize=16)
def _checked(plan: bytes) -> CheckedPlan:
    """Checking a plan costs more than replaying a small run, and a worker meets the same few again and again.

    The release that began the run accepted its contract, so what this one would tell the author is not asked for.
    """
    return CheckedPlan(msgspec.json.decode(plan, type=Plan), lambda finding: None)


def contract_of(header: Header) -> CheckedPlan:
    if unknown := {stage.provider for stage in header.plan.stages.values()} - PROVIDERS.keys():
        raise JournalError(
            f"the run uses the provider `{min(unknown)}`, which this release lacks; upgrade ptc-contracts"
        )
    return _checked(encode(header.plan))


def header_of(contract: Contract, setup: Setup) -> Header:
    plan = contract.checked.plan
    return Header(
        version=__version__,
        provider=plan.stages[plan.entry].provider,
        plan=plan,
        plan_hash=contract.digest,
        requests=dict(setup.requests),
        prices=dict(setup.prices),
        on_other_servers=setup.on_other_servers,
    )


class Recorder:
    def __init__(self, journal: Journal, run_id: str, loop: Loop, history: Sequence[Step] = ()) -> None:
        self.loop, self.history, self._journal, self._run_id = loop, history, journal, run_id
        self._committed = len(history)
        self._waiting: list[Step] = []
        self._deferred = 0
        """How many of the waiting steps are known to release no write."""
        self._header: Header | None = None
        loop.steps = self._waiting

    @classmethod
    def begin(
        cls,
        journal: Journal,
        contract: Contract,
        setup: Setup,
        start: events.RunStarted,
        chat_log: Sequence[events.TurnRecorded] = (),
    ) -> Recorder:
        """Nothing is written before the first commit, so a run that cannot start leaves no trace."""
        recorder = cls(journal, start.run_id, Loop(contract.checked, setup, time.time, chat_log))
        recorder.loop.send(start)
        recorder._header = header_of(contract, setup)
        return recorder

    @classmethod
    def restore(
        cls,
        journal: Journal,
        run_id: str,
        header: Header,
        history: Sequence[Step],
        chat_log: Sequence[events.TurnRecorded] = (),
    ) -> Recorder:
        """Take a run up under the contract that it began with."""
        loop = Loop(
            contract_of(header),
            Setup(header.requests, header.prices, on_other_servers=header.on_other_servers),
            time.time,
            chat_log,
        )
        loop.restore(history)
        return cls(journal, run_id, loop, history)

    async def acommit(self, *, lazily: bool = False) -> list[Step]:
        """`commit`, off the event loop. A lazy one may be put off, but never if a step releases a write."""
        has_keys = self.loop.claims or self.loop.settlements
        if not has_keys and (not self._waiting or (lazily and self._may_wait())):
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
        """Make the waiting steps durable, deal with the `once_per` keys that they name, and give the steps back."""
        steps = self._append()
        while self.loop.claims or self.loop.settlements:
            keys.settle_and_claim(self.loop, self._journal)
            steps = steps + self._append()
        return steps

    def _append(self) -> list[Step]:
        steps = self._waiting
        if not steps:
            return []
        flush = self._journal.blocks and not self._only_reading()
        self._journal.append(self._run_id, self._committed + 1, steps, self._state(), self._header, flush)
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
