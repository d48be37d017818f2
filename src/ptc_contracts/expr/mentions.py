"""Whether a text mentions a value: whole words and names, and numbers by value."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .values import EvaluationError, kind_of, rounded

# Scripts in which a word may touch its neighbours: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = rf"{_LETTER}+(?:(?:[-/.@+]|_+){_LETTER}+)*|\S"
_DIGITS = r"[0-9]+(?:[.,'][0-9]+)*"
_NUMBER = (
    rf"(?<!{_LETTER})(?<!{_LETTER}[-/._])(?P<minus>-[$€£¥]?)?"
    rf"(?P<digits>(?>[0-9]{{1,3}}(?: [0-9]{{3}}(?![0-9]))+(?:[.,][0-9]+)?|{_DIGITS}))(?P<exponent>e[-+]?[0-9]{{1,3}})?"
    rf"(?:[-/](?P<second>(?>{_DIGITS})))?(?![-/_]?[0-9]|[a-z]+[0-9])|{_DIGITS}"
)
# A reading is a thousands separator and a decimal mark. `1,234` has two readings, and either counts.
_READINGS = [
    (rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})(?:[{point}][0-9]+)?", point)
    for group, point in (",.", ".,")
]


def _normal(text: str) -> str:
    text = text.replace("，", "、")  # Normalising would turn this list comma into a decimal mark.
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"\\(?=[^\w\s]|_)", "", text)  # Markdown escapes.
    return text.translate({0x2212: "-", 0x2010: "-", 0x2019: "'"})


def _values(digits: str, exponent: str = "") -> list[float]:
    found = []
    for pattern, point in _READINGS:
        if len(digits) < 100 and re.fullmatch(pattern, digits):
            bare = re.sub(f"[^0-9{point}]", "", digits).replace(point, ".")
            found.append(int(bare) if bare.isdigit() and not exponent else float(bare + exponent))
    if " " in digits or (not found and "," in digits):  # Perhaps several numbers: `1,2,3` or `2 100`.
        found += [value for part in digits.split(" " if " " in digits else ",") for value in _values(part)]
    return found


class Text:
    """A text, indexed so that each look-up takes about constant time."""

    def __init__(self, text: str) -> None:
        self._text = _normal(text)

    def missing(self, values: Any) -> list[Any]:
        """Those of the values, in a list of any depth or alone, that the text does not mention."""
        return [value for value in _scalars(values) if not self._has(value)]

    def _has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return rounded(value) in self._numbers
        wanted = re.findall(_TOKEN, _normal(value))
        if not wanted:
            return True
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
        for match in re.finditer(_NUMBER, self._text):
            if match["digits"]:
                first = _values(match["digits"], match["exponent"] or "")
                numbers.update(rounded(-value if match["minus"] else value) for value in first)
                numbers.update(map(rounded, _values(match["second"] or "")))
        return numbers


def _scalars(value: Any) -> Iterator[str | float]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _scalars(item)
    elif isinstance(value, dict | bool):
        raise EvaluationError(f"a text cannot mention {kind_of(value)}")
    elif value is not None:
        yield value
