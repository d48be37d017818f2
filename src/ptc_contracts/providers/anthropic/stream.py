"""The events of a streamed message, read into the message."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...util.jsondata import Json
from .. import bodies, failures
from ..request_fields import as_mapping

_PIECES = ("text", "thinking", "signature", "partial_json")


def assemble(events: Iterable[Any], why_cut_off: str) -> Json:
    message: Json = {}
    blocks: dict[str, Json] = {}
    deltas: defaultdict[str, list[Json]] = defaultdict(list)
    for event in map(as_mapping, events):
        delta, index = as_mapping(event.get("delta")), str(event.get("index"))
        match event.get("type"):
            case "content_block_delta":
                deltas[index].append(delta)
            case "content_block_start":
                blocks[index] = as_mapping(event.get("content_block"))
            case "message_start":
                message = as_mapping(event.get("message"))
            case "message_delta":
                counts = {name: count for name, count in as_mapping(event.get("usage")).items() if count is not None}
                message = message | delta | {"usage": as_mapping(message.get("usage")) | counts}
            case _ if failures.has_error(event):
                return {"error": failures.error_of(event)}
    if not message.get("stop_reason"):
        return failures.interrupted(why_cut_off)
    if deltas.keys() - blocks.keys():
        return failures.interrupted("the stream continued a content block that it never began")
    at_start = message["content"] if isinstance(message.get("content"), list) else []
    return message | {"content": [*at_start, *(_whole(block, deltas[index]) for index, block in blocks.items())]}


def _whole(block: Json, deltas: list[Json]) -> Json:
    block = dict(block)
    for name in _PIECES:
        if pieces := [delta[name] for delta in deltas if isinstance(delta.get(name), str)]:
            block[name] = str(block.get(name) or "") + "".join(pieces)
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    if arguments := str(block.pop("partial_json", None) or "").strip():
        try:
            block["input"] = bodies.decode(arguments.encode(errors="replace"))
        except ValueError:  # The guard refuses the call, and the model is told why.
            block["input"] = arguments
    return block
