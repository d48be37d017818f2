"""Finding every figure of a text. Each kind is found in turn and blanked out, so that a date is not read as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from .dates import dates, times
from .figure import Figure, Unit
from .numerals import CURRENCY_CODES, CURRENCY_SIGNS, LETTER, UNSPACED, Numeral, Reading, numerals

BLANK = "\0"
_DOMAINS = "com|org|net|gov|edu|io|co|ai|app|dev|info|biz|xyz|example|test|internal|eu|uk|de|fr|cn|jp|ru|ca|au|ly"
_URL = (
    rf"(?<![a-zA-Z0-9.@-])(?:[a-zA-Z]{{2,8}}://|www\.|(?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:{_DOMAINS})(?![\w-]|\.\w))"
    rf"(?:[^\s<>\"`|()\[\]{{}}\0、。{UNSPACED}]|\([^\s()]{{0,200}}\))*"
)
_EMAIL = rf"(?<!{LETTER})(?<![.+_-])(?:{LETTER}|[.+_'-]){{1,64}}@(?:(?:{LETTER}|-){{1,63}}\.){{1,8}}{LETTER}{{2,24}}"
# A word that holds a digit, with all that is joined to it. The first branch passes over ordinary words quickly.
_JOINED = rf"(?<!{LETTER})(?:[a-zA-Z]++(?![-/._]|{LETTER})|(?P<word>{LETTER}++(?:(?:[-/.]|_++){LETTER}++)*+))"
_UNIT = r"(?:[^\W\dA-Z_]+|[KMGT]i?[Bb]|[KMBTCFLVWXx]|[kMG]?(?:W|Wh|Hz|bps)|mAh|Mio|Mrd|ST|ND|RD|TH)"
_NUMBER_IN_WORD = (
    rf"(?:(?i:{CURRENCY_CODES}|rs\.|no\.|nr\.|top-)-?|x)?[0-9][0-9.]*(?:[eE][-+]?[0-9]+)?"
    rf"(?:{_UNIT}|(?i:{CURRENCY_CODES}))?"
    r"(?:[-/][^\W\d_]{2,}|/[a-z]|\.[^\W\d_]+)*"
)
_RANGE = rf"[0-9][0-9.]*{_UNIT}?(?:[-/x]|-to-)[0-9][0-9.]*{_UNIT}?(?:[-/][^\W\d_]+)*"
_MONEY_BEFORE = rf"(?i)(?:[{CURRENCY_SIGNS}]|\b(?:{CURRENCY_CODES})\.?)[ *]{{0,3}}-?\Z"
_CURRENCY_WORDS = rf"(?:{CURRENCY_CODES}|dollars?|euros?|pounds?|zł)\b|[美欧日]?[元円원]"
_MONEY_AFTER = rf"(?i)[ *]{{0,3}}(?:[{CURRENCY_SIGNS}](?![0-9])|{_CURRENCY_WORDS})"
_PERCENT = r"(?i) ?(?:%|per ?cent|pp\b|prozent|pour ?cent|por ?ciento)"
_SCALES = {
    "k|thousand|tsd|千": 1e3,
    "万|萬|만": 1e4,
    "lakhs?": 1e5,
    "m|mm|mn|mio|millions?|millionen|millones|百万": 1e6,
    "crores?|千万": 1e7,
    "亿|億|억": 1e8,
    "b|bn|billion|mrd|milliards?|milliarden?": 1e9,
    "t|tn|trillion|兆": 1e12,
}
_SCALE = "(?i) ?(?:" + "|".join(f"({words})" for words in _SCALES) + f")(?:(?<![a-z])|(?!{LETTER}))"


def figures(text: str) -> list[Figure]:
    """The figures of a `normal` text, in order."""
    found: list[Figure] = []
    for finder in (_urls, _emails, dates, times, _ids):
        if new := list(finder(text)):
            found += new
            text = _blanked(text, new)
    found += _numbers(text)
    return sorted(found, key=lambda figure: figure.start)


def _blanked(text: str, found: list[Figure]) -> str:
    pieces, end = [], 0
    for figure in found:
        pieces += [text[end : figure.start], BLANK * len(figure.text)]
        end = figure.end
    return "".join([*pieces, text[end:]])


def _urls(text: str) -> Iterator[Figure]:
    if "://" not in text and not re.search(rf"\.(?:(?<=www\.)|(?:{_DOMAINS})\b)", text):
        return
    for match in re.finditer(_URL, text):
        written = match[0].rstrip(".,;:!?*_'")
        host, path = re.split(r"(?=[/?#]|\Z)", re.sub(r"^(?:\w+://)?(?:www\.)?", "", written), maxsplit=1)
        if host and not re.match(r"[\w.+-]{0,64}@", text[match.end() : match.end() + 65]) and not _is_email(written):
            yield Figure(
                "url", written, match.start(), (host.lower() + unquote(path).replace("&amp;", "&").rstrip("/"),)
            )


def _is_email(written: str) -> bool:
    """`jo.co@mail.example` starts like a domain."""
    return "@" in written.partition("/")[0]


def _emails(text: str) -> Iterator[Figure]:
    for match in re.finditer(_EMAIL, text) if "@" in text else ():
        yield Figure("email", match[0], match.start(), (match[0].lstrip("_'").casefold(),))


def id_name(written: str) -> str:
    """`INV-104`, `inv_104` and `INV104` are one id. So are `v1.2.3` and `1.2.3`. `1-23` and `12-3` are two."""
    written = re.sub(r"^[vV](?=[0-9]+\.[0-9]+\.)", "", written)
    return re.sub(r"(?<![0-9])[-/._ ]+|[-/._ ]+(?![0-9])", "", written).casefold()


def _ids(text: str) -> Iterator[Figure]:
    """Words that mix digits with letters or with more marks than a number has."""
    for match in re.finditer(_JOINED, text):
        word = match["word"]
        if not word or word.isdigit() or not re.search("[0-9]", word):
            continue
        if not re.fullmatch(_NUMBER_IN_WORD, word) and not re.fullmatch(_RANGE, word):
            yield Figure("id", word, match.start(), (id_name(word),))


def _numbers(text: str) -> Iterator[Figure]:
    # `top-3`, `x3`, `3x4` and `3-to-4` hold numbers, though letters touch them.
    text = re.sub(r"(?i)(?:top-|x|-to-)(?=[0-9])", lambda letters: " " * len(letters[0]), text)
    end = 0
    for numeral in numerals(text):
        yield from _stray_digits(text, end, numeral.start)
        yield _number(text, numeral)
        end = numeral.end
    yield from _stray_digits(text, end, len(text))


def _stray_digits(text: str, start: int, end: int) -> Iterator[Figure]:
    """Digits that no other kind has taken must not escape the check. A raised digit, as in `m²`, is no figure."""
    for match in re.compile(r"\^-?[0-9/]+|(?P<digits>[0-9]+(?:[.,][0-9]+)*)").finditer(text, start, end):
        if match["digits"]:
            yield _number(text, Numeral(*match.span(), match[0]))


def _number(text: str, numeral: Numeral) -> Figure:
    readings, end = numeral.readings(), numeral.end
    if scale := re.compile(_SCALE).match(text, end):
        factor = list(_SCALES.values())[(scale.lastindex or 1) - 1]
        scaled = [Reading(each.value * factor, each.step * factor) for each in readings]
        readings, end = [*scaled, *readings], scale.end()  # `5 m` may be metres, and a source may count in millions.
    unit, parts = _unit(text, numeral.start, end), numeral.split()
    # Several numbers can look like one: `1,2,3`, `101,102`, or `3 100-dollar vouchers`.
    is_list = len(parts) > 1 and (
        not readings or " " in numeral.digits or (unit == "none" and len(parts[0].digits) == 3)
    )
    written = text[numeral.start : end]
    return Figure(
        "number",
        written,
        numeral.start,
        () if readings else (id_name(written),),
        tuple(readings),
        unit,
        tuple(_number(text, part) for part in parts) if is_list else (),
    )


def _unit(text: str, start: int, end: int) -> Unit:
    if re.compile(_PERCENT).match(text, end):
        return "percent"
    is_money = re.search(_MONEY_BEFORE, text[max(0, start - 8) : start]) or re.compile(_MONEY_AFTER).match(text, end)
    return "money" if is_money else "none"
