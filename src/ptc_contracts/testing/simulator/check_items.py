"""The histories that the API refuses."""

from __future__ import annotations

from typing import Any

from ...util import limits
from ...util.jsondata import Json
from . import ids
from .check_request import checked_tools
from .conversation import ANSWERED_BY, program_of
from .refusals import RefusedRequest, invalid, missing, unknown

_REQUIRED = {
    "message": ("role", "content"),
    "reasoning": ("id",),
    "program": ("id", "call_id", "code", "fingerprint"),
    "program_output": ("id", "call_id", "result"),
    "function_call": ("call_id", "name", "arguments"),
    "function_call_output": ("call_id", "output"),
    "custom_tool_call": ("call_id", "name", "input"),
    "custom_tool_call_output": ("call_id", "output"),
    "shell_call": ("call_id", "action"),
    "shell_call_output": ("call_id", "output"),
    "apply_patch_call": ("call_id", "operation"),
    "apply_patch_call_output": ("call_id", "status"),
    "mcp_list_tools": ("server_label",),
    "mcp_approval_request": ("id", "server_label", "name", "arguments"),
    "mcp_approval_response": ("approval_request_id", "approve"),
    "mcp_call": ("server_label", "name"),
    "tool_search_call": ("arguments",),
    "tool_search_output": ("tools",),
    "additional_tools": ("tools",),
    "code_interpreter_call": (),
    "web_search_call": (),
    "file_search_call": (),
    "compaction": ("encrypted_content",),
    "configuration_update": (),
    "reasoning_deadline": (),
    "current_time_reminder": (),
    "clock_call": (),
    "clock_call_output": (),
}
_ANSWERS = {answer: call for call, answer in ANSWERED_BY.items()} | {"tool_search_output": "tool_search_call"}


def read_input(request: Json) -> list[Json]:
    """The request's own items, each with its `type`."""
    given = request.get("input")
    if given is None and not request.get("previous_response_id") and request.get("generate") is not False:
        raise missing("input")
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    if not isinstance(given or [], list):
        raise invalid("input", "expected a string or a list of items")
    return [_read(item, index, stored=request.get("store") is not False) for index, item in enumerate(given or ())]


def _read(item: Any, index: int, *, stored: bool) -> Json:
    if isinstance(item, dict) and "type" not in item:
        item = item | {"type": "message"}
    if not isinstance(item, dict) or str(item["type"]) not in _REQUIRED:
        raise invalid(f"input[{index}].type", "the simulator knows no such item")
    kind = item["type"]
    if "created_by" in item:
        raise unknown(f"input[{index}].created_by")
    for name in _REQUIRED[kind]:
        if (value := item.get(name)) is None:
            raise missing(f"input[{index}].{name}")
        most = 64 if name == "call_id" else limits.RESULT_CHARACTERS
        if isinstance(value, str):
            if len(value) > most:
                raise invalid(f"input[{index}].{name}", f"string too long; the most is {most} characters")
        elif name not in ("action", "operation", "approve", "arguments") and not isinstance(value, list):
            raise invalid(f"input[{index}].{name}", "expected a string or a list")
    if kind == "reasoning" and not stored and not item.get("encrypted_content"):
        message = f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set to false."
        raise RefusedRequest(message, "input", status=404)
    if "tools" in _REQUIRED[kind]:
        list(checked_tools(item["tools"], f"input[{index}].tools"))
    return item


def check_history(items: list[Json]) -> None:
    seen: set[str] = set()
    for index, item in enumerate(items):
        if name := item.get("id"):
            if name in seen:
                raise RefusedRequest(f"Duplicate item found with id {name}.", "input")
            seen.add(name)
        if item["type"] == "reasoning" and not (index + 1 < len(items) and _follows_reasoning(items[index + 1])):
            raise RefusedRequest(
                f"Item '{name}' of type 'reasoning' was provided without its required following item.", "input"
            )
        if item["type"] == "program":
            if not index or items[index - 1]["type"] != "reasoning":
                raise RefusedRequest(
                    f"Item '{name}' of type 'program' was provided without its 'reasoning' item.", "input"
                )
            if ids.key_of(item) and ids.started_at(item) is None:
                raise invalid("input", f"the fingerprint of the program '{name}' does not match its code")
    _check_answers(items)


def _follows_reasoning(item: Json) -> bool:
    if item["type"] == "message":
        return item["role"] == "assistant" and bool(item.get("id"))
    return item["type"] not in _ANSWERS


def _check_answers(items: list[Json]) -> None:
    waiting: dict[tuple[str, Any], Json] = {}
    for item in items:
        kind = item["type"]
        if kind.startswith("tool_search") and item.get("execution") != "client":
            continue
        if kind in ANSWERED_BY or kind == "tool_search_call":
            waiting[kind, item.get("call_id") or item.get("id")] = item
        elif kind in _ANSWERS:
            name = item.get("call_id") or item.get("approval_request_id")
            if (call := waiting.pop((_ANSWERS[kind], name), None)) is None:
                raise RefusedRequest(f"No tool call found for {kind.replace('_', ' ')} with call_id {name}.", "input")
            if program_of(call) != program_of(item):
                raise invalid("input", f"the output of the call {name} must have the same 'caller' as the call")
        elif kind == "mcp_call":
            waiting.pop(("mcp_approval_request", item.get("approval_request_id")), None)
    for kind, name in waiting:
        raise RefusedRequest(f"No tool output found for {kind.replace('_', ' ')} {name}.", "input")
