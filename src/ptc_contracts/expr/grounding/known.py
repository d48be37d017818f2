"""The figures that the sources hold, indexed for look-up."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import combinations
from typing import Any

from ..figures.figure import Clock, Day, Figure
from ..figures.numerals import Reading, normal
from ..figures.scan import figures, id_name
from ..figures.words import day_shifts, numbers_in_words

_MOST_PIECES = 8
_EXACT_FLOATS = 1e15
_UNIX_SECONDS = (10**9, 4 * 10**9)
"""Numbers in this range, or a thousand times it, may be instants from 2001 to 2096."""
CODE = r"(?<![\w-])[A-Z0-9]{5,12}(?![\w-])"
"""A booking code and the like, which may happen to have no digit."""
LONG_NUMBER = r"(?<![\w.,])(?:[A-Z]{2})?[0-9](?:[ ()-]{0,2}[0-9]){8,33}(?![\w-]|[.,][0-9])"


def ungrouped(number: str) -> str:
    return re.sub("[ ()-]", "", number)


def rounds_to(values: Sequence[float], reading: Reading) -> bool:
    """Whether one of these sorted values gives the reading when it is rounded to the reading's last digit."""
    # A long whole number is exact, and would lose digits if a fraction were added to it.
    slack = reading.step * 0.500001 if reading.value < _EXACT_FLOATS else 0
    place = bisect_left(values, reading.value - slack)
    return place < len(values) and values[place] <= reading.value + slack


