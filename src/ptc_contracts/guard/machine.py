"""`step(event) -> decisions`. Stages change only here, and a run completes only when its last stage has passed."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from .. import events
from ..errors import InputError, UsageError
from ..events import AskModel, Decision, EndStage, Event, Finish, Pause
from ..plan.checked import CheckedPlan
from ..result import Failure, Result, Status, Write
from ..schema.shape import Shape
from ..util import jsondata
from . import feedback
from .stage import StageRun
from .state import RunState, StageOver


class Guard:
    def __init__(self, contract: CheckedPlan) -> None:
        self._contract = contract
        self._run = RunState("", None, None)
        self._stage: StageRun | None = None
        self._at: float | None = None
        self._idle = True
        """Time does not count: the run waits for a person or a resume."""
        self._stopped = False
        self._final: Result | None = None
        self.next_stage: str | None = None
        """The stage that `StageEntered` must name now."""

    @property
    def stage(self) -> StageRun:
        if self._stage is None:
            raise UsageError("no stage has been entered")
        return self._stage

    @property
    def started(self) -> bool:
        return self._stage is not None

    @property
    def finished(self) -> bool:
        """Whether the run has ended in a way that no resume can change."""
        return self._final is not None

    def step(self, event: Event, at: float = 0.0) -> list[Decision]:
        """`at` is the time of the event in seconds, on any clock. Misuse raises `UsageError` and changes nothing."""
        if self._final:
            raise UsageError("the run has finished")
        if self._stopped and not isinstance(event, (events.Resumed, events.WriteResolved)):
            raise UsageError(
                "the run has stopped on an API error or on a write with an unknown outcome; settle that first"
            )
        if self._stage and self._at is not None and not self._idle and not isinstance(event, events.Resumed):
            self._stage.meter.spend_time(at - self._at if at > self._at else 0.0)
        self._at = at
        self._run.decisions = []
        try:
            if type(event) is events.CallReturned:  # By far the most frequent.
                self.stage.batch.returned(event.id, event.value)
            else:
                self._handle(event)
            self._stopped = False
            self._go_on()
        except StageOver as over:
            self._fail(over)
        decisions = self._run.decisions
        if decisions:
            self._idle = isinstance(decisions[-1], (Pause, Finish))
        return decisions

    def _handle(self, event: Event) -> None:
        match event:
            case events.CallFailed():
                self.stage.batch.failed(event)
            case events.ModelResponded():
                self._asked()
                self.stage.respond(event)
            case events.ProgramAdvanced():
                self.stage.advance(event)
            case events.RequestFailed():
                self.stage.request_failed(event, self._asked())
            case events.ApprovalAnswered():
                self.stage.batch.answer(event)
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
                self.stage.resume()
            case events.Interrupted():
                self.stage.batch.interrupted(event.unstarted)
            case events.DeadlinePassed():
                raise self.stage.meter.out_of_time()
            case events.ConversationBroke():
                raise self._run.breach(event.code, event.message)
            case events.ConversationEnded():
                self._end_early()

    def _asked(self) -> AskModel:
        if self.stage.asking is None:
            raise UsageError("no request is due: calls or approvals are still open")
        return self.stage.asking

    def _start(self, event: events.RunStarted) -> None:
        contract = self._contract
        if not contract.stages:
            raise UsageError(f"the contract `{contract.plan.name}` has no stages, so there is nothing to run")
        input, context = (
            _checked(contract.input, event.input, "input"),
            _checked(contract.context, event.context, "context"),
        )
        if contract.has_programs and (problem := jsondata.unsafe_integer({"input": input}, jsondata.dumps(input))):
            raise InputError(problem)
        self._run = RunState(event.run_id, input, context)
        self.next_stage = contract.plan.entry

    def _enter(self, event: events.StageEntered) -> None:
        name, previous, owed = event.stage, self._stage, list[StageRun]()
        if self.next_stage is None and (accepted := self.stage.accepted) and accepted.next == name:
            owed = [*self.stage.owed, self.stage]
            self._run.outputs[self._run.stage] = accepted.output
        elif name != self.next_stage:
            raise UsageError(f"the contract does not lead to the stage `{name}` here")
        elif previous and not previous.passed:
            owed = list(previous.owed)
        failed = None if previous is None or previous.passed or previous in owed else previous
        inherited = [*failed.ledger.inherited, *failed.ledger.writes.values()] if failed else []
        self._run.stage, self.next_stage = name, None
        self._stage = StageRun(self._contract.stages[name], self._run, owed, inherited)
        self._stage.begin(event, feedback.fallback(failed.stage.name, self._run.writes.values()) if failed else None)

    def _go_on(self) -> None:
        stage = self._stage
        if stage is None or self.next_stage or self._final:
            return
        if not stage.passed or not stage.accepted:
            stage.ask_when_ready()
            return
        self._run.outputs[self._run.stage] = stage.accepted.output
        self.next_stage = stage.accepted.next
        self._run.decisions.append(EndStage(self._run.stage, self._run.passed[self._run.stage], self.next_stage))
        if self.next_stage is None:
            self._finish("completed")

    def _end_early(self) -> None:
        """Nothing more will be said. The run is complete only if no rule is left unmet."""
        if self.next_stage and self._stage and self._stage.passed:
            while self.next_stage and self._contract.stages[self.next_stage].may_be_silent:
                self._enter(events.StageEntered(self.next_stage))
                self._run.decisions.clear()
                self.next_stage = self.stage.pass_in_silence()
            if not self.next_stage:
                self._finish("completed")
                return
        elif not self.next_stage and (accepted := self.stage.accepted) and self.stage.stage.is_program:
            waiting = [*self.stage.owed, self.stage]
            if not accepted.next and self.stage.batch.done and not any(each.stage.spec.answer for each in waiting):
                for each in waiting:
                    each.record(None)
                return
        if self._run.violations:
            raise StageOver("rejected", "stop")
        message = f"the conversation ends before the stage `{self.next_stage or self._run.stage}` is over"
        raise self._run.failure("response-incomplete", message, "stop")

    def _fail(self, over: StageOver) -> None:
        run = self._run
        if over.then == "resume":
            self._stopped = True
            run.decisions.append(Finish(self.result(over.status, over.failure)))
            return
        fallback = self.stage.stage.spec.on_failure if over.then == "fallback" else None
        self.next_stage = fallback
        run.decisions.append(EndStage(run.stage, None, fallback))
        if not fallback:
            self._finish(over.status, over.failure)

    def _finish(self, status: Status, failure: Failure | None = None) -> None:
        self._final = self.result(status, failure)
        self._run.decisions.append(Finish(self._final))

    def result(self, status: Status, failure: Failure | None = None) -> Result:
        run = self._run
        shown = list(run.passed.values()) if status == "completed" else []
        return Result(
            status=status,
            run_id=run.id,
            stages=dict(run.passed),
            output=next((stage.output for stage in reversed(shown) if stage.output is not None), None),
            answer=next((stage.answer for stage in reversed(shown) if stage.answer is not None), None),
            failure=failure,
            writes=[
                Write(key[0], entry.args, entry.outcome, entry.write_id or "") for key, entry in run.writes.items()
            ],
            violations=list(run.violations),
            approvals=self.stage.batch.approvals if status == "awaiting_approval" else [],
            usage=replace(run.usage, hosted_calls=dict(run.usage.hosted_calls), latency=round(run.usage.latency, 6)),
        )


def _checked(shape: Shape, value: Any, name: str) -> Any:
    value = shape.mapper.restore(value)
    if problem := shape.problem(value, name):
        raise InputError(f"the {name} does not fit the contract: {problem}")
    return value
