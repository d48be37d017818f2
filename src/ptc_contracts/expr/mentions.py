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
_DIGITS = r"[0-9]+(?:[.,'][0-9]+)*"
_SPACED = r"[0-9]{1,3}(?: [0-9]{3}(?![0-9]))+(?:[.,][0-9]+)?"
_GROUPED = r"[0-9]{1,3}(?:[.,'][0-9]{2,3}){0,9}[,'][0-9]{3}(?![0-9])|(?<![0-9],)[0-9]+,[0-9]+(?!,?[0-9])"
_TOKEN = rf"(?:{_SPACED}|{_GROUPED}|{_LETTER}+){_LETTER}*(?:(?:[-/.@+]|_+|(?<=[0-9])\^){_LETTER}+)*|\S"
_NUMBER = (
    rf"(?<!{_LETTER})(?<!{_LETTER}[-/._])(?<!\^)(?<!\^-)(?P<minus>(?<![%°$€£¥₹])-[$€£¥₹]?)?"
    rf"(?P<digits>(?>{_SPACED}|{_DIGITS}|(?<!\.)\.[0-9]+))(?P<exponent>e[-+]?[0-9]{{1,3}})?"
    rf"(?:[-/](?P<second>(?>{_DIGITS})))?(?![-/_^]?[0-9]|\^-|[a-z]+[0-9])|{_DIGITS}"
)
# Letters that touch a number make it part of a name, as in `A104`, unless they are one of these.
_CURRENCY = (
    rf"(?<!{_LETTER})(?<!{_LETTER}[-/._])(?:(?:rs|rp|kr|fr|no|nr)\.|rs|rp|rm|kr|rmb|usd|eur|gbp|jpy|cny|chf|cad|aud|nzd"
    r"|hkd|sgd|twd|krw|inr|pkr|idr|myr|thb|vnd|sek|nok|dkk|pln|czk|huf|uah|rub|ils|aed|sar|zar|ngn|kes|brl|mxn)(?=[0-9])"
)
# A reading is a thousands separator and a decimal mark. `1,234` has two readings, and either counts.
_READINGS = [
    (rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})(?:[{point}][0-9]+)?", point)
    for group, point in (",.", ".,")
]


def _grouped(found: re.Match[str]) -> str:
    """`1，234` is one number. `101，102` may as well be a list, so both readings count."""
    return found[0].replace("，", ",") + (f"，{found[0]}" if found[0][3] == "，" else "")


def _normal(text: str) -> str:
    # Normalising would turn a list's full-width comma into a decimal mark, `5²` into 52 and `①5` into 15.
    text = re.sub(r"(?<!\d)(?<!\d，)\d{1,3}(?:，\d{3})+(?!，?\d)", _grouped, text)
    text = re.sub("[①-⑳]", r"(\g<0>)", text.replace("，", "、"))
    text = re.sub(r"[⁰¹²³⁴-⁻¼-¾⅐-⅞]+|(?<=\d)[₀-₉]+", r"^\g<0>", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"\\(?=[^\w\s]|_)", "", text)  # Markdown escapes.
    text = re.sub(rf"(?<!{_LETTER})[‒–](?=[$€£¥₹.]?[0-9])", "-", text)  # Between two numbers, a dash is a range.
    return text.translate({0x2212: "-", 0x2010: "-", 0x2019: "'", 0x2044: "/"})


def _values(digits: str, exponent: str = "") -> list[float]:
    found = []
    digits = f"0{digits}" if digits.startswith(".") else digits
    for pattern, point in _READINGS:
        if len(digits) < 100 and re.fullmatch(pattern, digits):
            bare = re.sub(f"[^0-9{point}]", "", digits).replace(point, ".")
            found.append(int(bare) if bare.isdigit() and not exponent else float(bare + exponent))
    if len(found) == 2 and "," in digits and digits.endswith("0"):
        del found[1]  # A fraction would not be padded to three places: `1,000` is not 1.
    if not found and "," in digits:  # Perhaps several numbers: `1,2,3`.
        found = [value for part in digits.split(",") for value in _values(part)]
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
        if re.fullmatch("[0-9]{1,99}", value) and int(value) not in self._numbers:
            return False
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
        for match in re.finditer(_NUMBER, re.sub(_CURRENCY, "$", self._text)):
            if match["digits"]:
                first = _values(match["digits"], match["exponent"] or "")
                numbers.update(rounded(-value if match["minus"] else value) for value in first)
                numbers.update(map(rounded, _values(match["second"] or "")))
        return numbers


def _scalars(value: Any) -> Iterator[str | float]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _scalars(item)
    elif isinstance(value, (dict, bool)):
        raise EvaluationError(f"a text cannot mention {kind_of(value)}")
    elif value is not None:
        yield value
