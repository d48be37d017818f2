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

from ..util.jsondata import Json, show
from . import refs
from .validate import Schema

BROKEN = "x-ptc-broken"
"""Marks a schema whose mistake has been reported."""
Origin = tuple[str, ...]
NUMBERS = frozenset({"integer", "number"})
TEXTS = frozenset({"string", "date", "datetime"})

_LARGEST_REFERENCE = 5_000
_UNROLLED = 3
_FEW_DEFINITIONS = 16
_MOST_LEVELS = 8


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


def _simple(kind: str) -> Type:
    return Type(frozenset({kind}))


NEVER = Type(frozenset())
ANY, ERROR, NULL, BOOLEAN = map(_simple, ("any", "error", "null", "boolean"))
INTEGER, NUMBER, STRING, DATE, DATETIME = map(_simple, ("integer", "number", "string", "date", "datetime"))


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


def of_schema(schema: Json) -> Type:
    has_many = len(schema.get("$defs") or schema.get("definitions") or ()) > _FEW_DEFINITIONS
    return (_LevelReader if has_many else _TypeReader)(schema).read_all()


class _TypeReader:
    """Types are finite trees: a recursive schema is unrolled a few times, and is `any` below that."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._earlier: dict[str, tuple[Type, int]] = {}
        self._known: dict[str, tuple[Type, int]] = {}
        self._size = 0

    def read_all(self) -> Type:
        for _ in range(_UNROLLED):
            self._earlier, self._known = self._known, {}
            found = self._read(self._root)
            if not self._known:
                break
        return found

    def _read(self, schema: Schema | None) -> Type:
        self._size += 1
        if not isinstance(schema, dict):
            return NEVER if schema is False else ANY
        if BROKEN in schema:
            return ERROR
        views = [self._own(schema), *map(self._read, schema.get("allOf", ()))]
        if "$ref" in schema:
            views.append(self._reference(schema["$ref"]))
        if options := refs.alternatives(schema):
            views.append(joined(map(self._read, options)))
        return reduce(_both, views)

    def _reference(self, ref: str) -> Type:
        before = self._size
        if ref not in self._known:
            self._known[ref] = self._earlier.get(ref, (ANY, 1))
            found = self._read(refs.target(self._root, ref))
            size = self._size - before
            self._known[ref] = (found, size) if size <= _LARGEST_REFERENCE else (ANY, 1)
        found, size = self._known[ref]
        self._size = before + size
        return found

    def _own(self, schema: Json) -> Type:
        if "enum" in schema or "const" in schema:
            choices = refs.choices(schema)
            kinds = frozenset(refs.SCALARS.get(type(choice), "any") for choice in choices)
            return Type(kinds, frozenset(choice for choice in choices if type(choice) in (str, int, float)))
        names = refs.type_names(schema)
        return joined(self._named(name, schema) for name in names) if names else ANY

    def _named(self, name: str, schema: Json) -> Type:
        if name == "array":
            positional = "prefixItems" in schema or isinstance(schema.get("items"), list)
            return list_of(ANY if positional else self._read(schema.get("items")))
        if name == "object":
            return self._object(schema)
        if name == "string":
            return {"date": DATE, "date-time": DATETIME}.get(schema.get("format", ""), STRING)
        return _simple(name)

    def _object(self, schema: Json) -> Type:
        required = set(schema.get("required", ()))
        fields = {
            name: self._read(part) if name in required else join(self._read(part), NULL)
            for name, part in schema.get("properties", {}).items()
        }
        if not refs.is_open(schema, self._root):
            return object_of(fields)
        rest = ANY if "patternProperties" in schema else self._read(schema.get("additionalProperties"))
        return Type(frozenset({"object"}), fields=fields, key=STRING, rest=rest)


class _LevelReader(_TypeReader):
    """Reads a schema with many definitions, where each may lead to all the others.

    References are followed as many levels deep as keeps the type small, and are `any` below that. A reference's type
    then does not depend on the path to it, so schemas that share their definitions read each one once between them.
    """

    def __init__(self, root: Json) -> None:
        super().__init__(root)
        self._levels = _MOST_LEVELS
        self._by_level: dict[str, list[tuple[Type, int]]] = refs.once(root.get("$defs"), "types", dict)
        """For each reference, its type and size when it is followed for no level, one level, and so on."""

    def read_all(self) -> Type:
        return self._read(self._root)

    def _reference(self, ref: str) -> Type:
        size, levels = self._size, self._levels
        known = self._by_level.setdefault(ref, [(ANY, 1)])
        while len(known) <= levels:
            self._size, self._levels = 0, len(known) - 1
            found = self._read(refs.target(self._root, ref))
            if self._size <= _LARGEST_REFERENCE:
                known.append((found, self._size))
            else:
                known += [known[-1]] * _MOST_LEVELS
        self._size, self._levels = size + known[levels][1], levels
        return known[levels][0]


def _both(a: Type, b: Type) -> Type:
    """An outline of the values that fit both."""
    if a.loose or b.loose:
        return b if a.loose and "error" not in a.kinds else a
    if a.fields is not None and b.fields is not None:
        fields = a.fields | b.fields | {n: _both(t, b.fields[n]) for n, t in a.fields.items() if n in b.fields}
        return replace(a, fields=fields, rest=a.rest and b.rest)
    return b if b.choices else a
