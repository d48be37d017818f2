"""Reading a list of tools, as MCP or as OpenAI writes it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ..errors import InputError
from ..plan.model import VARIABLE
from ..util.jsondata import Json, dotted, leaves, show
from .inference import as_schema
from .repairs import Unusable, repaired

_COMPILERS_OWN = ("programmatic_tool_calling", "tool_search")
_READS = ("web_search", "file_search")
_ARGUMENTS = ("inputSchema", "parameters", "input_schema")


class Definition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a catalogue says about one tool. `KEYS` lists the fields that are keys of a contract's tool."""

    name: str
    description: str | None = None
    kind: str | None = None
    options: Json | None = None
    namespace: str | None = None
    defer: bool | None = None
    effect: str
    idempotent: bool | None = None
    args: Any = None
    returns: Any = None
    is_shorthand: bool = False
    """Whether `args` and `returns` are written as in a contract. Otherwise they are JSON Schema."""
    inferred: Json | None = None
    """The outline of its sample results."""

    @property
    def id(self) -> str:
        return tool_id(self.namespace, self.name)

    @property
    def can_be_renamed(self) -> bool:
        """For the other kinds, `upstream` means something else."""
        return self.kind in (None, "custom")

    def value(self, key: str) -> Any:
        return as_schema(self.inferred) if key == "returns" and self.inferred else getattr(self, key)


KEYS = ("description", "kind", "options", "namespace", "defer", "effect", "idempotent", "args", "returns")


def tool_id(namespace: str | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


class Catalogue(Struct):
    tools: dict[str, Definition] = field(default_factory=dict)
    namespaces: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of the other tools cannot be imported."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """What had to be left out of a tool."""
    shared: Json | None = None
    """For a source whose tools share types: the document that each `$ref` points into, such as `{"$defs": …}`."""
    types: Json = field(default_factory=dict)
    """The shared types, once they have been spelt in shorthand."""
    names: dict[str, str] = field(default_factory=dict)
    """What to call a tool in the file, where the source has a better name than its own."""
    remarks: list[str] = field(default_factory=list)
    """Notes about the source as a whole."""
    skips_quietly: bool = False
    """Whether it is normal for this source to list things that cannot be tools."""


def listed(values: list[Any], source: str) -> list[Any]:
    """The tools in a file's JSON values: lists, `tools/list` results or replies, a request's body, or lone tools."""
    tools: list[Any] = []
    more = None
    for value in values:
        if isinstance(value, dict) and "jsonrpc" in value:
            if "error" in value:
                raise InputError(f"{source} holds an error in place of tools: {show(value['error'])}")
            if not isinstance(value.get("result"), dict) or "tools" not in value["result"]:
                continue
        if isinstance(value, dict) and "name" not in value and value.get("type") != "function":
            page = value["result"] if isinstance(value.get("result"), dict) else value
            value, more = page.get("tools", page.get("functions")), page.get("nextCursor")
        elif isinstance(value, dict):
            value = value["tools"] if "tools" in value and "type" not in value else [value]
        if not isinstance(value, list):
            raise InputError(f'{source} is not a list of tools; give `{{"tools": […]}}` or the list itself')
        tools += value
    if more:
        raise InputError(f"{source} ends with a `nextCursor`, so tools are missing; append the other pages to it")
    return tools


def read(tools: list[Any]) -> Catalogue:
    catalogue = Catalogue()
    for number, (entry, namespace) in enumerate(_members(tools, catalogue), 1):
        name = _name(entry)
        id, notes = tool_id(namespace, name) if name else f"entry {number}", list[str]()
        try:
            if not name:
                raise Unusable(f"it has no name: {show(entry, 60)}")
            definition = _definition(entry, name, namespace, notes)
            if id in catalogue.refused or catalogue.tools.setdefault(id, definition) != definition:
                raise Unusable("it is listed twice, in different ways")
        except Unusable as why:
            catalogue.tools.pop(id, None)
            catalogue.refused[id] = str(why)
        else:
            catalogue.notes[id] = notes
    return catalogue


def _members(tools: list[Any], catalogue: Catalogue, namespace: str | None = None) -> Iterator[tuple[Any, str | None]]:
    for entry in tools:
        kind = entry.get("type") if isinstance(entry, dict) else None
        if kind == "namespace" and isinstance(entry.get("tools"), list) and (name := _name(entry)):
            catalogue.namespaces[name] = _text(entry.get("description")) or f"The tools of {name}."
            yield from _members(entry["tools"], catalogue, name)
        elif kind in ("function", "custom") and isinstance(entry.get(kind), dict):  # Chat Completions nests a tool.
            yield entry[kind] | {"type": kind}, namespace
        elif kind not in _COMPILERS_OWN:
            yield entry, namespace


def _text(value: Any) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def _name(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return None
    name = entry.get("name", entry.get("server_label", None if entry.get("type") == "function" else entry.get("type")))
    return name if _text(name) else None


def _definition(entry: Json, name: str, namespace: str | None, notes: list[str]) -> Definition:
    hints = entry["annotations"] if isinstance(entry.get("annotations"), dict) else {}
    kind = _text(entry.get("type")) or "function"
    written = next((entry[key] for key in _ARGUMENTS if entry.get(key) is not None), None)
    reads = kind in _READS or (hints.get("readOnlyHint") is True and hints.get("destructiveHint") in (None, False))
    common: Json = {
        "name": name,
        "description": _text(entry.get("description")) or _text(entry.get("title")) or _text(hints.get("title")),
        "namespace": namespace,
        "defer": entry.get("defer_loading") is True or None,
        "effect": "read" if reads else "write",
    }
    if kind != "function" and written is None:
        return Definition(**common, kind=kind, options=_options(entry, name, notes) or None)
    args = repaired(written, "args", notes) if written not in (None, {}) else None
    returns = entry.get("outputSchema", entry.get("output_schema"))
    try:
        returns = repaired(returns, "returns", notes) if returns else None
        if returns and "tool_error" in returns.get("properties", ()):
            raise Unusable("`returns.tool_error` is a name that only the guard may use")
    except Unusable as why:
        notes.append(f"imported without `returns`, because {why}")
        returns = None
    return Definition(**common, args=args and {"type": "object"} | args, returns=returns)


def _options(entry: Json, name: str, notes: list[str]) -> Json:
    """The API's own fields for a kind, with each credential left to the environment."""

    def variable(key: str) -> str:
        reference = "${" + re.sub(r"[^A-Z0-9]+", "_", f"MCP_{name}_{key}".upper()) + "}"
        notes.append(f"its `{key}` is not copied, and is read from the environment as {reference}")
        return reference

    elsewhere = ("type", "name", "description", "server_label", "defer_loading", "allowed_callers", "require_approval")
    options = {key: value for key, value in entry.items() if key not in elsewhere and value is not None}
    for path, text in leaves(options):
        if path[0] not in ("authorization", "headers", "format") and VARIABLE.search(str(text)):
            raise Unusable(f"its `{dotted(path)}` would send an environment variable; if it should, write it yourself")
    if "authorization" in options:
        options["authorization"] = variable("authorization")
    if isinstance(options.get("headers"), dict):
        options["headers"] = {key: variable(key) for key in options["headers"]}
    return options
