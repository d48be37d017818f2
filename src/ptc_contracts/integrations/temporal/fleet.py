"""What an application holds: one object for its clients and its workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar, Unpack

from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowUpdateFailedError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import Worker

from ...contract import Contract, require_contract, start_event
from ...errors import UsageError
from ...journal.base import FINAL, Journal
from ...journal.locate import JournalSource, opened
from ...loop.loop import Resolution
from ...loop.loop import resolved as resolution_of
from ...plan.model import Runtime
from ...providers.prices import PriceSource
from ...result import Approval, Result
from ...runner.api import current_user
from ...runner.holding import in_journal_thread
from ...runner.stream import HostOptions
from ...util.keywords import check_keywords
from . import records
from .driving import Drive, between_beats, driving
from .updates import delivered, is_absent
from .workflow import Answers, RunWorkflow, Standing, WorkflowInput

T = TypeVar("T")


class Fleet:
    """Clients and workers name the same journal and task queue.

    A worker that has been silent for `heartbeat_timeout` seconds loses its runs to the others.
    """

    def __init__(
        self, client: Client, *, journal: JournalSource, task_queue: str = "ptcc", heartbeat_timeout: float = 30
    ) -> None:
        if not isinstance(client, Client):
            raise UsageError("the first argument must be a Temporal client, from `await Client.connect(…)`")
        if not journal:
            raise UsageError("a fleet needs a `journal` that all its hosts can reach, such as a postgresql:// URL")
        if not isinstance(heartbeat_timeout, int | float) or not heartbeat_timeout >= 1:
            raise UsageError("`heartbeat_timeout` is a number of seconds, at least 1")
        self._client, self._journal, self._queue, self._timeout = client, journal, task_queue, heartbeat_timeout

    # Workers

    def worker(self, *, max_runs: int = 100, **host: Unpack[HostOptions]) -> Worker:
        """Takes the options that `ptc.resume` takes from its host. It needs no contract: the journal has each run's."""
        return Worker(
            self._client,
            task_queue=self._queue,
            workflows=[RunWorkflow],
            activities=[self.activity(**host)],
            max_concurrent_activities=max_runs,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(self._timeout, 10)),
            max_heartbeat_throttle_interval=timedelta(seconds=between_beats(self._timeout)),
        )

    def activity(self, **host: Unpack[HostOptions]) -> Drive:
        """The activity to register on a `Worker` of your own, beside `RunWorkflow`."""
        check_keywords(host, HostOptions.__optional_keys__ - {"journal"})
        return driving({**host, "journal": self._journal})

    # Clients

    async def start(
        self,
        contract: Contract,
        input: Any = None,
        *,
        context: Any = None,
        model: str | None = None,
        provider: str | None = None,
        runtime: Runtime | None = None,
        prices: PriceSource = None,
        run_id: str | None = None,
    ) -> str:
        """Check the input, put the run in the journal, hand it to the workers, and give its id."""
        contract = require_contract(contract).using(provider, runtime)
        setup, start = contract.setup(model, prices), start_event(input, context, run_id, contract.path)
        await self._in_journal(lambda journal: records.begin(journal, contract, setup, start), create=True)
        try:
            # A workflow that is still open belongs to a pruned run of the same id.
            policy = WorkflowIDConflictPolicy.TERMINATE_EXISTING
            await self._client.start_workflow(RunWorkflow.run, **self._job(start.run_id), id_conflict_policy=policy)
        except RPCError as error:
            raise UsageError(
                f"the run `{start.run_id}` is in the journal, but Temporal did not take it ({error}); `resume` it"
            ) from error
        return start.run_id

    async def wait(self, run: Result | str) -> Result:
        """Until the run ends, or needs a person."""
        run_id = _id(run)
        try:
            standing = await delivered(lambda id: self._handle(run_id).execute_update(RunWorkflow.wait, id=id))
        except RPCError as error:
            if not is_absent(error):
                raise
            standing = Standing(error="it has no open workflow")
        return await self._result(run_id, standing)

    async def resume(
        self,
        run: Result | str,
        *,
        approved: Iterable[Approval | str] = (),
        denied: Iterable[Approval | str] = (),
        resolved: Mapping[str, Resolution] | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Result:
        """As `ptc.resume`, on some worker. A run that has no open workflow gets one."""
        run_id, by = _id(run), by or current_user()
        writes = {write: resolution_of(write, given, by) for write, given in (resolved or {}).items()}
        await self._in_journal(lambda journal: records.read(journal, run_id))  # An unknown run gets no workflow.
        if done := {write: each for write, each in writes.items() if each.outcome == "done" and each.value is not None}:
            await self._in_journal(lambda journal: records.resolve(journal, run_id, done))
        outcomes = {write: each.outcome for write, each in writes.items()}
        answers = Answers(by, _ids(approved), _ids(denied), outcomes, reason)
        return await self._result(run_id, await self._answer(run_id, answers))

    async def cancel(self, run: Result | str) -> None:
        """Stop driving a run, and wait until it has stopped. A write in flight finishes, and the run can be resumed."""
        handle = self._handle(run)
        try:
            await handle.cancel()
            await handle.result()
        except WorkflowFailureError:
            pass
        except RPCError as error:
            if not is_absent(error):
                raise
            await self._in_journal(lambda journal: journal.read(_id(run)))  # A mistyped id must not pass for stopped.

    def workflow_id(self, run: Result | str) -> str:
        return f"{self._queue}/{_id(run)}"

    def _handle(self, run: Result | str) -> WorkflowHandle[Any, Any]:
        return self._client.get_workflow_handle(self.workflow_id(run))

    def _job(self, run_id: str) -> dict[str, Any]:
        return {
            "args": [WorkflowInput(run_id, self._timeout)],
            "id": self.workflow_id(run_id),
            "task_queue": self._queue,
        }

    async def _answer(self, run_id: str, answers: Answers) -> Standing:
        async def send(id: str) -> Standing:
            try:
                return await self._handle(run_id).execute_update(RunWorkflow.answer, answers, id=id)
            except RPCError as error:
                if not is_absent(error):
                    raise
            start: WithStartWorkflowOperation[Any, Any] = WithStartWorkflowOperation(
                RunWorkflow.run, **self._job(run_id), id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING
            )
            return await self._client.execute_update_with_start_workflow(
                RunWorkflow.answer, answers, id=id, start_workflow_operation=start
            )

        try:
            return await delivered(send)
        except WorkflowUpdateFailedError as error:
            raise UsageError(f"cannot resume the run `{run_id}`: {getattr(error.cause, 'message', error)}") from None

    async def _result(self, run_id: str, standing: Standing) -> Result:
        while True:
            state, result = await self._in_journal(lambda journal: records.look(journal, run_id))
            if result and (standing.error or state == standing.state or state not in FINAL):
                return result
            if standing.error:
                raise UsageError(f"nobody is driving the run `{run_id}`: {standing.error}; `resume` it")
            # The run has moved on since that turn.
            # One more turn waits for whoever drives the run, and ends the workflow with it.
            standing = await self._answer(run_id, Answers())

    async def _in_journal(self, work: Callable[[Journal], T], *, create: bool = False) -> T:
        def do() -> T:
            with opened(self._journal, create=create) as journal:
                return work(journal)

        return await in_journal_thread(self._journal, do)


def _id(run: Result | str) -> str:
    return run if isinstance(run, str) else run.run_id


def _ids(approvals: Iterable[Approval | str]) -> list[str]:
    given = [approvals] if isinstance(approvals, str | Approval) else approvals
    return [each if isinstance(each, str) else each.id for each in given]
