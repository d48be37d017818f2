"""Reading a JSON Schema as a static type."""

from __future__ import annotations

from functools import reduce

from msgspec.structs import replace

from ..util.jsondata import Json
from . import refs
from .types import (
    ANY,
    BROKEN,
    DATE,
    DATETIME,
    ERROR,
    NEVER,
    NULL,
    STRING,
    Type,
    join,
    joined,
    list_of,
    object_of,
    of_kind,
)
from .validate import Schema

_LARGEST_REFERENCE = 5_000
_UNROLLED = 3
_FEW_DEFINITIONS = 16
_MOST_LEVELS = 8


def type_of_schema(schema: Json) -> Type:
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
        return of_kind(name)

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
