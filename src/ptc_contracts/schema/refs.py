"""Walking a schema and following its local references."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec

from ..util.jsondata import Json, KeyPath, encode
from .validate import Schema

T = TypeVar("T")
SUBSCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
NAMED_SUBSCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
MOST_OPEN = 32
"""How many references a walk follows inside each other. It leaves further ones for later, to spare Python's stack."""
SCALARS: dict[type, str] = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}


class Shared(dict[str, Any]):
    """A part of many schemas that never changes, and so keeps what is derived from it.

    It is a schema without references, as one stage's output is in every later stage, or the `$defs` of named types,
    which refer only to each other.
    """

    def __init__(self, schema: Json) -> None:
        super().__init__(schema)
        self.derived: dict[object, Any] = {}


def once(schema: Schema | None, purpose: object, derive: Callable[[], T]) -> T:
    if not isinstance(schema, Shared):
        return derive()
    if purpose not in schema.derived:
        schema.derived[purpose] = derive()
    found: T = schema.derived[purpose]
    return found


@lru_cache(maxsize=1024)
def _shared(text: bytes) -> Shared:
    return Shared(msgspec.json.decode(text))


def target(root: Json, ref: str) -> Schema | None:
    """What a reference of the form `#/…` points at. Other forms give None."""
    if ref != "#" and not ref.startswith("#/"):
        return None
    found: Any = root
    for step in unquote(ref).split("/")[1:]:
        try:
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, ValueError, TypeError):
            return None
    return found if isinstance(found, dict | bool) else None


def rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy of a schema with `change` applied to it and to every schema inside it, innermost first."""
    if isinstance(schema, list):
        return [rewrite(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in SUBSCHEMAS:
            copy[key] = rewrite(value, change)
        elif key in NAMED_SUBSCHEMAS and isinstance(value, dict):
            copy[key] = {name: rewrite(each, change) for name, each in value.items()}
    return change(copy)


def children(schema: Json) -> Iterator[tuple[KeyPath, Json]]:
    """The schemas directly inside one, which need not be valid, each with the steps that lead to it."""
    for key, value in schema.items():
        inner: Iterable[tuple[KeyPath, Any]] = ()
        if key in SUBSCHEMAS:
            inner = (((key, i), each) for i, each in enumerate(value)) if isinstance(value, list) else [((key,), value)]
        elif key in NAMED_SUBSCHEMAS and isinstance(value, dict):
            inner = (((key, name), each) for name, each in value.items())
        for steps, each in inner:
            if isinstance(each, dict):
                yield steps, each


def parts(schema: Schema, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """A schema and every schema inside it, outermost first."""
    found = [(path, schema)] if isinstance(schema, dict) else []
    for place, part in found:
        found += [((*place, *steps), child) for steps, child in children(part)]
    return iter(found)


def in_place(schema: Schema | None, root: Json) -> Iterator[Json]:
    """A schema and all those that may apply to the same value: its references, combinations and conditions."""
    seen = set()
    stack = [schema]
    while stack:
        each = stack.pop()
        if isinstance(each, dict) and id(each) not in seen:
            seen.add(id(each))
            yield each
            stack += beside(each, root)


def beside(schema: Json, root: Json) -> list[Json]:
    """The schemas that one applies directly to its own value, last first."""
    found = [part for key in ("oneOf", "anyOf", "allOf") for part in reversed(schema.get(key, ()))]
    found += [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    found += [target(root, schema["$ref"])] if "$ref" in schema else []
    return [part for part in found if isinstance(part, dict)]


def declared(schema: Schema, root: Json) -> Json:
    """Every property that a schema names, with the first schema given for it."""
    properties: Json = {}
    for each in in_place(schema, root):
        for name, part in (dict.fromkeys(each.get("required", ()), True) | each.get("properties", {})).items():
            if properties.get(name, True) is True:
                properties[name] = part
    return properties


def is_open(schema: Json, root: Json) -> bool:
    """Whether an object may hold fields that its schema does not name: the schema says so, or names none."""
    parts = list(in_place(schema, root))
    others = [each[key] for each in parts for key in ("additionalProperties", "unevaluatedProperties") if key in each]
    if any(other is not False for other in others) or any("patternProperties" in each for each in parts):
        return True
    no_fields = schema is root and "properties" in schema
    return not (others or no_fields or any(each.get("properties") for each in parts))


def alternatives(schema: Json) -> list[Schema]:
    return list(schema.get("anyOf") or schema.get("oneOf") or ())


def choices(schema: Schema) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def type_names(schema: Json) -> list[str]:
    named = schema.get("type", ["object"] if "properties" in schema else [])
    return [named] if isinstance(named, str) else list(named)


def may_hold_fields(schema: Schema) -> bool:
    names = type_names(schema) if isinstance(schema, dict) else []
    return not names or "object" in names or "array" in names


def resolved(schema: Json) -> Json:
    """A schema whose root is only a reference, with the reference's target as its root."""
    root = schema
    for _ in root.get("$defs") or root.get("definitions") or ():
        found = target(root, schema.get("$ref", ""))
        if not isinstance(found, dict) or not schema.keys() <= {"$ref", "$defs", "definitions", "description", "title"}:
            break
        schema = found | {key: value for key, value in schema.items() if key != "$ref"}
    return schema


def embedded(schema: Json, name: str, definitions: Json, root: Json | None = None) -> Json:
    """A schema, or a part of `root`, made fit to stand inside another whose `$defs` are `definitions`."""
    if root is None and b'"$' not in (text := encode(schema)) and "definitions" not in schema:
        return _shared(text)
    whole = root or schema
    refs: dict[str, str] = {}
    waiting: list[str] = []

    def moved(part: Json) -> Json:
        if "$ref" in part and target(whole, part["$ref"]) is not None:
            if part["$ref"] not in refs:
                refs[part["$ref"]] = f"{name}_{len(refs)}"
                waiting.append(part["$ref"])
            part["$ref"] = f"#/$defs/{refs[part['$ref']]}"
        return part

    def body(part: Any) -> Any:
        if isinstance(part, dict):
            part = {key: value for key, value in part.items() if key not in ("$defs", "definitions", "$schema", "$id")}
        return rewrite(part, moved)

    inner: Json = body(schema)
    for ref in waiting:
        definitions[refs[ref]] = body(target(whole, ref))
    return inner


def record(properties: Json, definitions: Json | None = None) -> Json:
    """A closed object that requires all of `properties`."""
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return schema | {"$defs": definitions} if definitions else schema


def under(name: str, schema: Json) -> Json:
    """An object whose one field holds what `schema` describes."""
    definitions: Json = {}
    return record({name: embedded(schema, "type", definitions)}, definitions)
