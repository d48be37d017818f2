"""Reading a message."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, ValidationError, convert

from ...events import RequestFailed, Tokens
from ...util.jsondata import Json, as_text, show
from ..base import RawResponse
from ..functions import arguments_text
from ..whole_messages import FINISHED, AssistantMessage, FunctionCall, MessageFormat, failure_in, usage_in

_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking", "compaction")
_STANDARD = (None, "", "standard", "global", "not_available")


class _ToolUse(Struct):
    name: str
    id: str | None = None
    input: Any = None


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: int | None = None


class _MessageUsage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class _AssistantMessage(Struct):
    content: list[Json]
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Any = None


def read_message(body: Any) -> AssistantMessage | RequestFailed:
    if failure := failure_in(body, "content"):
        return failure
    message = convert(body, _AssistantMessage)
    reason, blocks = message.stop_reason, message.content
    for block in blocks:
        if block.get("type") not in _BLOCKS:  # It may stand for a tool that the server ran.
            raise ValidationError(f"it holds a {show(block.get('type'))} block, which no request asked for")
    if reason == "tool_use" and not any(block["type"] == "tool_use" for block in blocks):
        return RequestFailed("transient", "the message stopped for a call, and holds none")
    text = "".join(convert(block.get("text"), str) for block in blocks if block["type"] == "text")
    refusal = text if reason == "refusal" else None
    cut_off = None if reason == "refusal" or (reason or "").lower() in FINISHED else reason
    return AssistantMessage(RawResponse(message.id, blocks), text, _tokens(message), cut_off, refusal)


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    if isinstance(content, list):
        return [block for block in content if isinstance(block, dict)]
    return [{"type": "text", "text": content}] if isinstance(content, str) else []


def calls_in(blocks: list[Json]) -> list[FunctionCall]:
    uses = (convert(block, _ToolUse) for block in blocks if block.get("type") == "tool_use")
    return [FunctionCall(use.id or "", use.name, arguments_text(as_text(use.input))) for use in uses]


def _tokens(message: _AssistantMessage) -> Tokens:
    usage = usage_in(message.usage, _MessageUsage)
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return Tokens(message.model, cost=None, reported=False)
    cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    surcharged = [
        each or "" for each in (usage.service_tier, usage.speed, usage.inference_geo) if each not in _STANDARD
    ]
    return Tokens(
        message.model,
        input=usage.input_tokens + cached + written,  # This API's own count leaves the cache out.
        cached=cached,
        written=written,
        written_long=(usage.cache_creation or _CacheWrites()).ephemeral_1h_input_tokens or 0,
        output=usage.output_tokens,
        tier="+".join(surcharged) or None,
    )


FORMAT = MessageFormat("content", read_message, blocks_of, calls_in)
