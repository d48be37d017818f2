"""The item that answers each kind of call, and reading one back."""

from __future__ import annotations

from typing import Any

import msgspec

from ...events import DENIED, error_in, tool_error
from ...util import jsondata
from ...util.jsondata import Json
from . import calls

ANSWERED_BY = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "mcp_approval_request": "mcp_approval_response",
    "tool_search_call": "tool_search_output",
}
KINDS = frozenset(ANSWERED_BY.values())


def call_id(item: Json) -> str:
    """What ties a call and its reply together."""
    if item.get("type") == "mcp_approval_request":
        return str(item.get("id"))
    return str(item.get("call_id") or item.get("approval_request_id") or item.get("id"))


def item_for(call: Json, text: str | None) -> Json:
    """`text` is None for a hosted call that may go ahead."""
    kind = call["type"]
    item: Json
    if kind == "mcp_approval_request":
        item = {"type": ANSWERED_BY[kind], "approval_request_id": call["id"], "approve": text is None}
        item |= {"reason": text} if text else {}
    else:
        item = {"type": ANSWERED_BY[kind], "call_id": call["call_id"], "output": text}
        if kind == "shell_call":
            item |= _shell(call, text or "")
        elif kind == "apply_patch_call":
            item |= {
                "status": "failed" if error_in(text or "") else "completed",
                "output": None if text == "null" else text,
            }
    if call.get("caller") is not None:
        item["caller"] = call["caller"]
    return item


def _shell(call: Json, text: str) -> Json:
    printed = [{"stdout": "", "stderr": text, "exit_code": 1}] if error_in(text) else jsondata.loads(text)
    for each in printed:
        code = each.pop("exit_code")
        each["outcome"] = {"type": "timeout"} if code is None else {"type": "exit", "exit_code": code}
    limit = (call.get("action") or {}).get("max_output_length")
    return {"output": printed} | ({"max_output_length": limit} if type(limit) is int else {})


def offer_for(call: Json, definitions: list[Json]) -> Json:
    fields = {"execution": "client", "call_id": call["call_id"], "status": "completed", "tools": definitions}
    return {"type": "tool_search_output", **fields}


def text_of(item: Json) -> str:
    """A reply that someone else made, as the guard would have worded it. Raises `ValueError`."""
    output = item.get("output")
    match item.get("type"):
        case "mcp_approval_response":
            return "" if item.get("approve") else tool_error(DENIED, "approval was denied")
        case "apply_patch_call_output" if item.get("status") == "failed" and not error_in(plain_text(output)):
            return tool_error("tool-error", plain_text(output))
        case "shell_call_output":
            try:
                printed = calls.printed(output)
            except msgspec.ValidationError as error:
                raise ValueError(f"a `shell_call_output` item is malformed: {error}") from None
            only = printed[0]["stderr"] if len(printed) == 1 else ""
            return only if error_in(only) else jsondata.dumps(printed)
    return plain_text(output)


def plain_text(output: Any) -> str:
    if isinstance(output, list) and all(isinstance(part, dict) for part in output):
        return "".join(str(part.get("text", "")) for part in output)
    return jsondata.as_text(output)
