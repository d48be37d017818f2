"""Static types: the outline of a schema that expressions are checked against.

A type also knows its origins, the paths such as `("output", "rows", "*", "id")` that its values come from. They tell
which output fields a rule reads, and which values the model must not be shown.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..util.jsondata import show
from . import refs

BROKEN = "x-ptc-broken"
"""Marks a schema whose mistake has been reported."""
Origin = tuple[str, ...]
NUMBERS = frozenset({"integer", "number"})
TEXTS = frozenset({"string", "date", "datetime"})


class Type(Struct, frozen=True, eq=False):
    """A value of any one of `kinds`. The other fields describe it for the kinds that they apply to."""

    kinds: frozenset[str]
    choices: frozenset[Any] | None = None
    """The only strings and numbers that the value can be, if they are known."""
    literal: bool = False
    item: Type | None = None
    parts: tuple[Type, ...] | None = None
    fields: dict[str, Type] | None = None
    key: Type | None = None
    rest: Type | None = None
    """The values of a map, or of the fields that an open object does not name."""
    origins: frozenset[Origin] = frozenset()

    @property
    def loose(self) -> bool:
        """Whether only the run can tell what the value is."""
        return not self.kinds or "any" in self.kinds or "error" in self.kinds

    @property
    def is_condition(self) -> bool:
        return self.kinds == {"boolean"}

    @property
    def families(self) -> set[str]:
        """The kinds, with `number` for every kind of number and `text` for strings, dates and times."""
        return {"number" if kind in NUMBERS else "text" if kind in TEXTS else kind for kind in self.kinds}

    def may_be(self, *kinds: str) -> bool:
        return self.loose or not self.kinds.isdisjoint(kinds)

    def children(self) -> Iterator[Type]:
        yield from self.parts or ()
        yield from (self.fields or {}).values()
        yield from (child for child in (None if self.parts else self.item, self.key, self.rest) if child)

    def from_(self, *origins: Origin) -> Type:
        return replace(self, origins=self.origins.union(origins)) if origins else self

    def inner(self, child: Type | None, step: str) -> Type:
        """The type of a child that is reached by `step`, with its origins."""
        found = child.from_(*((*origin, step) for origin in self.origins)) if child else NEVER
        if self.kinds and self.loose:
            return join(found, Type(self.kinds & {"any", "error"}, origins=self.origins))
        return found

    def element(self) -> Type:
        return self.inner(self.item, "*")

    def field(self, name: str) -> Type | None:
        if self.fields and name in self.fields:
            return self.inner(self.fields[name], name)
        return self.inner(self.rest, "*") if self.rest or self.loose else None

    def any_field(self) -> Type:
        named = (self.inner(child, name) for name, child in (self.fields or {}).items())
        return joined([*named, self.inner(self.rest, "*")])

    def all_origins(self) -> frozenset[Origin]:
        return self.origins.union(*(child.all_origins() for child in self.children()))

    def __str__(self) -> str:
        return " | ".join(self._name(kind) for kind in sorted(self.kinds, key=lambda k: (k == "null", k))) or "any"

    def _name(self, kind: str) -> str:
        if kind == "list":
            return f"({', '.join(map(str, self.parts))})" if self.parts else f"list<{self.item}>"
        if kind == "object":
            return f"map<{self.rest}>" if self.rest and not self.fields else "object"
        if kind == "string" and self.choices and not self.literal and len(self.choices) <= 8:
            return f"enum<{' | '.join(sorted(c if isinstance(c, str) else show(c) for c in self.choices))}>"
        return kind


def of_kind(kind: str) -> Type:
    return Type(frozenset({kind}))


NEVER = Type(frozenset())
ANY, ERROR, NULL, BOOLEAN = map(of_kind, ("any", "error", "null", "boolean"))
INTEGER, NUMBER, STRING, DATE, DATETIME = map(of_kind, ("integer", "number", "string", "date", "datetime"))


def list_of(item: Type) -> Type:
    return Type(frozenset({"list"}), item=item)


def tuple_of(*parts: Type) -> Type:
    return Type(frozenset({"list"}), item=joined(parts), parts=parts)


def object_of(fields: dict[str, Type]) -> Type:
    return Type(frozenset({"object"}), fields=fields)


def map_of(value: Type, key: Type = STRING) -> Type:
    return Type(frozenset({"object"}), key=key, rest=value)


def of_constant(value: Any, *, literal: bool) -> Type:
    kind = refs.SCALARS.get(type(value), "any")
    return Type(frozenset({kind}), frozenset({value}) if kind in NUMBERS | TEXTS else None, literal)


def without_null(type: Type) -> Type:
    return replace(type, kinds=type.kinds - {"null"})


def joined(types: Iterable[Type]) -> Type:
    """Joined by halves, since adding each to one growing type would cost the square of their fields."""
    level = list(types) or [NEVER]
    while len(level) > 1:
        level = [reduce(join, level[index : index + 2]) for index in range(0, len(level), 2)]
    return level[0]


def join(a: Type, b: Type) -> Type:
    """The type of a value that is either."""
    if a is b or b is NEVER:
        return a
    if a is NEVER:
        return b
    kinds = a.kinds | b.kinds
    scalars = [each for each in (a, b) if each.kinds & (NUMBERS | TEXTS | {"any"})]
    known = bool(scalars) and all(each.choices is not None for each in scalars)
    return Type(
        kinds - {"integer"} if "number" in kinds else kinds,
        frozenset().union(*(each.choices or () for each in scalars)) if known else None,
        known and all(each.literal for each in scalars),
        _either(a.item, b.item),
        _join_parts(a, b),
        _join_fields(a, b),
        _either(a.key, b.key),
        _either(a.rest, b.rest),
        a.origins | b.origins,
    )


def _either(a: Type | None, b: Type | None) -> Type | None:
    return join(a, b) if a and b else a or b


def _join_parts(a: Type, b: Type) -> tuple[Type, ...] | None:
    if a.parts and b.parts:
        return tuple(map(join, a.parts, b.parts)) if len(a.parts) == len(b.parts) else None
    return a.parts if b.item in (None, NEVER) else b.parts if a.item in (None, NEVER) else None


def _join_fields(a: Type, b: Type) -> dict[str, Type] | None:
    if a.fields is None or b.fields is None or a.fields is b.fields:
        return a.fields or b.fields
    return {name: join(a.fields.get(name, NULL), b.fields.get(name, NULL)) for name in a.fields | b.fields}
