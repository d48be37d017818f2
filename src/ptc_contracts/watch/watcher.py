"""Holding a conversation that someone else drives against the guard's decisions.

The watcher feeds the guard the same events as a driver would, and reports each departure from what it decided.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from .. import events
from ..errors import InputError, UsageError
from ..events import DENIED, Event, Item, ModelResponded, ToolCall, error_in
from ..guard.machine import Guard
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import STAGE_INPUT
from ..providers import prices
from ..providers.openai import transcript, wire
from ..result import Approval, Result, Violation
from ..util import jsondata
from ..util.diagnostics import listing
from ..util.jsondata import Json, show


class Watcher:
    def __init__(self, contract: CheckedPlan, start: events.RunStarted, table: prices.Prices) -> None:
        if bound := {name for stage in contract.stages.values() for name, use in stage.uses.items() if use.tool.bind}:
            raise UsageError(
                f"`bind` on {listing(sorted(bound))} cannot be enforced by watching, since a conversation does not "
                "show what a handler was given; use `contract.guard()` or `ptc.run`, or an `allow` rule on the argument"
            )
        self._contract, self._prices = contract, table
        self._guard, self._replay = Guard(contract), transcript.Replay()
        self.now = 0.0
        self.violations: list[Violation] = []
        self.result: Result | None = None
        self.approvals: dict[str, Approval] = {}
        """By call id, those that are waiting."""
        self.answers: list[events.Answer] = []
        """The messages of the last response that passed as an answer."""
        self._is_fresh = False
        """No request has followed the last response."""
        self._unanswered = False
        """The last request may have been carried out, and no response to it was seen."""
        self.has_hosted_writes = any(tool.is_write and tool.is_hosted for tool in contract.tools.values())
        self._calls: dict[str, ToolCall] = {}
        self._released: dict[str, events.Execute | events.Grant] = {}
        self._replies: dict[str, events.AnswerCall] = {}
        self._step(start)

    def _step(self, event: Event) -> None:
        if self.result:
            return
        for decision in self._guard.step(event, self.now):
            match decision:
                case events.Execute() | events.Grant():
                    self._released[decision.id] = decision
                case events.AnswerCall():
                    self._replies[decision.id] = decision
                case events.AskApproval():
                    self.approvals[decision.call] = decision.approval
                case events.ReportViolation():
                    self.violations.append(decision.violation)
                case events.EndStage():
                    self.answers += self._guard.stage.said
                    self._calls, self._released, self.approvals = {}, {}, {}
                case events.Finish():
                    self.result = decision.result

    def unrecorded_request(self, response: Json | None) -> Json | None:
        """What must have been sent before a response. Raises `InputError` if that cannot be told."""
        request = self._replay.implied_request(response)
        if request is None and self._calls and not self.result:
            raise InputError(
                "the transcript holds calls but not the requests that answered them, so the tools' results are "
                "unknown; record each request beside its response"
            )
        return request

    @property
    def stage(self) -> str:
        return self._guard.stage.stage.name

    def stop(self) -> None:
        """The application will not be shown any more, so the conversation cannot go on."""
        result = self.result or self._guard.result("rejected")
        shown = [each for each in result.writes if each.outcome != "unknown" or not self._is_fresh]
        self.result = replace(result, writes=shown)

    def refuse_contingent_calls(self) -> None:
        """Whoever drives will run all of a response's calls, whatever becomes of the first ones."""
        for call in self._guard.stage.batch.contingent() if self._calls and not self.result else ():
            why = "depends on a write in the same response, and could not be held back if that failed"
            self.broke("call-not-allowed", f"{show(self._calls[call].tool)} {why}; set `parallel_tool_calls` to false")
            return

    def broke(self, code: str, message: str) -> None:
        self._enter_next_stage()
        self._step(events.ConversationBroke(code, message))

    def _enter_next_stage(self) -> None:
        if self._guard.next_stage:
            self._step(events.StageEntered(self._guard.next_stage))

    # What the model said

    def observe(self, body: Any, requested_model: str | None = None) -> None:
        event = wire.read_response(body, self._contract)
        self.answers, self._is_fresh = [], True
        self._unanswered = False
        if isinstance(event, events.RequestFailed):  # Whoever drives decides whether to try again.
            self.failed(event)
            if isinstance(body, dict) and body.get("output"):
                self.broke("response-incomplete", f"a response failed part-way: {event.message}")
            return
        if self.result:
            self._after_the_end(self.result, event)
            return
        event = replace(event, usage=prices.priced(event.usage, self._prices, requested_model))
        self._enter_next_stage()
        if not event.malformed:
            waiting = {item.id for item in event.items if isinstance(item, ToolCall | events.ToolSearch) and item.id}
            self._replay.heard(body["output"], waiting)
        while not self.result and (rest := self._hand_off(event)):
            event = rest
        self._calls = {item.id: item for item in event.items if isinstance(item, ToolCall)}
        self._replies = {}
        self._step(event)
        self._check_repeated_writes()

    def failed(self, event: events.RequestFailed) -> None:
        self._unanswered = not event.unprocessed

    def _after_the_end(self, result: Result, event: ModelResponded) -> None:
        if result.status == "completed" and (event.items or event.malformed):
            self.violations.append(Violation("protocol-error", self.stage, "the conversation goes on after its end"))
            self.result = replace(result, status="rejected", output=None, answer=None, violations=self.violations[:])

    def _hand_off(self, event: ModelResponded) -> ModelResponded | None:
        """If a response crosses into another stage, judge the part before that point and give back the rest."""
        stage = self._guard.stage.stage
        cut = None if event.cut_off else self._crossing(stage, event.items)
        if cut is None:
            return None
        before = event.items[:cut]
        said = [item for item in before if isinstance(item, events.Answer)]
        if work := [item for item in before if not isinstance(item, events.Answer)]:
            self._step(replace(event, items=work))
            event = replace(event, usage=events.Tokens())
        if not self.result and not self._guard.next_stage and self._guard.stage.asking:
            self._conclude(stage, said)
        rest = replace(event, items=event.items[cut:])
        if not self.result and (self._guard.next_stage or self._guard.stage.stage is not stage):
            self._enter_next_stage()
            return rest
        call = next(filter(None, map(_call_in, rest.items)))
        if self.result and self.result.status == "completed":
            self._after_the_end(self.result, rest)
        self.broke("tool-not-allowed", f"{show(call.tool)} belongs to another stage, and no handoff led there")
        return None

    def _conclude(self, stage: CheckedStage, said: list[events.Answer]) -> None:
        """Text before a handoff is the stage's answer if it passes as one. Otherwise the final message must."""
        current = self._guard.stage
        text = "\n\n".join(answer.text for answer in said)
        if said and not (current.accepted and current.answer_objections(text)):
            self._step(ModelResponded(list(said)))
        elif current.accepted and current.accepted.next and stage.is_program:
            self._step(events.StageEntered(current.accepted.next))

    def _crossing(self, stage: CheckedStage, items: Sequence[Item]) -> int | None:
        names = [*(to for _, to in stage.handoff), *filter(None, [stage.spec.on_failure])]
        others = [self._contract.stages[name] for name in names]
        over = self._guard.stage.accepted is not None
        for index, item in enumerate(items):
            if isinstance(item, events.ProgramOutput | events.Answer):
                over = True
            elif over and (call := _call_in(item)) and not _fits(stage, call) and any(_fits(s, call) for s in others):
                owners = (
                    i
                    for i, each in enumerate(items)
                    if isinstance(each, events.ProgramCode) and each.id == call.program
                )
                return min(index, next(owners, index))
        return None

    def _check_repeated_writes(self) -> None:
        """The guard would answer a repeated write from the ledger, but whoever drives would run it again."""
        if self.result or self._guard.next_stage:
            return
        for call in self._guard.stage.batch.admitted.repeated_writes:
            self.broke(
                "duplicate-call", f"the write {show(self._calls[call].tool)} is repeated with the same arguments"
            )

    # What the client did

    def answer(self, call_id: str, granted: bool, by: str) -> None:
        self._step(events.ApprovalAnswered(self.approvals.pop(call_id).id, granted, by))

    def sent(self, request: Json | None, *, sees_approvals: bool = False) -> None:
        """Enter the tool outputs of the request that follows a response."""
        if self.result:
            return
        self._is_fresh, resent, self._unanswered = False, self._unanswered, True
        if resent:
            self._enter_next_stage()
            if not self.result and self._guard.stage.request_may_write:
                self.broke("write-outcome-unknown", "a request that may have set off a hosted write is sent again")
                return
        try:
            outputs = self._replay.outputs(request)
        except ValueError as error:
            self.broke("protocol-error", str(error))
            return
        calls, executed = self._calls, set()
        while not self.result and (self.approvals or self._released):
            if self.approvals and sees_approvals:
                self.broke("call-not-allowed", f"`{next(iter(self.approvals.values())).tool}` ran without approval")
            elif self.approvals:
                call_id = next(iter(self.approvals))
                self.answer(call_id, (error_in(outputs[call_id]) or {}).get("code") != DENIED, "the transcript")
            else:
                execute = self._released.pop(next(iter(self._released)))
                executed.add(execute.id)
                self._enter_outcome(calls[execute.id], outputs[execute.id])
        for call_id, call in calls.items():
            if call_id not in executed and not self.result:
                self._compare(call, outputs[call_id])
        self._calls = {}

    def _enter_outcome(self, call: ToolCall, text: str) -> None:
        if error := error_in(text):
            self._step(events.CallFailed(call.id, "declined", str(error.get("code")), str(error.get("message"))))
        elif call.kind != "mcp":  # That one's outcome comes with the next response.
            self._step(events.CallReturned(call.id, self._result(call, text)))

    def _result(self, call: ToolCall, text: str) -> Any:
        use = self._guard.stage.stage.use_of(call)
        return use.tool.result_from(text) if use else text

    def _compare(self, call: ToolCall, text: str) -> None:
        """A call that the guard did not release has an output all the same."""
        reply = self._replies.get(call.id)
        if reply is not None and reply.text == text:
            return
        if reply is not None and reply.source == "ledger" and call.id in self._guard.stage.batch.admitted.reads:
            if not error_in(text):
                self._step(events.CallReturned(call.id, self._result(call, text)))
            elif not error_in(reply.text):
                self.broke("unhandled-error", f"a repeated call to {show(call.tool)} failed")
        elif call.tool == STAGE_INPUT and reply is not None and not error_in(reply.text):
            if self._guard.stage.stage.given.as_declared(jsondata.parsed(text)) != self._guard.stage.given:
                self.broke("protocol-error", f"`{STAGE_INPUT}` was answered with other data than the stage's")
        elif not error_in(text):
            code = (error_in(reply.text) or {}).get("code") if reply else None
            message = f"the call {show(call.id)} to {show(call.tool)} was refused, but it was answered with a result"
            self.broke("call-not-allowed" if code in (None, DENIED) else str(code), message)

    def finish(self) -> Result:
        """The verdict, once the conversation has no more turns."""
        if not self.result and not self._guard.started:
            self._enter_next_stage()
        self._step(events.ConversationEnded())
        assert self.result is not None
        return self.result


def _call_in(item: Item) -> ToolCall | None:
    return item.call if isinstance(item, events.HostedCall) else item if isinstance(item, ToolCall) else None


def _fits(stage: CheckedStage, call: ToolCall) -> bool:
    return bool(stage.use_of(call)) and (call.caller_unknown or stage.is_program == (call.program is not None))
