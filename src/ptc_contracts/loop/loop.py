"""The guard joined to a provider and a transcript: everything about a run but the waiting.

The runner drives a `Loop`, and `contract.guard()` gives one to the application.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from .. import events
from ..errors import UsageError
from ..events import Decision, Event, is_guards_own
from ..guard.machine import Guard
from ..plan.checked import CheckedPlan
from ..providers import prices, provider_of, variables
from ..providers.base import ModelConversation, Provider, RawResponse
from ..result import Approval, Result, Status, Write
from ..util import jsondata
from ..util.jsondata import Json
from . import faults
from .opening import opening_of
from .steps import Step, same_effects, unsettled

Resolution = Literal["done", "failed", "retry"] | tuple[Literal["done"], Any]
_CONTAINERS = frozenset({dict, list})


class Call(Struct, frozen=True):
    """A call that the guard has released. Run it, then `record` its result or `fail` it."""

    id: str
    name: str
    args: Json
    context: Any
    run_id: str
    stage: str
    idempotency_key: str | None
    """The same for every attempt at one write. A read has none."""
    attempt: int
    delay: float
    """Seconds to wait first."""
    timeout: float


class ProgramProgress(Struct):
    """How far a program in the sandbox has come. Running it again with these replies brings it back to this point."""

    code: str
    began: float
    batches: list[list[events.ToolCall]] = field(default_factory=list)
    replies: dict[str, str] = field(default_factory=dict)
    id: str = events.PIN


class Setup(Struct, frozen=True):
    """What a run is given beside its contract and its input."""

    requests: Mapping[str, Json]
    """For each stage, the fields that all its requests share."""
    prices: prices.Prices
    runs_pins: bool = True
    """Whether the driver can run a pinned program. If not, the model writes one."""
    on_other_servers: tuple[str, ...] = ()
    """The providers that the run reaches at another address than their vendor's."""


