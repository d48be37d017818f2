"""Checking JSON Schema that was written as such."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jsonschema_rs import ReferencingError, ValidationError

from ..diagnostics import Finding, nearest
from ..jsondata import Json, KeyPath
from ..schema import refs
from ..schema.validate import Validator

_CONSTRAINTS = (
    *("type", "enum", "required", "pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "multipleOf", "properties"),
    *("additionalProperties", "items", "anyOf", "oneOf", "allOf"),
)
_OTHER_KEYWORDS = (
    *("const", "default", "description", "title", "examples", "example", "deprecated", "readOnly", "writeOnly"),
    *("minProperties", "maxProperties", "minContains", "maxContains", "dependentRequired", "dependencies", "nullable"),
)
_KEYWORDS = {*_CONSTRAINTS, *_OTHER_KEYWORDS, *refs.SUBSCHEMAS, *refs.NAMED_SUBSCHEMAS}


def normalised(schema: Json) -> Json:
    """OpenAPI's `nullable: true` is no JSON Schema keyword, but its meaning is clear."""

    def change(part: Json) -> Json:
        if part.get("nullable") is True and isinstance(part.get("type"), str):
            part |= {"type": [part["type"], "null"]} | ({"enum": [*part["enum"], None]} if "enum" in part else {})
        return part

    whole: Json = refs.resolved(refs.rewrite(schema, change))
    return whole


def findings(schema: Json, path: KeyPath) -> list[Finding]:
    try:
        Validator(schema)
    except (ValidationError, ReferencingError, ValueError) as error:
        return list(_invalid(schema, path)) or [_unusable(error, path)]
    return [found for place, part in _parts(schema, path) for found in _slips(part, place, schema)]


def _invalid(schema: Json, path: KeyPath) -> Iterator[Finding]:
    from jsonschema import Draft202012Validator, exceptions, validators  # Slow to import.

    dialect = (
        validators.validator_for(schema, Draft202012Validator)
        if isinstance(schema.get("$schema", ""), str)
        else Draft202012Validator
    )
    places = set()
    for error in dialect(dialect.META_SCHEMA).iter_errors(schema):
        best = exceptions.best_match([error])
        if (place := (*path, *best.absolute_path)) not in places:
            places.add(place)
            yield Finding("invalid-schema", f"this is not valid JSON Schema: {best.message[:200]}", place)


def _unusable(error: Exception, path: KeyPath) -> Finding:
    message = str(error).partition("\n")[0]
    if "regex" in message:
        return Finding("invalid-pattern", message, (*path, *getattr(error, "instance_path", ())))
    help = "a `$ref` must point into this schema, as in `#/$defs/name`; no document is ever fetched"
    return Finding("invalid-schema", f"this schema cannot be used: {message}", path, help)


def _parts(schema: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    if isinstance(schema, list):
        for index, part in enumerate(schema):
            yield from _parts(part, (*path, index))
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in refs.SUBSCHEMAS:
                yield from _parts(value, (*path, key))
            elif key in refs.NAMED_SUBSCHEMAS and isinstance(value, dict):
                for name, part in value.items():
                    yield from _parts(part, (*path, key, name))


def _slips(part: Json, path: KeyPath, root: Json) -> Iterator[Finding]:
    """JSON Schema ignores a keyword that it does not know, so a misspelt constraint would do nothing."""
    for key in part:
        meant = None if key in _KEYWORDS or key.startswith(("$", "x-")) else nearest(key, _CONSTRAINTS)
        if meant and abs(len(meant) - len(key)) <= 1:
            yield Finding("unknown-key", f"unknown keyword `{key}`", (*path, key), f"did you mean `{meant}`?", True)
    if "$ref" in part and any(each is part for each in refs.in_place(refs.target(root, part["$ref"]), root)):
        yield Finding("invalid-schema", "this reference leads back to itself", (*path, "$ref"))
