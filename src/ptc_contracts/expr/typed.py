"""A checked expression."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ..schema.types import Origin, Type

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

    def conjuncts(self) -> Iterator[Typed]:
        """The tests that must all hold for this one to hold."""
        if self.kind in ("and", "let"):
            for child in self.children:
                yield from child.conjuncts()
        else:
            yield self


def overlap(a: Origin, b: Origin) -> bool:
    """Whether one origin is the other or lies inside it."""
    return a[: len(b)] == b[: len(a)]
