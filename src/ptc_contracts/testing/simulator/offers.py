"""The tools that a conversation offers, by the names that a script or a program calls them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from ...util.jsondata import Json

Hosted = Mapping[str, Callable[..., Any]]
"""Stand-ins for the tools that the provider runs, by their type, or by `<server_label>.<name>` for MCP."""
_CALLED_BY_TYPE = ("shell", "apply_patch", "code_interpreter", "web_search", "file_search")


class OfferedTool(Struct, frozen=True):
    name: str
    definition: Json
    namespace: str | None = None
    loaded: bool = True

    @property
    def for_programs(self) -> bool:
        return self.loaded and "programmatic" in (self.definition.get("allowed_callers") or ())


class OfferedTools:
    def __init__(self, tools: list[Json], items: Iterable[Json], hosted: Hosted, aliases: Mapping[str, str]) -> None:
        self._hosted = hosted
        self.by_name: dict[str, OfferedTool] = {}
        self.servers: dict[str, Json] = {}
        """The MCP servers that are loaded."""
        self._add(tools, searched=False)
        for item in items:
            if item["type"] in ("tool_search_output", "additional_tools"):
                self._add(item["tools"], searched=True)
        for alias, name in aliases.items():
            if offer := self.find(name):
                self.by_name[alias] = offer

    def find(self, name: str) -> OfferedTool | None:
        label, _, tool = name.partition(".")
        if name not in self.by_name and tool and label in self.servers:
            return OfferedTool(tool, self.servers[label])
        return self.by_name.get(name)

    def names_on(self, server: Json) -> list[str]:
        allowed, prefix = server.get("allowed_tools"), f"{server['server_label']}."
        allowed = allowed.get("tool_names") if isinstance(allowed, dict) else allowed
        return allowed or [name.removeprefix(prefix) for name in self._hosted if name.startswith(prefix)]

    def _add(self, tools: list[Json], *, searched: bool, namespace: str | None = None) -> None:
        for tool in tools:
            kind, deferred = tool["type"], bool(tool.get("defer_loading"))
            loaded = searched or not deferred
            if kind == "namespace":
                self._add(tool["tools"], searched=searched, namespace=tool["name"])
            elif kind == "mcp":
                self.servers |= {tool["server_label"]: tool} if loaded else {}
                for name in self.names_on(tool):
                    self.by_name[name] = self.by_name[f"{tool['server_label']}.{name}"] = OfferedTool(
                        name, tool, None, loaded
                    )
            elif kind in _CALLED_BY_TYPE:
                self.by_name[kind] = OfferedTool(kind, tool)
            elif name := tool.get("name", ""):
                self.by_name[name] = OfferedTool(name, tool, namespace or (name if deferred else None), loaded)
                if namespace:
                    self.by_name[f"{namespace}.{name}"] = self.by_name[name]


def search(tools: list[Json], names: list[str]) -> Iterator[Json]:
    """The deferred definitions that a hosted search for these names loads."""
    for tool in tools:
        named = (tool.get("name") or tool.get("server_label")) in names
        if tool["type"] == "namespace":
            members = [each for each in tool["tools"] if each.get("defer_loading") and (named or each["name"] in names)]
            if members:
                yield tool | {"tools": members}
        elif named and tool.get("defer_loading"):
            yield tool
