"""Comparing schemas: where the new one takes more values, fewer values, or other fields."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...schema import refs
from ...schema.validate import Schema
from ...util.jsondata import Json, canonical, dumps
from .change import verb

Way = Literal["looser", "tighter", "optional", "extended", "other", "wording"]
"""`optional`: a required field became optional. `extended`: an optional field was added."""

_PROSE = {"description", "title", "default", "examples", "example", "deprecated", "readOnly", "writeOnly"}
_IGNORED = {"$comment", "$defs", "definitions", "nullable"}
_UPPER = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
_LOWER = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_FILTERS = {"pattern", "format", "multipleOf", "uniqueItems"}
_PARTS = {"items": "[*]", "additionalProperties": ".*", "propertyNames": ".<key>"}
_DEFAULTS: Json = {"minLength": 0, "minItems": 0, "minProperties": 0, "uniqueItems": False, "properties": {}}
_DEFAULTS["$schema"] = "https://json-schema.org/draft/2020-12/schema"
_COMBINED = {"allOf", "anyOf", "oneOf", "if", "$ref", "patternProperties", "unevaluatedProperties", "dependentSchemas"}


class Difference(Struct, frozen=True):
    way: Way
    path: str
    message: str
    old: str | None = None
    new: str | None = None


def differences(old: Json, new: Json, *, from_model: bool) -> Iterator[Difference]:
    """From a model, an undeclared field is refused even where the schema does not say so."""
    return _SchemaComparison(old, new, from_model).compare(old, new, "", True)


class _SchemaComparison:
    def __init__(self, old: Json, new: Json, from_model: bool) -> None:
        self._roots, self._from_model = (old, new), from_model
        self._seen: set[tuple[bytes, bytes, bool]] = set()

    def compare(self, old: Schema, new: Schema, path: str, plain: bool) -> Iterator[Difference]:
        """`plain` is false inside `not`, `oneOf` and the like, where a tighter part can make a looser whole."""
        if isinstance(old, bool) and isinstance(new, bool) and old == new:
            return
        if old is False or new is False:
            way: Way = "other" if not plain else "looser" if old is False else "tighter"
            yield Difference(way, path, "now allowed" if old is False else "no longer allowed")
            return
        a, b = ({} if each is True else each for each in (old, new))
        if "$ref" in a or "$ref" in b:
            key = (canonical(a), canonical(b), plain)
            if key in self._seen:
                return
            self._seen.add(key)
        a, b = self._normal(a, self._roots[0]), self._normal(b, self._roots[1])
        for found in self._keywords(a, b, path, plain):
            yield found if plain or found.way == "wording" else replace(found, way="other")

    def _normal(self, schema: Json, root: Json) -> Json:
        is_root = schema is root
        while "$ref" in schema and schema.keys() <= {"$ref", *_PROSE, *_IGNORED}:
            target = refs.target(root, schema["$ref"])
            if not isinstance(target, dict):
                break
            schema = target | {key: schema[key] for key in schema.keys() & _PROSE}
        normal = {k: value for k, value in schema.items() if k not in _IGNORED and _DEFAULTS.get(k, ...) != value}
        if "const" in normal and "enum" not in normal:
            normal["enum"] = [normal.pop("const")]
        has_fields = "properties" in (schema if is_root else normal)
        if self._from_model and has_fields and normal.keys().isdisjoint(_COMBINED):
            normal.setdefault("additionalProperties", False)
        return normal

    def _keywords(self, old: Json, new: Json, path: str, plain: bool) -> Iterator[Difference]:
        for key in sorted((old.keys() | new.keys()) & _PROSE):
            if old.get(key) != new.get(key):
                yield _keyword("wording", path, key, old, new)
        old, new = ({key: value for key, value in each.items() if key not in _PROSE} for each in (old, new))
        before, after = _options(old), _options(new)
        if before != [old] or after != [new]:
            yield from self._union(before, after, path, plain)
        elif old.get("type") != new.get("type"):
            loosened = not new or (old | {"type": "number"} == new and old.get("type") == "integer")
            tightened = not old or (new | {"type": "number"} == old and new.get("type") == "integer")
            yield _keyword("looser" if loosened else "tighter" if tightened else "other", path, "type", old, new)
        else:
            yield from self._fields(old, new, path, plain)
            for key in sorted((old.keys() | new.keys()) - {"type", "properties", "required"}):
                yield from self._constraint(key, old, new, path, plain)

    def _union(self, old: list[Schema], new: list[Schema], path: str, plain: bool) -> Iterator[Difference]:
        """Alternatives are paired if they are equal, and then if they have the same type."""
        for label in (canonical, _type_label):
            waiting: dict[bytes, deque[Schema]] = {}
            for each in new:
                waiting.setdefault(label(each), deque()).append(each)
            unpaired = []
            for each in old:
                if partners := waiting.get(label(each)):
                    yield from self.compare(each, partners.popleft(), path, plain)
                else:
                    unpaired.append(each)
            old, new = unpaired, [each for left in waiting.values() for each in left]
        if old or new:
            way: Way = "other" if old and new else "looser" if new else "tighter"
            shown = [" | ".join(map(_brief, side)) or None for side in (old, new)]
            yield Difference(way, path, f"alternative {verb(*shown)}", *shown)

    def _fields(self, old: Json, new: Json, path: str, plain: bool) -> Iterator[Difference]:
        needed, needs = set(old.get("required", ())), set(new.get("required", ()))
        before, after = (dict.fromkeys(s.get("required", ()), True) | s.get("properties", {}) for s in (old, new))
        for name in {**before, **after}:
            at = f"{path}.{name}"
            if name not in after:
                yield Difference("other", at, "field removed", _brief(before[name]))
            elif name not in before and name in needs:
                yield Difference("other", at, "required field added", None, _brief(after[name]))
            elif name not in before:
                yield Difference("extended", at, "optional field added", None, _brief(after[name]))
            else:
                if name in needs and name not in needed:
                    yield Difference("tighter", at, "now required")
                elif name in needed and name not in needs:
                    yield Difference("optional", at, "now optional")
                yield from self.compare(before[name], after[name], at, plain)

    def _constraint(self, key: str, old: Json, new: Json, path: str, plain: bool) -> Iterator[Difference]:
        a, b = old.get(key), new.get(key)
        if key in _PARTS and not isinstance(a, list) and not isinstance(b, list):
            yield from self.compare(old.get(key, True), new.get(key, True), path + _PARTS[key], plain)
        elif key == "enum" and a is not None and b is not None:
            yield from _choices(a, b, path)
        elif key in _UPPER | _LOWER and a is not None and b is not None:
            if a != b:
                yield _keyword("looser" if (b > a) == (key in _UPPER) else "tighter", path, key, old, new)
        elif (pairs := self._subschemas(key, a, b)) is not None:
            for before, after in pairs:
                yield from self.compare(before, after, path, plain and key == "prefixItems")
        elif key in ("$ref", "$dynamicRef", "dependencies") and self._roots[0] != self._roots[1]:
            yield _keyword("other", path, key, old, new)  # A reference may lead anywhere in the changed schema.
        elif (key in old, canonical(a)) != (key in new, canonical(b)):
            known = key in _UPPER | _LOWER | _FILTERS | {"enum"}
            way: Way = "other" if not known else "tighter" if a is None else "looser" if b is None else "other"
            yield _keyword(way, path, key, old, new)

    def _subschemas(self, key: str, old: Any, new: Any) -> list[tuple[Schema, Schema]] | None:
        """The schemas under a keyword, side by side. Equal text is not enough, since it may hold references."""
        if old is None or new is None:
            return None
        if key == "$ref":
            a, b = refs.target(self._roots[0], old), refs.target(self._roots[1], new)
            return None if a is None or b is None else [(a, b)]
        if key in refs.NAMED_SUBSCHEMAS:
            return [(old[name], new[name]) for name in old] if old.keys() == new.keys() else None
        if key in refs.SUBSCHEMAS and isinstance(old, list) and isinstance(new, list):
            return list(zip(old, new, strict=True)) if len(old) == len(new) else None
        return [(old, new)] if key in refs.SUBSCHEMAS and list not in (type(old), type(new)) else None


def _options(schema: Json) -> list[Schema]:
    """The alternatives of a union, however it is spelt."""
    if schema.keys() == {"anyOf"}:
        return list(schema["anyOf"])
    if not isinstance(schema.get("type"), list):
        return [schema]
    only_null = schema.keys().isdisjoint({"enum", "not", *_COMBINED})
    return [{"type": name} if name == "null" and only_null else schema | {"type": name} for name in schema["type"]]


def _type_label(schema: Schema) -> bytes:
    return canonical(schema.get("type", "object" if "$ref" in schema else None) if isinstance(schema, dict) else schema)


def _choices(old: list[Any], new: list[Any], path: str) -> Iterator[Difference]:
    before, after = ({canonical(each).decode(): None for each in side} for side in (old, new))
    if added := [each for each in after if each not in before]:
        yield Difference("looser", path, "choices added", None, ", ".join(added))
    if removed := [each for each in before if each not in after]:
        yield Difference("tighter", path, "choices removed", ", ".join(removed))


def _keyword(way: Way, path: str, key: str, old: Json, new: Json) -> Difference:
    a, b = (f"{key}: {dumps(each[key])}" if key in each else None for each in (old, new))
    what = "text" if way == "wording" else "type" if key == "type" else "constraint"
    how = {"looser": "loosened", "tighter": "tightened"}.get(way) or verb(a, b)
    return Difference(way, path, f"{what} {how}", a, b)


def _brief(schema: Schema) -> str:
    if isinstance(schema, bool):
        return "any" if schema else "nothing"
    named = schema.get("title") or schema.get("$ref", "").rpartition("/")[2] or " | ".join(refs.type_names(schema))
    return named or " | ".join(map(_brief, refs.alternatives(schema))) or "any"
