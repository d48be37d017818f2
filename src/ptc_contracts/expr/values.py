"""What it means for two values to be equal.

Each value has a key: a hashable form that is equal exactly when the values are. The static type decides how the key
is made, because a datetime is a string at run time.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from enum import Enum
from typing import Any

from ..schema.types import Type
from ..util.jsondata import dumps, show
from .arithmetic import Exact
from .tolerance import rounded

Keyer = Callable[[Any], Any]
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")
_LONGEST_LABEL = 60
_KINDS = (
    (dict, "an object"),
    (str, "a string"),
    (bool, "a boolean"),
    ((int, float), "a number"),
    ((list, tuple), "a list"),
)


class Truth(Enum):
    """The key of a boolean that may meet a number, since Python calls `True` and 1 equal."""

    FALSE = "false"
    TRUE = "true"


class EvaluationError(Exception):
    """An expression has no value for this data."""


class ObjectKey(frozenset[tuple[Any, Any]]):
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


def plain(value: Any) -> Any:
    """A value as JSON holds it. The key of a map becomes text."""
    if type(value) is Exact:
        return float(value)
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {name if isinstance(name, str) else dumps(plain(name)): plain(item) for name, item in value.items()}
    return value


def shown(value: Any, width: int = 200) -> str:
    """A value for a one-line message."""
    return show(plain(value), width)


def without_prose(value: Any, *, every_text: bool = False) -> Any:
    """A value in which each sentence is replaced by its length. An id or a short name stays, unless `every_text`.

    Messages reach logs and progress updates, which must not carry words that the guard has rejected.
    """
    if isinstance(value, str) and (every_text or len(value) > _LONGEST_LABEL or len(value.split()) > 2):
        return f"<a text of {len(value)} characters>"
    if isinstance(value, (list, tuple)):
        return [without_prose(item, every_text=every_text) for item in value]
    if isinstance(value, dict):
        return {name: without_prose(item, every_text=every_text) for name, item in plain(value).items()}
    return value


def named(value: Any) -> str:
    """A value for an error message, where it is not known who wrote it."""
    return shown(without_prose(value))


def instant(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise EvaluationError(f"{named(text)} is not a datetime with an offset, such as 2027-01-31T09:00:00Z")


def day(text: str) -> date:
    try:
        if (found := date.fromisoformat(text)).isoformat() == text:
            return found
    except ValueError:
        pass
    raise EvaluationError(f"{named(text)} is not a date, such as 2027-01-31")


def _untyped(value: Any) -> Any:
    kind = type(value)
    if kind is str or kind is int:
        return value
    if kind is bool:
        return Truth.TRUE if value else Truth.FALSE
    if isinstance(value, dict):
        return ObjectKey((_untyped(name), _untyped(item)) for name, item in value.items() if item is not None)
    return tuple(map(_untyped, value)) if kind is list or kind is tuple else rounded(value)


def keyer(type: Type, *, ordered: bool = False) -> Keyer:
    """How to make keys for one type. With `ordered`, text that should be a date or datetime must be one."""
    kinds = type.kinds - {"null"}
    dated = ordered and "date" in kinds and len(kinds) > 1
    if ordered and kinds == {"string"}:
        return _in_javascript_order
    if kinds and not dated and (kinds <= {"string", "date", "integer"} or kinds == {"boolean"}):
        return itself
    if kinds == {"number"}:
        return rounded
    on_text: Keyer = itself
    if "datetime" in kinds:
        on_text = _instant_key(ordered)
    elif ordered:
        on_text = (lambda text: day(text).isoformat()) if dated else _in_javascript_order
    on_list = _list_key(type, ordered) if type.item else _untyped
    on_object = _object_key(type) if "object" in kinds else _untyped

    def key(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return on_list(value)
        if isinstance(value, str):
            return on_text(value)
        return on_object(value) if isinstance(value, dict) else _untyped(value)

    return key


def _in_javascript_order(text: Any) -> Any:
    """JavaScript orders text by UTF-16 code units, so it puts an emoji before a fullwidth letter. Python does not."""
    if type(text) is not str or text.isascii():
        return text
    return _BEYOND_16_BITS.sub(_surrogates, text)


def _surrogates(character: re.Match[str]) -> str:
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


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
    by_name = {} if open_type else {name: keyer(field) for name, field in (type.fields or {}).items()}
    name_key = keyer(type.key) if type.key else itself

    # An absent field reads as null, so the two are equal.
    def key(value: dict[Any, Any]) -> ObjectKey:
        return ObjectKey([(k, by_name.get(k, rest)(v)) for k, v in value.items() if v is not None])

    def map_key(value: dict[Any, Any]) -> ObjectKey:
        pairs = [(name_key(k), rest(v)) for k, v in value.items() if v is not None]
        return ObjectKey([*pairs, (None, len(pairs))])  # One instant may stand twice, in two spellings.

    return key if name_key is itself else map_key


def equal_keys(a: Any, b: Any) -> bool:
    """`==` on two keys, which alone would miss a `NumberRange` inside an object."""
    if a == b:
        return True
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(equal_keys, a, b))
    if type(a) is ObjectKey and type(b) is ObjectKey and len(a) == len(b):
        ours, theirs = dict(a - b), dict(b - a)
        if ours.keys() == theirs.keys() and len(ours) == len(a - b):
            return all(equal_keys(key, theirs[name]) for name, key in ours.items())
    return False


def equal(a: Any, b: Any) -> bool:
    """Whether two values of unknown type are equal."""
    return equal_keys(_untyped(a), _untyped(b))


def kind_of(value: Any) -> str:
    return next((name for classes, name in _KINDS if isinstance(value, classes)), "null")
