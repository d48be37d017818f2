"""JSON Schema as shorthand, where the model is told the same and the guard lets the same values through."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from ..integrations.openapi.document import can_name_field
from ..schema import refs
from ..schema.shorthand import BOUNDS, BUILT_IN
from ..util.jsondata import Json, dumps, encode
from .names import type_name

FORMATS = {schema["format"]: name for name, schema in BUILT_IN.items() if "format" in schema}
_OWN = {
    "string": ("format", "pattern"),
    "array": ("items",),
    "object": ("properties", "required", "additionalProperties"),
}
_SILENT = ("title", "$defs", "definitions")
_DEEPEST = 24


class Lossy(Exception):
    """The shorthand cannot say all that the schema does."""


def spelt(schema: Json, tool: str, taken: Mapping[str, Any], *, is_result: bool) -> tuple[Any, Json]:
    """A type, and the named types that it needs. Their names start with the tool's, so files do not share any."""
    speller = Speller(schema, tool, taken, is_result)
    bare = _bare(schema)
    if "properties" in bare and bare.get("type", "object") == "object":
        return speller.fields(bare, ""), speller.types
    return speller.described(schema, "result"), speller.types


def _bare(schema: Any) -> Json:
    if schema is False:
        raise Lossy
    return {} if schema is True else {key: value for key, value in schema.items() if key not in _SILENT}


def _quoted(text: str) -> str:
    mark = "'" if '"' in text and "'" not in text else '"'
    return mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}") + mark


class Speller:
    """`owner` is the tool or the type that is being spelt. It starts the name of each object that needs one."""

    def __init__(self, root: Json, owner: str, taken: Mapping[str, Any], is_result: bool) -> None:
        self._root, self._owner, self._is_result = root, owner, is_result
        self.types: Json = {}
        self._taken = ChainMap(self.types, taken)  # type: ignore[arg-type]
        self._names: dict[bytes, str] = {}
        self._references: list[str] = []
        self._budget: float = 20 * len(encode(root))
        """References are written out where they are used, which must not multiply the text."""

    def fields(self, schema: Json, place: str) -> Json:
        written, required = schema["properties"], schema.get("required", ())
        # `returns` drops undeclared fields, and among arguments they are refused however the schema is written.
        closed = schema.get("additionalProperties", self._is_result or (not written and bool(place))) is False
        if not closed or schema.keys() - {"type", *_OWN["object"]} or not written.keys() >= set(required):
            raise Lossy
        if not all(map(can_name_field, written)):
            raise Lossy
        return {
            name if name in required else f"{name}?": self._field(part, name, name in required)
            for name, part in written.items()
        }

    def _field(self, part: Any, name: str, is_required: bool) -> Any:
        schema = _bare(part)
        title = part.get("title", name) if isinstance(part, dict) else name
        if "properties" not in schema and _letters(title) != _letters(name):
            schema.setdefault("description", title)
        if schema.get("default", ...) is None:
            del schema["default"]
            if not is_required and not self._is_result:  # Null then stands for an absent field, as after any `?`.
                schema = _without_null(schema)
        if schema.get("properties") and schema.keys() <= {"type", *_OWN["object"]} and schema.get("type") == "object":
            return self.fields(schema, name)
        return self.described(schema, name)

    def described(self, part: Any, place: str) -> str:
        schema = _bare(part)
        text, default = schema.pop("description", ""), schema.pop("default", None)
        if default is not None:  # No one fills it in, and the strict form too has it only as text.
            text = f"{text} (default: {dumps(default)})".strip()
        return self._type(schema, place) + (f" {_quoted(text)}" if text else "")

    def _type(self, part: Any, place: str) -> str:
        schema = _bare(part)
        self._budget -= 10 + len(repr(schema.get("enum", "")))
        if self._budget < 0 or len(self._references) > _DEEPEST:
            raise Lossy
        match [*schema]:
            case []:
                return "any"
            case ["$ref"]:
                return self._reference(schema["$ref"])
            case ["anyOf" | "oneOf" as key] if key == "anyOf" or _exclusive(schema[key]):
                return " | ".join(self._type(option, place) for option in schema[key])
        if "enum" in schema or "const" in schema:
            return _enum(schema)
        kinds = schema.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if not kinds or schema.keys() - {"type", *(key for kind in kinds for key in _keywords(kind))}:
            raise Lossy
        return " | ".join(
            self._kind(kind, {k: schema[k] for k in _keywords(kind) if k in schema}, place) for kind in kinds
        )

    def _reference(self, ref: str) -> str:
        if ref in self._references or ref == "#":
            raise Lossy
        self._references.append(ref)
        text = self._type(refs.target(self._root, ref), ref.rpartition("/")[2])
        self._references.pop()
        return text

    def _kind(self, kind: str, schema: Json, place: str) -> str:
        low, high = (schema.get(keyword, "") for keyword in BOUNDS[kind]) if kind in BOUNDS else ("", "")
        bounds = "" if low == high == "" else f"({low}..{high})"
        if kind == "string":
            if schema.get("format", "date") not in FORMATS:
                raise Lossy
            return FORMATS.get(schema.get("format"), kind) + bounds + spelt_pattern(schema.get("pattern"))
        if kind == "array":
            item = self._type(schema.get("items", True), place if place == "result" else f"{place} item")
            return f"list<{item}>{bounds}"
        if kind != "object":
            return kind + bounds
        if schema.get("properties") or schema.get("required") or schema.get("additionalProperties") is False:
            return self._named({"properties": {}} | schema, place)
        return f"map<{self._type(schema.get('additionalProperties', True), f'{place} value')}>{bounds}"

    def _named(self, schema: Json, place: str) -> str:
        if (key := self._identity(schema, place)) not in self._names:
            fields = self.fields(schema, place)
            name = self._names[key] = type_name(f"{self._owner} {place}", self._taken)
            self.types[name] = fields
        return self._names[key]

    def _identity(self, schema: Json, place: str) -> bytes:
        """Objects with the same identity share one named type."""
        return encode(schema)


