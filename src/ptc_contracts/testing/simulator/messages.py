"""Anthropic Messages: what the API refuses, and its messages as the simulator's items and back."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from ...util.jsondata import Json, canonical, dumps, parsed
from . import check_schemas
from .conversation import Conversation, text_of
from .refusals import invalid, missing, unknown

_FIELDS = {
    *("max_tokens", "messages", "model", "cache_control", "container", "diagnostics", "inference_geo", "metadata"),
    *("output_config", "service_tier", "speed", "stop_sequences", "stream", "system", "temperature", "thinking"),
    *("tool_choice", "tools", "top_k", "top_p", "user_profile_id", "workspace_id"),
}
_TOOL_FIELDS = {
    *("type", "name", "description", "input_schema", "strict", "cache_control", "allowed_callers", "defer_loading"),
    *("eager_input_streaming", "input_examples"),
}
_BLOCKS = {
    "user": ("text", "tool_result", "image", "document"),
    "assistant": ("text", "tool_use", "thinking", "redacted_thinking"),
}
_NAME = r"[a-zA-Z0-9_-]{1,128}"
_MOST_BREAKPOINTS = 4

# The models that each restriction applies to.
_NO_FORCING = r"(opus|sonnet)-5-[56]\b|(fable|mythos)-5-[12]\b"
_BINDS_THINKING = r"-5-[56]\b|fable-5-[1-9]\b"
_ALWAYS_THINKS = r"opus-5-[56]\b|sonnet-5-6\b"
_NO_BUDGET = r"opus-(4-[7-9]\b|[5-9])"
_NO_TEMPERATURE = r"opus-(4-[7-9]\b|5(?!-[6-9]\b))"
_SHORT_OUTPUT = r"-4-5\b"
_MANY_STRICT_TOOLS = r"-5-6\b"


def read(request: Json) -> Conversation:
    """Raises `RefusedRequest`."""
    _check_fields(request)
    tools = [_tool(tool, f"tools.{index}") for index, tool in enumerate(request.get("tools") or ())]
    output = (request.get("output_config") or {}).get("format")
    strict = [tool["parameters"] for tool in tools if tool["strict"]]
    many = _is(request, _MANY_STRICT_TOOLS)
    if len(strict) > (most := 256 if many else 20):
        raise invalid("tools", f"at most {most} tools may be strict")
    check_schemas.check_for_anthropic([*strict, *([output.get("schema")] if output else [])], counted=not many)
    items = list(_items(request))
    if _breakpoints(request) > _MOST_BREAKPOINTS:
        raise invalid("cache_control", f"a request may have at most {_MOST_BREAKPOINTS}")
    settings = {
        "model": request["model"],
        "instructions": _joined(request.get("system")),
        "tools": tools,
        "tool_choice": _choice(request, tools),
        "text": output and {"format": output},
    }
    return Conversation(request, items, "anthropic", settings)


def _is(request: Json, models: str) -> bool:
    return re.search(models, request["model"]) is not None


def _joined(content: Any) -> str:
    return "\n".join(text_of([block]) for block in content) if isinstance(content, list) else text_of(content)


def _check_fields(request: Json) -> None:
    if extra := request.keys() - _FIELDS:
        raise unknown(min(extra))
    for name, kind in (("model", str), ("messages", list), ("max_tokens", int)):
        if not request.get(name):
            raise missing(name)
        if not isinstance(request[name], kind):
            raise invalid(name, f"expected a {kind.__name__}")
    model, thinking = request["model"], request.get("thinking") or {}
    if not 0 < request["max_tokens"] <= (most := 64_000 if _is(request, _SHORT_OUTPUT) else 128_000):
        raise invalid("max_tokens", f"{model} writes at most {most}")
    if "temperature" in request and _is(request, _NO_TEMPERATURE):
        raise invalid("temperature", f"{model} does not take it")
    if "budget_tokens" in thinking and _is(request, _NO_BUDGET):
        raise invalid("thinking.budget_tokens", f"{model} does not take it; use 'output_config.effort'")
    if thinking.get("type") == "disabled" and _is(request, _ALWAYS_THINKS):
        raise invalid("thinking", f"{model} cannot turn it off")


def _tool(tool: Any, param: str) -> Json:
    if not isinstance(tool, dict) or tool.get("type") not in (None, "custom"):
        raise invalid(f"{param}.type", "the simulator knows only the client's own tools")
    if extra := tool.keys() - _TOOL_FIELDS:
        raise unknown(f"{param}.{min(extra)}")
    if not re.fullmatch(_NAME, str(tool.get("name", ""))):
        raise invalid(f"{param}.name", f"expected a string that matches '^{_NAME}$'")
    schema = tool.get("input_schema")
    if not isinstance(schema, dict) or schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}:
        raise invalid(f"{param}.input_schema", "the root must be of type 'object', with no 'anyOf', 'oneOf' or 'allOf'")
    described = {"description": tool.get("description"), "parameters": schema, "strict": bool(tool.get("strict"))}
    return {"type": "function", "name": tool["name"], **described}


def _choice(request: Json, tools: list[Json]) -> Any:
    has_budget = (request.get("thinking") or {}).get("type") == "enabled"
    match request.get("tool_choice"):
        case None:
            return None
        case {"type": "auto" | "none" as kind}:
            return kind
        case {"type": "any" | "tool"} if has_budget or _is(request, _NO_FORCING):
            raise invalid("tool_choice", f"{request['model']} cannot be made to call a tool while it thinks")
        case {"type": "any"} if tools:
            return "required"
        case {"type": "tool", "name": name} if any(tool["name"] == name for tool in tools):
            return {"type": "function", "name": name}
    raise invalid("tool_choice", "expected the type 'auto', 'none', 'any', or 'tool' with a name among 'tools'")


def _blocks(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _items(request: Json) -> Iterator[Json]:
    unanswered: set[str] = set()
    prefix = _Prefix(request)
    for index, message in enumerate(request["messages"]):
        param = f"messages.{index}"
        blocks = _checked_blocks(message, param)
        answered = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        if stray := [id for id in answered if id not in unanswered]:
            raise invalid(param, f"the message before it has no 'tool_use' block with the id {stray[0]}")
        if (
            len(answered) != len(unanswered)
            or {each.get("tool_use_id") for each in blocks[: len(answered)]} != unanswered
        ):
            raise invalid(param, "it must begin with one 'tool_result' for each 'tool_use' of the message before it")
        unanswered = {block["id"] for block in blocks if block["type"] == "tool_use"}
        if message["role"] == "assistant":
            _check_thinking(request, blocks, prefix.signature, param)
        prefix.add(blocks)
        for block in blocks:
            if block["type"] == "tool_use":
                call = {"call_id": block["id"], "name": block["name"], "arguments": dumps(block["input"])}
                yield {"type": "function_call", **call}
            elif block["type"] == "tool_result":
                output = text_of(block.get("content"))
                yield {"type": "function_call_output", "call_id": block["tool_use_id"], "output": output}
            elif block["type"] == "text" and message["role"] == "user":
                yield {"type": "message", "role": "user", "content": block["text"]}
        if message["role"] == "assistant" and not unanswered:
            yield {"type": "message", "role": "assistant", "content": text_of(blocks)}
    if unanswered:
        raise invalid("messages", f"no 'tool_result' follows the 'tool_use' block {min(unanswered)}")


def _checked_blocks(message: Any, param: str) -> list[Json]:
    if not isinstance(message, dict) or message.get("role") not in ("user", "assistant"):
        raise invalid(f"{param}.role", "expected 'user' or 'assistant'; instructions go in the field 'system'")
    if extra := message.keys() - {"role", "content"}:
        raise unknown(f"{param}.{min(extra)}")
    if not message.get("content"):
        raise invalid(f"{param}.content", "it must not be empty")
    blocks = _blocks(message["content"])
    for index, block in enumerate(blocks):
        place = f"{param}.content.{index}"
        if not isinstance(block, dict) or block.get("type") not in _BLOCKS[message["role"]]:
            raise invalid(f"{place}.type", f"a message of the {message['role']} has no such block")
        if block["type"] == "text" and not text_of(block.get("text")).strip():
            raise invalid(f"{place}.text", "it must hold more than white space")
        if block["type"] == "tool_use" and not re.fullmatch(_NAME, str(block.get("id", ""))):
            raise invalid(f"{place}.id", f"expected a string that matches '^{_NAME}$'")
        if block["type"] == "tool_use" and not isinstance(block.get("input"), dict):
            raise invalid(f"{place}.input", "expected an object")
    return blocks


def _breakpoints(request: Json) -> int:
    contents = [request.get("system"), *(message["content"] for message in request["messages"])]
    parts = [request, *(request.get("tools") or ()), *(block for content in contents for block in _blocks(content))]
    return sum(bool(part.get("cache_control")) for part in parts)


# Thinking


class _Prefix:
    """Signs all that stands before a thinking block, on the models that bind the block to it."""

    def __init__(self, request: Json) -> None:
        self._hash, self._binds = hashlib.sha256(), _is(request, _BINDS_THINKING)
        self.add(_blocks(request.get("system")))
        self.add(request.get("tools") or [])

    def add(self, parts: list[Json]) -> None:
        if self._binds:  # A cache breakpoint may move from one request to the next.
            kept = [{k: v for k, v in part.items() if k != "cache_control" and v is not None} for part in parts]
            self._hash.update(canonical(kept))

    @property
    def signature(self) -> str:
        return self._hash.hexdigest()


def _thinks(request: Json) -> bool:
    asked = (request.get("thinking") or {}).get("type")
    return asked in ("enabled", "adaptive") or _is(request, _ALWAYS_THINKS)


def _thinking(signature: str) -> Json:
    return {"type": "thinking", "thinking": "Simulated reasoning.", "signature": f"sim{signature}"}


def _check_thinking(request: Json, blocks: list[Json], signature: str, param: str) -> None:
    first, binding = blocks[0], (request.get("thinking") or {}).get("block_binding") or {}
    is_simulated = any(str(block.get("id")).startswith("toolu_sim") for block in blocks)
    if _thinks(request) and is_simulated and first["type"] != "thinking":
        raise invalid(f"{param}.content.0", "the message must begin with the 'thinking' block that it came with")
    is_signed = str(first.get("signature")).startswith("sim")
    if is_signed and first != _thinking(signature) and binding.get("prefix_mismatch_behavior") != "drop_block":
        raise invalid(f"{param}.content.0", "the 'thinking' block, or 'system', 'tools' or an earlier message, changed")


def write(conversation: Conversation, response: Json) -> Json:
    """The message that says what a Responses body says."""
    request, usage = conversation.request, response["usage"]
    content: list[Json] = []
    reason = "max_tokens" if response["status"] == "incomplete" else "end_turn"
    if _thinks(request):
        prefix = _Prefix(request)
        for message in request["messages"]:
            prefix.add(_blocks(message["content"]))
        content.append(_thinking(prefix.signature))
    for item in response["output"]:
        if item["type"] == "function_call":
            reason = "tool_use"
            content.append(_tool_use(item))
        else:
            [part] = item["content"]
            reason = "refusal" if part["type"] == "refusal" else reason
            text = part.get("text") or part.get("refusal")
            content += [{"type": "text", "text": text}] if text else []
    cache = usage["input_tokens_details"] if _breakpoints(request) else {}
    cached, written = cache.get("cached_tokens", 0), cache.get("cache_write_tokens", 0)
    return {
        "id": response["id"].replace("resp_", "msg_"),
        "type": "message",
        "role": "assistant",
        "model": response["model"],
        "content": content,
        "stop_reason": reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage["input_tokens"] - cached - written,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "output_tokens": usage["output_tokens"],
            "service_tier": "standard",
        },
        "metadata": response["metadata"],
    }


def _tool_use(call: Json) -> Json:
    """This API's arguments are always an object, so a script's malformed ones go under a name that no tool has."""
    args = parsed(call["arguments"])
    given = args if isinstance(args, dict) else {"(malformed)": call["arguments"]}
    return {"type": "tool_use", "id": call["call_id"].replace("call_", "toolu_"), "name": call["name"], "input": given}
