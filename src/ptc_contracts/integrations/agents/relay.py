"""The model that the SDK's runner talks to. It sends no request: it calls the contract, then relays what came of it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Any, cast
from weakref import WeakValueDictionary

import msgspec
from agents import Model, ModelResponse, Tool, Usage, UserError
from agents.items import TResponseStreamEvent
from agents.models.fake_id import FAKE_RESPONSES_ID
from msgspec import Struct
from openai._models import construct_type
from openai.types import responses

from ...providers.openai.event_stream import events_of
from ...util import jsondata
from ...util.jsondata import Json
from .final import FinalOutput
from .outcomes import Asked, ContractOutcome, Summary, new_call_id

_Item = responses.ResponseFunctionToolCall | responses.ResponseOutputMessage


class Task(Struct, frozen=True, omit_defaults=True):
    """The arguments of the call to the contract. With a `message` it starts a run; without, it goes on with one."""

    message: str | None = None
    run_id: str = ""
    asked: list[Asked] = []

    @classmethod
    def parse(cls, arguments: str) -> Task:
        return msgspec.json.decode(arguments, type=cls)


class Relay(Model):
    def __init__(self, contract_tool: str, final: FinalOutput) -> None:
        self._contract_tool, self._final = contract_tool, final
        self._fresh: WeakValueDictionary[str, ContractOutcome] = WeakValueDictionary()
        self.tools: list[Tool] = []

    def expect(self, call_id: str, outcome: ContractOutcome) -> ContractOutcome:
        """Only an outcome that was announced here is relayed, since a history can say anything."""
        self._fresh[call_id] = outcome
        return outcome

    async def get_response(self, *args: Any, **named: Any) -> ModelResponse:
        return ModelResponse([*self._turn(*args, **named)], Usage(), None)

    async def stream_response(self, *args: Any, **named: Any) -> AsyncIterator[TResponseStreamEvent]:
        items = [item.model_dump(exclude_unset=True) for item in self._turn(*args, **named)]
        body = {"id": FAKE_RESPONSES_ID, "object": "response", "status": "completed", "output": items}
        for event in events_of(body):
            yield cast(TResponseStreamEvent, construct_type(type_=responses.ResponseStreamEvent, value=event))

    def _turn(
        self,
        system_instructions: str | None,
        input: str | list[Any],
        model_settings: object,
        tools: list[Tool],
        output_schema: object,
        handoffs: Sequence[object],
        tracing: object,
        *,
        previous_response_id: str | None,
        conversation_id: str | None,
        prompt: object,
    ) -> Sequence[_Item]:
        if handoffs or prompt or output_schema is not self._final or _names(tools) != _names(self.tools):
            raise UserError(
                "a guarded agent's tools, handoffs, prompt or output type were changed, and the contract does not "
                "cover the change; make it on the agent that you give to `guarded`"
            )
        if previous_response_id or conversation_id:
            raise UserError("each stage of a contract is its own conversation; use a `session` to keep a history")
        return self._next([{"role": "user", "content": input}] if isinstance(input, str) else input)

    def _next(self, history: list[Json]) -> Sequence[_Item]:
        message = None
        for item in reversed(history):
            if item.get("role") == "user" and message is None:
                message = _text_of(item["content"])
            elif item.get("type") == "function_call_output" and item["call_id"].startswith("ptc_run_"):
                return self._after(item, message, is_last=item is history[-1])
        if message is None and history and str(history[-1].get("call_id")).startswith("ptc_ask_"):
            raise UserError("the history has lost the paused run; keep it whole, without `auto_previous_response_id`")
        return [self._start(message, [])]

    def _after(self, item: Json, message: str | None, *, is_last: bool) -> Sequence[_Item]:
        if is_last and (outcome := self._fresh.pop(item["call_id"], None)):
            asking = [_call(asked.tool, args, asked.call_id) for asked, args in outcome.calls]
            return asking or [_message(self._final.text_for(outcome.result))]
        try:
            summary = msgspec.json.decode(item["output"], type=Summary)
        except (msgspec.DecodeError, TypeError):  # The SDK put its own words there: the call was cut short.
            return [self._start(message, [])]
        if message is None and (is_last or summary.asked):
            return [self._run(Task(run_id=summary.run_id, asked=[] if is_last else summary.asked))]
        return [self._start(message, summary.asked)]

    def _start(self, message: str | None, asked: list[Asked]) -> _Item:
        if message is None:
            raise UserError("a guarded agent needs a new user message, from which it takes the contract's input")
        return self._run(Task(message, asked=asked))

    def _run(self, task: Task) -> _Item:
        return _call(self._contract_tool, task, new_call_id("run"))


def _names(tools: Sequence[Tool]) -> list[str]:
    return [tool.name for tool in tools]


def _text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    if others := [part.get("type") for part in content if part.get("type") != "input_text"]:
        raise UserError(f"a contract's input is JSON, so the message cannot hold `{others[0]}`")
    return "\n".join(part["text"] for part in content)


def _call(name: str, args: object, call_id: str) -> _Item:
    arguments = jsondata.dumps(args)
    return responses.ResponseFunctionToolCall(
        type="function_call", call_id=call_id, name=name, arguments=arguments, id=FAKE_RESPONSES_ID
    )


def _message(text: str) -> _Item:
    part = responses.ResponseOutputText(type="output_text", text=text, annotations=[])
    return responses.ResponseOutputMessage(
        type="message", id=FAKE_RESPONSES_ID, role="assistant", status="completed", content=[part]
    )
