"""One stage's messages, and the request that continues them."""

from __future__ import annotations

import re
from typing import Any

from ...plan.checked import CheckedPlan, CheckedStage
from ...util.jsondata import Json, dumps, parsed
from .. import functions, request_fields
from ..base import Message
from ..openai.profile import DIALECT
from ..whole_messages import WholeMessageConversation
from . import wire

# The models for which a request must differ.
_WANTS_MAX_COMPLETION_TOKENS = re.compile(r"o[0-9]|gpt-[5-9]")
_NO_TOOLS_WHILE_REASONING = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_NO_OUTPUT_SCHEMA = re.compile(r"(?i).*deepseek")
_NO_USER_AFTER_TOOL = re.compile(r"(?i).*(stral|mixtral)")


def tool_definitions(contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
    definitions = []
    for each in functions.offered(contract, stage):
        schema = each.args.wire(DIALECT)
        function: Json = {"name": each.name} | ({"description": each.description} if each.description else {})
        function |= {"parameters": schema.schema} | ({} if schema.not_strict else {"strict": True})
        definitions.append({"type": "function", "function": function})
    return definitions


def fixed_fields(stage: CheckedStage) -> Json:
    """`messages` holds only the system message."""
    fields = request_fields.translated(stage.spec.request, request_fields.CHAT)
    fields["messages"] = [{"role": "system", "content": stage.spec.prompt}]
    if fields.get("service_tier") == "standard_only":
        fields["service_tier"] = "default"
    if definitions := tool_definitions(stage.contract, stage):
        fields["tools"] = definitions
    else:
        fields.pop("parallel_tool_calls", None)
    if stage.asked and not stage.is_program:
        schema = stage.asked.wire(DIALECT)
        described = {"name": "output", "schema": schema.schema, "strict": schema.not_strict is None}
        fields["response_format"] = {"type": "json_schema", "json_schema": described}
    return fields


class ChatConversation(WholeMessageConversation):
    _format = wire.FORMAT

    def _opening_messages(self, opening: list[Message]) -> list[Json]:
        return [*self._fixed["messages"], *({"role": each.role, "content": each.text} for each in opening)]

    def _assistant_messages(self, output: list[Any], call_ids: list[str]) -> list[Json]:
        """The message as it came, with its reasoning and signatures. Only what a server would refuse is mended."""
        message = {"role": "assistant"} | output[0]
        if not call_ids:
            message.pop("tool_calls", None)
            return [message | {"content": message.get("content") or ""}]
        calls = zip(message["tool_calls"], wire.calls_in(output), call_ids, strict=True)
        message["tool_calls"] = [
            raw
            | {"id": id, "type": "function", "function": raw["function"] | {"arguments": _an_object(call.arguments)}}
            for raw, call, id in calls
        ]
        return [message]

    def _user_messages(self, results: list[tuple[str, str]], note: str) -> list[Json]:
        messages: list[Json] = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]
        if note and results and self._model_is(_NO_USER_AFTER_TOOL):
            messages.append({"role": "assistant", "content": "OK"})
        return [*messages, {"role": "user", "content": note}] if note else messages

    def _request(self, messages: list[Json], *, may_call: bool) -> Json:
        body = self._fixed | {"messages": messages}
        # Given a schema and tools at once, a model may skip its calls and invent their results.
        if may_call or self._model_is(_NO_OUTPUT_SCHEMA):
            body.pop("response_format", None)
        if "tools" in body:
            body["tool_choice"] = "auto" if may_call else "none"
            if self._model_is(_NO_TOOLS_WHILE_REASONING):
                body.setdefault("reasoning_effort", "none")
        if "max_tokens" in body and self._model_is(_WANTS_MAX_COMPLETION_TOKENS):
            body.setdefault("max_completion_tokens", body.pop("max_tokens"))
        return body

    def _model_is(self, models: re.Pattern[str]) -> bool:
        return models.match(self._fixed["model"] or "") is not None


def _an_object(arguments: str) -> str:
    """A server parses past arguments for its chat template, and refuses the whole request if it cannot."""
    return arguments if isinstance(parsed(arguments), dict) else dumps({"invalid_arguments": arguments})
