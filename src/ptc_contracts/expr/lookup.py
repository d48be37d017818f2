"""Finding equal keys in a long list without a scan, also where a key holds a `NumberRange`."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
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
        self._searched: dict[Any, list[int]] = {}
        self._positions: dict[Any, list[int]] = {}
        self._placed = 0
        """How many of the keys are in `_positions`."""

    def extend(self, keys: Iterable[Any]) -> None:
        added = list(keys)
        self._distinct.update(added)
        self._holds_range = self._holds_range or _has_range(tuple(added))
        self._keys += added
        self._searched.clear()
        vars(self).pop("_by_outline", None)

    def __contains__(self, key: Any) -> bool:
        if key in self._distinct:
            return True
        return (self._holds_range or _has_range(key)) and next(self._search(key), None) is not None

    def positions(self, key: Any) -> list[int]:
        """Where the keys stand that equal this one, in order."""
        if _has_range(key):
            return self._search_all(key)
        if not self._holds_range:
            return self._positions_by_key().get(key, [])
        if key not in self._searched:
            self._searched[key] = self._search_all(key)
        return self._searched[key]

    def take(self, key: Any) -> int | None:
        """The position of the lowest key that equals this one and has not been taken before."""
        for entries, index in self._search(key):
            return entries.pop(index)[1]
        return None

    @cached_property
    def _distinct(self) -> set[Any]:
        return set(self._keys)

    def _positions_by_key(self) -> dict[Any, list[int]]:
        for position in range(self._placed, len(self._keys)):
            self._positions.setdefault(self._keys[position], []).append(position)
        self._placed = len(self._keys)
        return self._positions

    @cached_property
    def _holds_range(self) -> bool:
        return _has_range(tuple(self._keys))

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

    def _search_all(self, key: Any) -> list[int]:
        return sorted(entries[index][1] for entries, index in self._search(key))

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


def unpaired(left: list[Any], right: list[Any]) -> tuple[list[int], list[int]]:
    """The positions in each list that are left over once equal keys are paired, each key with one other."""
    if left == right:
        return [], []
    only_left, only_right = _surplus(left, right), _surplus(right, left)
    if only_left and only_right:
        if _has_range(tuple(left)):
            return _unpaired_ranges(left, right)
        if _has_range(tuple(right)):
            only_right, only_left = _unpaired_ranges(right, left)
    return only_left, only_right


def _surplus(keys: list[Any], others: list[Any]) -> list[int]:
    unmatched = Counter(others)
    surplus = []
    for position, key in enumerate(keys):
        if unmatched.get(key):
            unmatched[key] -= 1
        else:
            surplus.append(position)
    return surplus


def _unpaired_ranges(ranges: list[Any], others: list[Any]) -> tuple[list[int], list[int]]:
    """The range that ends first takes the lowest key that it covers, which leaves the most for the rest."""
    index = KeyIndex(others)
    in_turn = sorted(range(len(ranges)), key=lambda position: _summary(ranges[position])[2])
    partners = {position: index.take(ranges[position]) for position in in_turn}
    taken = set(partners.values())
    return (
        [position for position in range(len(ranges)) if partners[position] is None],
        [position for position in range(len(others)) if position not in taken],
    )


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
