"""The events of a streamed response, read into its final body."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ...util.jsondata import Json
from .. import failures

FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
WANTED_EVENTS = re.compile(rb'response\.(?:output_item|c[or]|incomplete|failed)|"error"')
"""Matches at least the events that `StreamReader` uses. The others are most of a stream, and need not be parsed."""


class StreamReader:
    """Finds the one final body in the events of a response. No item that the stream finished is lost."""

    def __init__(self) -> None:
        self.began = False
        self._added: dict[Any, Any] = {}
        self._done: dict[Any, Any] = {}

    def read(self, event: Any) -> Json | None:
        if not isinstance(event, dict):
            return None
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._done[_place(event)] = event.get("item")
        elif kind == "response.output_item.added":
            self._added[_place(event)] = event.get("item")
        elif kind in FINAL_EVENTS:
            body = event.get("response")
            return self._completed({"status": kind.removeprefix("response.")} | (body if type(body) is dict else {}))
        elif kind == "error" or (kind is None and event.get("error")):
            beside = {key: event[key] for key in ("status", "headers") if key in event}
            return {"error": failures.error_of(event), **beside} | ({"output": self._items} if self.began else {})
        self.began = self.began or str(kind).startswith("response.")
        return None

    def unfinished(self, why: str) -> Json:
        """The body of a response whose last event never came."""
        return failures.interrupted(why) | {"output": self._items}

    @property
    def _items(self) -> list[Any]:
        numbered = all(type(place) is int for place in self._done)
        return [self._done[place] for place in (sorted(self._done) if numbered else self._done)]

    def _completed(self, body: Json) -> Json:
        """Some gateways leave some or all of the items out of the last event."""
        final = body["output"] if isinstance(body.get("output"), list) else []
        output = _merged(self._items, final)
        if body["status"] == "completed" and self._added.keys() - self._done.keys():
            known = set(map(_identity, output))
            for place, item in self._added.items():  # An `added` event holds only a placeholder.
                if place not in self._done and _identity(item)[1] and _identity(item) not in known:
                    why = f"the stream began a `{item.get('type')}` item and never finished it"
                    return failures.interrupted(why) | {"output": output}
        return body | {"output": output}


def assemble(events: Iterable[Any], why_cut_off: str) -> Json:
    reader = StreamReader()
    return next(filter(None, map(reader.read, events)), None) or reader.unfinished(why_cut_off)


def _place(event: Json) -> Any:
    index = event.get("output_index")
    return index if type(index) is int else _identity(event.get("item"))


def _identity(item: Any) -> tuple[str, str | None]:
    """What tells an item from the others of its response. Some gateways give it a new `id` in each event."""
    if not isinstance(item, dict):
        return "", None
    kind = str(item.get("type"))
    name = None if kind in ("message", "reasoning") else item.get("call_id") or item.get("id")
    return kind, str(name) if name else None


def _merged(streamed: list[Any], final: list[Any]) -> list[Any]:
    """The items of both lists, once each. Those without a name are paired by their order among their type."""
    if streamed == final:
        return final
    unpaired: dict[tuple[str, str | None], list[int]] = {}
    for index in reversed(range(len(final))):
        unpaired.setdefault(_identity(final[index]), []).append(index)
    twins = [indexes.pop() if (indexes := unpaired.get(_identity(item))) else None for item in streamed]
    if None in twins:  # The stream's own copies are whole, and stand in the right order.
        return [*streamed, *(final[index] for index in sorted(chain.from_iterable(unpaired.values())))]
    merged = list(final)
    for item, twin in zip(streamed, twins, strict=True):
        if twin is not None and isinstance(item, dict) and isinstance(last := final[twin], dict):
            merged[twin] = last | {name: value for name, value in item.items() if value and not last.get(name)}
    return merged
