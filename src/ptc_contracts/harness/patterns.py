"""Matching calls against the arguments that fixtures and expectations give."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Iterator

from ..expr.values import keyer
from ..schema.types import Type
from ..util.jsondata import Json


class Patterns:
    """A call matches each pattern that it agrees with in the pattern's own fields. A look-up needs no scan."""

    def __init__(self, patterns: Iterable[Json], args_type: Type) -> None:
        """Arguments agree if a rule would call them equal."""
        self._key = key = keyer(args_type)
        self._by_fields: dict[tuple[str, ...], dict[Hashable, deque[int]]] = {}
        for position, pattern in enumerate(patterns):
            self._by_fields.setdefault(tuple(sorted(pattern)), {}).setdefault(key(pattern), deque()).append(position)

    def matching(self, args: Json) -> list[int]:
        """The positions of the patterns that a call matches."""
        return [position for equal in self._groups(args) for position in equal]

    def first(self, args: Json) -> int | None:
        return min((equal[0] for equal in self._groups(args)), default=None)

    def drop_first(self, args: Json) -> None:
        min(self._groups(args), key=lambda equal: equal[0]).popleft()

    def _groups(self, args: Json) -> Iterator[deque[int]]:
        for names, known in self._by_fields.items():
            if equal := known.get(self._key({name: args.get(name) for name in names})):
                yield equal
