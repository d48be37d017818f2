"""Whether two values, such as the arguments of two writes, are the same to the rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..schema.types import Type
from ..util.jsondata import dumps
from .values import ObjectKey, Truth, keyer


def identity_text(type: Type) -> Callable[[Any], str]:
    """A function that gives two values of `type` the same text exactly when a rule's `==` calls them equal.

    Build it once for each type. The values must fit the type.
    Journals store this text, so a later release must give the same text for the same value.
    """
    key = keyer(type)
    return lambda value: _text(key(value))


def _text(key: Any) -> str:
    if isinstance(key, ObjectKey):
        return "{" + ",".join(sorted(f"{_text(name)}:{_text(item)}" for name, item in key)) + "}"
    if isinstance(key, tuple):
        return "[" + ",".join(map(_text, key)) + "]"
    if isinstance(key, Truth):
        return key.value
    if isinstance(key, float):
        return repr(int(key) if key.is_integer() else key)
    return dumps(key)
