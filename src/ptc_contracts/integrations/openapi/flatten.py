"""One level of a schema with its `$ref` and `allOf` worked in, as OpenAPI's authors use them for inheritance.

The result may take more values than the schema does, and never fewer.
"""

from __future__ import annotations

from typing import Any

from ...schema import refs
from ...util.jsondata import Json
from .document import is_true, mapping, sequence

NULL: Json = {"type": "null"}
_SHAPING = {"type", "properties", "additionalProperties", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


def is_nullable(schema: Json) -> bool:
    return is_true(schema.get("nullable")) or is_true(schema.get("x-nullable"))


def options(schema: Json) -> list[Any]:
    return sequence(schema.get("oneOf")) or sequence(schema.get("anyOf"))


def as_reference(schema: Json) -> Json | None:
    """The schema as one `$ref` with its description and the like, if it adds no field to what it refers to."""
    parts = [mapping(each) for each in sequence(schema.get("allOf"))]
    parts.append({key: value for key, value in schema.items() if key != "allOf"})
    if [type(part["$ref"]) for part in parts if "$ref" in part] != [str]:
        return None
    whole = {key: value for part in parts for key, value in part.items() if value not in ({}, [], None)}
    if whole.keys() & _SHAPING - {"$ref", "type"} or isinstance(whole.get("required"), list):
        return None
    return whole | ({"default": None} if schema.get("default", ...) is None else {})


def flattened(schema: Any, document: Json) -> Json:
    """An object that also lists alternatives gets their fields as optional ones, and loses the list."""
    return _Flattener(document).flat(schema)


class _Flattener:
    def __init__(self, document: Json) -> None:
        self._document = document
        self._inside: list[str] = []
        """The references that are being followed."""
        self._done: dict[str, Json] = {}

    def flat(self, written: Any) -> Json:
        schema = mapping(written)
        parts = [self._referred(schema["$ref"])] if isinstance(schema.get("$ref"), str) else []
        parts += [self.flat(each) for each in sequence(schema.get("allOf"))]
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        if any(mapping(each).get("$ref") in self._inside[:-1] for each in options(own)):
            # A parent that lists its children says nothing more about the child that inherits from it.
            own = {key: value for key, value in own.items() if key not in ("oneOf", "anyOf")}
        parts.append(own)
        whole: Json = {}
        for part in parts:
            whole = _joined(whole, part)
        unions = [options(part) for part in parts if options(part)]
        if len(unions) > 1 or (unions and mapping(whole.get("properties"))):
            return self._with_fields_of([each for union in unions for each in union], whole)
        return whole

    def _referred(self, ref: str) -> Json:
        if ref in self._inside:
            return {}
        if ref not in self._done:
            self._inside.append(ref)
            self._done[ref] = self.flat(refs.target(self._document, ref))
            self._inside.pop()
        return self._done[ref]

    def _with_fields_of(self, alternatives: list[Any], whole: Json) -> Json:
        fields = mapping(whole.get("properties"))
        added: dict[str, list[Any]] = {}
        for alternative in map(self.flat, alternatives):
            inner = self._with_fields_of(options(alternative), {}) if options(alternative) else alternative
            for name, field in mapping(inner.get("properties")).items():
                if name not in fields and field not in added.setdefault(name, []):
                    added[name].append(field)
        fields = fields | {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in added.items()}
        rest = {key: value for key, value in whole.items() if key not in ("oneOf", "anyOf")}
        return rest | ({"properties": fields} if fields else {}) | ({"nullable": True} if NULL in alternatives else {})


def _joined(earlier: Json, later: Json) -> Json:
    both = earlier | later
    if "properties" in earlier and "properties" in later:
        ours, theirs = mapping(earlier["properties"]), mapping(later["properties"])
        both["properties"] = ours | {name: _field(ours.get(name), each) for name, each in theirs.items()}
    if isinstance(earlier.get("required"), list):
        both["required"] = earlier["required"] + sequence(later.get("required"))
    return both


def _field(inherited: Any, own: Any) -> Any:
    """A field that is declared again extends the inherited one, unless it names a type of its own."""
    if inherited is None or inherited == own or as_reference(mapping(own)):
        return own
    return {"allOf": [inherited, own]}
