"""Whether a text mentions a value: whole words and names, and numbers and dates by value."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from .figures.figure import Day
from .figures.numerals import LETTER, SPACED_DIGITS, normal, numerals
from .figures.scan import figures
from .tolerance import rounded
from .values import EvaluationError, kind_of

_GROUPED = r"[0-9]{1,3}(?:[.,'][0-9]{2,3}){0,9}[,'][0-9]{3}(?![0-9])|(?<![0-9],)[0-9]+,[0-9]+(?!,?[0-9])"
_TOKEN = rf"(?:{SPACED_DIGITS}|{_GROUPED}|{LETTER}+){LETTER}*(?:(?:[-/.@+]|_+|(?<=[0-9])\^){LETTER}+)*|\S"
_URL = r"(?:https?://|www\.)[^\s<>\"]+"
_WIDE_LIST = r"(?<!\d)(?<!\d，)\d{3}(?:，\d{3})+(?!，?\d)"
_ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_SHORTEST_INDEXED = 1_000
"""A shorter text is scanned first: a rule may search each message of a chat, and most do not hold the value."""
_LONGEST_PATH = 12


def _folded(text: str) -> str:
    # `101，102` is one number or a list of two, so the text gets both spellings.
    text = re.sub(_WIDE_LIST, lambda found: f"{found[0]}、{found[0].replace('，', '、')}", text)
    return normal(text).casefold()


def _names_in_urls(text: str) -> Iterator[str]:
    """Each run of whole path segments: `https://git.example/acme/api/pulls` holds the name `acme/api`."""
    for url in set(re.findall(_URL, text)):
        segments = re.split("[/?#&=]", unquote(url).rstrip(".,;:!?)]*_'"))[:_LONGEST_PATH]
        for first, last in combinations(range(len(segments) + 1), 2):
            yield "/".join(segments[first:last])


class Text:
    """A text, indexed so that each look-up takes about constant time."""

    def __init__(self, text: str) -> None:
        self._written, self._text = text, _folded(text)

    def missing(self, values: Any) -> list[Any]:
        """The values that the text does not mention. They may stand alone, or in a list of any depth."""
        return [value for value in _scalars(values) if not self._has(value)]

    def _has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return rounded(value) in self._numbers or str(value) in self._linked
        return self._has_words(value) or (bool(re.fullmatch(_ISO_DATE, value)) and value in self._dates)

    def _has_words(self, value: str) -> bool:
        name = _folded(value)
        if name in self._linked:
            return True
        if re.fullmatch("[0-9]{1,99}", value) and int(value) not in self._numbers:
            return False
        wanted = re.findall(_TOKEN, name)
        if not wanted:
            return True
        if len(self._text) < _SHORTEST_INDEXED and not all(token in self._text for token in wanted):
            return False
        tokens, places = self._words
        offset = min(range(len(wanted)), key=lambda index: len(places.get(wanted[index], ())))
        starts = (place - offset for place in places.get(wanted[offset], ()))
        return any(tokens[start : start + len(wanted)] == wanted for start in starts if start >= 0)

    @cached_property
    def _words(self) -> tuple[list[str], dict[str, list[int]]]:
        tokens = re.findall(_TOKEN, self._text)
        places = defaultdict(list)
        for place, token in enumerate(tokens):
            places[token].append(place)
        return tokens, places

    @cached_property
    def _numbers(self) -> set[float]:
        numbers: set[float] = set()
        for numeral in numerals(self._text):
            readings = numeral.readings()
            if not readings and "," in numeral.digits:
                readings = [reading for part in numeral.split() for reading in part.readings()]
            numbers.update(rounded(-each.value if numeral.negative else each.value) for each in readings)
        return numbers

    @cached_property
    def _dates(self) -> set[str]:
        """Only those that are whole and have one reading: neither `May 6` nor `5/6/2027` says which day is meant."""
        readings = (set(figure.names) for figure in figures(normal(self._written)) if figure.kind == "date")
        days = (day for each in readings if len(each) == 1 for day in each if isinstance(day, Day))
        return {f"{day.year}-{day.month:02}-{day.day:02}" for day in days if day.year and day.day}

    @cached_property
    def _linked(self) -> set[str]:
        return set(_names_in_urls(self._text))


def _scalars(value: Any) -> Iterator[str | float]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _scalars(item)
    elif isinstance(value, (dict, bool)):
        raise EvaluationError(f"a text cannot mention {kind_of(value)}")
    elif value is not None:
        yield value
