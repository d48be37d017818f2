"""What the functions of the rule language do at run time. `functions.py` names and types them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from ..schema.validate import matcher
from . import arithmetic
from .lookup import KeyIndex, unpaired
from .tolerance import rounded
from .values import EvaluationError, Keyer, Table, day, equal, instant, kind_of, named, plain

if TYPE_CHECKING:
    from .grounding import Sources


def key_set(key: Keyer, values: Iterable[Any]) -> KeyIndex:
    return KeyIndex(map(key, values))


def difference(key: Keyer, left: Sequence[Any], right: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The values that only the left list has, and those that only the right has, counting duplicates."""
    left_keys, right_keys = list(map(key, left)), list(map(key, right))
    only_left, only_right = unpaired(left_keys, right_keys)
    return [left[position] for position in only_left], [right[position] for position in only_right]


def sources(values: Any) -> Sources:
    from .grounding import Sources  # Slow to import, and few contracts need it to compile.

    return Sources(plain(values))


def close(a: float, b: float, tolerance: float = 1e-9) -> bool:
    return bool(rounded(arithmetic.absolute(arithmetic.subtract(a, b))) <= rounded(tolerance))


def truths(values: Iterable[Any]) -> Iterable[bool]:
    for value in values:
        if type(value) is not bool:
            raise EvaluationError(f"expected true or false, found {kind_of(value)}")
        yield value


def last(values: Sequence[Any], *default: Any) -> Any:
    if not values and not default:
        raise EvaluationError("`last` was given an empty list")
    return (values or default)[-1]


def unique(key: Keyer, values: Sequence[Any]) -> list[Any]:
    first: dict[Any, Any] = {}
    for value in values:
        first.setdefault(key(value), value)
    return list(first.values())


def group(key: Keyer, pairs: Iterable[Any], reduced: Callable[..., Any] | None = None, absent: Any = None) -> Table:
    table = Table(absent)
    for name, value in map(sequence, pairs):
        table.originals.setdefault(found := key(name), name)
        table.setdefault(found, []).append(value)
    if reduced:
        table.update([(found, reduced(name, table[found])) for found, name in table.originals.items()])
    return table


def the_one(name: Any, values: list[Any]) -> Any:
    if not all(equal(values[0], other) for other in values[1:]):
        raise EvaluationError(f"the key {named(name)} has different values: {named(values)}")
    return values[0]


def as_datetime(text: str) -> str:
    instant(text)
    return text


def sequence(value: Any) -> Sequence[Any]:
    if type(value) is not list and type(value) is not tuple:
        raise EvaluationError(f"expected a list, found {kind_of(value)}")
    return value


def as_number(text: str) -> float:
    if not matcher(r"[+-]?[0-9]{1,99}(\.[0-9]+)?([eE][+-]?[0-9]+)?")(text):
        raise EvaluationError(f"{named(text)} is not a number")
    if not math.isfinite(float(text)):
        raise OverflowError
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def as_string(value: str | float) -> str:
    number = rounded(plain(value))
    return str(int(number) if type(number) is float and number.is_integer() else number)


def as_date(text: str) -> date:
    if len(text) > len("2027-01-31"):
        instant(text)
    return day(text[:10])


def days_between(start: str, end: str) -> float:
    if len(start) == len("2027-01-31"):
        return (day(end) - day(start)).days
    return _elapsed(start, end, timedelta(days=1))


def hours_between(start: str, end: str) -> float:
    return _elapsed(start, end, timedelta(hours=1))


def _elapsed(start: str, end: str, unit: timedelta) -> float:
    tick = timedelta.resolution
    return arithmetic.divide((instant(end) - instant(start)) // tick, unit // tick)
