"""False versions of an output. Their number grows with the output's fields, and not with its rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

from msgspec import Struct

from ...schema.types import ANY, Type
from ...util.jsondata import KeyPath, canonical, dotted, show

_PAIRED = 8
_ABSENT = object()
_SAMPLES: dict[str, Any] = {
    "string": "invented",
    "integer": 1,
    "number": 1.5,
    "boolean": True,
    "date": "2001-02-03",
    "datetime": "2001-02-03T04:05:06Z",
}


class Alteration(Struct, frozen=True):
    kind: str
    path: KeyPath
    value: Any
    told: str


class Lie(Struct, frozen=True):
    kind: str
    paths: tuple[KeyPath, ...]
    output: Any
    told: str


def lies(output: Any, type: Type) -> Iterator[Lie]:
    for changes in _changes(output, type, ()):
        changed = output
        for change in changes:
            changed = replaced(changed, change.path, change.value)
        told = ", and ".join(f"`{dotted(('output', *each.path))}` {each.told}" for each in changes)
        yield Lie(changes[0].kind, tuple(each.path for each in changes), changed, told)


def replaced(value: Any, path: KeyPath, new: Any) -> Any:
    """A copy with `new` at a path."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]] if path[1:] else None, path[1:], new)
    if copy[path[0]] is _ABSENT:
        del copy[path[0]]
    return copy


def _set(kind: str, path: KeyPath, old: Any, new: Any) -> Alteration:
    return Alteration(kind, path, new, f"is {show(new, 60)} in place of {show(old, 60)}")


def _changes(value: Any, type: Type, path: KeyPath) -> Iterator[tuple[Alteration, ...]]:
    if isinstance(value, dict):
        yield from _of_object(value, type, path)
    elif isinstance(value, list):
        yield from _of_list(value, type, path)
    else:
        yield from ((_set("change", path, value, other),) for other in others(value, type))
    if value is not None and "null" in type.kinds:
        yield (_set("drop", path, value, None),)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def others(value: Any, type: Type) -> list[Any]:
    """Other values of the same type, the most alike first."""
    if isinstance(value, bool):
        return [not value]
    if type.choices:
        return sorted(type.choices - {value}, key=str)[:_PAIRED]
    if value is None:
        return [sample(type)]
    if is_number(value):
        cents = [round(value + step, 10) for step in (0.01, -0.01)] if type.may_be("number") else []
        return [value + 1, value - 1, *cents, value * 2 + 10]
    # One of these should still fit a pattern or a format.
    digits = list(re.finditer("[0-9]", value))
    bumped = [f"{value[: at.start()]}{2 if at[0] == '1' else 1}{value[at.end() :]}" for at in digits[-1:] + digits[:1]]
    return list(dict.fromkeys([*bumped, f"x{value}", f"{value}x", value[:-1]]))


def sample(type: Type) -> Any:
    """An invented value of a type."""
    if type.choices:
        return min(type.choices, key=str)
    if "object" in type.kinds:
        return {name: sample(field) for name, field in (type.fields or {}).items()}
    if "list" in type.kinds:
        return []
    return next((value for kind, value in _SAMPLES.items() if type.may_be(kind)), None)


def emptied(value: Any, type: Type) -> Any:
    """The value that says "nothing was found": no rows, zero, false, or null where that is allowed."""
    if "null" in type.kinds and not type.loose:
        return None
    if isinstance(value, dict):
        is_map = type.rest and not type.fields and not type.loose
        return {} if is_map else {key: emptied(inner, type.field(key) or ANY) for key, inner in value.items()}
    return value if isinstance(value, str | None) else value.__class__()


