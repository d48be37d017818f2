"""Dates and times of day, in the usual formats of many languages."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .figure import Clock, Day, Figure
from .numerals import LETTER, Reading

# English, German, French, Spanish, Portuguese, Italian, Dutch, the Nordic languages, Polish, Turkish and Russian.
_MONTH_NAMES = (
    "january jan januar jänner janvier janv enero ene janeiro gennaio januari stycznia ocak января",
    "february feb februar février févr febrero fevereiro fev febbraio februari lutego şubat февраля",
    "march mar märz mär mrz mars marzo março maart marts marca mart марта",
    "april apr avril avr abril abr aprile kwietnia nisan апреля",
    "may mai mayo maio maggio mei maj maja mayıs мая",
    "june jun juni juin junio junho giugno czerwca haziran июня",
    "july jul juli juillet juil julio julho luglio lipca temmuz июля",
    "august aug août agosto augustus augusti sierpnia ağustos августа",
    "september sept sep septembre septiembre setembro settembre września eylül сентября",
    "october oct oktober okt octobre octubre outubro ottobre października ekim октября",
    "november nov novembre noviembre novembro listopada kasım ноября",
    "december dec dezember dez décembre déc diciembre dic dezembro dicembre desember grudnia aralık декабря",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ORDINARY_WORDS = ("may", "march", "mar", "mars", "mart", "marca", "mai", "mayo")
"""In lower case these may follow or precede a plain number: `5 may be late`."""

_START = rf"(?<!{LETTER})(?<!{LETTER}[_#])(?<![0-9][.,/:])"
_NOT_IN_NAME = rf"{_START}(?<!{LETTER}[-/.])"
_END = rf"(?!{LETTER}|[.,:][0-9]|%)"
_WORD = r"[^\W\d_]{3,12}"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th|er|o)?"
_YEAR = r"(?P<year>[12][0-9]{3})"
_IN_DIGITS = (
    rf"{_START}(?<![^\W\d]-){_YEAR}(?P<mark>[-/.]) ?(?P<month>[01]?[0-9])(?P=mark) ?(?P<day>[0-3]?[0-9])(?![0-9])T?",
    rf"(?<![0-9])(?:{_YEAR} ?[年년] ?)?(?P<month>[01]?[0-9]) ?[月월] ?(?:(?P<day>[0-3]?[0-9]) ?[日号號일])?",
    rf"{_NOT_IN_NAME}(?P<a>[0-3]?[0-9])(?P<mark>[-/.])(?P<b>[0-3]?[0-9])(?P=mark)(?P<year>(?:19|20)?[0-9]{{2}}){_END}",
    rf"{_NOT_IN_NAME}(?P<a>[0-3]?[0-9])/(?P<b>[0-3]?[0-9]){_END}(?!/)",
    rf"{_NOT_IN_NAME}{_YEAR}[-/](?P<month>[01][0-9]){_END}(?![-/][0-9])",
    rf"{_NOT_IN_NAME}(?P<month>[01]?[0-9])/(?P<year>20[0-9]{{2}}){_END}",
)
_DAY_FIRST = rf"{_START}{_DAY}\.?[ -]?(?:of |de )?(?P<name>{_WORD})(?:\.?,?[ -]?(?:del? )?{_YEAR})?{_END}"
_MONTH_FIRST = rf"(?<!{LETTER})(?P<name>{_WORD})\.?,? (?:{_YEAR}|(?:the )?{_DAY}(?:,? (?P<late>[12][0-9]{{3}}))?){_END}"
_TIME = (
    rf"(?<!{LETTER})(?<![0-9][.,:])(?P<hour>[01]?[0-9]|2[0-4])(?:"
    r":(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9])(?:[.,][0-9]+)?(?:-[01][0-9]:?[0-9]{2}(?!:))?)?(?![0-9])"
    r"(?:Z|\+[01][0-9]:?[0-9]{2}|\+[12](?![0-9]))?"
    r"|(?:[h.]|[時时点시] ?)(?P<other>[0-5]?[0-9])(?:(?<=h..)|(?= ?(?:uhr|[ap]\.?m\b))| ?[分분])"
    r"|(?= ?(?:[ap]\.?m\b|uhr\b|o'clock))"
    rf")(?: ?(?P<half>[ap])\.?m\b)?(?!{LETTER})"
)


def dates(text: str) -> Iterator[Figure]:
    """The dates in a `normal` text. Where two overlap, the one that starts first is meant."""
    found = [date for pattern in _IN_DIGITS for match in re.finditer(pattern, text) if (date := _in_digits(match))]
    if not _MONTHS.keys().isdisjoint(re.findall(_WORD, text.lower())):
        matches = (match for pattern in (_DAY_FIRST, _MONTH_FIRST) for match in re.finditer(pattern, text, re.I))
        found += filter(None, map(_in_words, matches))
    end = 0
    for date in sorted(found, key=lambda date: (date.start, -date.end)):
        if date.start >= end:
            end = date.end
            yield date


def _in_digits(match: re.Match[str]) -> Figure | None:
    fields = {name: int(digits) for name, digits in match.groupdict().items() if digits and name != "mark"}
    year = fields.get("year")
    if "a" not in fields:
        return _date(match, [Day(year, fields["month"], fields.get("day"))])
    years = [year + 2000, year + 1900] if year is not None and year < 100 else [year]
    a, b = fields["a"], fields["b"]
    days = [Day(each, month, day) for each in years for month, day in ((a, b), (b, a))]
    return _date(match, days, ("a", "b") if year is None else ())


def _in_words(match: re.Match[str]) -> Figure | None:
    month = _MONTHS.get(match["name"].lower())
    if month is None:
        return None
    year, day = match["year"] or match.groupdict().get("late"), match["day"]
    is_doubtful = match["name"] in _ORDINARY_WORDS and not year
    return _date(
        match, [Day(int(year) if year else None, month, int(day) if day else None)], ("day",) if is_doubtful else ()
    )


def _date(match: re.Match[str], days: list[Day], numbers: tuple[str, ...] = ()) -> Figure | None:
    """`numbers` names the groups of the match that may as well be plain numbers."""
    real = tuple(each for each in days if 1 <= each.month <= 12 and (each.day is None or 1 <= each.day <= 31))
    parts = tuple(Figure("number", match[n], match.start(n), readings=(Reading(int(match[n]), 1),)) for n in numbers)
    return Figure("date", match[0], match.start(), real, parts=parts) if real else None


def times(text: str) -> Iterator[Figure]:
    """The times of day in a `normal` text. An offset from UTC is part of the figure, and not of its meaning."""
    for match in re.finditer(_TIME, text, re.IGNORECASE):
        hour, minute = int(match["hour"]) % 24, int(match["minute"] or match["other"] or 0)
        hours = [hour]
        if match["half"] and hour <= 12:
            hours = [hour % 12 + (12 if match["half"] in "pP" else 0)]
        elif hour <= 12 and not match["hour"].startswith("0") and not match["second"]:
            hours.append((hour + 12) % 24)  # The text may say elsewhere that it is the afternoon.
        second = int(match["second"]) if match["second"] else None
        yield Figure("time", match[0], match.start(), tuple(Clock(each * 60 + minute, second) for each in hours))
