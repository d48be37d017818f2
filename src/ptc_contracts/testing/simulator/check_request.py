"""The fields and tool definitions that the API refuses. Where its behaviour is unknown, the stricter reading holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...util.jsondata import Json
from . import check_schemas
from .refusals import RefusedRequest, invalid, missing, unknown

FIELDS = {
    *("background", "context_management", "conversation", "include", "input", "instructions", "max_output_tokens"),
    *("max_tool_calls", "metadata", "model", "moderation", "parallel_tool_calls", "previous_response_id", "prompt"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "reasoning", "safety_identifier"),
    *("service_tier", "store", "stream", "stream_options", "temperature", "text", "tool_choice", "tools"),
    *("top_logprobs", "top_p", "truncation", "user", "access_programs", "background_options", "image"),
    "storage_routing",
}
_SOCKET_FIELDS = FIELDS - {"stream", "background"} | {"type", "stream_id", "generate"}
_TYPES = {"model": str, "instructions": str, "previous_response_id": str, "tools": list, "metadata": dict, "text": dict}
_MEMBER = {"type", "name", "description", "allowed_callers", "defer_loading", "async"}
_KEYS = {
    "function": _MEMBER | {"parameters", "strict", "output_schema"},
    "custom": _MEMBER | {"format"},
    "namespace": {"type", "name", "description", "tools"},
    "programmatic_tool_calling": {"type"},
    "tool_search": {"type", "execution", "description", "parameters"},
}
_CALLABLE = ("function", "custom", "mcp", "shell", "code_interpreter", "apply_patch")
_DIRECT_ONLY = ("web_search", "web_search_preview", "file_search", "image_generation", "computer")
_REQUIRED = {
    "function": "name",
    "custom": "name",
    "namespace": "tools",
    "mcp": "server_label",
    "code_interpreter": "container",
    "file_search": "vector_store_ids",
}
_TOO_OLD = {
    "programmatic_tool_calling": r"gpt-[34]|o[0-9]|gpt-5(\.[0-5])?(-|$)",
    "tool_search": r"gpt-[34]|o[0-9]|gpt-5(\.[0-3])?(-|$)",
}
_RESERVED = {
    "namespace": ("web", "browser", "python", "computer", "file_search", "image_gen", "multi_tool_use"),
    "function": ("python",),
}


def check_request(request: Json, *, on_socket: bool) -> None:
    if extra := request.keys() - (_SOCKET_FIELDS if on_socket else FIELDS):
        raise unknown(min(extra))
    if on_socket and request.get("type") != "response.create":
        raise invalid("type", "expected 'response.create'")
    if not request.get("model"):
        raise missing("model")
    for name, kind in _TYPES.items():
        if not isinstance(request.get(name) or kind(), kind):
            raise invalid(name, f"expected a {kind.__name__}")
    for name in ("conversation", "background", "prompt"):
        if request.get(name):
            raise RefusedRequest(f"The simulator does not support '{name}'.", name, "unsupported_parameter")
    tools = list(checked_tools(request.get("tools") or [], "tools"))
    _check_together(request["model"], tools)
    _check_choice(request.get("tool_choice"), tools)
    output = (request.get("text") or {}).get("format")
    if isinstance(output, dict):
        check_schemas.check(output.get("schema"), "text.format.schema", strict=bool(output.get("strict")))


def checked_tools(tools: Any, place: str) -> Iterator[Json]:
    """Each definition, and each member of a namespace."""
    if not isinstance(tools, list):
        raise invalid(place, "expected a list")
    for index, tool in enumerate(tools):
        param = f"{place}[{index}]"
        if not isinstance(tool, dict) or tool.get("type") not in (*_KEYS, *_CALLABLE, *_DIRECT_ONLY):
            raise invalid(f"{param}.type", "this is no type of tool")
        _check_tool(tool, param)
        yield tool
        if tool["type"] == "namespace":
            for member in checked_tools(tool["tools"], f"{param}.tools"):
                if member["type"] not in ("function", "custom"):
                    raise invalid(f"{param}.tools", "a namespace holds only function and custom tools")
                yield member


def _check_tool(tool: Json, param: str) -> None:
    kind, callers = tool["type"], tool.get("allowed_callers")
    if extra := tool.keys() - _KEYS.get(kind, tool.keys()):
        raise unknown(f"{param}.{min(extra)}")
    if kind in _REQUIRED and not tool.get(_REQUIRED[kind]):
        raise missing(f"{param}.{_REQUIRED[kind]}")
    if kind == "mcp" and not any(map(tool.get, ("server_url", "connector_id", "tunnel_id"))):
        raise missing(f"{param}.server_url")
    if "name" in _KEYS.get(kind, ()) and not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", str(tool.get("name", ""))):
        raise invalid(f"{param}.name", "expected a string that matches the pattern '^[a-zA-Z0-9_-]+$'")
    if callers is not None and kind not in _CALLABLE:
        raise unknown(f"{param}.allowed_callers")
    if callers not in (None, ["direct"], ["programmatic"], ["direct", "programmatic"], ["programmatic", "direct"]):
        raise invalid(f"{param}.allowed_callers", "the values are 'direct' and 'programmatic'")
    if tool.get("name") in _RESERVED.get(kind, ()):
        raise invalid(f"{param}.name", f"the {kind} '{tool['name']}' is reserved")
    check_schemas.check(tool.get("parameters"), f"{param}.parameters", strict=bool(tool.get("strict")))
    check_schemas.check(tool.get("output_schema"), f"{param}.output_schema", strict=False)


def _check_together(model: str, tools: list[Json]) -> None:
    kinds = [tool["type"] for tool in tools]
    for kind, older in _TOO_OLD.items():
        if kind in kinds and re.match(older, model):
            raise RefusedRequest(f"Tool '{kind}' is not supported with {model}.", "tools")
        if kinds.count(kind) > 1:
            raise invalid("tools", f"'{kind}' is given twice")
    if "programmatic_tool_calling" not in kinds and any(t.get("allowed_callers") == ["programmatic"] for t in tools):
        raise invalid("tools", "a tool that only programs may call needs 'programmatic_tool_calling'")
    if "tool_search" not in kinds and any(tool.get("defer_loading") for tool in tools):
        raise invalid("tools", "a deferred tool needs 'tool_search'")


def _check_choice(choice: Any, tools: list[Json]) -> None:
    if choice in (None, "auto", "none") or (choice == "required" and tools):
        return
    if not isinstance(choice, dict):
        raise invalid("tool_choice", "expected 'auto', 'none', an object, or 'required' with tools")
    for each in choice.get("tools", ()) if choice.get("type") == "allowed_tools" else [choice]:
        keys = ("type", "server_label" if each.get("type") == "mcp" else "name")
        if not any(all(tool.get(key) == each.get(key) for key in keys) for tool in tools):
            name = each.get(keys[1]) or each.get("type")
            raise RefusedRequest(f"Tool choice '{name}' not found in 'tools' parameter.", "tool_choice")
