"""Plausible token counts: four bytes to a token. They are estimates, and no measure of a real model."""

from __future__ import annotations

from collections.abc import Iterable

from ...util.jsondata import Json, encode

_PROGRAM_RULES = 500
"""About what switching programs on adds to a recorded request."""
_REASONING = 50
_SHORTEST_CACHED = 1024
_UNREAD = {"id", "call_id", "status", "caller", "fingerprint", "encrypted_content"}


def tokens(items: Iterable[Json]) -> int:
    return len(encode([[value for key, value in item.items() if key not in _UNREAD] for item in items])) // 4


def usage(request: Json, read: list[Json], read_before: int, written: list[Json]) -> Json:
    """`read_before` of the items that the model read were there at its last move, and so are cached."""
    total = cached = output = reasoning = 0
    if written:  # A response that only resumes a program costs nothing.
        tools = [_undeferred(tool) for tool in request.get("tools") or ()]
        fixed = len(encode([request.get("instructions"), request.get("text"), tools])) // 4
        if {"type": "programmatic_tool_calling"} in tools:
            fixed += _PROGRAM_RULES
        total, known = fixed + tokens(read), fixed + tokens(read[:read_before])
        cached = known // 128 * 128 if read_before and known >= _SHORTEST_CACHED else 0
        reasoning = _REASONING * sum(item["type"] == "reasoning" for item in written)
        output = tokens(written) + reasoning
    stored = total - cached if total >= _SHORTEST_CACHED else 0
    return {
        "input_tokens": total,
        "input_tokens_details": {"cache_write_tokens": stored, "cached_tokens": cached},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": total + output,
    }


def _undeferred(tool: Json) -> Json:
    if tool["type"] == "namespace":
        return tool | {"tools": [member for member in tool["tools"] if not member.get("defer_loading")]}
    return {"name": tool.get("name")} if tool.get("defer_loading") else tool
