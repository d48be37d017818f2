"""Lowering a schema to a strict form, in which every object is closed and every field is required.

An optional field becomes a required one that may be null; `mapping.py` holds the inverse. A constraint that the
provider's dialect lacks moves into the description, and the guard enforces it against the schema as written.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ..util.jsondata import Json, dumps
from . import refs
from .mapping import Mapper
from .validate import Schema, matcher

_NOTED = ("minLength", "maxLength", "uniqueItems", "minProperties", "maxProperties", "format", "pattern", "default")
_REFUSED = (
    *(
        "allOf",
        "not",
        "if",
        "then",
        "else",
        "dependentRequired",
        "dependentSchemas",
        "dependencies",
        "patternProperties",
    ),
    *("prefixItems", "contains", "$dynamicRef", "$recursiveRef"),
)
_STRUCTURE = {"$ref", "anyOf", "oneOf", "properties", "items", "additionalProperties"}
_STRUCTURE |= {"unevaluatedProperties", "unevaluatedItems"}
_MOST_PAIRS = 40_000
_ENGINE_SPECIFIC = re.compile(r"\(\?(?!:)|\[\[|&&|~~|\|\||--")
"""Flags, named groups and operations on sets, which engines spell differently."""


class Dialect(Struct, frozen=True, eq=False):
    """The part of JSON Schema that a provider enforces. The defaults keep only the structure, and have no limits."""

    keywords: Mapping[str, tuple[str, ...]] = {}
    """For each type, the constraints that are sent as they are."""
    formats: frozenset[str] = frozenset()
    most_properties: float = math.inf
    most_enum_values: float = math.inf
    most_characters: float = math.inf
    """Of all names and enum values together."""
    most_levels: float = math.inf
    large_enum: tuple[float, float] = (math.inf, math.inf)
    """An enum with more values than the first number may have only as many characters as the second."""
    refused_characters: re.Pattern[str] | None = None
    """What an enum's value or a field's name cannot hold."""

    def refuses(self, text: object) -> bool:
        return isinstance(text, str) and bool(self.refused_characters and self.refused_characters.search(text))


class NotStrict(Exception):
    """The schema has no strict form. The message says why."""


def lower(schema: Json, mapper: Mapper, dialect: Dialect, *, reversible: bool = True) -> Json:
    """The strict form of an object schema.

    With `reversible`, a schema is refused if a value could not be told from its strict form.
    """
    return _Lowering(schema, mapper, dialect, reversible).run()


def loosen(schema: Json) -> Json:
    """A schema as written, with the parts that the API demands even without `strict`."""

    def complete(part: Json) -> Json:
        part.pop("$schema", None)
        if isinstance(part.get("pattern"), str) and not _is_portable(part["pattern"]):
            _move_to_description(part, "pattern")
        if not all(map(_is_portable, part.get("patternProperties") or ())):
            _move_to_description(part, "patternProperties", "additionalProperties")
        return {"items": {}} | part if "array" in refs.type_names(part) else part

    loose: Json = refs.rewrite(schema, complete)
    if combined := {key: loose.pop(key) for key in ("oneOf", "anyOf", "allOf", "not", "enum") if key in loose}:
        # The API refuses these at the root. The model reads them as text, and the guard enforces them.
        loose["properties"] = refs.rewrite({"properties": refs.declared(schema, schema)}, complete)["properties"]
        loose["description"] = f"{loose.get('description', '')} Must also fit: {dumps(combined)}".strip()
    return {"properties": {}} | loose | {"type": "object"}


def _move_to_description(part: Json, *keywords: str) -> None:
    notes = ", ".join(f"{key}: {dumps(part.pop(key))}" for key in keywords if key in part)
    part["description"] = f"{part.get('description', '')} ({notes})".strip()


@lru_cache(maxsize=1024)
def _is_portable(pattern: str) -> bool:
    """Whether an API can be sent this pattern. Servers check it with Python's engine, and enforce it with another."""
    if _ENGINE_SPECIFIC.search(pattern):
        return False
    try:
        matcher(pattern)
        re.compile(pattern)
    except (ValueError, re.error, OverflowError, RecursionError):
        return False
    return True


