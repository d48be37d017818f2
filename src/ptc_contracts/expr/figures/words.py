"""Quantities in English words. They serve as sources and operands, and need no source themselves."""

from __future__ import annotations

import re
from collections.abc import Iterator

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_VALUES = {
    **{word: value for value, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **dict.fromkeys(("both", "twice", "double", "half"), 2),
    "triple": 3,
    "dozen": 12,
}
_ONE_DAY = r"(?i)\b(?:tomorrow|yesterday|(?:next|following|previous) day|day (?:after|before))\b|:[0-9]{2}\+1\b(?!:)"
_DAYS = (
    r"(?i)\b(?P<before>(?:in|by|within|after) )?(?P<count>[0-9]{1,3}|[a-z]{1,9}) (?P<unit>day|week)s?"
    r"(?P<after> (?:later|earlier|after|before|ago|from))?\b"
)


def numbers_in_words(text: str) -> Iterator[tuple[int, int]]:
    """The position and the value of each. `half` gives 2, the number to divide by."""
    for word in re.finditer(r"\b[A-Za-z]{3,9}\b", text):
        if (value := _VALUES.get(word[0].lower())) is not None:
            yield word.start(), value


def day_shifts(text: str) -> set[int]:
    """The numbers of days in phrases such as `the next day`, `in 30 days` and `two weeks later`."""
    shifts = {1} if re.search(_ONE_DAY, text) else set()
    for phrase in re.finditer(_DAYS, text):
        count = phrase["count"].lower()
        days = int(count) if count.isdigit() else 1 if count == "a" else _VALUES.get(count)
        if days and (phrase["before"] or phrase["after"]):
            shifts.add(days * 7 if phrase["unit"].lower() == "week" else days)
    return shifts
