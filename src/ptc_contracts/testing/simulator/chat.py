"""Chat Completions: what its servers refuse, and its messages as the simulator's items and back.

Many vendors serve this API. A refusal that only one of them makes applies to the models that bear its name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...util.jsondata import Json
from . import check_schemas, ids
from .conversation import Conversation, text_of
from .refusals import RefusedRequest, invalid, missing, unknown

_FIELDS = {
    *("messages", "model", "audio", "frequency_penalty", "logit_bias", "logprobs", "max_completion_tokens"),
    *("max_tokens", "metadata", "modalities", "moderation", "n", "parallel_tool_calls", "prediction"),
    *("presence_penalty", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "reasoning_effort"),
    *("response_format", "safety_identifier", "seed", "service_tier", "stop", "store", "stream", "stream_options"),
    *("temperature", "tool_choice", "tools", "top_logprobs", "top_p", "user", "verbosity", "web_search_options"),
}
_FUNCTION_FIELDS = {"name", "description", "parameters", "strict"}
_OPENAI_REASONING = r"o[0-9]|gpt-[5-9]"
_NO_TOOLS_WHILE_REASONING = r"gpt-5\.6|gpt-6"
_NO_FORCING = r"(?i)deepseek|kimi|moonshot"
_DEEPSEEK, _GEMINI, _MISTRAL = r"(?i)deepseek", r"(?i)gemini-[3-9]", r"(?i)mistral"
_THOUGHT = "Simulated reasoning."
_SIGNATURE = {"google": {"thought_signature": "simulated"}}


def read(request: Json) -> Conversation:
    """Raises `RefusedRequest`."""
    _check_fields(request)
    tools = [_tool(tool, f"tools[{index}]") for index, tool in enumerate(request.get("tools") or ())]
    items = list(_items(request["messages"], request["model"]))
    first = request["messages"][0]
    settings = {
        "model": request["model"],
        "instructions": text_of(first["content"]) if first["role"] in ("system", "developer") else None,
        "tools": tools,
        "tool_choice": _choice(request, tools),
        "text": _output_format(request),
    }
    return Conversation(request, items, "openai-chat", settings)


def _check_fields(request: Json) -> None:
    if extra := request.keys() - _FIELDS:
        raise unknown(min(extra))
    for name, kind in (("model", str), ("messages", list)):
        if not request.get(name):
            raise missing(name)
        if not isinstance(request[name], kind):
            raise invalid(name, f"expected a {kind.__name__}")
    model, tools = request["model"], request.get("tools")
    if tools is not None and not (isinstance(tools, list) and tools):
        raise invalid("tools", "expected a list of one tool or more")
    for name, needed in (("tool_choice", "tools"), ("parallel_tool_calls", "tools"), ("stream_options", "stream")):
        if request.get(name) is not None and not request.get(needed):
            raise invalid(name, f"it is allowed only with '{needed}'")
    if request.get("max_tokens") is not None and re.match(_OPENAI_REASONING, model):
        message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        raise RefusedRequest(message, "max_tokens", "unsupported_parameter")
    if tools and request.get("reasoning_effort") not in (None, "none") and re.match(_NO_TOOLS_WHILE_REASONING, model):
        raise invalid("reasoning_effort", f"{model} takes function tools here only with 'none'; use /v1/responses")


def _tool(tool: Any, param: str) -> Json:
    if not isinstance(tool, dict) or tool.get("type") != "function":
        raise invalid(f"{param}.type", "expected 'function'")
    function = tool.get("function")
    if not isinstance(function, dict):
        raise missing(f"{param}.function")
    if extra := tool.keys() - {"type", "function"}:
        raise unknown(f"{param}.{min(extra)}")
    if extra := function.keys() - _FUNCTION_FIELDS:
        raise unknown(f"{param}.function.{min(extra)}")
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", str(function.get("name", ""))):
        raise invalid(f"{param}.function.name", "expected at most 64 characters that match '^[a-zA-Z0-9_-]+$'")
    check_schemas.check(function.get("parameters"), f"{param}.function.parameters", strict=bool(function.get("strict")))
    return {"type": "function", **function}


def _choice(request: Json, tools: list[Json]) -> Any:
    match choice := request.get("tool_choice"):
        case None | "auto" | "none":
            return choice
        case _ if re.search(_NO_FORCING, request["model"]):
            raise invalid("tool_choice", f"{request['model']} cannot be made to call a tool")
        case "required":
            return choice
        case {"type": "function", "function": {"name": name}} if any(tool["name"] == name for tool in tools):
            return {"type": "function", "name": name}
    raise invalid("tool_choice", "expected 'auto', 'none', 'required', or a function that is among 'tools'")


def _output_format(request: Json) -> Json | None:
    match request.get("response_format"):
        case None | {"type": "text" | "json_object"}:
            return None
        case {"type": "json_schema"} if re.search(_DEEPSEEK, request["model"]):
            raise invalid("response_format", "this model has no type 'json_schema'")
        case {"type": "json_schema", "json_schema": {"name": str(), "schema": dict(schema)} as given}:
            check_schemas.check(schema, "response_format", strict=bool(given.get("strict")))
            return {"format": given}
    raise invalid("response_format", "expected 'text', 'json_object', or 'json_schema' with a name and a schema")


def _items(messages: list[Any], model: str) -> Iterator[Json]:
    unanswered: set[str] = set()
    for index, message in enumerate(messages):
        param, role = f"messages[{index}]", message.get("role") if isinstance(message, dict) else None
        if role not in ("system", "developer", "user", "assistant", "tool"):
            raise invalid(f"{param}.role", "expected 'system', 'developer', 'user', 'assistant' or 'tool'")
        if unanswered and role != "tool":
            break
        if role == "assistant" and message.get("tool_calls") is not None:
            calls = _calls(message, model, param)
            unanswered = {call["call_id"] for call in calls}
            yield from calls
        elif not isinstance(message.get("content"), str | list) and not message.get("refusal"):
            raise invalid(f"{param}.content", "expected a string or a list of parts")
        elif role == "tool":
            if message.get("tool_call_id") not in unanswered:
                raise invalid(param, "a 'tool' message must answer one of the 'tool_calls' of the message before it")
            unanswered.remove(message["tool_call_id"])
            yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        elif role in ("user", "assistant"):
            yield {"type": "message", "role": role, "content": text_of(message.get("content"))}
        elif index:
            raise invalid(param, "only the first message may be a system message")
    if unanswered:
        raise invalid("messages", f"no 'tool' message follows the call {min(unanswered)}")


def _calls(message: Json, model: str, param: str) -> list[Json]:
    calls = []
    for index, call in enumerate(message["tool_calls"]):
        match call:
            case {"id": str(id), "type": "function", "function": {"name": str(name), "arguments": str(arguments)}}:
                calls.append({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
            case _:
                raise invalid(f"{param}.tool_calls[{index}]", "expected an id, a type, a name, and arguments as text")
        is_foreign = ids.key_of(calls[-1]) is None
        if not id or (is_foreign and re.search(_MISTRAL, model) and not re.fullmatch("[a-zA-Z0-9]{9}", id)):
            raise invalid(f"{param}.tool_calls[{index}].id", "it is empty or, for Mistral, not nine letters and digits")
    if not calls:
        raise invalid(f"{param}.tool_calls", "expected a list of one call or more")
    if re.search(_DEEPSEEK, model) and message.get("reasoning_content") is None:
        raise missing(f"{param}.reasoning_content")
    if re.search(_GEMINI, model) and not message["tool_calls"][0].get("extra_content"):
        raise missing(f"{param}.tool_calls[0].extra_content.google.thought_signature")
    return calls


def write(conversation: Conversation, response: Json) -> Json:
    """The completion that says what a Responses body says."""
    model, usage = response["model"], response["usage"]
    message: Json = {"role": "assistant", "content": None, "refusal": None}
    for item in response["output"]:
        if item["type"] == "function_call":
            function = {"name": item["name"], "arguments": item["arguments"]}
            message.setdefault("tool_calls", []).append(
                {"id": item["call_id"], "type": "function", "function": function}
            )
        else:
            message |= {"content": item["content"][0].get("text"), "refusal": item["content"][0].get("refusal")}
    if re.search(_DEEPSEEK, model):
        message["reasoning_content"] = _THOUGHT
    if re.search(_GEMINI, model) and "tool_calls" in message:
        message["tool_calls"][0]["extra_content"] = _SIGNATURE
    reason = "length" if response["status"] == "incomplete" else "tool_calls" if "tool_calls" in message else "stop"
    return {
        "id": response["id"].replace("resp_", "chatcmpl-"),
        "object": "chat.completion",
        "created": response["created_at"],
        "model": model,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": usage["input_tokens"],
            "prompt_tokens_details": usage["input_tokens_details"],
            "completion_tokens": usage["output_tokens"],
            "total_tokens": usage["total_tokens"],
        },
        "metadata": response["metadata"],
    }
