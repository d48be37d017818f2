"""What it means for two values to be equal.

Each value has a key: a hashable form that is equal exactly when the values are. The static type decides how the key
is made, because a datetime is a string at run time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime
from typing import Any

from ..schema.types import Type
from ..util.jsondata import show

Keyer = Callable[[Any], Any]
_TRUE, _FALSE = object(), object()


class EvaluationError(Exception):
    """An expression has no value for this data."""


class _Fields(frozenset[tuple[Any, Any]]):
    """The key of an object. Unlike a set, it has no order."""

    def __lt__(self, other: object) -> bool:
        raise EvaluationError("objects have no order")

    __le__ = __gt__ = __ge__ = __lt__


class Table(dict[Any, Any]):
    """A map that a rule has built. It is looked up by key, and shows each key as the value that first had it."""

    def __init__(self, absent: Any = None) -> None:
        self.originals: dict[Any, Any] = {}
        self._absent = absent

    def __missing__(self, key: Any) -> Any:
        if self._absent is None:
            raise KeyError(key)
        return self._absent

    def items(self) -> Any:
        return zip(self.originals.values(), self.values(), strict=True)


def itself(value: Any) -> Any:
    return value


def rounded(number: Any) -> Any:
    """A fraction to 12 significant digits, but never coarser than a thousandth."""
    if type(number) is not float:
        return number
    return float(f"{number:.12g}") if abs(number) < 1e9 else round(number, 3)


def near(key: Any, value: Any) -> Collection[Any]:
    """The keys of all that is `nearly` equal to a value with this key."""
    if type(value) is not float:
        return (key,)
    hair = min(1e-3, 2e-13 * abs(value))
    return {key, rounded(value - hair), rounded(value + hair)}


def instant(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise EvaluationError(f"{show(text)} is not a datetime with an offset, such as 2027-01-31T09:00:00Z")


def day(text: str) -> date:
    try:
        if (found := date.fromisoformat(text)).isoformat() == text:
            return found
    except ValueError:
        pass
    raise EvaluationError(f"{show(text)} is not a date, such as 2027-01-31")


def _untyped(value: Any) -> Any:
    kind = type(value)
    if kind is str or kind is int:
        return value
    if kind is bool:
        return _TRUE if value else _FALSE
    if isinstance(value, dict):
        return _Fields((_untyped(name), _untyped(item)) for name, item in value.items() if item is not None)
    return tuple(map(_untyped, value)) if kind is list or kind is tuple else rounded(value)


def keyer(type: Type, *, ordered: bool = False) -> Keyer:
    """How to make keys for one type. With `ordered`, text that should be a date or datetime must be one."""
    kinds = type.kinds - {"null"}
    dated = ordered and "date" in kinds and len(kinds) > 1
    if kinds and not dated and (kinds <= {"string", "date", "integer"} or kinds == {"boolean"}):
        return itself
    if kinds == {"number"}:
        return rounded
    on_text = _instant_key(ordered) if "datetime" in kinds else (lambda v: day(v).isoformat()) if dated else itself
    on_list = _list_key(type, ordered) if type.item else _untyped
    on_object = _object_key(type) if "object" in kinds else _untyped

    def key(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return on_list(value)
        if isinstance(value, str):
            return on_text(value)
        return on_object(value) if isinstance(value, dict) else _untyped(value)

    return key


def _instant_key(ordered: bool) -> Keyer:
    def key(text: str) -> str:
        try:
            return instant(text).isoformat(timespec="microseconds")
        except EvaluationError:
            if ordered:
                raise
            return text

    return key


def _list_key(type: Type, ordered: bool) -> Keyer:
    if type.parts and not type.loose:
        parts = [keyer(part, ordered=ordered) for part in type.parts]
        if all(part is itself for part in parts):
            return tuple
        return lambda values: tuple([part(value) for part, value in zip(parts, values, strict=True)])
    item = keyer(type.element(), ordered=ordered)
    return tuple if item is itself else lambda values: tuple(map(item, values))


def _object_key(type: Type) -> Keyer:
    open_type = type.any_field() if type.rest or type.loose else None
    rest = keyer(open_type) if open_type else _untyped
    named = {} if open_type else {name: keyer(field) for name, field in (type.fields or {}).items()}
    name_key = keyer(type.key) if type.key else itself

    # An absent field reads as null, so the two are equal.
    def key(value: dict[Any, Any]) -> _Fields:
        return _Fields([(k, named.get(k, rest)(v)) for k, v in value.items() if v is not None])

    def map_key(value: dict[Any, Any]) -> _Fields:
        pairs = [(name_key(k), rest(v)) for k, v in value.items() if v is not None]
        return _Fields([*pairs, (None, len(pairs))])  # One instant may stand twice, in two spellings.

    return key if name_key is itself else map_key


def nearly(a: Any, b: Any) -> bool:
    """Equality for fractions that lie a hair apart, on either side of a rounding step, and so have different keys."""
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(nearly, a, b))
    if type(a) is float and type(b) is float:
        return rounded(a) == rounded(b) or (abs(a - b) < 1e-3 and math.isclose(a, b, rel_tol=1e-13))
    return bool(_untyped(a) == _untyped(b))


def kind_of(value: Any) -> str:
    if isinstance(value, dict):
        return "an object"
    names = {str: "a string", bool: "a boolean", int: "a number", float: "a number", list: "a list", tuple: "a list"}
    return names.get(type(value), "null")
