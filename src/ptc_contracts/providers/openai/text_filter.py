"""Withholding the Responses API's unchecked messages from an application."""

from __future__ import annotations

from typing import Any

from ...util.jsondata import Json
from ..bodies import as_json
from ..request_fields import as_mapping
from ..watching import Deliverable, TextFilter
from . import wire

_TEXT_EVENTS = ("response.output_text.", "response.content_part.")


class ResponsesTextFilter(TextFilter):
    def __init__(self) -> None:
        self._withheld: dict[str, Json] = {}

    def why_unguarded(self, request: Json) -> str | None:
        return "a background response" if request.get("background") else None

    def wants_json(self, request: Json) -> bool:
        return as_mapping(as_mapping(request.get("text")).get("format")).get("type") not in (None, "text")

    def filter_response(self, response: Any, deliverable: Deliverable) -> None:
        items = getattr(response, "output", None) or ()
        replaced = _replaced_id([as_json(each) for each in items if _is_message(each)], deliverable)
        for item in items:
            self._filter_item(item, deliverable, replaced)

    def _filter_item(self, item: Any, deliverable: Deliverable, replaced: str | None) -> None:
        if not _is_message(item) or not item.content or _is_checked(as_json(item), deliverable):
            return
        if item.id == replaced:
            item.content = item.content[:1]
            _replace_text(item.content[0], deliverable.replacement)
        else:
            self._withheld.setdefault(item.id, as_json(item))
            item.content = []

    def filter_stream(self, events: list[Any], body: Json, deliverable: Deliverable) -> list[Any]:
        messages = [item for item in body["output"] if wire.kind_of(item) == "message"]
        shown = {item.get("id") for item in messages if _is_checked(item, deliverable)}
        replaced = _replaced_id(messages, deliverable)
        for event in reversed(events):  # The last event has each item in its final form.
            for item in (
                *(getattr(getattr(event, "response", None), "output", None) or ()),
                getattr(event, "item", None),
            ):
                self._filter_item(item, deliverable, replaced)
        kept, replaced_kinds = [], set()
        for event in events:
            kind, item_id = str(event.type), getattr(event, "item_id", "")
            if not kind.startswith(_TEXT_EVENTS) or item_id in shown:
                kept.append(event)
            elif item_id == replaced and kind not in replaced_kinds and "annotation" not in kind:
                replaced_kinds.add(kind)  # One event of each kind carries the whole replacement.
                text = "" if kind.endswith(".added") else deliverable.replacement
                _replace_text(getattr(event, "part", event), text, "delta" if kind.endswith(".delta") else "text")
                kept.append(event)
        return kept

    def restored(self, request: Json) -> Json:
        items = request.get("input")
        if not self._withheld or not isinstance(items, list):
            return request
        ids = (item.get("id") if isinstance(item, dict) else getattr(item, "id", None) for item in items)
        return request | {"input": [self._withheld.get(str(id), item) for id, item in zip(ids, items, strict=True)]}


def _is_message(item: Any) -> bool:
    return getattr(item, "type", None) == "message"


def _is_checked(message: Json, deliverable: Deliverable) -> bool:
    return any(each in deliverable.answers for each in wire.read_items([message]))


def _replaced_id(messages: list[Json], deliverable: Deliverable) -> str | None:
    return messages[-1].get("id") if messages and deliverable.replacement is not None else None


def _replace_text(holder: Any, text: str | None, field: str = "text") -> None:
    setattr(holder, field, text)
    for name in ("annotations", "logprobs"):
        if getattr(holder, name, None):
            setattr(holder, name, [])
