"""An answer's template: text with holes, as in a Python f-string. Each hole is a rule expression."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from ..expr.arithmetic import round_half_away
from ..expr.bodies import as_string
from ..expr.rule import Rule
from ..expr.values import EvaluationError, kind_of
from ..schema.types import NUMBERS, TEXTS, Type
from ..util.diagnostics import Mistake

NOTHING = "none"
"""What a hole gives for null and for an empty list."""
_IN_HOLE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[(\[{]|[)\]}]|:""", re.DOTALL)
_FORMAT = re.compile(
    r"(?:.?[<>^])?(?P<numeric>[-+ ]?0?)[0-9]{0,3}(?P<group>[,_]?)(?:\.(?P<digits>[0-9]{1,2}))?(?P<type>[defg%s]?)"
)
_DATE_FORMAT = re.compile(r"(?:[^%]*%(?:[aAbBdHIjmMpSyYz%]|-[dHIm]))+[^%]*")


class Hole(Struct, frozen=True):
    rule: Rule
    format: str

    def text(self, value: Any) -> str:
        """A list is its items with commas between them. Raises `EvaluationError`."""
        if isinstance(value, list):
            return ", ".join(map(self.text, value)) if value else NOTHING
        if value is None:
            return NOTHING
        if isinstance(value, dict):
            raise EvaluationError("an object cannot be written as text")
        try:
            return _formatted(value, self.format)
        except (ValueError, OverflowError):
            raise EvaluationError(f"the format `{self.format}` does not fit {kind_of(value)}") from None


Template = list[str | Hole]


def _formatted(value: str | float, spec: str) -> str:
    if isinstance(value, bool):
        return format(str(value).lower(), spec)
    found = _FORMAT.fullmatch(spec)
    if isinstance(value, str):
        return format(value, spec) if found else _formatted_date(datetime.fromisoformat(value.upper()), spec)
    if not found:
        raise ValueError(spec)
    if not spec:
        return as_string(value)
    if found["type"] in ("f", "%"):
        # Python would round the binary fraction, and give 0.14 for 0.145.
        value = round_half_away(value, int(found["digits"] or 6) + (2 if found["type"] == "%" else 0))
    is_whole = found["type"] in ("", "d") and not found["digits"] and value == int(value)
    return format(int(value) if is_whole else value, spec)


def _formatted_date(moment: datetime, spec: str) -> str:
    """`%-d` drops the leading zero, which `strftime` does only on some systems."""
    return re.sub(
        "%(-?)(.)", lambda code: str(int(f"{moment:%{code[2]}}")) if code[1] else f"{moment:%{code[2]}}", spec
    )


def parse(text: str, check: Callable[[str, int], Rule], report: Callable[[Mistake], None]) -> Template:
    """`check` takes a hole's expression and where it starts in the text."""
    parts: Template = []
    position = 0
    while brace := re.compile(r"\{\{|\}\}|[{}]").search(text, position):
        parts.append(text[position : brace.start()] + brace[0][1:])
        position = brace.end()
        if len(brace[0]) == 2:
            continue
        colon, end = _hole_ends(text, position) if brace[0] == "{" else (-1, -1)
        if end < 0 or not text[position:colon].strip():
            message = "this hole is empty" if end >= 0 else f"this `{brace[0]}` has no partner"
            help = f"a hole is `{{expression}}`; for the character itself, write `{brace[0] * 2}`"
            report(Mistake("template-syntax", message, brace.start(), max(end + 1, position), help))
            break
        hole = Hole(check(text[position:colon], position), text[colon + 1 : end])
        for code, message, help in _misfits(hole.rule.typed.type, hole.format):
            report(Mistake(code, message, position, end, help))
        parts.append(hole)
        position = end + 1
    return [*parts, text[position:]]


def _hole_ends(text: str, start: int) -> tuple[int, int]:
    """Where a hole's expression ends, and where its closing brace is. The second is -1 if it has none."""
    depth = 0
    for token in _IN_HOLE.finditer(text, start):
        if depth == 0 and token[0] in (":", "}"):
            return token.start(), text.find("}", token.start())
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth = max(0, depth - 1)
    return -1, -1


def _misfits(type: Type, spec: str) -> Iterator[tuple[str, str, str]]:
    """The code, message and help for a value that cannot be written, or not in this format."""
    while type.item and type.kinds <= {"list", "null"}:
        type = type.element()
    found = _FORMAT.fullmatch(spec)
    kinds = type.kinds - {"null"}
    if "object" in kinds and not type.loose:
        yield "type-mismatch", f"a hole cannot hold `{type}`", "pick a field, as in `rows[*].name`"
    elif not (found and _is_format(spec)) and not _DATE_FORMAT.fullmatch(spec):
        yield (
            "template-syntax",
            f"`{spec}` is not a format",
            "formats are as in Python: `,.2f`, `.0%`, `>8`, `%d %B %Y`",
        )
    elif type.loose:
        return
    elif not found:
        if not kinds <= {"date", "datetime"}:
            yield "type-mismatch", f"`{spec}` is for dates, and this is `{type}`", "convert text with `date(…)`"
    elif found["type"] == "d" and kinds - {"integer"}:
        yield "type-mismatch", f"`{spec}` is for integers, and this is `{type}`", "for a number, write `.0f`"
    elif (found["type"] not in ("", "s") or found["numeric"] or found["group"]) and kinds - NUMBERS:
        yield "type-mismatch", f"`{spec}` is for numbers, and this is `{type}`", "convert text with `number(…)`"
    elif found["type"] == "s" and kinds - TEXTS:
        yield "type-mismatch", f"`{spec}` is for text, and this is `{type}`", "remove the `s`"


def _is_format(spec: str) -> bool:
    """Whether Python takes it, as it does not take `.2d` or `,s`."""
    try:
        format("" if spec.endswith("s") else 0 if spec.endswith("d") else 0.0, spec)
    except ValueError:
        return False
    return True
