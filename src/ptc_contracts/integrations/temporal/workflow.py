"""The workflow of one run. Its history holds ids and names, and never an input, an argument or a result."""

from __future__ import annotations

import asyncio
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from ...journal.base import FINAL, State

DRIVE = "ptcc.drive"
_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30))
_ENDLESS = timedelta(days=365)
"""Temporal wants a limit for the activity. The contract's budgets are the real one."""


@dataclass(frozen=True)
class Answers:
    by: str = ""
    approved: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    resolved: dict[str, Literal["done", "failed", "retry"]] = field(default_factory=dict)
    reason: str | None = None
    """Why the denied calls were denied. The model is told, and Temporal's history keeps it."""


@dataclass(frozen=True)
class Standing:
    """Where the last turn left the run."""

    state: State = "running"
    approvals: list[str] = field(default_factory=list)
    unknown_writes: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the last turn could not be taken."""


@dataclass(frozen=True)
class WorkflowInput:
    run_id: str
    heartbeat_timeout: float
    standing: Standing | None = None
    """Handed on when the history has grown long."""


@dataclass
class _Turn:
    answers: Answers
    outcome: Standing | None = None


# The sandbox would import the package anew for each run, and this module does nothing that it guards against.
@workflow.defn(name="ptcc.run", sandboxed=False)
class RunWorkflow:
    """Takes turns one at a time. Each is one activity, which drives the run until it pauses or ends."""

    @workflow.init
    def __init__(self, given: WorkflowInput) -> None:
        self._given, self._standing = given, given.standing or Standing()
        self._turns: deque[_Turn] = deque()

    @workflow.run
    async def run(self, given: WorkflowInput) -> Standing:
        if not (given.standing or self._turns):
            self._turns.append(_Turn(Answers()))
        try:
            while True:
                await workflow.wait_condition(lambda: bool(self._turns) or self._may_close())
                if not self._turns:
                    break
                self._standing = await self._take(self._turns[0].answers)
                self._turns.popleft().outcome = self._standing
        except asyncio.CancelledError:
            self._standing = replace(self._standing, error="its workflow was cancelled")
            while self._turns or not workflow.all_handlers_finished():
                while self._turns:
                    self._turns.popleft().outcome = self._standing
                await workflow.wait_condition(lambda: bool(self._turns) or workflow.all_handlers_finished())
            raise
        if self._standing.state not in FINAL:
            workflow.continue_as_new(replace(given, standing=self._standing))
        return self._standing

    def _may_close(self) -> bool:
        due = self._standing.state in FINAL or workflow.info().is_continue_as_new_suggested()
        return due and workflow.all_handlers_finished()

    async def _take(self, answers: Answers) -> Standing:
        driving: asyncio.Task[Standing] = workflow.start_activity(
            DRIVE,
            args=[self._given.run_id, answers],
            result_type=Standing,
            start_to_close_timeout=_ENDLESS,
            heartbeat_timeout=timedelta(seconds=self._given.heartbeat_timeout),
            retry_policy=_RETRIES,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        try:
            # Not a plain `await`, which forgets the cancellation if the activity happens to complete.
            await workflow.wait_condition(driving.done)
        except asyncio.CancelledError:
            driving.cancel()
            await asyncio.gather(driving, return_exceptions=True)
            raise
        try:
            return driving.result()
        except ActivityError as error:
            return replace(self._standing, error=getattr(error.cause, "message", error.message))

    @workflow.update
    async def answer(self, answers: Answers) -> Standing:
        """Record the answers, if there are any, and drive the run on."""
        turn = _Turn(answers)
        self._turns.append(turn)
        await workflow.wait_condition(lambda: turn.outcome is not None)
        assert turn.outcome
        if turn.outcome.error:
            raise ApplicationError(turn.outcome.error)
        return turn.outcome

    @answer.validator
    def _check(self, answers: Answers) -> None:
        if (answers.approved or answers.denied or answers.resolved) and not answers.by:
            raise ApplicationError("`by` must say who decided")
        if self._turns and "retry" in answers.resolved.values():  # The retry would apply to an unseen attempt.
            raise ApplicationError("it is being driven, so a write cannot be retried now; wait, and look again")

    @workflow.update
    async def wait(self) -> Standing:
        """Until no turn is left."""
        await workflow.wait_condition(lambda: not self._turns and self._standing != Standing())
        return self._standing

    @workflow.query
    def standing(self) -> Standing:
        return Standing() if self._turns else self._standing
