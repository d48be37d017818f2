"""The value of a tool's result. Servers give it as structured content, as JSON inside text, or as plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...plan.checked import CheckedTool
from ...util import jsondata
from ...util.jsondata import Json

_DATA = re.compile(r"""(?:\A\s*|^[ \t]*)(?:\{|\[\s*(?:[-\[\]{"]|\d+\s*[],.]|true|false|null|$))""", re.MULTILINE)
"""The start of a JSON object or list, at the start of a line. A notice such as `[20 more omitted]` is none."""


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
    parsed = [jsondata.parsed_result(block) for block in blocks]
    # `42` and `null` may as well be text, so they are JSON only where `returns` says so.
    likely = [new if isinstance(new, dict | list) else old for old, new in zip(blocks, parsed, strict=True)]
    if len(blocks) == 1:
        yield from (likely[0], blocks[0], parsed[0])
        if isinstance(parsed[0], dict):  # Python servers send a list as one block for each item.
            yield parsed
        elif structured is None and parsed[0] is not None and not _DATA.match(blocks[0]):
            yield from (blocks, parsed)
    elif blocks:
        yield from (likely, blocks, parsed)
        if all(isinstance(block, str) for block in blocks):
            yield "\n".join(blocks)
    elif structured is None:
        yield from (None, [])
    if all(isinstance(block, str) for block in blocks):
        yield from _without_notices([part for block in blocks for part in _split_off_notice(block)])


def _split_off_notice(text: str) -> list[str]:
    """Text in which JSON has lines of its own, as the JSON and the prose or code fence around it."""
    with suppress(ValueError, RecursionError):
        if found := _DATA.search(text):
            start = len(text) - len(text[found.start() :].lstrip())
            end = json.JSONDecoder().raw_decode(text, start)[1]
            if re.match(r"[ \t\r]*(\n|\Z)", text[end:]):
                return [part for part in (text[:start], text[start:end], text[end:]) if part.strip()]
    return [text]


def _without_notices(texts: list[str]) -> Iterator[Any]:
    """The JSON among texts, if the others are prose. Text that might be more data is never left out."""
    parsed = [jsondata.parsed_result(text) for text in texts]
    notices = [each for each in parsed if isinstance(each, str)]
    data = [each for each in parsed if not isinstance(each, str)]
    if notices and data and not any(map(_DATA.search, notices)):
        if len(data) == 1:
            yield data[0]
        if all(isinstance(each, dict) for each in data):
            yield data


def error_text(result: Json) -> str:
    texts = [text for block in result.get("content") or () if isinstance(text := _content(block), str) and text]
    structured = result.get("structuredContent")
    return "\n".join(texts) or (jsondata.dumps(structured) if structured else "the tool failed and did not say why")


def _content(block: Json) -> Any:
    """The text of a text block. An image, a resource or a link stays the object that it is."""
    return block.get("text", "") if block.get("type") == "text" else block


def _holds_data(value: Any) -> bool:
    return any(map(_holds_data, value)) if isinstance(value, list) else value != {}
