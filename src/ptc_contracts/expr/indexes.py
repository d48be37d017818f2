"""Keeping the index of a list from one evaluation of a rule to the next, also while the list grows."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

Index = TypeVar("Index")
Scope = dict[Any, Any]
"""Values by name. An entry may be replaced, but the value in it must never change."""
_MOST_INDEXES = 4096


class _Kept(Struct, Generic[Index]):
    value: Any
    watched: list[Any]
    index: Index


def indexer(
    make: Callable[[Scope, Any], Index],
    names: Iterable[str] = (),
    *,
    varies: bool,
    extend: Callable[[Scope, Index, Sequence[Any]], None] | None = None,
) -> Callable[[Scope, Any], Index]:
    """Build the index of a value once, for as long as the scope's `names` stay the same.

    A value that `varies` with a loop's variable or a call's arguments may come again, so each one's index is kept.
    Any other changes only as the run goes on, so only its last index is kept. If it is a list that has just grown, as
    `calls.<tool>` does, `extend` adds the new items to that index.
    """
    slot, watched_names = object(), tuple(names)

    def index(scope: Scope, value: Any) -> Index:
        kept: dict[int, _Kept[Index]] | None = scope.get(slot)
        if kept is None or len(kept) > _MOST_INDEXES:
            kept = scope[slot] = {}
        found = kept.get(id(value))  # An entry keeps its value alive, so the id is still that value's.
        if found is not None and not watched_names:
            return found.index
        watched = [scope[name] for name in watched_names]
        if found is not None and _begins_with(watched, found.watched):
            return found.index
        last = kept.popitem()[1] if kept and not varies else None
        if extend and last and _begins_with(watched, last.watched) and _begins_with(value, last.value):
            built = last.index
            extend(scope, built, value[len(last.value) :])
        else:
            built = make(scope, value)
        kept[id(value)] = _Kept(value, watched, built)
        return built

    return index


def _begins_with(values: Sequence[Any], first: Sequence[Any]) -> bool:
    return len(values) >= len(first) and all(map(operator.is_, values, first))
