"""Making up a value for a schema."""

from __future__ import annotations

import math
from typing import Any

from ..util.jsondata import Json
from . import refs
from .validate import Schema

_TEXTS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "email": "stub@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uri": "https://example.com/",
}


def example(schema: Schema, root: Json, within: tuple[str, ...] = ()) -> Any:
    """A small value that fits most schemas. The caller checks that it does."""
    if not isinstance(schema, dict):
        return None
    if (ref := schema.get("$ref")) is not None:
        return None if ref in within else example(refs.target(root, ref) or False, root, (*within, ref))
    if suggested := [*refs.choices(schema), *schema.get("examples", ())]:
        return suggested[0]
    if options := refs.alternatives(schema):
        return example(options[0], root, within)
    match next(iter(refs.type_names(schema)), "string"):
        case "object":
            fields = schema.get("properties", {})
            return {name: example(fields.get(name, True), root, within) for name in schema.get("required", ())}
        case "array":
            return [example(schema.get("items", True), root, within)] * min(schema.get("minItems", 0), 1000)
        case "string":
            plain = "stub".ljust(min(schema.get("minLength", 0), 1000), "x")[: schema.get("maxLength")]
            return _TEXTS.get(schema.get("format", ""), plain)
        case "integer" | "number":
            least: float = math.ceil(max(1, schema.get("minimum", 1), schema.get("exclusiveMinimum", 0) + 1))
            return least if least <= schema.get("maximum", least) else schema["maximum"]
        case kind:
            return True if kind == "boolean" else None
