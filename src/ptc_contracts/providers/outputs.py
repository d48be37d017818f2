"""Finding a direct stage's output in the model's final message."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ..events import Answer, ModelResponded, RequestFailed
from ..plan.checked import CheckedStage

_TAGGED = re.compile(r"<output>(.*)</output>", re.DOTALL | re.IGNORECASE)
_CODE_BLOCK = re.compile(r"^```(?:json)?[ \t]*\r?\n(.*?)\n[ \t]*```", re.DOTALL | re.MULTILINE | re.IGNORECASE)


def answer_in(text: str, stage: CheckedStage) -> str:
    """With no schema to hold it, a model often puts its output in a code block or between `<output>` tags."""
    if not stage.asked or stage.is_program:
        return text
    if tagged := _TAGGED.fullmatch(text.strip()):
        return tagged[1]
    if text.count("\n```") <= 2:
        blocks = _CODE_BLOCK.findall(text)
        return str(blocks[0]) if len(blocks) == 1 else text
    return text


def with_bare_answers(event: ModelResponded | RequestFailed, stage: CheckedStage) -> ModelResponded | RequestFailed:
    """The event, with `answer_in` applied to each of its messages."""
    if isinstance(event, RequestFailed):
        return event
    items = [
        replace(item, text=answer_in(item.text, stage)) if isinstance(item, Answer) else item for item in event.items
    ]
    return replace(event, items=items)