class _Lowering:
    def __init__(self, root: Json, mapper: Mapper, dialect: Dialect, reversible: bool) -> None:
        self._root, self._mapper, self._dialect, self._reversible = root, mapper, dialect, reversible
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._definitions: Json = {}
        self._counts: Counter[str] = Counter()
        self._open = self._depth = 0
        self._put_off: list[tuple[str, str]] = []

    def run(self) -> Json:
        lowered = self._lower(self._root, "")
        for ref, place in self._put_off:
            self._define(ref, place)
        if lowered.get("type") != "object":
            raise NotStrict("its root is not a plain object")
        dialect = self._dialect
        for what, most in (
            ("properties", dialect.most_properties),
            ("enum values", dialect.most_enum_values),
            ("characters of names and values", dialect.most_characters),
        ):
            if self._counts[what] > most:
                raise NotStrict(f"it has more than {most:,} {what}")
        if dialect.most_levels < math.inf:
            self._check_levels(self._levels(lowered, {}))
        return lowered | {"$defs": self._definitions} if self._definitions else lowered

    def _check_levels(self, levels: int) -> None:
        if levels > self._dialect.most_levels:
            raise NotStrict(f"it nests deeper than {self._dialect.most_levels} levels")

    def _inside(self, schema: Schema | None, place: str) -> Json:
        """A field or an item. A schema that nests too deeply is refused here, before the rest of it is read."""
        self._depth += 1
        self._check_levels(self._depth)
        lowered = self._lower(schema, place)
        self._depth -= 1
        return lowered

    def _lower(self, schema: Schema | None, place: str) -> Json:
        if not isinstance(schema, refs.Shared):
            return self._lower_anew(schema, place)

        def derive() -> tuple[Json, Counter[str]]:
            alone = _Lowering(self._root, self._mapper, self._dialect, self._reversible)
            return refs.Shared(alone._lower_anew(schema, place)), alone._counts

        lowered, counts = refs.once(schema, ("strict", self._dialect, self._reversible), derive)
        self._counts += counts
        return lowered

    def _lower_anew(self, schema: Schema | None, place: str) -> Json:
        if not isinstance(schema, dict):
            raise _refusal(place, "can hold no value" if schema is False else "may be any value")
        if keyword := next((key for key in _REFUSED if key in schema), None):
            raise _refusal(place, f"uses `{keyword}`")
        if "$ref" in schema or refs.alternatives(schema):
            if len(schema.keys() & _STRUCTURE) > 1:
                raise _refusal(place, "combines several schemas")
            lowered = self._reference(schema["$ref"], place) if "$ref" in schema else self._union(schema, place)
        elif "enum" in schema or "const" in schema:
            lowered = self._enum(schema, place)
        else:
            lowered = self._typed(schema, place)
        return _described(lowered, schema)

    def _reference(self, ref: str, place: str) -> Json:
        if ref not in self._names:
            name = ref.rpartition("/")[2]
            if not (name.isascii() and name.isidentifier()) or name in self._taken:
                name = f"type-{len(self._names)}"
            self._names[ref] = name
            self._taken.add(name)
            if self._open < refs.MOST_OPEN:
                self._define(ref, place)
            else:
                self._put_off.append((ref, place))
        return {"$ref": f"#/$defs/{self._names[ref]}"}

    def _define(self, ref: str, place: str) -> None:
        self._open += 1
        self._definitions[self._names[ref]] = self._lower(refs.target(self._root, ref), place)
        self._open -= 1

    def _union(self, schema: Json, place: str) -> Json:
        options = refs.alternatives(schema)
        lowered = [self._lower(option, place) for option in options]
        if self._reversible and sum(map(refs.may_hold_fields, options)) > 1:
            padded = [index for index, option in enumerate(options) if self._mapper.has_optional(option)]
            if len(padded) * len(options) > _MOST_PAIRS:
                raise _refusal(place, "has too many alternatives with optional fields")
            for index in padded:
                for other in options[:index] + options[index + 1 :]:
                    self._check_apart(options[index], other, place)
        return {"anyOf": lowered}

    def _check_apart(self, a: Schema, b: Schema, place: str) -> None:
        for one in refs.in_place(a, self._root):
            for other in refs.in_place(b, self._root):
                lists = "items" in one and "items" in other
                if lists or ("properties" in one and "properties" in other and not _told_apart(one, other)):
                    raise _refusal(place, "has alternatives that look alike once optional fields are null")

    def _enum(self, schema: Json, place: str) -> Json:
        values = refs.choices(schema)
        if not values or any(type(value) not in refs.SCALARS for value in values):
            raise _refusal(place, "has an enum that is empty or holds objects or lists")
        names = list(dict.fromkeys(refs.SCALARS[type(value)] for value in values))
        typed = {"type": names[0] if len(names) == 1 else names}
        if any(map(self._dialect.refuses, values)):
            return typed
        characters = sum(len(str(value)) for value in values)
        many_values, most_characters = self._dialect.large_enum
        if len(values) > many_values and characters > most_characters:
            raise _refusal(place, f"has a large enum of more than {most_characters:,} characters")
        self._counts["enum values"] += len(values)
        self._counts["characters of names and values"] += characters
        return typed | {"enum": values}

    def _typed(self, schema: Json, place: str) -> Json:
        names = refs.type_names(schema)
        if not names:
            raise _refusal(place, "may be any value")
        options = []
        for name in names:
            kept = (
                key for key in self._dialect.keywords.get(name, ()) if _is_kept(key, schema.get(key), self._dialect)
            )
            option: Json = {"type": name} | {key: schema[key] for key in kept}
            if name == "array":
                option["items"] = self._inside(schema.get("items"), f"{place}[*]")
            elif name == "object":
                option = self._object(schema, place)
            options.append(option)
        return options[0] if len(options) == 1 else {"anyOf": options}

    def _object(self, schema: Json, place: str) -> Json:
        written = schema.get("properties", {})
        required = set(schema.get("required", ()))
        if refs.is_open(schema, self._root) or not required <= written.keys():
            raise _refusal(place, "may hold keys of any name")
        properties = {}
        for name, part in written.items():
            inner = f"{place}.{name}".removeprefix(".")
            if self._dialect.refuses(name):
                raise _refusal(place, f"has the field {dumps(name)}, whose name the API refuses")
            properties[name] = self._inside(part, inner)
            if name in required:
                continue
            if not self._mapper.accepts(part, None):
                properties[name] = _nullable(properties[name])
            elif self._reversible and not self._mapper.null_means_absent(part):
                raise _refusal(inner, "is optional and may be null, and the strict form cannot tell the two apart")
        self._counts["properties"] += len(written)
        self._counts["characters of names and values"] += sum(map(len, written))
        return refs.record(properties)

    def _levels(self, schema: Json, known: dict[str, int]) -> int:
        if ref := schema.get("$ref"):
            if ref not in known:
                known[ref] = 0
                known[ref] = self._levels(self._definitions[ref.rpartition("/")[2]], known)
            return known[ref]
        if "anyOf" in schema:
            return max(self._levels(option, known) for option in schema["anyOf"])
        inner = [schema["items"]] if "items" in schema else schema.get("properties", {}).values()
        return refs.once(schema, "levels", lambda: max((1 + self._levels(part, known) for part in inner), default=0))


