"""Whether two values, such as the arguments of two writes, are the same to the rules."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from ..schema.types import Type
from .values import keyer


def identity_of(type: Type) -> Callable[[Any], Hashable]:
    """A function that gives two values of `type` equal results exactly when a rule's `==` calls them equal.

    Build it once for each type. The values must fit the type. The results mean nothing outside this process.
    """
    return keyer(type)
