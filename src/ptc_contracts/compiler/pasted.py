"""Checking JSON Schema that was written as such."""

from __future__ import annotations

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from jsonschema_rs import ReferencingError, ValidationError

from ..schema import refs
from ..schema.dialects import modernised
from ..schema.validate import Validator, pattern_help
from ..util.diagnostics import Finding, nearest
from ..util.jsondata import Json, KeyPath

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
_FORMATS = (
    *("date", "date-time", "time", "duration", "uuid", "email", "idn-email", "hostname", "idn-hostname"),
    *("ipv4", "ipv6", "uri", "uri-reference", "uri-template", "iri", "iri-reference"),
    *("json-pointer", "relative-json-pointer", "regex"),
)
_LOCAL = "a `$ref` must point into this schema, as in `#/$defs/name`; no document is ever fetched"


def is_keyword(key: str) -> bool:
    return key in _KEYWORDS or key.startswith(("$", "x-"))


def normalised(schema: Json) -> Json:
    """A schema that has no findings, in the one form that the rest of the package knows."""
    return refs.resolved(modernised(schema))


def findings(schema: Json, path: KeyPath) -> list[Finding]:
    schema = modernised(schema)
    found = []
    try:
        Validator(schema)
    except (ValidationError, ReferencingError, ValueError) as error:
        found = list(_invalid(schema, path)) or [_unusable(error, path)]
        if found[0].code != "invalid-pattern":
            return found
    parts = list(refs.parts(schema, path))
    found += [slip for place, part in parts for slip in _slips(part, place, schema)]
    return [*found, *_circular(parts, schema)]


def _circular(parts: list[tuple[KeyPath, Json]], root: Json) -> Iterator[Finding]:
    referring = {id(part): path for path, part in parts if "$ref" in part}
    if not referring:
        return
    try:
        TopologicalSorter({id(part): map(id, refs.beside(part, root)) for _, part in parts}).prepare()
    except CycleError as error:
        path = next(referring[each] for each in error.args[1] if each in referring)
        yield Finding("invalid-schema", "this reference leads back to itself", (*path, "$ref"))


def _invalid(schema: Json, path: KeyPath) -> Iterator[Finding]:
    from jsonschema import Draft202012Validator, exceptions  # Slow to import.

    places = set()
    for error in Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema):
        best = exceptions.best_match([error])
        if (place := (*path, *best.absolute_path)) not in places:
            places.add(place)
            yield Finding("invalid-schema", f"this is not valid JSON Schema: {best.message[:200]}", place)


def _unusable(error: Exception, path: KeyPath) -> Finding:
    message = str(error).partition("\n")[0]
    if "regex" in message:
        help = pattern_help(str(getattr(error, "instance", "")))
        return Finding("invalid-pattern", message, (*path, *getattr(error, "instance_path", ())), help)
    return Finding("invalid-schema", f"this schema cannot be used: {message}", path, _LOCAL)


def _slips(part: Json, path: KeyPath, root: Json) -> Iterator[Finding]:
    """JSON Schema ignores a keyword that it does not know, so a misspelt constraint would do nothing."""
    for key in part:
        meant = None if is_keyword(key) else nearest(key, _CONSTRAINTS)
        if meant and abs(len(meant) - len(key)) <= 1:
            yield Finding("unknown-key", f"unknown keyword `{key}`", (*path, key), f"did you mean `{meant}`?", True)
    written = part.get("format", "date")
    if written not in _FORMATS and not re.fullmatch(r"uuid\d", written) and (meant := nearest(written, _FORMATS, 0.8)):
        message = f"no format is named `{written}`, so it would not be enforced"
        yield Finding("invalid-value", message, (*path, "format"), f"did you mean `{meant}`?")
    if "$ref" in part and refs.target(root, part["$ref"]) is None:
        yield Finding("invalid-schema", "this reference leads to no schema", (*path, "$ref"), _LOCAL)
