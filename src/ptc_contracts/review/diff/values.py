"""Comparing plain settings and signatures."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from msgspec import Struct

from ...util.jsondata import Json, canonical, dumps
from .change import Change, Kind, verb
from .schemas import Way, differences

Judge = Callable[[str, Any, Any], Iterator[Change]]
"""Takes a place and two values that differ."""


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def settings(
    place: str, old: Struct, new: Struct, judges: Mapping[str, Judge], skip: Collection[str] = ()
) -> Iterator[Change]:
    """Every field that is not judged elsewhere. One that has no judge widens."""
    for key in old.__struct_fields__:
        if key not in skip and canonical(getattr(old, key)) != canonical(getattr(new, key)):
            yield from judges.get(key, doubtful)(f"{place}.{key}".lstrip("."), getattr(old, key), getattr(new, key))


def entries(judges: Mapping[str, Judge], others: Judge) -> Judge:
    """A judge that compares a mapping key by key."""

    def judge(place: str, old: Json, new: Json) -> Iterator[Change]:
        for key in {**old, **new}:
            if canonical(old.get(key)) != canonical(new.get(key)):
                yield from judges.get(key, others)(f"{place}.{key}", old.get(key), new.get(key))

    return judge


def always(kind: Kind, note: str = "") -> Judge:
    def judge(place: str, old: Any, new: Any) -> Iterator[Change]:
        yield Change(kind, place, verb(_text(old), _text(new)) + (note and f"; {note}"), _text(old), _text(new))

    return judge


doubtful = always("widens")


def wording(place: str, old: Any, new: Any) -> Iterator[Change]:
    if not (isinstance(old, str) and isinstance(new, str) and old.split() == new.split()):
        yield from always("wording")(place, old, new)


def limit(place: str, old: Any, new: Any) -> Iterator[Change]:
    """None is no limit."""
    before, after = (math.inf if each is None else each for each in (old, new))
    if not isinstance(before, int | float) or not isinstance(after, int | float):
        yield from doubtful(place, old, new)
    elif after > before:
        yield Change("widens", place, "limit removed" if new is None else "raised", _text(old), _text(new))
    elif after < before:
        yield Change("narrows", place, "limit added" if old is None else "lowered", _text(old), _text(new))


def permission(meaning: str) -> Judge:
    """A judge of a flag that is off by default."""

    def judge(place: str, old: Any, new: Any) -> Iterator[Change]:
        if bool(old) != bool(new):
            yield Change("widens", place, f"turned on: {meaning}") if new else Change("narrows", place, "turned off")

    return judge


def signature(kinds: Mapping[Way, Kind], *, from_model: bool) -> Judge:
    """A judge of a schema. A way of changing that `kinds` leaves out breaks."""

    def judge(place: str, old: Json | None, new: Json | None) -> Iterator[Change]:
        if old is None or new is None:
            yield Change("breaks", place, verb(old, new))
            return
        for each in differences(old, new, from_model=from_model):
            kind = "wording" if each.way == "wording" else kinds.get(each.way, "breaks")
            yield Change(kind, place + each.path, each.message, each.old, each.new)

    return judge


from_host = signature({"looser": "widens", "optional": "widens", "extended": "widens"}, from_model=False)
"""The input, the context and a handler's result: whoever supplies the value breaks if less is taken."""
arguments = signature({"looser": "widens", "tighter": "narrows"}, from_model=True)
output = signature({"tighter": "narrows"}, from_model=True)
