"""Schemas as servers really write them, made into ones that the compiler takes."""

from __future__ import annotations

from typing import Any

from ..compiler import pasted
from ..schema import refs
from ..schema.dialects import modernised
from ..util.diagnostics import Finding
from ..util.jsondata import Json, dotted, plain, show

TYPE_NAMES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "null", "array", "object")},
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "list": "array",
    "tuple": "array",
    "dict": "object",
}
_DISPENSABLE = ("pattern", "format", "title", "examples")


class Unusable(Exception):
    """A tool or one of its schemas cannot be imported. The message says why."""


def repaired(written: Any, role: str, notes: list[str]) -> Json:
    """What cannot be enforced is added to `notes`."""
    if not isinstance(written, dict):
        raise Unusable(f"`{role}` is {show(written, 40)}, not a JSON Schema")
    try:
        plain([[[[written]]]])  # The schema is nested as deep as it will stand in the files.
    except ValueError as error:
        raise Unusable(f"`{role}`: {str(error).removeprefix('[0]' * 4 + '.')}") from None
    schema = refs.rewrite(modernised(refs.rewrite(written, _mended)), _mended)  # Twice, to reach `components` too.
    _list_required(schema)
    while findings := pasted.findings(schema, ()):
        parts = dict(refs.parts(schema))
        for finding in findings:
            notes.append(_described(finding, parts.get(finding.path[:-1], {}), role))
    return pasted.normalised(schema)


def _described(finding: Finding, part: Json, role: str) -> str:
    """Move a keyword that the guard cannot enforce into the description. The server still holds calls to it."""
    key = str(finding.path[-1]) if finding.path else ""
    place = dotted([role, *(step for step in finding.path if step != "properties")])
    if key not in part or (finding.code != "unknown-key" and key not in _DISPENSABLE):
        raise Unusable(f"`{place}`: {finding.message}")
    part["description"] = f"{part.get('description', '')} ({key}: {show(part.pop(key), 2_000)})".strip()
    return f"`{place}` is described to the model, but not enforced: {finding.message}"


def _mended(part: Json) -> Json:
    """Undo the slips whose meaning is clear. Go writes an empty list or map as null, and PHP an empty map as a list."""
    part = {key: value for key, value in part.items() if value is not None or key in ("default", "const")}
    if part.get("properties") == []:
        part["properties"] = {}
    if part.get("type") == "any":
        del part["type"]
    elif isinstance(part.get("type"), str):
        part["type"] = TYPE_NAMES.get(part["type"].lower(), part["type"])
    return part


def _list_required(schema: Json) -> None:
    """Draft 3 and Swagger mark a field with `required: true`."""
    for _, part in refs.parts(schema):
        fields = part["properties"] if isinstance(part.get("properties"), dict) else {}
        marked = [name for name, each in fields.items() if isinstance(each, dict) and each.get("required") is True]
        listed = part.get("required", [])
        if isinstance(listed, bool):
            del part["required"]
            listed = []
        if isinstance(listed, list) and all(isinstance(name, str) for name in listed) and (listed or marked):
            part["required"] = [*dict.fromkeys(listed + marked)]