class Loop:
    """Owns a run's guard and its current conversation, and turns the guard's decisions into what is due."""

    def __init__(
        self,
        contract: CheckedPlan,
        setup: Setup,
        clock: Callable[[], float],
        chat_log: Sequence[events.TurnRecorded] = (),
    ) -> None:
        self.contract, self.setup, self._clock, self._chat_log = contract, setup, clock, chat_log
        self._guard = Guard(contract, chat_log)
        self._turn: events.ChatTurn | None = None
        self._conversation: ModelConversation
        self.secrets = list(variables.values_of(contract).values())
        self.run_id = self._stage = ""
        self._context: Any = None
        self._clear_what_is_due()
        self.settlements: list[events.SettleKey] = []
        """What the journal has yet to be told about `once_per` keys."""
        self._begins_again = False
        """The current stage could not be replayed, so a resume begins it again."""
        self.steps: list[Step] | None = None
        """If this is a list, each step is added to it."""
        self.censor: Callable[[str], str] = str
        """Applied to the text of each error before it is recorded."""

    def _clear_what_is_due(self) -> None:
        self._asking: events.AskModel | None = None
        self._released: dict[str, events.Execute] = {}
        self._granted: dict[str, events.Grant] = {}
        self.claims: dict[str, events.ClaimKey] = {}
        """The `once_per` keys that must be claimed in the journal, by call."""
        self.program: ProgramProgress | None = None
        self.computing = False
        """The program in the sandbox is due to go on."""
        self._paused = False
        self._result: Result | None = None

    # What is due

    @property
    def done(self) -> bool:
        """Whether there is nothing to send or run. That includes a wait for approval."""
        return self._result is not None or self._paused

    @property
    def result(self) -> Result:
        if not self.done:
            raise UsageError("the run is not done yet")
        # A copy, so that nothing the application does to it can reach the ledger.
        return msgspec.convert((self._result or self._guard.result("awaiting_approval")).to_dict(), Result)

    @property
    def status(self) -> Status | None:
        return self._result.status if self._result else "awaiting_approval" if self._paused else None

    @property
    def finished(self) -> bool:
        """Whether the run has ended for good."""
        return self._guard.finished

    @property
    def approvals(self) -> list[Approval]:
        return list(self.each_approval())

    def each_approval(self) -> Iterator[Approval]:
        waiting = () if self._result else self._guard.each_approval()
        return (Approval(each.id, each.tool, _copy(each.args)) for each in waiting)

    @property
    def stage(self) -> str:
        return self._stage

    @property
    def provider(self) -> Provider:
        return provider_of(self.contract.stages[self._stage])

    @property
    def asking(self) -> bool:
        return self._asking is not None

    @property
    def delay(self) -> float:
        """Seconds to wait before the next request."""
        return self._asking.delay if self._asking else 0.0

    @property
    def seconds_left(self) -> float:
        return self._guard.stage.records.meter.seconds_left

    @property
    def request_timeout(self) -> float:
        """Seconds after which to give up on the next request, and pass the error to `request_failed`."""
        return self._guard.stage.records.meter.request_timeout

    def request(self, *, chained: bool | None = None) -> Json:
        """The next request's fields. It is chained by `previous_response_id` if the contract stores responses."""
        body = self.body(chained)
        return self.provider.keywords({key: _own_copy(value) for key, value in body.items()})

    def body(self, chained: bool | None) -> Json:
        """The same, but sharing its parts with the contract, for a transport that only encodes it."""
        if self._asking is None:
            why = "the run is done" if self.done else "every call needs `record` or `fail` first; see `pending()`"
            raise UsageError(f"no request is due: {why}")
        return self._conversation.request(chained)

    def pending(self) -> Iterator[Call]:
        """Each released call, once. Recording a result may release more, and the iterator then goes on to them."""
        released = self._released
        while released:
            each = released.pop(next(iter(released)))
            yield Call(
                each.id,
                each.tool,
                _copy(each.args),
                self._context,
                self.run_id,
                self._stage,
                each.idempotency_key,
                each.attempt,
                each.delay,
                each.timeout,
            )

    def granted(self) -> Iterator[Call]:
        """Each hosted call that the next request will let run, once. The host may still `refuse` it."""
        while self._granted:
            each = self._granted.pop(next(iter(self._granted)))
            call = self._guard.stage.batch.granted.get(each.id)
            if call and not call.in_doubt:
                timeout = self.contract.tools[each.tool].spec.timeout
                yield Call(
                    each.id, each.tool, _copy(each.args), self._context, self.run_id, self._stage, None, 1, 0, timeout
                )

    # What happened

    def observe(self, response: Any) -> Iterator[Call]:
        """Judge a response, given as the SDK's object or as JSON, and give the calls that may run."""
        event, raw = self._conversation.read(response)
        if isinstance(event, events.ModelResponded):
            usage = prices.priced(event.usage, self.setup.prices, self.setup.requests[self._stage]["model"])
            event = replace(event, usage=usage)
        self.send(event, raw)
        return self.pending()

    def request_failed(self, error: BaseException) -> None:
        """The request raised. The guard asks for it again, after `delay`, or ends the run."""
        self.send(self.provider.read_exception(error))

    def record(self, call: Call, result: Any) -> None:
        self._settle(faults.of_result(call.id, self.contract.tools[call.name], result))

    def fail(self, call: Call, error: BaseException) -> None:
        self._settle(faults.of_handler(call.id, error))

    def refuse(self, call: Call, detail: str = "") -> None:
        """The host will not run this call."""
        self._settle(events.CallFailed(call.id, "refused", "call-not-allowed", "the host refused this call", detail))

    def _settle(self, event: Event) -> None:
        if not self.finished:  # Reads may still be running when a budget ends the run.
            self.send(event)

    def approve(self, approval: Approval | str, by: str = "the host") -> Iterator[Call]:
        return self._answer(approval, True, by)

    def deny(self, approval: Approval | str, by: str = "the host", reason: str | None = None) -> Iterator[Call]:
        """The model is told the reason."""
        return self._answer(approval, False, by, reason)

    def _answer(self, approval: Approval | str, granted: bool, by: str, reason: str | None = None) -> Iterator[Call]:
        self.send(events.ApprovalAnswered(approval if isinstance(approval, str) else approval.id, granted, by, reason))
        return self.pending()

    def resume(self) -> Iterator[Call]:
        """Go on after an `api-error`."""
        self.send(events.Resumed())
        return self.pending()

    def resolve(self, write: Write | str, resolution: Resolution, by: str = "the host") -> Iterator[Call]:
        """Say what became of a write whose outcome is unknown."""
        self.send(resolved(write if isinstance(write, str) else write.id, resolution, by))
        return self.pending()

    # Steps

    def send(self, event: Event, response: RawResponse | None = None) -> None:
        if type(event) in faults.WITH_ERRORS:
            event = faults.censored(event, self.censor)
            response = response and faults.censored_response(response, self.censor)
        elif self._begins_again and isinstance(event, events.Resumed):
            event = replace(self._entry_to(self._stage), again=True, chat_records=event.chat_records)
            self._begins_again = False
        at = self._clock()
        step = Step(at, event, self._guard.step(event, at), response)
        self._apply(step)
        if self.steps is not None:
            self.steps.append(step)
        if self._guard.next_stage:
            self.send(self._entry_to(self._guard.next_stage))

    def _entry_to(self, stage: str) -> events.StageEntered:
        if not self.setup.runs_pins or self.contract.stages[stage].spec.program is None:
            return events.StageEntered(stage)
        return events.StageEntered(stage, "pin" if self.setup.requests[stage]["model"] else "pin-only")

    def restore(self, history: Sequence[Step]) -> None:
        """Take up a run from its steps. What it has done stands, whichever release did it.

        Earlier stages are taken as they are recorded. The current stage is replayed, so that its conversation can go
        on. If this release would have acted otherwise in it, the stage begins again when the run is resumed.
        """
        entered = max(at for at, step in enumerate(history) if isinstance(step.event, events.StageEntered))
        self._note(history[0])
        self._guard = Guard.after(self.contract, history[:entered], self._chat_log)
        if not all(map(self._replay, history[entered:])):
            self._guard, self._begins_again = Guard.after(self.contract, history, self._chat_log), True
            self._stage = self._guard.next_stage or ""
            self._clear_what_is_due()
            for decision in history[-1].decisions[-1:]:
                if isinstance(decision, events.Pause | events.Finish):
                    self._follow(decision)
        self.settlements = unsettled(history)

    def _replay(self, step: Step) -> bool:
        """Take a recorded step again, and say whether the guard's decisions have the same effects."""
        event = step.event
        if isinstance(event, events.ModelResponded):
            event = self.provider.upgraded(event, self.contract)
        try:
            if not same_effects(self._guard.step(event, step.at), step.decisions):
                return False
        except UsageError:
            return False
        self._apply(step)  # As recorded, so that the model's history keeps its exact wording.
        return True

    def _apply(self, step: Step) -> None:
        if not isinstance(step.event, events.CallReturned):
            self._note(step)
        self._paused = False
        for decision in step.decisions:
            # These two come once for each call, and a `match` on classes is slow.
            if type(decision) is events.Execute:
                self._released[decision.id] = decision
            elif type(decision) is events.AnswerCall:
                self._released.pop(decision.id, None)
                if self.program and decision.id != self.program.id:
                    self.program.replies[decision.id] = decision.text
                elif not is_guards_own(decision.id):
                    self._conversation.apply(decision)
            else:
                self._follow(decision, step.at)

    def _follow(self, decision: Decision, at: float = 0.0) -> None:
        match decision:
            case events.Grant():
                self._granted[decision.id] = decision
                self._conversation.apply(decision)
            case events.OfferTools():
                self._conversation.apply(decision)
            case events.AskModel():
                self._asking, self.program = decision, None
                self._conversation.apply(decision)
            case events.RunProgram():
                self.computing = True
                if decision.code is not None:
                    self.program = ProgramProgress(decision.code, at, id=decision.id)
            case events.ClaimKey():
                self.claims[decision.call] = decision
            case events.SettleKey():
                self.claims = {call: each for call, each in self.claims.items() if each.holder != decision.holder}
                self.settlements.append(decision)
            case events.Pause():
                self._paused = True
            case events.EndStage() | events.Finish():
                self._asking, self.computing = None, False
                self._released.clear()
                self.claims.clear()
                self._result = decision.result if isinstance(decision, events.Finish) else None

    def _note(self, step: Step) -> None:
        match step.event:
            case events.RunStarted() as started:
                self.run_id, self._context = started.run_id, jsondata.plain(started.context)
                self._turn = started.chat
            case events.StageEntered(stage=name, route=route):
                self._clear_what_is_due()
                self._stage, stage = name, self._guard.stage
                opening = opening_of(stage.stage, stage.records.given, self._turn, self._chat_log)
                self._conversation = self.provider.conversation(stage.stage, self.setup.requests[name], opening)
                if route != "model":
                    self.program = ProgramProgress(stage.stage.spec.program or "", step.at)
            case events.ProgramAdvanced(calls=calls) if self.program:
                self.computing = False
                self.program.batches.append(calls)
            case events.ModelResponded():
                self._asking = None
                if step.response:
                    self._conversation.add_response(step.response)
            case events.RequestFailed() as failure:
                self._conversation.request_failed(failure)
            case events.KeyClaimed(call=call):
                self.claims.pop(call, None)
            case events.Resumed() | events.WriteResolved():
                self._result = None
                self._released.clear()


def resolved(write: str, resolution: Resolution, by: str) -> events.WriteResolved:
    outcome, value = (resolution, None) if isinstance(resolution, str) else resolution
    if outcome not in ("done", "failed", "retry"):
        raise UsageError(f"a write is resolved as `done`, `failed` or `retry`, not `{outcome}`")
    return events.WriteResolved(write, outcome, by, jsondata.plain(value))


def _own_copy(field: Any) -> Any:
    """A request's field, which the application may change. The transcript is long, so only its list is copied."""
    is_transcript = isinstance(field, list) and any(isinstance(each, dict) and "role" in each for each in field[:1])
    return list(field) if is_transcript else jsondata.plain(field)


def _copy(args: Json) -> Json:
    return dict(args) if _CONTAINERS.isdisjoint(map(type, args.values())) else jsondata.plain(args)
