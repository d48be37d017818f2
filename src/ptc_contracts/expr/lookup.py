"""Finding equal keys in a long list without a scan, also where a key holds a `NumberRange`."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from .tolerance import NumberRange
from .values import ObjectKey, equal_keys

_A_NUMBER = object()


class KeyIndex:
    """A hash table finds most keys. Those with a range are found by their outline, then by the sum of their numbers."""

    def __init__(self, keys: Iterable[Any]) -> None:
        self._keys = list(keys)

    def __contains__(self, key: Any) -> bool:
        return key in self._distinct or (self._involves_range(key) and next(self._search(key), None) is not None)

    def positions(self, key: Any) -> list[int]:
        """Where the keys stand that equal this one, in order."""
        if self._involves_range(key):
            return sorted(entries[index][1] for entries, index in self._search(key))
        return self._positions.get(key, [])

    def take(self, key: Any) -> int | None:
        """The position of a key that equals this one through a range. Each position is given out once."""
        for entries, index in self._search(key) if self._involves_range(key) else ():
            return entries.pop(index)[1]
        return None

    @cached_property
    def _distinct(self) -> set[Any]:
        return set(self._keys)

    @cached_property
    def _positions(self) -> dict[Any, list[int]]:
        positions: dict[Any, list[int]] = {}
        for position, key in enumerate(self._keys):
            positions.setdefault(key, []).append(position)
        return positions

    @cached_property
    def _holds_range(self) -> bool:
        return _has_range(tuple(self._keys))

    def _involves_range(self, key: Any) -> bool:
        return self._holds_range or _has_range(key)

    @cached_property
    def _by_outline(self) -> tuple[dict[Any, list[tuple[float, int]]], float]:
        """For each outline, the lowest sum and the position of its keys, sorted. Also the widest range of sums."""
        by_outline: dict[Any, list[tuple[float, int]]] = {}
        widest = 0.0
        for position, key in enumerate(self._keys):
            outline, low, high = _summary(key)
            by_outline.setdefault(outline, []).append((low, position))
            widest = max(widest, high - low)
        for entries in by_outline.values():
            entries.sort()
        return by_outline, widest

    def _search(self, key: Any) -> Iterator[tuple[list[tuple[float, int]], int]]:
        """Each equal key, as its list in `_by_outline` and its place in that list."""
        by_outline, widest = self._by_outline
        outline, low, high = _summary(key)
        entries = by_outline.get(outline, [])
        index = bisect_left(entries, (low - 2 * widest, -1))
        while index < len(entries) and entries[index][0] <= high:
            if equal_keys(key, self._keys[entries[index][1]]):
                yield entries, index
            index += 1


def _has_range(key: Any) -> bool:
    kind = type(key)
    return kind is NumberRange or ((kind is tuple or kind is ObjectKey) and any(map(_has_range, key)))


def _summary(key: Any) -> tuple[Any, float, float]:
    """A key without its numbers, and the lowest and the highest sum that they can have."""
    lows: list[float] = []
    highs: list[float] = []

    def outline(part: Any) -> Any:
        kind = type(part)
        if kind is tuple or kind is ObjectKey:
            return kind(map(outline, part))
        if kind not in (int, float, NumberRange):
            return part
        lows.append(part.low if kind is NumberRange else part)
        highs.append(part.high if kind is NumberRange else part)
        return _A_NUMBER

    return outline(key), math.fsum(lows), math.fsum(highs)
