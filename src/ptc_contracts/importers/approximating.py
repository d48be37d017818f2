"""The nearest schema that the shorthand can spell, for tools that share their types.

A named type has to be shorthand. So a constraint that the shorthand lacks moves into the description, where the model
reads it, and is left to the function or the API to enforce.
"""

from __future__ import annotations

import math
from typing import Any

from ..integrations.openapi.document import can_name_field, mapping, sequence, unreachable
from ..integrations.openapi.flatten import NULL, as_reference, flattened, is_nullable, options
from ..schema import refs
from ..schema.shorthand import BOUNDS
from ..schema.validate import matcher
from ..util import limits
from ..util.jsondata import Json, as_text, dumps, parsed, show
from .repairs import TYPE_NAMES
from .spelling import FORMATS, Lossy, spelt_pattern

_ANY_OBJECT: Json = {"type": "object"}
_DESCRIBED = ("multipleOf", "uniqueItems", "not", "contains", "dependentRequired", "propertyNames")
_DEEPEST, _MOST_PARTS = 16, 5_000
_LONGEST_DESCRIPTION, _LONGEST_ENUM = 1_500, 6_000


class Approximator:
    """Approximates one schema. `described` and `unread` collect what was left out."""

    def __init__(self, document: Json, described: set[str], unread: set[str], *, is_result: bool) -> None:
        self._document, self._described, self._unread = document, described, unread
        self._hiding = "writeOnly" if is_result else "readOnly"
        self._inside: list[int] = []
        self._parts = 0

    def whole(self, schema: Json) -> Json:
        """The shorthand has no place for a description of the whole object."""
        found = self._with_description(schema, is_optional=False)
        if "properties" in found or "$ref" in found:
            found.pop("description", None)
        return found

    def _with_description(self, written: Any, is_optional: bool) -> Json:
        schema = mapping(written)
        about = as_reference(schema) or flattened(schema, self._document)
        remarks: list[str] = []
        found = self._type(schema, remarks)
        if about.get("default") is not None:
            remarks.append(f"default: {show(about['default'])}")
        elif is_optional and "default" in about:  # Null then stands for an absent field, as after any `?`.
            found = _union([each for each in found.get("anyOf", [found]) if each != NULL] or [NULL])
        text = " ".join(about["description"].split()) if isinstance(about.get("description"), str) else ""
        text = text if len(text) <= _LONGEST_DESCRIPTION else f"{text[:_LONGEST_DESCRIPTION]}…"
        text = f"{text} ({'; '.join(dict.fromkeys(remarks))})".strip() if remarks else text
        return found | ({"description": text} if text else {})

    def _type(self, written: Any, remarks: list[str]) -> Json:
        self._parts += 1
        if id(written) in self._inside or len(self._inside) > _DEEPEST or self._parts > _MOST_PARTS:
            return {}
        self._inside.append(id(written))
        schema = mapping(written)
        if reference := as_reference(schema):
            schema, found = reference, self._reference(reference["$ref"])
        elif any(self._is_unread(each.get("$ref")) for each in map(mapping, [schema, *sequence(schema.get("allOf"))])):
            found = {}  # Some of its fields are unknown, and `returns` would drop them.
        else:
            schema = flattened(schema, self._document)
            found = (
                self._alternatives(schema, remarks) or self._choices(schema, remarks) or self._kinds(schema, remarks)
            )
        self._inside.pop()
        return _union([found, NULL]) if is_nullable(schema) else found

    def _is_unread(self, ref: Any) -> bool:
        if not isinstance(ref, str) or refs.target(self._document, ref) is not None:
            return False
        self._unread.add(unreachable(ref))
        return True

    def _reference(self, ref: str) -> Json:
        return {} if self._is_unread(ref) else {"$ref": ref}

    def _alternatives(self, schema: Json, remarks: list[str]) -> Json:
        common = {key: schema[key] for key in schema.keys() & {"type", "items", "format"}}
        alternatives = [each if "$ref" in each else common | each for each in map(mapping, options(schema))]
        if "x-expansionResources" in schema:
            # An id that can be expanded into its record. Spelt out, these would put nearly every type in each result.
            alternatives = [_ANY_OBJECT if "$ref" in each else each for each in alternatives]
        return _union([self._type(each, remarks) for each in alternatives])

    def _choices(self, schema: Json, remarks: list[str]) -> Json:
        given = [schema["const"]] if "const" in schema else sequence(schema.get("enum"))
        kinds = _kinds_of(schema)
        values = [each for each in given if each is not None]
        if not given or "array" in kinds:
            return {}
        null = [NULL] if None in given or "null" in kinds else []
        if {*kinds} - {"null"} == {"string"}:
            values = [as_text(each) for each in values]  # YAML has read some of them as numbers.
        if values and all(isinstance(each, str) for each in values) and len(dumps(values)) <= _LONGEST_ENUM:
            return _union([{"type": "string", "enum": values}, *null])
        if values:
            self._describe("enum", values, remarks)
        found = [{"type": refs.SCALARS[type(each)]} if type(each) in refs.SCALARS else {} for each in values]
        if values and all(type(each) is int for each in values):
            found = [{"type": "integer"} | _bounds("integer", {"minimum": min(values), "maximum": max(values)})]
        return _union([*found, *null])

    def _kinds(self, schema: Json, remarks: list[str]) -> Json:
        for key in _DESCRIBED:
            if schema.get(key) and schema[key] != {"type": "string"}:
                self._describe(key, schema[key], remarks)
        kinds = _kinds_of(schema)
        if not kinds and schema.get("type") not in (None, "any"):
            self._unread.add(f"the type {show(schema['type'], 40)} is unknown")
        return _union([self._kind(kind, schema, remarks) for kind in kinds])

    def _kind(self, kind: str, schema: Json, remarks: list[str]) -> Json:
        if kind == "object":
            return self._object(schema, remarks)
        found: Json = {"type": kind} | _bounds(kind, schema)
        if kind == "string":
            return self._string(found, schema, remarks)
        if kind == "array":
            items = schema.get("items")
            positions = sequence(items) or sequence(schema.get("prefixItems"))
            parts = [*positions, *([items] if isinstance(items, dict) else [])]
            found["items"] = _union([self._type(each, remarks) for each in parts])
            if positions:
                self._describe("prefixItems", [mapping(each).get("type", "any") for each in positions], remarks)
        if kind == "number":
            for key, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
                if _is_exclusive(schema, key) and bound in found:
                    self._describe(key, found[bound], remarks)
        return found

    def _string(self, found: Json, schema: Json, remarks: list[str]) -> Json:
        format, pattern = schema.get("format"), schema.get("pattern")
        if isinstance(format, str) and format in FORMATS:
            found = (found if format == "email" else {"type": "string"}) | {"format": format}
        elif format and format != "string":
            self._describe("format", format, remarks)
        if isinstance(pattern, str) and pattern:
            try:
                spelt_pattern(pattern)
                matcher(pattern[1:-1])
            except (Lossy, ValueError):
                self._describe("pattern", pattern, remarks)
            else:
                found["pattern"] = pattern
        return found

    def _object(self, schema: Json, remarks: list[str]) -> Json:
        written, others = mapping(schema.get("properties")), schema.get("additionalProperties")
        takes_others = bool(mapping(others) or schema.get("patternProperties"))
        if not written:
            value = self._type(others, remarks) if mapping(others) and "patternProperties" not in schema else {}
            is_empty = others is False and not takes_others
            return refs.record({}) if is_empty else _ANY_OBJECT | {"additionalProperties": value}
        if takes_others or not all(map(can_name_field, written)):
            self._describe("properties", [*written], remarks)
            return dict(_ANY_OBJECT)
        required = sequence(schema.get("required"))
        required = required + [name for name, each in written.items() if mapping(each).get("required") is True]
        fields = {
            name: self._with_description(each, name not in required)
            for name, each in written.items()
            if each is not False and flattened(each, self._document).get(self._hiding) is not True
        }
        return refs.record(fields) | {"required": [name for name in fields if name in required]}

    def _describe(self, key: str, value: Any, remarks: list[str]) -> None:
        self._described.add(key)
        remarks.append(f"{key}: {show(value, 300)}")


