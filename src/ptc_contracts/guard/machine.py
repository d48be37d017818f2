"""`Guard.step(event) -> decisions`. Stages change only here, and a run completes only if its last stage passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

from .. import events
from ..errors import InputError, UsageError
from ..events import Decision, EndStage, Event, Finish, TurnRecorded
from ..plan.checked import CheckedPlan
from ..result import Approval, Failure, Result, StageResult, Status
from ..schema.shape import Shape
from ..util import jsondata
from . import outcomes
from .budget import Stopwatch
from .history import StageHistory
from .phases import Phase
from .recorded import RecordedRun, RecordedStep
from .stage import StageRun
from .state import RunState, StageOver


class Guard:
    """Owns one run: its state, its current stage, and how it ends. It does no I/O and reads no clock."""

    _IS_WATCHED: ClassVar[bool] = False

    def __init__(self, contract: CheckedPlan, chat_log: Sequence[TurnRecorded] = ()) -> None:
        """`chat_log` is for a run that is a turn of a chat. Its events say how much of the log it may see."""
        self._contract, self._chat_log = contract, chat_log
        self._run = RunState("", None, None)
        self._stage: StageRun | None = None
        self._stopwatch = Stopwatch()
        self._history: StageHistory | None = None
        """What the journal shows of the current stage, until a stage is entered."""
        self._stopped = False
        """The run waits for a resume, or for a person to resolve a write."""
        self._final: Result | None = None
        self.next_stage: str | None = None
        """The stage that `StageEntered` must name now."""

    @classmethod
    def after(cls, contract: CheckedPlan, steps: Sequence[RecordedStep], chat_log: Sequence[TurnRecorded] = ()) -> Self:
        """A guard that takes all that these steps did as fact, and is ready to enter the stage that they lead to.

        If they stop inside a stage, that is the same stage again.
        """
        recorded = RecordedRun(contract, steps)
        recorded.run.follow_chat(contract, chat_log, recorded.chat_records)
        guard = cls(contract, chat_log)
        guard._run, guard._stopwatch = recorded.run, recorded.stopwatch
        guard._history, guard.next_stage = recorded.stage, recorded.next_stage
        return guard

    @property
    def stage(self) -> StageRun:
        if self._stage is None:
            raise UsageError("no stage has been entered")
        return self._stage

    @property
    def finished(self) -> bool:
        """Whether the run has ended in a way that no resume can change."""
        return self._final is not None

    @property
    def approvals(self) -> list[Approval]:
        return list(self.each_approval())

    def each_approval(self) -> Iterator[Approval]:
        """The approvals that have no answer, oldest first."""
        if self._history:
            return (Approval(id, entry.tool, entry.args) for id, entry in self._history.asked.items())
        return self.stage.records.approvals.waiting()

    @property
    def run(self) -> RunState:
        return self._run

    def result(self, status: Status, failure: Failure | None = None) -> Result:
        return self._run.result(status, failure, self.approvals if status == "awaiting_approval" else [])

    def step(self, event: Event, at: float = 0.0) -> list[Decision]:
        """`at` is the time of the event in seconds, on any clock. Misuse raises `UsageError` and changes nothing."""
        if self._stopped and not isinstance(event, (events.Resumed, events.WriteResolved)):
            raise UsageError(
                "the run has stopped on an API error or on a write with an unknown outcome; settle that first"
            )
        return self._decide(self._handle, event, at)

    def _decide(self, handle: Callable[[Any], None], event: Any, at: float) -> list[Decision]:
        if self._final:
            raise UsageError("the run has finished")
        seconds = self._stopwatch.since_last_step(event, at)
        if self._stage:
            self._stage.records.meter.spent.add_time(seconds)
        self._run.decisions = []
        try:
            handle(event)
            self._stopped = False
            self._go_on()
        except StageOver as over:
            self._fail(over)
        self._stopwatch.step_taken(self._run.decisions)
        return self._run.decisions

    def _handle(self, event: Event) -> None:
        if type(event) is events.CallReturned:  # By far the most frequent, and a `match` on classes is slow.
            outcomes.returned(self.stage.batch, event.id, event.value)
            return
        match event:
            case events.ModelResponded():
                self.stage.respond(event)
            case events.ProgramAdvanced():
                self.stage.program_advanced(event)
            case events.CallFailed():
                outcomes.failed(self.stage.batch, event)
            case events.RequestFailed():
                self.stage.request_failed(event)
            case events.ApprovalAnswered():
                self.stage.batch.approval_answered(event)
            case events.KeyClaimed():
                self.stage.batch.key_claimed(event)
            case events.WriteResolved():
                self.stage.resolve(event)
            case _:
                self._handle_lifecycle(event)

    def _handle_lifecycle(self, event: Event) -> None:
        match event:
            case events.RunStarted():
                self._start(event)
            case events.StageEntered():
                self._enter(event)
            case events.Resumed():
                if event.chat_records is not None:
                    self._run.follow_chat(self._contract, self._chat_log, event.chat_records)
                    self.stage.chat_went_on()
                self.stage.resume()
            case events.Interrupted():
                outcomes.interrupted(self.stage.batch, event.unstarted)
            case events.DeadlinePassed():
                raise self.stage.records.meter.out_of_time()

    def _start(self, event: events.RunStarted) -> None:
        contract = self._contract
        if not contract.stages:
            raise UsageError(f"the contract `{contract.plan.name}` has no stages, so there is nothing to run")
        if bool(contract.plan.chat) != bool(event.chat):
            how = "is a chat; talk to it with `ptc.chat` or `ptcc chat`" if contract.plan.chat else "needs `chat: true`"
            raise UsageError(f"the contract `{contract.plan.name}` {how}")
        input = _checked(contract.input, event.input, "input")
        context = _checked(contract.context, event.context, "context")
        if contract.has_programs and (problem := jsondata.unsafe_integer({"input": input}, jsondata.dumps(input))):
            raise InputError(problem)
        self._run = RunState(event.run_id, input, context, event.chat)
        self._run.follow_chat(contract, self._chat_log, event.chat.records if event.chat else None)
        self.next_stage = contract.plan.entry

    def _enter(self, event: events.StageEntered) -> None:
        if event.stage != self.next_stage:
            raise UsageError(f"the contract does not lead to the stage `{event.stage}` here")
        history = self._history if event.again and self._history else StageHistory(self._run)
        self._run.follow_chat(self._contract, self._chat_log, event.chat_records)
        self._run.entered.append(event.stage)
        self._history = self.next_stage = None
        self._stage = StageRun(self._contract.stages[event.stage], self._run, history, is_watched=self._IS_WATCHED)
        self._stage.begin(event, history)

    def _go_on(self) -> None:
        stage = self._stage
        if stage is None or self.next_stage or self._final:
            return
        stage.go_on()
        if stage.phase is Phase.PASSED and stage.judgement.accepted:
            self._end_stage(self._run.passed[stage.stage.name], stage.judgement.accepted.next)
            if self.next_stage is None:
                self._finish("completed")

    def _end_stage(self, result: StageResult | None, next_stage: str | None) -> None:
        if all(write.row for write in self._run.writes):  # A write in doubt keeps its key.
            self.stage.records.counter.free_earlier_claims()
        self._run.end_stage(result)
        self.next_stage = next_stage
        self._run.decisions.append(EndStage(self._run.stage, result, next_stage))

    def _fail(self, over: StageOver) -> None:
        if over.then == "resume":
            self._stopped = True
            self._run.decisions.append(Finish(self.result(over.status, over.failure)))
            return
        self.stage.abandon()
        # A fallback could not be told what was written while the outcome of a write is unknown.
        may_fall_back = over.then == "fallback" and all(write.row for write in self._run.writes)
        self._end_stage(None, self.stage.stage.spec.on_failure if may_fall_back else None)
        if self.next_stage is None:
            self._finish(over.status, over.failure)

    def _finish(self, status: Status, failure: Failure | None = None) -> None:
        self._final = self.result(status, failure)
        self._run.decisions.append(Finish(self._final))


def _checked(shape: Shape, value: Any, name: str) -> Any:
    value = shape.mapper.restore(value)
    if problem := shape.problem(value, name):
        raise InputError(f"the {name} does not fit the contract: {problem}")
    return value
