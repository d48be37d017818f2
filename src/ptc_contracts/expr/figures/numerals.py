"""The one reader of numbers in prose, for `mention` and for grounding."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from msgspec import Struct

# Scripts in which a word may touch its neighbours: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
LETTER = rf"(?-i:[^\W_{UNSPACED}])"
"""A letter or digit of a script that puts spaces between words. Ignoring case would make it slow to compile."""
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₴₦₱฿"
CURRENCY_CODES = (
    "rmb|usd|eur|gbp|jpy|cny|chf|cad|aud|nzd|hkd|sgd|twd|krw|inr|pkr|idr|myr|thb|vnd|sek|nok|dkk|pln|czk|huf|uah|rub|ils"
    "|aed|sar|zar|ngn|kes|brl|mxn|rs|rp|rm|kr"
)
SPACED_DIGITS = r"[0-9]{1,3}(?: [0-9]{3}(?![0-9])){1,9}(?:[.,][0-9]+)?"
_DIGITS = r"[0-9]+(?:[.,'][0-9]+)*"
_NUMBER = (
    rf"(?<!{LETTER})(?<!{LETTER}[-/._])(?<!\^)(?<!\^-)"
    rf"(?P<minus>(?<![%°])(?<![0-9][{CURRENCY_SIGNS}])(?<![0-9] [{CURRENCY_SIGNS}])-[{CURRENCY_SIGNS}]{{0,3}})?"
    rf"(?P<digits>(?>{SPACED_DIGITS}|{_DIGITS}|(?<!\.)\.[0-9]+))(?P<exponent>e[-+]?[0-9]{{1,3}})?"
    rf"(?:[-/](?P<second>(?>{_DIGITS})))?(?![-/_^]?[0-9]|\^-|[a-z]+[0-9])|{_DIGITS}"
)
# Letters that touch a number make it part of a name, as in `A104`, unless they are one of these.
_NUMBER_PREFIX = rf"(?i)(?<!{LETTER})(?<!{LETTER}[-/._])(?:(?:rs|rp|kr|fr|no|nr)\.|{CURRENCY_CODES})(?=-?[0-9])"
# A notation is a thousands separator and a decimal mark. `1,234` fits both, and either reading counts.
_NOTATIONS = [
    (rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})(?:[{point}][0-9]+)?", point)
    for group, point in (",.", ".,")
]
_MOST_DIGITS = 99
_PLAIN_MARKS = {0x2212: "-", 0x2010: "-", 0x2019: "'", 0x2044: "/", 0x066A: "%", 0x066B: ".", 0x066C: ","}
_INVISIBLE = dict.fromkeys((0xAD, 0x61C, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFEFF))


class Reading(Struct, frozen=True, gc=False):
    """What a numeral may stand for."""

    value: float
    step: float
    """The worth of its last digit: 0.01 for `12.50`."""


class Numeral(Struct, frozen=True, gc=False):
    start: int
    end: int
    digits: str
    exponent: str = ""
    negative: bool = False

    def readings(self) -> list[Reading]:
        """Without the sign. There are none if the digits are no number, as in `1.2.3`."""
        if len(self.digits) > _MOST_DIGITS:
            return []
        if self.digits.isdigit() and not self.exponent:
            return [Reading(int(self.digits), 1)]
        digits = f"0{self.digits}" if self.digits.startswith(".") else self.digits
        found = []
        for pattern, point in _NOTATIONS:
            if re.fullmatch(pattern, digits):
                whole, _, fraction = re.sub(f"[^0-9{point}]", "", digits).partition(point)
                value = float(f"{whole}.{fraction}{self.exponent}") if fraction or self.exponent else int(whole)
                found.append(Reading(value, float(f"1e{int(self.exponent[1:] or 0) - len(fraction)}")))
        if len(found) == 2 and "," in digits and digits.endswith("0"):
            del found[1]  # A fraction would not be padded to three places: `1,000` is not 1.
        return found

    def split(self) -> list[Numeral]:
        """The numerals between its commas or spaces, for where it is a list such as `1,2,3`."""
        parts = re.finditer("[^, ]+", self.digits)
        return [Numeral(self.start + part.start(), self.start + part.end(), part[0]) for part in parts]


def normal(text: str) -> str:
    """The text with one spelling for each digit, sign and letter. Upper and lower case are kept."""
    if not text.isascii():
        # NFKC would turn a list's full-width comma into a decimal mark, `5²` into 52 and `①5` into 15.
        text = text.translate(_INVISIBLE)
        text = re.sub(r"(?<!\d)(?<!\d，)\d{1,3}(?:，\d{3})+(?!，?\d)", lambda n: n[0].replace("，", ","), text)
        text = re.sub("[①-⑳]", r"(\g<0>)", text.replace("，", "、"))
        text = re.sub(r"[⁰¹²³⁴-⁻¼-¾⅐-⅞]+|(?<=\d)[₀-₉]+", r"^\g<0>", text)
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), unicodedata.normalize("NFKC", text))
        # Between two numbers, a dash is a range and no minus.
        text = re.sub(rf"(?<!{LETTER})[‒–](?=[{CURRENCY_SIGNS}.]?[0-9])", "-", text).translate(_PLAIN_MARKS)
    return re.sub(r"\\(?=[^\w\s]|_)|\x1b\[[0-9;]{0,12}[A-Za-z]", "", text)  # Markdown's and a terminal's escapes.


def numerals(text: str) -> Iterator[Numeral]:
    """The numbers that stand by themselves in a `normal` text: not those inside a name, such as `A-104`."""
    text = re.sub(_NUMBER_PREFIX, lambda prefix: "$" * len(prefix[0]), text)
    for found in re.finditer(_NUMBER, text, re.IGNORECASE):
        if found["digits"]:
            end = found.end("exponent" if found["exponent"] else "digits")
            yield Numeral(found.start("digits"), end, found["digits"], found["exponent"] or "", bool(found["minus"]))
            if found["second"]:
                yield Numeral(*found.span("second"), found["second"])