def _keywords(kind: str) -> tuple[str, ...]:
    return _OWN.get(kind, ()) + BOUNDS.get(kind, ())


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _without_null(schema: Json) -> Json:
    if "anyOf" in schema:
        others = [option for option in schema["anyOf"] if option != {"type": "null"}]
        if others and all(isinstance(o, dict) and (isinstance(o.get("type"), str) or "$ref" in o) for o in others):
            return schema | {"anyOf": others}
    elif others := [kind for kind in refs.type_names(schema) if kind != "null"]:
        return schema | {"type": others[0] if len(others) == 1 else others}
    raise Lossy


def _exclusive(options: list[Any]) -> bool:
    """Whether no value can fit two of the options."""
    kinds = [option.get("type") if isinstance(option, dict) else None for option in options]
    if not all(isinstance(kind, str) for kind in kinds):
        return False
    return len({"number" if kind == "integer" else kind for kind in kinds}) == len(kinds)


def _enum(schema: Json) -> str:
    choices, kinds = refs.choices(schema), refs.type_names(schema) or ["string", "null"]
    texts = [choice for choice in choices if choice is not None]
    if len(schema.keys() - {"type"}) > 1 or "string" not in kinds or {type(text) for text in texts} != {str}:
        raise Lossy
    words = (text if re.fullmatch(r"[\w.+/-]+", text) else _quoted(text) for text in texts)
    return f"enum<{' | '.join(words)}>" + (" | null" if None in choices and "null" in kinds else "")


def spelt_pattern(pattern: str | None) -> str:
    """The shorthand's pattern must match the whole string, so only one that is anchored at both ends will do."""
    if pattern is None:
        return ""
    outline = re.sub(r"\[(\\.|[^\]\\])*\]", "x", re.sub(r"\\.", "x", pattern))
    while (flatter := re.sub(r"\((?!\?[a-zA-Z-]+\))[^()]*\)", "x", outline)) != outline:
        outline = flatter
    if not re.fullmatch(r"\^[^|()*+?{][^|()]*\$", outline) or "/" in pattern:
        raise Lossy
    return f" /{pattern[1:-1]}/"
