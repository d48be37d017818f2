"""Whether a figure follows from the grounded figures that its text shows.

Each further operation lets more wrong figures pass by chance. So an operand must have a fitting unit and stand near the
figure, which also bounds the work for each figure.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, pairwise, permutations

from ..figures.figure import Clock, Day, Figure, Unit
from ..figures.numerals import Reading
from ..figures.words import numbers_in_words
from .known import rounds_to

_TERMS, _FACTORS, _SHARES = 8, 4, 2
"""How many values on each side of a figure may be the terms of a sum, the factors of a product, or parts of a share."""
_LARGEST = 1e15
_DURATION = (
    r"(?i)[ -]?(?:(?P<days>days?|nights?|tagen?|jours?|días?|[天日])|(?P<hours>h|hours?|hrs?)"
    r"|(?P<minutes>m|mins?|minutes?)|(?P<seconds>s|secs?|seconds?))(?![a-z])"
)


class _Series:
    """Values in the order of the text."""

    def __init__(self, placed: Sequence[tuple[int, float]]) -> None:
        self._places = [place for place, _ in placed]
        self.values = [value for _, value in placed]
        self.largest = max(self.values, default=0)
        self._totals = [0, *accumulate(self.values)]

    def near(self, place: int, reach: int = _FACTORS) -> list[float]:
        index = bisect_left(self._places, place)
        return self.values[max(0, index - reach) : index + reach]

    def has_run(self, place: int, total: Reading) -> bool:
        """Whether the values just before or just after a place, however many, add up to the total."""
        here = self._totals[bisect_left(self._places, place)]
        ends = (here - total.value, here + total.value)
        return any(rounds_to(self._totals, Reading(end, total.step)) for end in ends) and total.value > total.step


class Shown:
    """The grounded figures of a text, as operands."""

    def __init__(self, text: str, grounded: Sequence[Figure]) -> None:
        self._text = text
        numbers: dict[Unit, list[tuple[int, float]]] = defaultdict(list)
        columns: dict[tuple[Unit, int], float] = defaultdict(float)
        days, seconds = [], []
        previous_end, column = 0, -1
        for figure in grounded:
            if figure.readings and (value := figure.readings[0].value) < _LARGEST:
                numbers[figure.unit].append((figure.start, value))
                column = 0 if "\n" in text[previous_end : figure.start] else column + 1
                columns[figure.unit, column] += value
                previous_end = figure.end
            elif figure.names and isinstance(name := figure.names[0], Clock):
                seconds.append((figure.start, name.minute * 60 + (name.second or 0)))
            elif figure.names and isinstance(name, Day) and (day := name.as_date()):
                days.append((figure.start, day.toordinal()))
        self._numbers = {unit: _Series(numbers[unit]) for unit in ("money", "percent", "none")}
        self._column_totals = {unit: sorted(v for (u, _), v in columns.items() if u == unit) for unit in self._numbers}
        self._days, self._seconds = _Series(days), _Series(seconds)
        self._in_words = _Series(list(numbers_in_words(text)))

    def give(self, figure: Figure) -> bool:
        readings = [reading for reading in figure.readings if reading.value < _LARGEST]
        series, totals = self._numbers[figure.unit], self._column_totals[figure.unit]
        if any(series.has_run(figure.start, each) or rounds_to(totals, each) for each in readings):
            return True
        results = sorted(self._results(figure)) if readings else []
        return any(rounds_to(results, reading) for reading in readings)

    def _results(self, figure: Figure) -> Iterator[float]:
        place, alike = figure.start, self._numbers[figure.unit]
        yield from _sums(alike.near(place, _TERMS))
        if figure.unit == "percent":
            yield from (100 - share for share in alike.near(place))
            yield from self._shares(place, "none")
            yield from self._shares(place, "money")
            return
        counts = {*self._numbers["none"].near(place), *self._in_words.near(place)} - {0}
        for value in set(alike.near(place)):
            yield from (value * count for count in counts)
            yield from (value / count for count in counts)
            for share in self._numbers["percent"].near(place, _SHARES):
                yield from (value * share / 100, value * (100 + share) / 100, value * (100 - share) / 100)
        if figure.unit == "none":
            yield from self._durations(figure)

    def _shares(self, place: int, unit: Unit) -> Iterator[float]:
        """A near value as a percentage of another or of a total, and the change from one to the next."""
        series = self._numbers[unit]
        parts = series.near(place, _SHARES)
        if unit == "none":
            parts += self._in_words.near(place, 1)
        wholes = {*parts, series.largest, *self._column_totals[unit][-_FACTORS:]} - {0}
        yield from (100 * part / whole for part in parts for whole in wholes if part != whole)
        for a, b in pairwise(parts):
            if a and b:
                yield from (100 * abs(a - b) / a, 100 * abs(a - b) / b, 100 * a / (a + b), 100 * b / (a + b))
            if a == b:
                yield 100

    def _durations(self, figure: Figure) -> Iterator[float]:
        """The time between two dates or times, in the unit that follows the figure."""
        unit = re.compile(_DURATION).match(self._text, figure.end)
        if unit and unit["days"]:
            for first, last in combinations(self._days.near(figure.start), 2):
                yield from (abs(last - first), abs(last - first) + 1)
        elif unit:
            size = {"hours": 3600, "minutes": 60, "seconds": 1}[unit.lastgroup or ""]
            for first, last in permutations(self._seconds.near(figure.start), 2):
                span = (last - first) % 86400
                yield from (span / size, span // size % 60)


def _sums(values: list[float]) -> Iterator[float]:
    for a, b in combinations(values, 2):
        yield from (a + b, abs(a - b))
    for first in range(len(values)):
        yield from accumulate(values[first:])
