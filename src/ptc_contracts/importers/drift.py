"""How two versions of one part of a tool differ, in lines that name each field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..schema import refs
from ..util.jsondata import Json, canonical, dumps, show

_UNSEEN = ("title", "$defs", "definitions", "$ref", "$comment", "type", "properties", "required")
_INSIDE = {"items": "[*]", "additionalProperties": ".*"}
_MOST_PLACES = 5_000


def changes(key: str, old: Any, new: Any) -> list[str]:
    """Nothing, if they differ only in order or in how references are laid out."""
    if canonical(old) == canonical(new):
        return []
    if key not in ("args", "returns"):
        return list(_changed(key, old, new))
    before, after = (_Outline(schema, key).places for schema in (old, new))
    lines: list[str] = []
    for mark, ours, theirs in (("-", before, after), ("+", after, before)):
        # The fields of what is itself new or gone are not listed, but those of a whole new type are.
        only = {place: parent for place, (parent, _) in ours.items() if place not in theirs}
        lines += (f"{mark} {p}: {_summary(ours[p][1])}" for p, up in only.items() if up not in only or up == key)
    for place in (place for place in after if place in before):
        was, now = before[place][1], after[place][1]
        for facet in was | now:
            lines += _changed(
                place if facet in ("type", "presence") else f"{place} {facet}", was.get(facet), now.get(facet)
            )
    return lines


def _changed(place: str, old: Any, new: Any) -> Iterator[str]:
    if old == new and type(old) is type(new):
        return
    if isinstance(old, set) and isinstance(new, set):
        yield from (
            f"{mark} {place}: {', '.join(sorted(each))}" for mark, each in (("-", old - new), ("+", new - old)) if each
        )
    elif old is None or new is None or len(line := f"~ {place}: {_shown(old)} → {_shown(new)}") > 110:
        yield from (f"{mark} {place}: {_shown(each)}" for mark, each in (("-", old), ("+", new)) if each is not None)
    else:
        yield line


class _Word(str):
    """Text of our own, which needs no quotes."""


def _shown(value: Any) -> str:
    if isinstance(value, set):
        return ", ".join(sorted(value))
    return value if isinstance(value, _Word) or value in ("read", "write") else dumps(value)


def _summary(facets: Json) -> str:
    text = ", ".join(facets[key] for key in ("type", "presence") if key in facets)
    return text + (f" {show(facets['description'], 80)}" if "description" in facets else "")


class _Outline:
    def __init__(self, root: Json | None, name: str) -> None:
        self._root = root or {}
        self._seen: set[str] = set()
        self.places: dict[str, tuple[str, Json]] = {}
        """For each place in a value, its parent and what the schema says of it."""
        if root is not None or name == "args":
            self._add(refs.record({}) if root is None else root, name, "", {}, ("#",))

    def _add(self, schema: Any, place: str, parent: str, facets: Json, following: tuple[str, ...]) -> None:
        self.places[place] = parent, facets
        schema, following = self._resolved(schema, following)
        if len(others := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]) == 1:
            inner, following = self._resolved(others[0], following)  # What may be null reads as the thing itself.
            if refs.type_names(inner) and inner.keys().isdisjoint(schema.keys() - {"description", "title"}):
                kinds = refs.type_names(inner) + ["null"] * (len(schema["anyOf"]) > 1)
                schema = inner | {key: value for key, value in schema.items() if key != "anyOf"} | {"type": kinds}
        options = refs.alternatives(schema)
        kinds = refs.type_names(schema) or [
            k for each in options if isinstance(each, dict) for k in refs.type_names(each)
        ]
        facets["type"] = _Word(" | ".join(sorted(set(kinds), key=lambda kind: (kind == "null", kind))) or "any")
        required, fields = set(schema.get("required", ())), schema.get("properties", {})
        for name, part in (dict.fromkeys(sorted(required - fields.keys()), True) | fields).items():
            presence = {"presence": _Word("required" if name in required else "optional")}
            self._add(part, f"{place}.{name if name.isidentifier() else dumps(name)}", place, presence, following)
        for key, value in schema.items():
            if key in _INSIDE and value is not False:
                self._add(value, place + _INSIDE[key], place, {}, following)
            elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
                for number, option in enumerate(value, 1):
                    self._add(option, f"{place}<{key} {number}>", place, {}, following)
            elif key == "enum":
                facets[key] = set(map(dumps, value))
            elif key not in _UNSEEN and not (key == "additionalProperties" and fields):
                facets[key] = _Word("null") if value is None else value

    def _resolved(self, schema: Any, following: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        while isinstance(schema, dict) and (ref := schema.get("$ref")):
            own = {key: value for key, value in schema.items() if key != "$ref"}
            if ref in following or (ref in self._seen and len(self.places) > _MOST_PLACES):
                return own | {"refers to": ref}, following
            self._seen.add(ref)
            target = refs.target(self._root, ref)
            schema, following = (target | own if isinstance(target, dict) else target), (*following, ref)
        return (schema if isinstance(schema, dict) else {} if schema else {"not": {}}), following