class Known:
    """The numbers in JSON values, the lengths of their lists, and the figures in their strings and keys."""

    def __init__(self, values: Any) -> None:
        numbers: set[float] = set()
        texts: set[str] = set()
        self.lists: list[Sequence[Any]] = []
        self.records: list[dict[Any, Any]] = []
        waiting = list(values) if isinstance(values, tuple) else [values]
        while waiting:
            value = waiting.pop()
            if isinstance(value, str):
                texts.add(value)
            elif isinstance(value, dict):
                self.records.append(value)
                waiting += [part for pair in value.items() for part in pair]
            elif isinstance(value, (list, tuple)):
                self.lists.append(value)
                waiting += value
            elif value is not None and not isinstance(value, bool):
                numbers.add(abs(value if isinstance(value, int) else float(value)))
        self._plain_numbers, self._texts = numbers, texts
        self.lengths = sorted({len(items) for items in self.lists})

    @cached_property
    def plain_numbers(self) -> list[float]:
        """Sorted. Most numbers are found here, and then the strings need not be read."""
        return sorted(self._plain_numbers)

    @cached_property
    def day_shifts(self) -> set[int]:
        return day_shifts(self.text)

    def is_string(self, text: str) -> bool:
        return text in self._texts

    @cached_property
    def text(self) -> str:
        return normal("\n".join(sorted(self._texts)))

    @cached_property
    def _figures(self) -> list[Figure]:
        return [each for figure in figures(self.text) for each in (figure, *figure.parts)]

    @cached_property
    def numbers(self) -> list[float]:
        """Sorted: the plain numbers, and those that the strings hold in digits or in words."""
        written = {reading.value for figure in self._figures for reading in figure.readings}
        return sorted(self._plain_numbers | written | {value for _, value in numbers_in_words(self.text)})

    @cached_property
    def moments(self) -> set[Day | Clock]:
        """The dates and times, as exactly as they are written."""
        found = {name for figure in self._figures for name in figure.names if not isinstance(name, str)}
        for number in self.plain_numbers:
            seconds = number / 1000 if _UNIX_SECONDS[1] <= number < 1000 * _UNIX_SECONDS[1] else number
            if _UNIX_SECONDS[0] <= seconds < _UNIX_SECONDS[1]:
                at = datetime.fromtimestamp(seconds, UTC)
                found |= {Day(at.year, at.month, at.day), Clock(at.hour * 60 + at.minute, at.second)}
        for digits in re.findall(r"(?<![0-9])((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?![0-9])", self.text):
            found.add(Day(*map(int, digits)))
        for written in re.findall(r"[0-9]{4}-[0-9-]{5}[T ][0-9:.]{5,18}[-+][0-9]{2}:[0-9]{2}", self.text):
            with suppress(ValueError, OverflowError):
                at = datetime.fromisoformat(written).astimezone(UTC)
                found |= {Day(at.year, at.month, at.day), Clock(at.hour * 60 + at.minute, at.second)}
        return found

    @cached_property
    def shortened_moments(self) -> set[Day | Clock]:
        """Each date without its year or its day, and each time without its seconds."""
        found: set[Day | Clock] = set()
        for moment in self.moments:
            if isinstance(moment, Day):
                found |= {moment._replace(year=None), moment._replace(day=None), Day(None, moment.month, None)}
            else:
                found.add(Clock(moment.minute, None))
        return found

    @cached_property
    def years(self) -> set[int | None]:
        return {moment.year for moment in self.moments if isinstance(moment, Day)}

    @cached_property
    def days_of_month(self) -> set[int | None]:
        return {moment.day for moment in self.moments if isinstance(moment, Day)}

    @cached_property
    def ids(self) -> set[str]:
        """The names of the ids, and of the ids inside longer ids and addresses: `logs/run-7.txt` holds `run-7`."""
        found = {
            id_name(spaced) for spaced in re.findall(r"(?<!\w)[^\W\d_]{1,20} #?[0-9]+\b", self.text.replace("#", ""))
        }
        for figure in self._figures:
            found.update(name for name in figure.names if isinstance(name, str))
            if figure.kind in ("id", "url", "email"):
                pieces = re.split(r"([\W_]+)", figure.text)[-2 * _MOST_PIECES + 1 :]
                spans = combinations(range(0, len(pieces) + 2, 2), 2)
                found.update(id_name("".join(pieces[first : last - 1])) for first, last in spans)
            elif figure.kind == "date":
                found.add(id_name(figure.text))
        return found

    @cached_property
    def id_numbers(self) -> set[float]:
        """The digits by which people name an id: 104 for `INV-104`, and the last four of a long number."""
        found: set[float] = set()
        for figure in self._figures:
            for digits in re.findall("(?<![0-9])[0-9]{2,40}(?![0-9])", figure.text) if figure.kind != "time" else ():
                if figure.kind in ("id", "url", "email"):
                    found.add(int(digits))
                if len(digits) >= 7:
                    found.add(int(digits[-4:]))
        return found

    @cached_property
    def long_numbers(self) -> set[str]:
        """Phone and account numbers, without the marks between their groups. A phone number may lose its country."""
        found = {ungrouped(number) for number in re.findall(LONG_NUMBER, self.text)}
        return found | {number[-10:] for number in found if len(number) <= 13}

    @cached_property
    def hashes(self) -> list[str]:
        """Sorted: the long hexadecimal ids, which people shorten to their first characters."""
        return sorted(set(re.findall(r"\b[0-9a-f]{8}[0-9a-f-]{24,}", self.text.lower())))

    @cached_property
    def addresses(self) -> set[str]:
        """The email addresses and URLs, with each URL's site and the folders that lead to it."""
        found = set()
        for figure in self._figures:
            if figure.kind in ("url", "email"):
                name = str(figure.names[0])
                cuts = [cut.start() for cut in re.finditer("[/?#]", name)][: 2 * _MOST_PIECES]
                found |= {name, name.rpartition("@")[2], *(name[:cut] for cut in cuts)}
        return found

    @cached_property
    def url_patterns(self) -> set[str]:
        """The starts of URLs that are written with a gap to fill, as in `https://shop.example/orders/{id}`."""
        urls = (figure for figure in self._figures if figure.kind == "url")
        return {str(url.names[0]) for url in urls if self.text[url.end : url.end + 1] in ("{", "<")}

    @cached_property
    def codes(self) -> set[str]:
        """The codes that are a whole string or have a digit, each with `?` in place of any one character."""
        codes = {code for code in re.findall(CODE, self.text) if code in self._texts or not code.isalpha()}
        return {gapped for code in codes for gapped in with_gaps(code)}

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W_]+", self.text.casefold()))


def with_gaps(code: str) -> list[str]:
    return [f"{code[:place]}?{code[place + 1 :]}" for place in range(len(code))]
