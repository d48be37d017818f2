"""Totals that a text gives without showing their terms: over a list of the sources, or the records that it names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from .known import Known

Path = tuple[Any, ...]
_DEEPEST_FIELD = 3
_MOST_FIELDS = 32
_MOST_VERSIONS = 4
"""One id may stand in several records, such as a flight on several days."""


class Totals:
    def __init__(self, known: Known) -> None:
        self._known = known
        self._fields: dict[str, dict[Path, list[float]]] = {}

    @cached_property
    def of_lists(self) -> list[float]:
        """Sorted: the total of each list of numbers, and of each field over a list of records."""
        found: set[float] = set()
        for items in self._known.lists:
            totals: dict[Path, float] = defaultdict(float)
            for item in items:
                for path, number in _numbers_by_path(item):
                    totals[path] += number
            found.update(map(abs, totals.values()))
        return sorted(found)

    def of_records(self, ids: Sequence[str]) -> set[float]:
        """The total of each field over the records that hold the last id, the last two ids, and so on."""
        found: set[float] = set()
        running: dict[Path, list[float]] | None = None
        for fields in map(self._fields_of, reversed(ids)):
            if fields and running is not None:
                shared = [path for path in fields if path in running]
                running = {
                    path: [a + b for a in running[path][:_MOST_VERSIONS] for b in fields[path]] for path in shared
                }
            elif fields:
                running = fields
            found.update(abs(total) for totals in (running or {}).values() for total in totals)
        return found

    def _fields_of(self, id: str) -> dict[Path, list[float]]:
        if id not in self._fields:
            fields = self._fields[id] = {}
            for record in self._records.get(id, [])[:_MOST_VERSIONS]:
                for path, number in _numbers_by_path(record):
                    if path in fields or len(fields) < _MOST_FIELDS:
                        fields.setdefault(path, []).append(number)
        return self._fields[id]

    @cached_property
    def _records(self) -> dict[str, list[Any]]:
        by_string = defaultdict(list)
        for record in self._known.records:
            for value in record.values():
                if isinstance(value, str):
                    by_string[value].append(record)
        return by_string


def _numbers_by_path(value: Any, path: Path = ()) -> Iterator[tuple[Path, float]]:
    if isinstance(value, dict) and len(path) < _DEEPEST_FIELD:
        for name, field in value.items():
            yield from _numbers_by_path(field, (*path, name))
    elif type(value) in (int, float) and abs(value) < 1e15:
        yield path, value
