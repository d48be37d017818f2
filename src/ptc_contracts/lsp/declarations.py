"""From a value in a rule to the line that declares it. A type's origins say where its values come from."""

from __future__ import annotations

import re

from ..compiler.structure import Document
from ..schema.types import Origin, Type
from ..util.jsondata import KeyPath

_PASTED = {"input": "input_schema", "args": "parameters", "returns": "output_schema", "output": "output_schema"}


def declaration(document: Document, type: Type, rule: KeyPath) -> KeyPath | None:
    """The path of the key that declares a value of this type, which the expression at `rule` reads."""
    return next(filter(None, (_declared(document, origin, rule) for origin in sorted(type.origins))), None)


def _declared(document: Document, origin: Origin, rule: KeyPath) -> KeyPath | None:
    path, fields = _root(origin, rule)
    is_pasted = bool(path) and path not in document.places
    found: KeyPath | None = (*path[:-1], _PASTED.get(str(path[-1]), "")) if is_pasted else path
    root = found
    for name in fields:
        if root and found and name != "*":
            found = _pasted_field(document, found, name, root) if is_pasted else _field(document, found, name)
    return found if found and found in document.places else None


def _root(origin: Origin, rule: KeyPath) -> tuple[KeyPath, list[str]]:
    """The path of the type in which an origin starts, and the steps from there."""
    tool = rule[1:2] if rule[0] == "tools" else rule[3:4]
    match origin:
        case ["input" | "context" as root, *fields]:
            return (root,), fields
        case ["output", *fields]:
            return (*rule[:2], "output"), fields
        case ["stages", stage, *fields]:
            return ("stages", stage, "output"), fields
        case ["calls" | "errors", name, "*", "args" | "result" as part, *fields]:
            return ("tools", name, "args" if part == "args" else "returns"), fields
        case ["args" | "result" as part, *fields]:
            return ("tools", *tool, "args" if part == "args" else "returns"), fields
    return (), []


def _field(document: Document, path: KeyPath, name: str) -> KeyPath | None:
    """A field of a type in the shorthand, which may be declared in a named type that this one mentions."""
    waiting = [path]
    for each in waiting:
        if found := next(filter(document.places.__contains__, [(*each, name), (*each, f"{name}?")]), None):
            return found
        words = re.findall(r"\w+", document.places[each][1].text) if each in document.places else []
        waiting += [("types", word) for word in dict.fromkeys(words) if ("types", word) not in waiting]
    return None


def _pasted_field(document: Document, path: KeyPath, name: str, root: KeyPath) -> KeyPath | None:
    places, waiting = document.places, [path]
    for each in waiting:
        if (*each, "properties", name) in places:
            return (*each, "properties", name)
        inner: list[KeyPath] = [(*each, "items"), (*each, "additionalProperties")]
        for key in ("anyOf", "oneOf", "allOf"):
            options = places[*each, key][1].children if (*each, key) in places else []
            inner += [(*each, key, number) for number in range(len(options))]
        if (*each, "$ref") in places:
            inner.append((*root, *places[*each, "$ref"][1].text.split("/")[1:]))
        waiting += [part for part in inner if part in places and part not in waiting]
    return None
