"""A Chat Completions or Anthropic Messages reply as the events that its API streams it in."""

from __future__ import annotations

from collections.abc import Iterator

from ..util.jsondata import Json, dumps


def of_completion(completion: Json, *, with_usage: bool) -> list[Json]:
    """Usage comes in a last chunk that has no choices, and only if the request asked for it."""
    [choice] = completion["choices"]
    shared = completion | {"object": "chat.completion.chunk", "usage": None}
    steps: list[tuple[Json, str | None]] = [(delta, None) for delta in _deltas(choice["message"])]
    steps.append(({}, choice["finish_reason"]))
    chunks = [shared | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]} for delta, reason in steps]
    if with_usage:
        chunks.append(shared | {"choices": [], "usage": completion.get("usage")})
    return chunks


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None}
    for name, value in message.items():
        if name not in ("role", "tool_calls") and value is not None:
            yield from ({name: part} for part in (_halves(value) if isinstance(value, str) else [value]))
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for part in _halves(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}


def of_message(message: Json) -> list[Json]:
    ending = {name: message.get(name) for name in ("stop_reason", "stop_sequence")}
    usage = message.get("usage") or {}
    started: Json = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": started}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        empty, deltas = _taken_apart(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


def _taken_apart(block: Json) -> tuple[Json, list[Json]]:
    """The fields that are empty when a block starts, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": part} for part in _halves(block["text"])]
        case "tool_use":
            parts = _halves(dumps(block["input"]))
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in parts]
        case "thinking":
            deltas = [{"type": "thinking_delta", "thinking": part} for part in _halves(block["thinking"])]
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*deltas, signature]
    return {}, []


def _halves(text: str) -> list[str]:
    """Two pieces are enough to catch a reader that does not join them."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]
