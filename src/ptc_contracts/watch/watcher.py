"""Holding a conversation that someone else drives against the guard's decisions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from .. import events
from ..errors import InputError, UsageError
from ..events import DENIED, Decision, Event, ModelResponded, ToolCall, error_in
from ..guard.chat import turn_record
from ..guard.feedback import REJECTED
from ..guard.watched import WatchedGuard
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import STAGE_INPUT
from ..providers import prices
from ..providers.base import HttpProvider
from ..providers.watching import ExchangeReader
from ..result import Approval, Result, Status, Violation
from ..util import jsondata
from ..util.diagnostics import listing
from ..util.jsondata import Json, show
from .crossing import call_in, crossing
from .seen import SeenCalls


class Watcher:
    """Owns the difference between what the guard decided and what the driver did.

    The guard judges every call, output and answer. The watcher adds only what a foreign driver can get wrong: breaking
    the API's rules, running a call that the guard did not release, and going on after the end.
    """

    def __init__(
        self,
        contract: CheckedPlan,
        start: events.RunStarted,
        table: prices.Prices,
        chat_log: Sequence[events.TurnRecorded],
        address: str | None = None,
    ) -> None:
        if bound := {name for stage in contract.stages.values() for name, use in stage.uses.items() if use.tool.bind}:
            raise UsageError(
                f"`bind` on {listing(sorted(bound))} cannot be enforced by watching, since a conversation does not "
                "show what a handler was given; use `contract.guard()` or `ptc.run`, or an `allow` rule on the argument"
            )
        self._contract, self._prices, self._address = contract, table, address
        self._guard, self._seen = WatchedGuard(contract, chat_log), SeenCalls(contract)
        self._provider: HttpProvider | None = None
        self._reader: ExchangeReader
        self.now = 0.0
        self.violations: list[Violation] = []
        self._result: Result | None = None
        self.approvals: dict[str, Approval] = {}
        """By call id, those that are waiting."""
        self.answers: list[events.Answer] = []
        """The messages of the last response that passed as an answer."""
        self.template_text: str | None = None
        """The answer that a template has written, until a response has a message whose place it can take."""
        self.output_messages: list[events.Answer] = []
        """The messages of the last response that passed as the output from which a template wrote the answer."""
        self.has_responses = self.last_request_failed = self.was_stopped = False
        self._has_message = False
        """Whether the last response has one."""
        self._request_in_doubt = False
        """The last request may have been carried out, and no response to it was seen."""
        self.has_hosted_writes = any(tool.is_write and tool.is_hosted for tool in contract.tools.values())
        self._calls: dict[str, ToolCall] = {}
        """The calls of the last response, until a request answers them."""
        self._unseen_calls: list[str] = []
        """The same, but kept when the run ends."""
        self._released: dict[str, events.Execute | events.Grant] = {}
        self._guards_answers: dict[str, events.AnswerCall] = {}
        self._step(start)

    @property
    def result(self) -> Result | None:
        """None until the run has ended."""
        return self._result and replace(self._result, writes=self._seen.writes(self._result.writes))

    @property
    def status(self) -> Status | None:
        return self._result.status if self._result else None

    @property
    def awaits_outputs(self) -> bool:
        return bool(self._calls and not self._result) or self._seen.awaits_outputs

    @property
    def host_texts(self) -> Iterable[str]:
        return self._guard.run.told

    def told(self, texts: Iterable[str]) -> None:
        # The guard's own repair names the figures that had no source, and must not become their source.
        self._guard.told(text for text in texts if not text.startswith(REJECTED))

    @property
    def is_over(self) -> bool:
        """Whether the run has ended, and the model owes no final message."""
        return self._result is not None and (self.template_text is None or self._has_message)

    def why_unwatchable(self, provider: HttpProvider) -> str | None:
        """Why a conversation on this provider's API cannot be held against the contract, if it cannot."""
        if provider is not self._provider and self._calls:
            return f"calls are waiting for their outputs, so the conversation cannot move to `{provider.name}` now"
        for stage in self._contract.stages.values():
            if stage.is_program and (stage.spec.runtime == "local" or "hosted" not in provider.profile.runtimes):
                return (
                    f"the stage `{stage.name}` needs a program, and a conversation shows a program's calls only on the "
                    "Responses API with `runtime: hosted`; use `ptc.run` or `contract.guard()`, or `mode: direct`"
                )
        return None

    def use(self, provider: HttpProvider) -> None:
        """The requests and responses that follow are this provider's."""
        if provider is not self._provider:
            self._provider, self._reader = provider, provider.exchange_reader(self._contract)

    @property
    def _stage_due(self) -> CheckedStage:
        following = self._guard.next_stage
        return self._contract.stages[following] if following else self._guard.stage.stage

    # The guard

    def _step(self, event: Event) -> None:
        self._tell(self._guard.step, event)

    def _tell(self, method: Callable[..., list[Decision]], *what: Any) -> None:
        """Call a method of the guard, unless the run has ended, and take note of its decisions."""
        claims = []
        for decision in () if self._result else method(*what, self.now):
            match decision:
                case events.Execute() | events.Grant():
                    self._released[decision.id] = decision
                    if isinstance(decision, events.Execute) and decision.idempotency_key:
                        self._seen.released(decision.id, decision.idempotency_key)
                case events.AnswerCall():
                    self._guards_answers[decision.id] = decision
                    self.approvals.pop(decision.id, None)
                case events.AskApproval():
                    self.approvals[decision.call] = decision.approval
                case events.ClaimKey():
                    claims.append(decision.call)
                case events.ReportViolation():
                    self.violations.append(decision.violation)
                case events.EndStage():
                    self.answers += self._guard.stage.judgement.final_messages
                    if decision.result and self._guard.stage.stage.template:
                        self.template_text = decision.result.answer
                    self._calls, self._released, self.approvals, claims = {}, {}, {}, []
                case events.Finish():
                    self._result = decision.result
        for call in claims:  # A watcher knows of no other run.
            self._step(events.KeyClaimed(call))

    def _enter_next_stage(self) -> None:
        self._tell(self._guard.enter_next_stage)

    def break_off(self, code: str, message: str) -> None:
        self._enter_next_stage()
        self._tell(self._guard.break_off, code, message)

    def answer(self, call_id: str, granted: bool, by: str) -> None:
        self._step(events.ApprovalAnswered(self.approvals.pop(call_id).id, granted, by))

    def stop(self) -> None:
        """The application will not be shown the last response, so none of its calls runs and nothing follows."""
        self.was_stopped = True
        self._seen.withhold(self._unseen_calls)
        if not self._result:
            self._guard.withhold_grants(self._unseen_calls)
            self._result = self._guard.result("rejected")

    def finish(self) -> Result:
        """The verdict, once the conversation has no more turns."""
        self._tell(self._guard.end)
        assert self.result is not None
        return self.result

    def turn_record(self) -> events.TurnRecorded:
        """What this finished turn leaves for the later ones of its chat: the calls that really ran."""
        assert self._result is not None
        record = turn_record(self._contract, self._guard.run, self._result.status, (), None)
        others = list(self._seen.beyond_the_guard())
        unknown = [events.PastCall(w.tool, w.args, "unknown") for w in self.finish().writes if w.outcome == "unknown"]
        sources = [*record.sources, *(call.result for call in others if call.outcome == "done")]
        return replace(record, calls=[*record.calls, *others], open_writes=unknown, sources=sources)

    # What the model said

    def observe(self, body: Any, requested_model: str | None = None, *, is_free: bool = False) -> None:
        """`is_free` is for a response from before the watch began, whose tokens no budget can count."""
        event = self._reader.read(body, self._stage_due)
        self.answers, self._request_in_doubt, self.last_request_failed = [], False, False
        if self._has_message or not self._result:
            self.template_text = None
        if isinstance(event, events.RequestFailed):  # The driver decides whether to try again.
            self.failed(event)
            self._seen.add_items(event.ran, guard_sees_them=False)
            if self._reader.began(body):
                self.break_off("response-incomplete", f"a response failed part-way: {event.message}")
            return
        self.has_responses = True
        messages = [item for item in event.items if isinstance(item, events.Answer)]
        self._has_message, self.output_messages = bool(messages), []
        self._seen.add_items(event.items, guard_sees_them=not self._result)
        self._unseen_calls = [item.id for item in event.items if isinstance(item, ToolCall)]
        if self._result:
            self._after_the_end(event)
            return
        model = requested_model if isinstance(requested_model, str) else None  # A transcript may hold anything.
        usage = events.Tokens() if is_free else prices.priced(event.usage, self._prices, model, self._address)
        event = replace(event, usage=usage)
        self._enter_next_stage()
        if not event.malformed:
            searches = [item.id for item in event.items if isinstance(item, events.ToolSearch) and item.id]
            self._reader.add_response(body, {*self._unseen_calls, *searches})
        while not self._result and (rest := self._cross_into_next_stage(event)):
            event = rest
        self._calls = {item.id: item for item in event.items if isinstance(item, ToolCall)}
        self._guards_answers = {}
        self._step(event)
        if self.template_text is not None and not self._guard.stage.stage.is_program and not self._unseen_calls:
            self.output_messages = messages
        self._check_repeated_writes()

    def note_hosted_calls(self, body: Any) -> None:
        """A stream broke off after this much, and its exception goes to the driver."""
        event = self._reader.read(body, self._stage_due)
        ran = event.ran if isinstance(event, events.RequestFailed) else event.items
        self._seen.add_items([item for item in ran if isinstance(item, events.HostedCall)], guard_sees_them=False)

    def failed(self, event: events.RequestFailed) -> None:
        self._request_in_doubt, self.last_request_failed = not event.unprocessed, True

    def _after_the_end(self, event: ModelResponded) -> None:
        assert self._result is not None
        # A template's stage ends with its program, so the model may still send a message that nobody uses.
        items = [
            each for each in event.items if not (isinstance(each, events.Answer) and self._guard.stage.stage.template)
        ]
        if self._result.status == "completed" and (items or event.malformed):
            stage = self._guard.stage.stage.name
            self.violations.append(Violation("protocol-error", stage, "the conversation goes on after its end"))
            self._result = replace(
                self._result, status="rejected", output=None, answer=None, violations=self.violations[:]
            )

    def _cross_into_next_stage(self, event: ModelResponded) -> ModelResponded | None:
        """If a response goes on into another stage, judge the part before that point and give back the rest."""
        stage = self._guard.stage
        cut = (
            None
            if event.cut_off
            else crossing(stage.stage, event.items, has_output=stage.judgement.accepted is not None)
        )
        if cut is None:
            return None
        before = event.items[:cut]
        if work := [item for item in before if not isinstance(item, events.Answer)]:
            self._step(replace(event, items=work))
            event = replace(event, usage=events.Tokens())
        if not self._guard.next_stage:
            self._tell(self._guard.leave_stage, [item for item in before if isinstance(item, events.Answer)])
        rest = replace(event, items=event.items[cut:])
        self._enter_next_stage()
        if not self._result and self._guard.stage is not stage:
            return rest
        if self._result:
            self._after_the_end(rest)
        call = next(filter(None, map(call_in, rest.items)))
        self.break_off("tool-not-allowed", f"{show(call.tool)} belongs to another stage, and no handoff led there")
        return None

    def _check_repeated_writes(self) -> None:
        """The guard answers a write that is made again from its ledger, but a foreign driver would run it."""
        for id, call in list(self._calls.items()):
            answer = self._guards_answers.get(id)
            is_recorded_write = answer and answer.source == "ledger" and not self._guard.is_remembered_read(id)
            if answer and is_recorded_write and (error_in(answer.text) or {}).get("code") != DENIED:
                self.break_off("duplicate-call", f"the write {show(call.tool)} is repeated with the same arguments")

    def refuse_contingent_calls(self) -> None:
        """The driver will run all of a response's calls, whatever becomes of the first ones."""
        if self._unseen_calls and not self._calls and not self.violations:
            self.break_off("tool-not-allowed", "the response holds calls that come after the end of their stage")
        elif self._calls and not self._result and (contingent := self._guard.contingent_calls()):
            why = "depends on a write in the same response, and could not be held back if that failed"
            tool = show(self._calls[contingent[0]].tool)
            self.break_off("call-not-allowed", f"{tool} {why}; set `parallel_tool_calls` to false")

    # What the driver did

    def unrecorded_request(self, response: Json | None) -> Json | None:
        """What must have been sent before a response. Raises `InputError` if that cannot be told."""
        request = self._reader.implied_request(response)
        if request is None and self._calls and not self._result:
            raise InputError(
                "the transcript holds calls but not the requests that answered them, so the tools' results are "
                "unknown; record each request beside its response"
            )
        return request

    def sent(self, request: Json | None, *, sees_approvals: bool = False) -> None:
        """Enter the tool outputs of the request that follows a response."""
        self._unseen_calls = []
        if self._seen.awaits_outputs:
            self._seen.add_outputs(self._reader.any_outputs(request))
        if self._result:
            return
        self.told(self._reader.host_texts(request))
        is_resent, self._request_in_doubt = self._request_in_doubt, True
        if is_resent:
            self._enter_next_stage()
            if not self._result and self._guard.stage.hosted.may_write(self._guard.stage.batch):
                self.break_off("write-outcome-unknown", "a request that may have set off a hosted write is sent again")
                return
        try:
            outputs = self._reader.outputs(request)
        except ValueError as error:
            self.break_off("protocol-error", str(error))
            return
        calls = self._calls
        released = self._enter_outcomes(outputs, sees_approvals)
        for id, call in calls.items():
            if id not in released and not self._result:
                self._check_unreleased(call, outputs[id])
        self._calls = {}

    def _enter_outcomes(self, outputs: dict[str, str], sees_approvals: bool) -> set[str]:
        """Give the guard the outcome of each call as it releases it, and say which those were."""
        calls, released = self._calls, set()
        while not self._result and (self.approvals or self._released):
            if self.approvals and sees_approvals:
                self.break_off("call-not-allowed", f"`{next(iter(self.approvals.values())).tool}` ran without approval")
            elif self.approvals:
                id = next(iter(self.approvals))
                self.answer(id, (error_in(outputs[id]) or {}).get("code") != DENIED, "the transcript")
            else:
                decision = self._released.pop(next(iter(self._released)))
                released.add(decision.id)
                self._seen.entered(decision.id)
                self._enter_outcome(decision, calls[decision.id], outputs[decision.id])
        return released

    def _enter_outcome(self, decision: events.Execute | events.Grant, call: ToolCall, text: str) -> None:
        error, is_hosted = error_in(text), isinstance(decision, events.Grant)
        if error and is_hosted and error.get("code") == DENIED:
            self._tell(self._guard.deny_granted, call.id)
        elif error:
            self._step(events.CallFailed(call.id, "declined", str(error.get("code")), str(error.get("message"))))
        elif not is_hosted:  # A hosted call's outcome comes with the next response.
            self._step(events.CallReturned(call.id, self._value_of(call, text)))

    def _value_of(self, call: ToolCall, text: str) -> Any:
        use = self._guard.stage.stage.use_of(call)
        return use.tool.result_from(text) if use else text

    def _check_unreleased(self, call: ToolCall, text: str) -> None:
        """Compare the driver's output for a call that the guard did not release with the guard's own answer."""
        answer, stage = self._guards_answers.get(call.id), self._guard.stage
        expected_error = error_in(answer.text) if answer else None
        if answer and answer.text == text:
            self._seen.entered(call.id)
            return
        if answer and answer.source == "ledger" and self._guard.is_remembered_read(call.id):
            self._seen.entered(call.id)
            if not error_in(text):
                self._tell(self._guard.read_again, call.id, self._value_of(call, text))
            elif not expected_error:
                self.break_off("unhandled-error", f"a repeated call to {show(call.tool)} failed")
        elif answer and call.tool == STAGE_INPUT and not expected_error:
            if stage.stage.given.as_declared(jsondata.parsed(text)) != stage.records.given:
                self.break_off("protocol-error", f"`{STAGE_INPUT}` was answered with other data than the stage's")
        elif not error_in(text) and not self._seen.has_failed(call.id):
            code = (expected_error or {}).get("code")
            message = f"the call {show(call.id)} to {show(call.tool)} was refused, but it was answered with a result"
            self.break_off("call-not-allowed" if code in (None, DENIED) else str(code), message)
