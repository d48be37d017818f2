"""Whether the sources hold one figure of a text: in any spelling, rounded, or in another unit."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property

from ..figures.figure import Clock, Day, Figure
from ..figures.numerals import CURRENCY_SIGNS, Reading
from ..figures.scan import id_name
from ..figures.words import day_shifts
from .known import LONG_NUMBER, Known, rounds_to, ungrouped, with_gaps
from .totals import Totals

_MOST_SHIFTS = 8
_MOST_RECORDS = 4
_ORDINARY_TERMS = re.compile(r"(?i)24/7|[qh][1-4]|2fa|[23]d|b2[bc]|e2e|ipv[46]|utf-?8|covid-19|co2|[1-5]xx")
_ROUGHLY = (
    r"(?i)(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|over|under|than|some|circa|ca\.|etwa|rund|knapp|environ"
    rf"|cerca de|unos)|[~≈约約])[ *]{{0,3}}(?:[A-Z]{{0,3}}[{CURRENCY_SIGNS} ])?\Z"
)
_WORDS_AROUND_ID = r"^(?:pre|post|non|ex)-|-(?:based|bound|like|only|related|specific)$"
_TOTAL = r"(?i)total|\bsum|together|combined|overall|in all|gesamt|合计|合計|总|共"
# A source seldom says its unit. Before these units, a number may be a source's number divided by one of the factors.
_SMALLER_UNITS = {
    "s|secs?|seconds?": (1e3,),
    "mins?|minutes?": (60, 6e4),
    "h|hrs?|hours?": (60, 3600),
    "days?": (24, 86400),
    "kg|km|ki?b": (1e3, 2**10),
    "mi?b": (1e6, 2**20),
    "gi?b": (1e9, 2**30, 2**10),
}
_LARGER_UNIT = "(?i)[ -]?(?:" + "|".join(f"({words})" for words in _SMALLER_UNITS) + r")\b"


class Lookup:
    """Finds the sources of one text's figures. The words around a figure say how it is to be read."""

    def __init__(self, text: str, found: list[Figure], known: Known, totals: Totals) -> None:
        self._text, self._known, self._totals = text, known, totals
        self._ids = [figure for figure in found if figure.kind == "id"]
        self._date_edges = sorted(edge for f in found if f.kind == "date" or _is_year(f) for edge in (f.start, f.end))

    def has_source(self, figure: Figure) -> bool:
        known = self._known
        if known.is_string(figure.text) or _ORDINARY_TERMS.fullmatch(figure.text):
            return True
        match figure.kind:
            case "number":
                return self._has_number(figure)
            case "date" | "time":
                return (
                    any(map(self._has_moment, figure.names))
                    or id_name(figure.text) in known.ids
                    or self._is_shifted(figure)
                )
            case "id":
                return self._has_id(figure.text)
        return self._has_address(str(figure.names[0]))

    def _has_number(self, figure: Figure) -> bool:
        known, readings = self._known, list(self._meanings(figure))
        if any(rounds_to(known.plain_numbers, each) for each in readings):
            return True
        if any(rounds_to(known.numbers, each) for each in readings):
            return True
        if figure.unit == "none" and any(rounds_to(known.lengths, each) for each in readings):
            return True
        if figure.unit != "percent" and self._is_total(figure, readings):
            return True
        if not readings:
            return figure.names[0] in known.ids
        if short := re.compile(r"([0-9]{1,2})\.([0-9]{1,2})\.").match(self._text, figure.start):  # The date `9.3.`
            return self._has_moment(Day(None, int(short[2]), int(short[1])))
        whole = whole_number(figure)
        if whole is None:
            return False
        is_ordinal = re.compile(r"(?i)(?:st|nd|rd|th|er)\b|[日号]").match(self._text, figure.end)
        if (is_ordinal or self._is_beside_date(figure)) and whole in known.days_of_month:
            return True
        if is_ordinal and whole <= max(known.lengths, default=1):
            return True
        return whole in known.years or whole in known.id_numbers

    def _meanings(self, figure: Figure) -> Iterator[Reading]:
        """The values in a source that the number would be true of, each with how far it may be rounded."""
        is_rough = bool(re.search(_ROUGHLY, self._text[max(0, figure.start - 24) : figure.start]))
        unit = re.compile(_LARGER_UNIT).match(self._text, figure.end)
        factors = list(_SMALLER_UNITS.values())[(unit.lastindex or 1) - 1] if unit else ()
        for exact in figure.readings:
            reading = _loosened(exact, is_rough)
            yield reading
            yield from (Reading(reading.value * factor, reading.step * factor) for factor in factors)
            if figure.unit == "percent":
                yield Reading(reading.value / 100, reading.step / 100)
            elif figure.unit == "money" or exact.step == 0.01:
                yield Reading(reading.value * 100, reading.step * 100 if is_rough or exact.step != 1 else 1)  # Cents.

    def _is_total(self, figure: Figure, readings: list[Reading]) -> bool:
        """An amount may total the records that the text has just named. One that is called a total may also be
        theirs for several people, or the total of a list."""
        is_called_total = self._is_called_total(figure)
        if is_called_total and any(rounds_to(self._totals.of_lists, each) for each in readings):
            return True
        if figure.unit != "money":
            return False
        place = bisect_left(self._ids, figure.start, key=lambda id: id.start)
        named = [id.text for id in self._ids[max(0, place - _MOST_RECORDS) : place] or self._ids[:1]]
        factors = [1, *(n for n in self._known.lengths[:_MOST_RECORDS] if 1 < n <= _MOST_RECORDS and is_called_total)]
        totals = sorted(total * factor for total in self._totals.of_records(named) for factor in factors)
        return any(rounds_to(totals, each) for each in readings)

    def _is_called_total(self, figure: Figure) -> bool:
        before = self._text[max(0, figure.start - 100) : figure.start].rpartition("\n")[2]
        return bool(re.search(_TOTAL, before + self._text[figure.start : figure.end + 30].partition("\n")[0]))

    def _is_beside_date(self, figure: Figure) -> bool:
        """As the 11 is in `May 10 and 11`, and a day before the name of a month that is not known here."""
        place = bisect_left(self._date_edges, figure.start)
        before, after = self._date_edges[max(0, place - 1) : place], self._date_edges[place : place + 1]
        gaps = [(edge, figure.start) for edge in before] + [(figure.end, edge) for edge in after]
        return any(re.fullmatch(r"\W{0,3}(?:\w{1,12}\W{0,3})?", self._text[a:b]) for a, b in gaps if b - a <= 18)

    def _has_moment(self, moment: object) -> bool:
        known = self._known
        if moment in known.moments or moment in known.shortened_moments:
            return True
        if isinstance(moment, Clock):
            return not moment.second and Clock(moment.minute, None) in known.moments
        # One source may give the day, and another the year.
        if isinstance(moment, Day) and moment.year and moment._replace(year=None) in known.moments:
            return moment.year in known.years or rounds_to(known.numbers, Reading(moment.year, 0))
        return False

    def _is_shifted(self, figure: Figure) -> bool:
        """Whether it is a known date, moved by a number of days that the text or a source speaks of."""
        for name in figure.names:
            if isinstance(name, Day) and (day := name.as_date()):
                for shift in self._day_shifts:
                    moved = (day + timedelta(shift), day - timedelta(shift))
                    if any(self._has_moment(Day(name.year and each.year, each.month, each.day)) for each in moved):
                        return True
        return False

    @cached_property
    def _day_shifts(self) -> list[int]:
        return sorted(day_shifts(self._text) | self._known.day_shifts)[:_MOST_SHIFTS]

    def _has_id(self, written: str) -> bool:
        known, name = self._known, id_name(written)
        if name in known.ids:
            return True
        place = bisect_left(known.hashes, written.lower())
        if len(name) >= 7 and any(each.startswith(written.lower()) for each in known.hashes[place : place + 1]):
            return True
        # Several ids may be joined, or an id and ordinary words: `A-1/A-2`, `pre-HAT136`.
        pieces = [re.sub(_WORDS_AROUND_ID, "", piece) for piece in written.split("/")]
        return all(id_name(piece) in known.ids for piece in pieces)

    def _has_address(self, name: str) -> bool:
        known = self._known
        if name in known.addresses:
            return True
        start, filled = re.split(r"(?<=[/=])(?=[^/=]*\Z)|\Z", name, maxsplit=1)
        return start.rstrip("/") in known.url_patterns and (
            known.is_string(filled) or (filled.isdecimal() and rounds_to(known.numbers, Reading(int(filled[:99]), 0)))
        )

    def is_altered_code(self, word: str) -> bool:
        """A word in capitals is an id only if it differs in one character from a code that a source holds."""
        known = self._known
        return (
            not known.is_string(word)
            and not known.codes.isdisjoint(with_gaps(word))
            and word.lower() not in known.words
        )

    def is_in_long_number(self, figure: Figure) -> bool:
        return figure.start in self._in_long_numbers

    @cached_property
    def _in_long_numbers(self) -> set[int]:
        """The positions inside those phone and account numbers that a source holds, perhaps grouped otherwise."""
        found = re.finditer(LONG_NUMBER, self._text)
        return {place for n in found if ungrouped(n[0]) in self._known.long_numbers for place in range(*n.span())}


def whole_number(figure: Figure) -> int | None:
    """The value of a number that could be a count or a label."""
    return (
        int(figure.readings[0].value) if figure.unit == "none" and figure.readings and figure.text.isdigit() else None
    )


def _is_year(figure: Figure) -> bool:
    return 1900 <= (whole_number(figure) or 0) <= 2100


def _loosened(reading: Reading, is_rough: bool) -> Reading:
    """The zeros that end `12,000` are no digits of it. With a word such as `about`, neither are those of `300`."""
    if not reading.value:
        return Reading(0, 0)  # "0%" says that there is none, which is more than a rounding.
    if reading.step != 1 or not isinstance(reading.value, int):
        return Reading(reading.value, reading.step * 2) if is_rough else reading
    digits = len(str(reading.value).rstrip("0"))
    step = 10 ** (len(str(reading.value)) - digits)
    if is_rough:
        return Reading(reading.value, max(1, min(2 * step, reading.value * 0.4)))
    return Reading(reading.value, step) if digits >= 2 and step >= 1000 else reading
