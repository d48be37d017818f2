"""One stage's transcript, and the request that continues it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...events import AnswerCall, AskModel, Grant, ModelResponded, OfferTools, RequestFailed
from ...plan.checked import CheckedStage
from ...util.jsondata import Json
from .. import failures, request_fields
from ..base import Message, ModelConversation, RawResponse
from ..bodies import as_json
from ..outputs import with_bare_answers
from . import replay, replies, tools, wire
from .profile import SUPPORT
from .variables import Variables


def fixed_fields(stage: CheckedStage) -> Json:
    definitions = tools.for_stage(stage.contract, stage)
    chosen = request_fields.translated(stage.spec.request, request_fields.RESPONSES)
    fields = {"store": False, **chosen, "instructions": stage.spec.prompt, "tools": definitions}
    if output := tools.output_format(stage):
        fields["text"] = {**request_fields.as_mapping(chosen.get("text")), "format": output}
    specs = [use.tool.spec for use in stage.uses.values()]
    if shown := [name for spec in specs if (name := SUPPORT[spec.kind].include)]:
        fields["include"] = list(dict.fromkeys([*(fields.get("include") or ()), *shown]))
    # What `max_tool_calls` does to a program is unknown.
    if not stage.is_program and stage.spec.budget.calls and any(spec.runs_unasked for spec in specs):
        fields.setdefault("max_tool_calls", stage.spec.budget.calls)
    return fields


class ResponsesConversation(ModelConversation):
    def __init__(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> None:
        self._stage, self._fixed = stage, fixed
        self._items: list[Any] = [_message(each) for each in opening]
        self._variables = Variables(stage.contract)
        self._settled = len(self._items)
        """How many items there were when the model last spoke. Those after them are rebuilt for each request."""
        self._calls: list[Json] = []
        self._notes: list[Json] = []
        self._answers: dict[str, AnswerCall | Grant | OfferTools] = {}
        self._changed = False
        self._unused: dict[str, int] = {}
        """Where the approvals stand whose calls the provider has not reported."""
        self._last_response: str | None = None
        self._choice: Json | str | None = None
        # A program sees only the deferred tools that were loaded before it began, so a search must be able to go first.
        has_deferred = any(use.tool.spec.defer for use in stage.uses.values())
        self._can_force = stage.spec.runtime == "hosted" and not has_deferred

    def read(self, body: Any) -> tuple[ModelResponded | RequestFailed, RawResponse | None]:
        body = self._variables.hidden(as_json(body))
        event = with_bare_answers(wire.read_response(body, self._stage.contract), self._stage)
        if isinstance(event, RequestFailed) or event.malformed:
            return event, None
        if dropped := wire.dropped_tools(self._fixed["tools"], body):
            return replace(event, malformed=dropped), None
        if not event.cut_off and self._stopped_at_limit(body, event):
            event = replace(event, cut_off="max_output_tokens")
        return event, RawResponse(body.get("id"), body["output"])

    def _stopped_at_limit(self, body: Json, event: ModelResponded) -> bool:
        """llama.cpp calls a response `completed` even if the limit cut it off. Unlike OpenAI, it echoes no limit."""
        limit = self._fixed.get("max_output_tokens")
        return isinstance(limit, int) and body.get("max_output_tokens") is None and 0 < limit <= event.usage.output

    def add_response(self, response: RawResponse) -> None:
        output = response.output
        self._rebuild()
        ran = {str(item.get("approval_request_id")) for item in output if item.get("type") == "mcp_call"}
        sent = enumerate(self._items[self._settled :], self._settled)
        self._unused = {id: at for at, item in sent if item.get("approve") and (id := replies.call_id(item)) not in ran}
        self._items += replay.as_input(output, for_model=not self._stage.is_program)
        self._calls = [item for item in output if item.get("type") in replies.ANSWERED_BY]
        self._last_response, self._settled = response.id, len(self._items)
        self._answers, self._notes = {}, []

    def apply(self, decision: AskModel | AnswerCall | Grant | OfferTools) -> None:
        if isinstance(decision, AskModel):
            self._ask(decision)
        else:
            self._answer(decision)

    def request_failed(self, failure: RequestFailed) -> None:
        if failures.LOST_RESPONSE.search(failure.message):
            self._last_response = None

    def _answer(self, decision: AnswerCall | Grant | OfferTools) -> None:
        self._answers[decision.id], self._changed = decision, True
        if decision.id in self._unused and isinstance(decision, AnswerCall):
            # A person has settled the call. An approval left standing, here or on the server, could still run it.
            at = self._unused.pop(decision.id)
            self._items[at] = self._items[at] | {"approve": False, "reason": decision.text}
            self._last_response = None

    def _ask(self, decision: AskModel) -> None:
        if decision.feedback:
            self._notes.append(_message(Message("user", decision.feedback)))
            self._changed = True
        forced = tools.PROGRAMS if decision.force_program and self._can_force else None
        self._choice = "none" if decision.answer_only else forced

    def _rebuild(self) -> None:
        if self._changed:
            answered = ((call, self._answers.get(replies.call_id(call))) for call in self._calls)
            self._items[self._settled :] = [self._reply(call, each) for call, each in answered if each] + self._notes
            self._changed = False

    def _reply(self, call: Json, answer: AnswerCall | Grant | OfferTools) -> Json:
        if isinstance(answer, OfferTools):
            return replies.offer_for(call, tools.offered(self._stage, answer.tools))
        return replies.item_for(call, answer.text if isinstance(answer, AnswerCall) else None)

    def request(self, chained: bool | None = None) -> Json:
        if chained is None:
            chained = bool(self._fixed["store"])
        body = dict(self._fixed)
        self._rebuild()
        if chained and self._last_response:
            body |= {"previous_response_id": self._last_response, "input": self._items[self._settled :]}
        else:
            body["input"] = list(self._items)
        if self._choice:
            body["tool_choice"] = self._choice
        return self._variables.filled(body)


def _message(message: Message) -> Json:
    return {"type": "message", "role": message.role, "content": message.text}
