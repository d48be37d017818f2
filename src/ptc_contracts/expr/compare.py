"""Which types may be compared with each other."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from ..schema.types import NUMBERS, TEXTS, Type
from ..util.diagnostics import Mistake, suggest
from ..util.jsondata import show
from .parse import Node
from .values import EvaluationError, day, instant

_TAKE_THE_DAY = "take the day of the datetime with `date(…)`"


class Conflict(Struct, frozen=True):
    code: str
    message: str
    help: str | None = None
    literal: object = None


def mismatches(node: Node, a: Type, b: Type) -> Iterator[Mistake]:
    """The conflict between two types, placed at the literal that causes it or else at `node`."""
    if found := conflict(a, b):
        place = (_literal_in(node, found.literal) if found.literal is not None else None) or node
        yield Mistake(found.code, found.message, place.start, place.end, found.help)


def _literal_in(node: Node, value: object) -> Node | None:
    if node.kind == "literal" and node.value == value:
        return node
    inner = node.children[:1] if node.kind == "field" else node.children
    return next(filter(None, (_literal_in(child, value) for child in inner)), None)


def disorder(type: Type) -> Conflict | None:
    """Why the values of one type cannot be put in order."""
    families = type.families - {"null"}
    if type.loose:
        return None
    if {"date", "datetime"} <= type.kinds:
        return Conflict("type-mismatch", "cannot order `date` and `datetime`", _TAKE_THE_DAY)
    if len(families) > 1:
        help = "give one list, or the values one by one; for an empty list, write `default=…`"
        return Conflict("type-mismatch", f"cannot order values that are `{type}`", help if type.item else None)
    return next(filter(None, map(disorder, type.parts or ())), None)


def conflict(a: Type, b: Type) -> Conflict | None:
    """Why values of these types can never be equal, or why comparing them is a slip."""
    if a.loose or b.loose:
        return None
    shared = a.families & b.families
    if not shared or (shared == {"null"} and {"null"} not in (a.kinds, b.kinds)):
        hint = "convert with `number(text)` or `string(number)`"
        mixed = (a.kinds | b.kinds) & NUMBERS and (a.kinds | b.kinds) & TEXTS
        return _mismatch(a, b, hint if mixed else "that value is never null" if "null" in (str(a), str(b)) else None)
    if {a.kinds & TEXTS, b.kinds & TEXTS} == {frozenset({"date"}), frozenset({"datetime"})}:
        return _mismatch(a, b, _TAKE_THE_DAY)
    if found := _literal_conflict(a, b) or _literal_conflict(b, a):
        return found
    if shared - {"null"} == {"list"}:
        return _list_conflict(a, b)
    return _object_conflict(a, b) if shared - {"null"} == {"object"} else None


def _mismatch(a: Type, b: Type, help: str | None = None) -> Conflict:
    return Conflict("type-mismatch", f"cannot compare `{a}` with `{b}`", help)


def _literal_conflict(declared: Type, written: Type) -> Conflict | None:
    if declared.literal or not written.literal:
        return None
    for value in sorted(written.choices or (), key=str):
        if declared.choices is not None and value not in declared.choices:
            help = suggest(str(value), sorted(map(str, declared.choices)), "values")
            return Conflict("not-in-enum", f"{show(value)} is not a value of this enum", help, value)
        if isinstance(value, str) and declared.kinds & TEXTS in ({"date"}, {"datetime"}):
            try:
                day(value) if "date" in declared.kinds else instant(value)
            except EvaluationError as error:
                return Conflict("type-mismatch", str(error), None, value)
    return None


def _list_conflict(a: Type, b: Type) -> Conflict | None:
    if not (a.parts and b.parts):
        return conflict(a.element(), b.element())
    if len(a.parts) != len(b.parts):
        return _mismatch(a, b, "the tuples have different lengths")
    return next(filter(None, map(conflict, a.parts, b.parts)), None)


def _object_conflict(a: Type, b: Type) -> Conflict | None:
    if a.rest or b.rest:
        return conflict(a.any_field(), b.any_field()) or (conflict(a.key, b.key) if a.key and b.key else None)
    ours, theirs = a.fields or {}, b.fields or {}
    for name, field in (ours | theirs).items():
        if name in ours and name in theirs:
            if found := conflict(ours[name], theirs[name]):
                return found
        elif not field.may_be("null"):
            help = "compare the fields that both have, as a tuple"
            return Conflict("type-mismatch", f"only one of these objects has the field `{name}`", help)
    return None
