"""Reading a completion. Its servers differ in small ways, so every field that can be absent may be."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct, ValidationError, convert

from ...events import RequestFailed, Tokens
from ...util.jsondata import Json, as_text, parsed
from .. import failures
from ..base import RawResponse
from ..functions import arguments_text
from ..whole_messages import FINISHED, AssistantMessage, FunctionCall, MessageFormat, failure_in, text_of, usage_in

_END_OF_REASONING = re.compile(r"</think>(?:[ \t]*\r?\n\s*|\Z)|^</think>", re.MULTILINE)
_SERVER_FAULTS = ("error", "abort", "insufficient_system_resource", "malformed_function_call")


class _CalledFunction(Struct):
    name: str
    arguments: Any = None


class _ChatToolCall(Struct):
    function: _CalledFunction
    id: str | int | None = None


class _ChatMessage(Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_ChatToolCall] | None = None
    function_call: Json | None = None


class _Choice(Struct):
    message: Json | None = None
    finish_reason: str | None = None
    error: Any = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _ChatUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None
    num_cached_tokens: int | None = None


class _Completion(Struct):
    choices: list[_Choice]
    id: Any = None
    model: str | None = None
    service_tier: str | None = None
    usage: Any = None


def read_message(body: Any) -> AssistantMessage | RequestFailed:
    if failure := failure_in(body, "choices"):
        return _refused_call(body) or failure
    completion = convert(body, _Completion)
    if len(completion.choices) > 1:
        raise ValidationError("it holds several choices, and one was asked for")
    choice = completion.choices[0] if completion.choices else _Choice()
    if choice.error:
        return failures.read_error({"error": choice.error})
    reason = (choice.finish_reason or "").lower()
    if choice.message is None and reason != "content_filter":
        return failures.foreign(body)
    raw = choice.message or {}
    message = convert(raw, _ChatMessage)
    if (message.function_call or {}).get("name") and not message.tool_calls:
        raise ValidationError("it holds a `function_call`, the form that `tool_calls` has replaced")
    if reason.endswith(_SERVER_FAULTS) or (reason == "tool_calls" and not message.tool_calls):
        return RequestFailed("transient", f"the server gave no usable message, and the finish reason `{reason}`")
    cut_off = None if reason in FINISHED else reason
    text = _text(message.content)
    return AssistantMessage(
        RawResponse(str(completion.id or "") or None, [raw]),
        text,
        _tokens(completion),
        cut_off,
        message.refusal or None,
    )


def _refused_call(body: Any) -> AssistantMessage | None:
    """Groq answers a call that breaks its schema with an error. Read as a call, it gets the guard's own refusal."""
    error = failures.error_of(body)
    match error.get("code"), parsed(error.get("failed_generation")):
        case "tool_use_failed", {"name": str(name), "arguments": arguments}:
            call = {"type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
            return AssistantMessage(RawResponse(None, [{"role": "assistant", "tool_calls": [call]}]), "", Tokens())
    return None


def calls_in(output: list[Any]) -> list[FunctionCall]:
    return [
        FunctionCall(
            "" if call.id is None else str(call.id),
            call.function.name,
            arguments_text(as_text(call.function.arguments)),
        )
        for call in convert(output[0], _ChatMessage).tool_calls or ()
    ]


def _text(content: str | list[Json] | None) -> str:
    text = text_of(content)
    # A server with no parser for the model's reasoning leaves it in the text.
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    # Some chat templates put the opening tag in the prompt, so that the text has only the closing one.
    closing = _END_OF_REASONING.search(text)
    return text[closing.end() :] if closing and "<think>" not in text[: closing.start()] else text


def _tokens(completion: _Completion) -> Tokens:
    usage = usage_in(completion.usage, _ChatUsage)
    if usage is None or usage.prompt_tokens is None or usage.completion_tokens is None:
        return Tokens(completion.model, cost=None, reported=False)
    details = usage.prompt_tokens_details or _PromptDetails()
    return Tokens(
        completion.model,
        input=usage.prompt_tokens,
        cached=details.cached_tokens or usage.prompt_cache_hit_tokens or usage.num_cached_tokens or 0,
        written=details.cache_write_tokens or 0,
        # Gemini counts its thinking only in the total.
        output=max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens),
        tier=completion.service_tier or None,
    )


FORMAT = MessageFormat("choices", read_message, lambda message: [message], calls_in)
