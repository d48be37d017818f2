"""One tool as it is written in the file, tried on the compiler so that it cannot spoil the others."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..compiler.pipeline import check
from ..plan.checked import CheckedTool
from ..plan.model import Tool
from ..schema import refs
from ..schema.shorthand import BUILT_IN
from ..util.jsondata import Json, leaves
from .catalogue import KEYS, Definition
from .repairs import Unusable
from .spelling import Lossy, spelt
from .writing import heading, pair

RAW = {"args": "parameters", "returns": "output_schema"}
"""For each key that takes shorthand, the one that takes JSON Schema."""
OPAQUE: Json = {}
"""What stands for a shared type while tools are compared, so that a change to the type is not one to its users."""
_DEFAULTS = {"args": refs.record({}), "kind": "function"}
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(rf"""enum\s*<(?:{_QUOTED}|[^>"'])*>|{_QUOTED}|/(?:\\.|[^/\\])+/|(\w+)""", re.DOTALL)


class Field(Struct, frozen=True):
    key: str
    value: Any
    types: Json
    """The named types that it brings, and that no other tool uses."""

    @property
    def is_raw(self) -> bool:
        return self.key in RAW.values()

    def text(self, indent: int) -> str:
        return pair(self.key, self.value, indent, compact=self.is_raw)


class ToolEntry(Struct, frozen=True):
    fields: dict[str, Field]
    """By the shorthand's key, however each is spelt."""
    tool: CheckedTool


def entry(name: str, definition: Definition, taken: Mapping[str, Any]) -> ToolEntry:
    """`taken` holds the names of other types. Raises `Unusable`."""
    for shorthand in (("args", "returns"), ("returns",), ("args",)):
        with suppress(Unusable):
            return _compiled(name, _fields(name, definition, taken, shorthand), definition)
    return _compiled(name, _fields(name, definition, taken, ()), definition)


def values(tool: Tool) -> Json:
    """What a compiled tool has under each of a definition's keys, with None for a default."""
    found = {key: tool.parameters if key == "args" else getattr(tool, key) for key in KEYS}
    return {key: None if each == _DEFAULTS.get(key) else each or None for key, each in found.items()}


def type_names(written: Any) -> list[str]:
    """The names in a type's shorthand, outside its descriptions, enums and patterns."""
    return [name for _, text in leaves(written) if isinstance(text, str) for name in _TOKEN.findall(text) if name]


def _fields(
    name: str, definition: Definition, taken: Mapping[str, Any], shorthand: tuple[str, ...]
) -> dict[str, Field]:
    fields = {"upstream": Field("upstream", definition.name, {})} if name != definition.name else {}
    for key in KEYS:
        if (written := definition.value(key)) is None:
            continue
        is_schema = key in RAW and (not definition.is_shorthand or written is not getattr(definition, key))
        fields[key] = Field(RAW[key] if is_schema else key, written, {})
        if is_schema and key in shorthand:
            if written.get("description") == definition.description:
                written = {each: part for each, part in written.items() if each != "description"}
            with suppress(Lossy):
                fields[key] = Field(key, *spelt(written, name, taken, is_result=key == "returns"))
                taken = ChainMap(fields[key].types, taken)  # type: ignore[arg-type]
    return {key: each for key, each in fields.items() if (each.key, each.value) != ("args", {})}


def _compiled(name: str, fields: dict[str, Field], definition: Definition) -> ToolEntry:
    text = "tools:\n" + heading(name, 2) + "".join(each.text(4) for each in fields.values())
    used = type_names([definition.args, definition.returns]) if definition.is_shorthand else []
    types = {each: OPAQUE for each in used if each.isidentifier() and each not in (*BUILT_IN, "list", "map")}
    if types := types | {key: written for each in fields.values() for key, written in each.types.items()}:
        text += pair("types", types, 0)
    if definition.namespace:
        text += pair("namespaces", {definition.namespace: "Tools."}, 0)
    compiled = check(Path("tools.yaml"), text)
    if compiled.contract is None:
        raise Unusable(next(each.message for each in compiled.diagnostics if each.severity == "error"))
    return ToolEntry(fields, compiled.contract.tools[name])
