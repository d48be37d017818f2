"""One tool as it is written in the file, tried on the compiler so that it cannot spoil the others."""

from __future__ import annotations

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
from ..util.jsondata import Json
from .catalogue import KEYS, Definition
from .repairs import Unusable
from .spelling import Lossy, spelt
from .writing import heading, pair

RAW = {"args": "parameters", "returns": "output_schema"}
_NO_ARGUMENTS = refs.record({})


class Field(Struct, frozen=True):
    key: str
    value: Any
    types: Json

    def text(self, indent: int) -> str:
        return pair(self.key, self.value, indent, compact=self.key in RAW.values())


class ToolEntry(Struct, frozen=True):
    fields: dict[str, Field]
    """By the shorthand's key, however each is spelt."""
    tool: CheckedTool


def entry(name: str, definition: Definition, taken: Mapping[str, Any]) -> ToolEntry:
    """`taken` holds the names of other types. Raises `Unusable`."""
    for shorthand in (("args", "returns"), ("returns",), ("args",)):
        with suppress(Unusable):
            return _compiled(name, _fields(name, definition, taken, shorthand), definition.namespace)
    return _compiled(name, _fields(name, definition, taken, ()), definition.namespace)


def value(tool: Tool, key: str) -> Any:
    """What a compiled tool has under a definition's key, or None if that is the default."""
    found = tool.parameters if key == "args" else getattr(tool, key)
    return None if found == {"args": _NO_ARGUMENTS, "kind": "function"}.get(key) else found or None


def _fields(
    name: str, definition: Definition, taken: Mapping[str, Any], shorthand: tuple[str, ...]
) -> dict[str, Field]:
    fields = {"upstream": Field("upstream", definition.name, {})} if name != definition.name else {}
    for key in KEYS:
        if (written := definition.value(key)) is None:
            continue
        fields[key] = Field(RAW.get(key, key), written, {})
        if key in shorthand:
            if written.get("description") == definition.description:
                written = {each: part for each, part in written.items() if each != "description"}
            with suppress(Lossy):
                fields[key] = Field(key, *spelt(written, name, taken, is_result=key == "returns"))
                taken = ChainMap(fields[key].types, taken)  # type: ignore[arg-type]
    return {key: each for key, each in fields.items() if (each.key, each.value) != ("args", {})}


def _compiled(name: str, fields: dict[str, Field], namespace: str | None) -> ToolEntry:
    text = "tools:\n" + heading(name, 2) + "".join(each.text(4) for each in fields.values())
    if types := {key: written for each in fields.values() for key, written in each.types.items()}:
        text += pair("types", types, 0)
    if namespace:
        text += pair("namespaces", {namespace: "Tools."}, 0)
    compiled = check(Path("tools.yaml"), text)
    if compiled.contract is None:
        raise Unusable(next(each.message for each in compiled.diagnostics if each.severity == "error"))
    return ToolEntry(fields, compiled.contract.tools[name])
