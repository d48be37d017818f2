"""A schema in any draft of JSON Schema, or in OpenAPI's dialect, rewritten in draft 2020-12.

Afterwards every keyword is enforced whatever `$schema` said, and every reference is a pointer from the root to a place
where schemas stand. The rest of the package knows only this form. What is invalid is left for the validator to refuse.
"""

from __future__ import annotations

from contextlib import suppress
from copy import deepcopy
from typing import Any
from urllib.parse import quote, unquote, urljoin

from ..util.jsondata import Json, KeyPath
from . import refs

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_NAMING = ("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary")
_ABOUT = ("description", "title", "default", "$defs", "definitions")


def modernised(schema: Json) -> Json:
    root = deepcopy(schema)
    links = _Links(root)
    for part in links.parts:
        for key in _NAMING:
            part.pop(key, None)
        _positions(part)
        _dependencies(part)
        _bounds(part)
    for part in links.parts:
        links.follow(_nullable(part), part)
    for part in links.parts:
        if isinstance(options := part.get("anyOf"), list):  # Zod writes `undefined` as a schema that nothing fits.
            part["anyOf"] = [each for each in options if each != {"not": {}}] or options
    links.repoint()
    for _, part in list(refs.parts(root)):
        match part.get("allOf"):
            case [{"$ref": ref, **others}] if not others and "$ref" not in part:  # Older drafts' way to describe one.
                del part["allOf"]
                part["$ref"] = ref
    return root


class _Links:
    """What each reference leads to, found before the keywords that it passes through are renamed."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._named: dict[str, Json] = {}
        self._bases: dict[int, str] = {}
        self._targets: dict[int, Any] = {}
        self.parts: list[Json] = []
        self._enter(root, "")
        for part in self.parts:
            for key in _REFERENCES:
                if isinstance(part.get(key), str) and (key == "$ref" or "$ref" not in part):
                    part["$ref"] = part[key] if key == "$ref" else part.pop(key)
                    self._resolve(part)

    def _enter(self, schema: Json, base: str) -> None:
        if id(schema) in self._bases:
            return
        if isinstance(name := schema.get("$id", schema.get("id")), str):
            base, anchor = _located(base, name)
            self._named[f"{base}#{anchor}"] = schema
        self._named.setdefault(f"{base}#", schema)
        self._named |= {f"{base}#{schema[key]}": schema for key in ("$anchor", "$dynamicAnchor") if key in schema}
        self._bases[id(schema)] = base
        self.parts.append(schema)
        older = schema.get("dependencies")
        for _, part in (*refs.children(schema), *refs.children({"dependentSchemas": older})):
            self._enter(part, base)

    def _resolve(self, part: Json) -> None:
        base, fragment = _located(self._bases[id(part)], part["$ref"])
        found: Any = self._named.get(f"{base}#{fragment}")
        if found is None and f"{base}#" in self._named:
            found = refs.target(self._named[f"{base}#"], f"#{fragment}")
        if found is None:  # Inside a part with an `$id` of its own, people still point from the root.
            found = refs.target(self._root, part["$ref"])
        if found is not None:
            self._targets[id(part)] = found
        if isinstance(found, dict):
            self._enter(found, base)

    def follow(self, new: Json, old: Json) -> None:
        """The reference in `old` now stands in `new`."""
        if id(old) in self._targets:
            self._targets[id(new)] = self._targets.pop(id(old))

    def repoint(self) -> None:
        found = list(refs.parts(self._root))
        paths = {id(part): path for path, part in found}
        for _, part in found:
            if (target := self._targets.get(id(part))) is None:
                continue
            if isinstance(target, bool) and refs.target(self._root, part["$ref"]) is target:
                continue
            if id(target) not in paths:  # It stood under a key that means nothing, such as `components`.
                definitions = self._root.setdefault("$defs", {})
                if not isinstance(definitions, dict):
                    continue
                name = part["$ref"].rpartition("/")[2]
                while name in definitions:
                    name += "_"
                definitions[name], paths[id(target)] = target, ("$defs", name)
                found += (inner := list(refs.parts(target, ("$defs", name))))
                paths |= {id(each): path for path, each in inner}
            if unquote(pointer := _pointer(paths[id(target)])) != part["$ref"]:
                part["$ref"] = pointer


def _located(base: str, reference: str) -> tuple[str, str]:
    document, _, fragment = reference.partition("#")
    with suppress(ValueError):
        document = urljoin(base, document)
    return document, fragment


def _pointer(path: KeyPath) -> str:
    steps = (quote(str(step).replace("~", "~0").replace("/", "~1"), safe="$") for step in path)
    return "/".join(["#", *steps])


def _positions(part: Json) -> None:
    others = part.pop("additionalItems", None)
    if isinstance(part.get("items"), list) and "prefixItems" not in part:
        if first := part.pop("items"):
            part["prefixItems"] = first
        if others is not None:
            part["items"] = others


def _dependencies(part: Json) -> None:
    if isinstance(part.get("dependencies"), dict) and part.keys().isdisjoint(("dependentRequired", "dependentSchemas")):
        for name, needed in part.pop("dependencies").items():
            part.setdefault("dependentRequired" if isinstance(needed, list) else "dependentSchemas", {})[name] = needed


def _bounds(part: Json) -> None:
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(part.get(flag), bool) and part.pop(flag) and bound in part:
            part[flag] = part.pop(bound)


def _nullable(part: Json) -> Json:
    """Spell out OpenAPI's `nullable: true`, and return the schema that now holds the other keywords."""
    if part.pop("nullable", None) is not True:
        return part
    if not part.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "const")):
        inner = {key: part.pop(key) for key in list(part) if key not in _ABOUT}
        part["anyOf"] = [inner, {"type": "null"}]
        return inner
    if isinstance(part.get("type"), str) and part["type"] != "null":
        part["type"] = [part["type"]]
    for key, null in (("type", "null"), ("enum", None)):
        if isinstance(part.get(key), list) and null not in part[key]:
            part[key].append(null)
    return part
