"""A checked expression."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from ..schema.types import NUMBERS, TEXTS, Origin, Type

SIZE, POSITION = "#", "[]"
"""Last steps of an origin: only the length of a list was read, or a fixed position that must exist."""


class Typed(Struct, frozen=True, eq=False):
    kind: str
    type: Type
    text: str
    children: tuple[Typed, ...] = ()
    value: Any = None
    free: frozenset[str] = frozenset()
    """The scope's entries that the value depends on: roots such as `input` or `calls.x`, and loop variables."""
    reads: frozenset[Origin] = frozenset()
    """The data that decides the value, apart from the data that it merely passes on."""
    depth: int = 0

    def touches(self) -> frozenset[Origin]:
        return self.reads | self.type.all_origins()

    def nodes(self) -> Iterator[Typed]:
        """This expression and each one inside it, once."""
        seen, waiting = set(), [self]
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                waiting += node.children
                yield node

    def conjuncts(self) -> Iterator[Typed]:
        """The tests that must all hold for this one to hold."""
        seen, waiting = set(), [self]
        while waiting:
            if (test := waiting.pop()) not in seen:
                seen.add(test)
                if test.kind in ("and", "let"):
                    waiting += reversed(test.children)
                else:
                    yield test


def origins(values: Iterable[Typed]) -> frozenset[Origin]:
    """What is read by an operation on every part of these values."""
    return frozenset().union(*(value.type.all_origins() for value in values))


def steps(type: Type, step: str) -> frozenset[Origin]:
    return frozenset((*origin, step) for origin in type.origins)


def tested(values: Iterable[Typed]) -> frozenset[Origin]:
    """What a truth test reads: all of a scalar, but only the size of a list or object."""
    scalar = NUMBERS | TEXTS | {"boolean", "any"}
    return frozenset().union(*(v.type.origins if v.type.kinds & scalar else steps(v.type, SIZE) for v in values))


def overlap(a: Origin, b: Origin) -> bool:
    """Whether one origin is the other or lies inside it."""
    return a[: len(b)] == b[: len(a)]