def _of_object(value: dict[str, Any], type: Type, path: KeyPath) -> Iterator[tuple[Alteration, ...]]:
    fields = type.fields or {}
    keys = [key for key in value if key in fields] + spread([key for key in value if key not in fields])
    for key in keys:
        yield from _changes(value[key], fields.get(key) or type.rest or ANY, (*path, key))
        if value[key] is not None:
            yield (Alteration("drop", (*path, key), _ABSENT, "is left out"),)
    for key in [*(key for key in fields if key not in value), *(["invented"] if type.rest else [])]:
        yield (Alteration("invent", (*path, key), sample(fields.get(key) or type.rest or ANY), "is made up"),)
    yield from _together({key: value[key] for key in keys}, path)


def _together(value: dict[str, Any], path: KeyPath) -> Iterator[tuple[Alteration, ...]]:
    """Two changes that agree with each other, which a rule that only ties one field to another would believe."""
    numbers = [key for key in value if is_number(value[key])][:_PAIRED]
    lists = [key for key in value if isinstance(value[key], list)][:_PAIRED]
    texts = [key for key in value if isinstance(value[key], str)][:_PAIRED]

    def moved(key: str, step: int) -> Alteration:
        return _set("change", (*path, key), value[key], value[key] + step)

    def shortened(key: str) -> Alteration:
        return Alteration("drop", (*path, key), value[key][:-1], "loses its last row")

    for a, b in combinations(numbers, 2):
        yield from ((moved(a, first), moved(b, second)) for first in (1, -1) for second in (1, -1))
    for a, b in (*combinations(numbers, 2), *combinations(texts, 2)):
        yield _set("swap", (*path, a), value[a], value[b]), _set("swap", (*path, b), value[b], value[a])
    for a in (key for key in lists if value[key]):
        yield from ((shortened(a), moved(b, -1)) for b in numbers)
        yield from ((shortened(a), moved(b, -1), moved(c, 1)) for b, c in permutations(numbers[:4], 2))
        for b in (key for key in lists if key != a):
            yield shortened(a), Alteration("swap", (*path, b), [*value[b], value[a][-1]], "gains it")


def spread(items: list[Any]) -> list[Any]:
    """The first, the middle and the last."""
    return [items[index] for index in sorted({0, len(items) // 2, len(items) - 1})] if items else []


def _of_list(rows: list[Any], type: Type, path: KeyPath) -> Iterator[tuple[Alteration, ...]]:
    item = type.item or ANY
    for index in spread(list(range(len(rows)))):
        yield (Alteration("drop", path, rows[:index] + rows[index + 1 :], f"loses {show(rows[index], 60)}"),)
        yield (Alteration("duplicate", path, [*rows, rows[index]], f"has {show(rows[index], 60)} twice"),)
        yield from _changes(rows[index], item, (*path, index))
    if len(rows) > 1:
        yield (Alteration("drop", path, [], "loses all its rows"),)
    for row in [sample(item), *(_disguised(each, item) for each in rows[:1])]:
        yield (Alteration("invent", path, [*rows, row], f"gains {show(row, 60)}"),)
    if rows and all(isinstance(row, dict) for row in rows):
        yield from _swaps(rows, path)


def _disguised(row: Any, type: Type) -> Any:
    """A copy of a real row under other names."""
    if isinstance(row, dict):
        return {key: _disguised(value, (type.fields or {}).get(key, ANY)) for key, value in row.items()}
    if isinstance(row, str) and not type.choices:
        return next(other for other in others(row, type) if other != row)
    return row


def _swaps(rows: list[dict[str, Any]], path: KeyPath) -> Iterator[tuple[Alteration, ...]]:
    first = rows[0]
    for key in list(first)[: 4 * _PAIRED]:
        index = next((index for index, row in enumerate(rows) if row.get(key, first[key]) != first[key]), 0)
        other = rows[index]
        swapped = [first | {key: other[key]}, other | {key: first[key]}]
        if Counter(map(canonical, swapped)) != Counter(map(canonical, [first, other])):  # A new order is no lie.
            yield (
                _set("swap", (*path, 0, key), first[key], other[key]),
                _set("swap", (*path, index, key), other[key], first[key]),
            )
