"""The value of a tool's result. Servers give it as structured content, as JSON inside text, or as plain text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...plan.checked import CheckedTool
from ...util import jsondata
from ...util.jsondata import Json


def value(result: Json, tool: CheckedTool | None = None) -> Any:
    """The first reading that fits the tool's `returns`. If none does, the first, for the guard to refuse."""
    if tool and tool.returns:
        for reading in readings(result):
            kept = tool.trimmed(reading)
            # A type whose fields are all optional fits any object once that has been emptied.
            if tool.returns.validator.accepts(kept) and (_holds_data(kept) or not _holds_data(reading)):
                return reading
    return next(readings(result))


def readings(result: Json) -> Iterator[Any]:
    structured = result.get("structuredContent")
    if structured is not None:
        yield structured
        if isinstance(structured, dict) and structured.keys() == {"result"}:  # How servers wrap what is no object.
            yield structured["result"]
    blocks = [_content(block) for block in result.get("content") or ()]
    parsed = [jsondata.parsed(block) for block in blocks]
    # `42` and `null` may as well be text, so they are JSON only where `returns` says so.
    likely = [new if isinstance(new, dict | list) else old for old, new in zip(blocks, parsed, strict=True)]
    if len(blocks) == 1:
        yield from (likely[0], blocks[0], parsed[0])
        if isinstance(parsed[0], dict):  # Python servers send a list as one block for each item.
            yield parsed
    elif blocks:
        yield from (likely, blocks, parsed)
        if all(isinstance(block, str) for block in blocks):
            yield "\n".join(blocks)
    elif structured is None:
        yield from (None, [])


def error_text(result: Json) -> str:
    texts = [text for block in result.get("content") or () if isinstance(text := _content(block), str) and text]
    structured = result.get("structuredContent")
    return "\n".join(texts) or (jsondata.dumps(structured) if structured else "the tool failed and did not say why")


def _content(block: Json) -> Any:
    """The text of a text block. An image, a resource or a link stays the object that it is."""
    return block.get("text", "") if block.get("type") == "text" else block


def _holds_data(value: Any) -> bool:
    return any(map(_holds_data, value)) if isinstance(value, list) else value != {}
