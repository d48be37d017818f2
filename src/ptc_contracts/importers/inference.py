"""The type of a tool's sample results. It claims only what samples can show, and holds none of their values."""

from __future__ import annotations

import re
from functools import reduce
from typing import Any

from ..schema import refs
from ..util.jsondata import Json

_FIELD = re.compile(r"[@$_]*[^\W\d_][\w .-]{0,63}")
_ID = re.compile(r"\d{3}|\d\D+\d+\D+\d|^[^\W\d]+-\d+$|[^@]@")
_MOST_FIELDS, _DEEPEST = 200, 9
_NOTHING: Json = {"not": {}}
"""The type of an empty list's items."""
_ANYTHING: Json = {"type": "any"}


def widened(earlier: Json | None, samples: list[Any]) -> Json:
    """The narrowest outline that fits the samples and all that `earlier` was inferred from."""
    return reduce(_joined, map(_outline, samples), earlier or _NOTHING)


def as_schema(outline: Json) -> Json:
    """What was only ever null or empty may be anything."""

    def opened(part: Json) -> Json:
        if "anyOf" in part:  # The options have been opened already, which made a null one `{}`.
            return {"anyOf": [option or {"type": "null"} for option in part["anyOf"]]}
        if part.get("properties") == {}:
            return {"type": "object"}
        return {} if part in (_NOTHING, _ANYTHING, {"type": "null"}) else part

    schema: Json = refs.rewrite(outline, opened)
    return schema


def _outline(value: Any, depth: int = 0) -> Json:
    if depth == _DEEPEST:
        return _ANYTHING
    if isinstance(value, list):
        return {"type": "array", "items": reduce(_joined, (_outline(each, depth + 1) for each in value), _NOTHING)}
    if not isinstance(value, dict):
        # A price that happens to be 10 does not make prices whole.
        return {"type": "number" if type(value) is int else refs.SCALARS[type(value)]}
    record = refs.record({name: _outline(each, depth + 1) for name, each in value.items()})
    keyed = sum(not _FIELD.fullmatch(name) or bool(_ID.search(name)) for name in value)
    return _map(record) if 2 * keyed > len(value) or any("?" in name or "？" in name for name in value) else record


def _map(*objects: Json) -> Json:
    values = (v for each in objects for v in (*each.get("properties", {}).values(), each["additionalProperties"]) if v)
    return {"type": "object", "additionalProperties": reduce(_joined, values, _NOTHING)}


def _joined(a: Json, b: Json) -> Json:
    if a == b or _NOTHING in (a, b):
        return b if a == _NOTHING else a
    kinds: dict[str, Json] = {}
    for option in (*a.get("anyOf", [a]), *b.get("anyOf", [b])):
        kind = option["type"]
        kinds[kind] = _same_kind(kinds[kind], option) if kind in kinds else option
    options = sorted(kinds.values(), key=lambda option: option["type"] == "null")
    return options[0] if len(options) == 1 else {"anyOf": options}


def _same_kind(a: Json, b: Json) -> Json:
    if a["type"] == "array":
        return {"type": "array", "items": _joined(a["items"], b["items"])}
    if a["type"] != "object":
        return a
    if "properties" not in a or "properties" not in b:
        return _map(a, b)
    ours, theirs = a["properties"], b["properties"]
    fields = ours | {name: _joined(ours.get(name, _NOTHING), part) for name, part in theirs.items()}
    # Objects that keep bringing new keys are maps. This also keeps the work linear.
    if len(fields) > max(_MOST_FIELDS, len(ours)):
        return _map(a, b)
    required = set(b["required"])
    return refs.record(fields) | {"required": [name for name in a["required"] if name in required]}
