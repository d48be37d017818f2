"""What the functions of the rule language do at run time. `functions.py` names and types them."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from functools import reduce
from typing import Any

from ..schema.validate import matcher
from ..util.jsondata import show
from .values import EvaluationError, Keyer, Table, day, instant, kind_of, nearly, rounded

_MOST_NEAR_MISSES = 32


def key_set(key: Keyer, values: Iterable[Any]) -> set[Any]:
    return set(map(key, values))


def difference(key: Keyer, left: Sequence[Any], right: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The values that only the left list has, and those that only the right has, counting duplicates."""
    left_keys, right_keys = list(map(key, left)), list(map(key, right))
    if left_keys == right_keys:
        return [], []
    only_left, only_right = _surplus(left, left_keys, right_keys), _surplus(right, right_keys, left_keys)
    if len(only_left) == len(only_right) <= _MOST_NEAR_MISSES:
        for value in list(only_left):
            twin = next((index for index, other in enumerate(only_right) if nearly(value, other)), None)
            if twin is not None:
                del only_right[twin]
                only_left.remove(value)
    return only_left, only_right


def _surplus(values: Sequence[Any], keys: list[Any], others: list[Any]) -> list[Any]:
    unmatched = Counter(others)
    surplus = []
    for value, key in zip(values, keys, strict=True):
        if unmatched.get(key):
            unmatched[key] -= 1
        else:
            surplus.append(value)
    return surplus


def finite(number: float) -> float:
    if not math.isfinite(number):
        raise EvaluationError("a number is out of range")
    return number


def total(values: Iterable[float]) -> float:
    # Left to right, as JavaScript adds. Python's own `sum` compensates in some versions and not in others.
    return finite(reduce(operator.add, values, 0))


def round_half_up(value: float, digits: int = 0) -> float:
    """Step by step as JavaScript does it, so that 1.005, which is stored as a little less, gives 1 in both."""
    if type(value) is int and digits >= 0:
        return value
    scale = 10.0 ** max(-20, min(digits, 20))
    low = math.floor(value * scale)
    result = (low + (value * scale - low >= 0.5)) / scale
    return result if digits > 0 else round(result)


def truths(values: Iterable[Any]) -> Iterable[bool]:
    for value in values:
        if type(value) is not bool:
            raise EvaluationError(f"expected true or false, found {kind_of(value)}")
        yield value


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
    if not all(nearly(values[0], other) for other in values[1:]):
        raise EvaluationError(f"the key {show(name)} has different values: {show(values)}")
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
        raise EvaluationError(f"{show(text)} is not a number")
    return int(text) if text.lstrip("+-").isdigit() else finite(float(text))


def as_string(value: str | float) -> str:
    number = rounded(value)
    return str(int(number) if type(number) is float and number.is_integer() else number)


def as_date(text: str) -> date:
    if len(text) > len("2027-01-31"):
        instant(text)
    return day(text[:10])


def days_between(start: str, end: str) -> float:
    if len(start) == len("2027-01-31"):
        return (day(end) - day(start)).days
    return (instant(end) - instant(start)) / timedelta(days=1)
