"""One stage's messages, and the request that continues them."""

from __future__ import annotations

import re
from typing import Any

from ...events import error_in
from ...plan.checked import CheckedPlan, CheckedStage
from ...schema import refs
from ...schema.shape import Shape
from ...schema.strict import Dialect
from ...util.jsondata import Json
from .. import functions, request_fields
from ..base import Message
from ..request_fields import as_mapping
from ..whole_messages import WholeMessageConversation
from . import wire

DEFAULT_MAX_TOKENS = 16_000
"""The API demands a limit, and thinking counts towards it."""
_OUTPUT_DIALECT = Dialect()
_MOST_UNIONS = 16
_NO_OUTPUT_SCHEMA = re.compile(r"claude-3|claude-\w+-4(-[01]\b|-\d{8}|@|$)")


def tool_definitions(contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
    """No tool is strict: the API's limits on strict tools would refuse many contracts, and the guard checks calls."""
    return [
        {"name": each.name}
        | ({"description": each.description} if each.description else {})
        | {"input_schema": each.args.wire(None).schema}
        for each in functions.offered(contract, stage)
    ]


def fixed_fields(stage: CheckedStage) -> Json:
    fields = _chosen_fields(stage.spec.request)
    # The top-level mark follows the conversation. The system prompt's own serves other runs of the stage.
    fields["system"] = [_cached(_text_block(stage.spec.prompt), fields)]
    one_at_a_time = fields.pop("parallel_tool_calls", None) is False
    if definitions := tool_definitions(stage.contract, stage):
        fields["tools"] = definitions
        fields["tool_choice"] = {"type": "auto"} | ({"disable_parallel_tool_use": True} if one_at_a_time else {})
    if stage.asked and not stage.is_program and (schema := _output_schema(stage.asked)):
        output_format = {"type": "json_schema", "schema": schema}
        fields["output_config"] = as_mapping(fields.get("output_config")) | {"format": output_format}
    return fields


def _chosen_fields(request: Json) -> Json:
    thinking = as_mapping(request.get("thinking")).get("budget_tokens")
    limit = DEFAULT_MAX_TOKENS + (thinking if isinstance(thinking, int) else 0)
    defaults: Json = {"max_tokens": limit, "cache_control": {"type": "ephemeral"}}
    fields = defaults | request_fields.translated(request, request_fields.MESSAGES)
    if as_mapping(fields.get("output_config")).get("effort") in ("none", "minimal"):
        fields["output_config"] = fields["output_config"] | {"effort": "low"}
    if isinstance(fields.get("stop_sequences"), str):
        fields["stop_sequences"] = [fields["stop_sequences"]]
    if fields.get("service_tier") not in (None, "auto"):  # OpenAI's other tiers have no counterpart.
        fields["service_tier"] = "standard_only"
    user = as_mapping(fields.pop("metadata", None)).get("user_id")
    fields |= {"metadata": {"user_id": user}} if user else {}
    return {name: value for name, value in fields.items() if value is not None}


def _output_schema(output: Shape) -> Json | None:
    """None if the API could not enforce it. Only a schema with references can be recursive, which it refuses."""
    lowered = output.wire(_OUTPUT_DIALECT)
    if lowered.not_strict or "$defs" in lowered.schema:
        return None
    unions = sum("anyOf" in part or isinstance(part.get("type"), list) for _, part in refs.parts(lowered.schema))
    return lowered.schema if unions <= _MOST_UNIONS else None


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _cached(block: Json, fields: Json) -> Json:
    return block | {"cache_control": fields["cache_control"]} if "cache_control" in fields else block


class MessagesConversation(WholeMessageConversation):
    _format = wire.FORMAT

    def _opening_messages(self, opening: list[Message]) -> list[Json]:
        messages: list[Json] = [{"role": each.role, "content": [_text_block(each.text)]} for each in opening]
        if len(messages) > 1:  # A chat's next run begins with the same history.
            messages[-2]["content"] = [_cached(messages[-2]["content"][0], self._fixed)]
        return messages

    def _assistant_messages(self, output: list[Any], call_ids: list[str]) -> list[Json]:
        """The blocks as they came, thinking included. The API refuses empty text, and arguments that are no object."""
        ids, blocks = iter(call_ids), []
        for block in output:
            if block["type"] == "tool_use":
                given = block.get("input") or {}
                blocks.append(
                    block | {"id": next(ids), "input": given if isinstance(given, dict) else {"invalid_input": given}}
                )
            elif block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def _user_messages(self, results: list[tuple[str, str]], note: str) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": id, "content": text} | ({"is_error": True} if error_in(text) else {})
            for id, text in results
        ]
        content = [*blocks, _text_block(note)] if note else blocks
        return [{"role": "user", "content": content}] if content else []

    def _request(self, messages: list[Json], *, may_call: bool) -> Json:
        body: Json = self._fixed | {"messages": messages}
        if "tools" in body and not may_call:
            body["tool_choice"] = {"type": "none"}
        if may_call or _NO_OUTPUT_SCHEMA.search(body["model"] or ""):
            others = {key: each for key, each in as_mapping(body.pop("output_config", None)).items() if key != "format"}
            body |= {"output_config": others} if others else {}
        return body