def _kinds_of(schema: Json) -> list[str]:
    """Nothing, if it may be any value."""
    given = schema.get("type")
    names = ["null" if each is None else str(each).lower() for each in (sequence(given) or ([given] if given else []))]
    if names:
        return [TYPE_NAMES[name] for name in names] if {*names} <= TYPE_NAMES.keys() else []
    if "properties" in schema or mapping(schema.get("additionalProperties")):
        return ["object"]
    return ["array"] if "items" in schema else []


def _is_exclusive(schema: Json, key: str) -> bool:
    return schema.get(key) is not None and schema[key] is not False


def _bounds(kind: str, schema: Json) -> Json:
    """Bounds that include their ends. OpenAPI 3.0 marks an excluded end with a flag, and 3.1 gives it its own key."""
    found: Json = {}
    for key, step in zip(BOUNDS.get(kind, ()), (1, -1), strict=False):
        exclusive = f"exclusive{key.title()}"
        given = (parsed(schema.get(each)) for each in (exclusive, key))  # A number may stand in quotes.
        bound = next((each for each in given if type(each) in (int, float)), None)
        if bound is None or abs(bound) >= limits.SAFE_INTEGER or (kind in ("string", "array") and bound < 0):
            continue
        if kind != "number":
            whole = math.ceil(bound) if step > 0 else math.floor(bound)
            bound = whole + step if whole == bound and _is_exclusive(schema, exclusive) else whole
        found[key] = bound
    return found if [*found.values()] == sorted(found.values()) else {}


def _union(parts: list[Json]) -> Json:
    """Anything, if one of the parts is or there are none. Enums are joined, and null comes last."""
    alternatives = [each for part in parts for each in part.get("anyOf", [part])]
    if not all(alternatives):
        return {}
    choices = [choice for each in alternatives for choice in each.get("enum", ())]
    joined = {"type": "string", "enum": [*dict.fromkeys(choices)]}
    distinct = {dumps(each): each for each in (joined if "enum" in each else each for each in alternatives)}
    found = sorted(distinct.values(), key=lambda each: each == NULL)
    return {"anyOf": found} if len(found) > 1 else dict(found[0]) if found else {}