def _refusal(place: str, why: str) -> NotStrict:
    return NotStrict(f"`{place}` {why}" if place else f"it {why}")


def _told_apart(a: Json, b: Json) -> bool:
    """Whether one object requires a field that the other lacks, or both require a tag with different values."""
    for one, other in ((a, b), (b, a)):
        for name in one.get("required", ()):
            if name not in other["properties"]:
                return True
            ours, theirs = refs.choices(one["properties"].get(name, True)), refs.choices(other["properties"][name])
            if ours and theirs and name in other.get("required", ()) and not any(tag in theirs for tag in ours):
                return True
    return False


def _is_kept(keyword: str, value: Any, dialect: Dialect) -> bool:
    if keyword == "format":
        return value in dialect.formats
    if keyword == "pattern":
        return isinstance(value, str) and _is_portable(value)
    return value is not None and not isinstance(value, bool)


def _described(lowered: Json, schema: Json) -> Json:
    sent = {key for part in (lowered, *lowered.get("anyOf", ())) for key in part}
    notes = [f"{key}: {dumps(schema[key])}" for key in _NOTED if schema.get(key) is not None and key not in sent]
    if "enum" not in sent and ("enum" in schema or "const" in schema):
        notes.insert(0, f"one of: {dumps(refs.choices(schema))}")
    text = " ".join(filter(None, (schema.get("description"), f"({', '.join(notes)})" if notes else None)))
    if not text:
        return lowered
    return ({"anyOf": [lowered]} if "$ref" in lowered else lowered) | {"description": text}


def _nullable(lowered: Json) -> Json:
    bare = {key: value for key, value in lowered.items() if key != "description"}
    nullable = {"anyOf": [*bare.get("anyOf", [bare]), {"type": "null"}]}
    return nullable | {"description": lowered["description"]} if "description" in lowered else nullable
