"""Servers that stand in for handlers, and choosing the one that runs a tool."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from msgspec import Struct, field

from ..loop.loop import Call
from ..plan.checked import CheckedTool
from ..schema import refs
from ..util.diagnostics import listing
from ..util.display import printable


class ServedTools(Struct, frozen=True):
    server: str
    schemas: Mapping[str, Any]
    """The schema of each tool's arguments, valid or not, by its name on the server."""
    call: Callable[[CheckedTool, Call], Awaitable[Any]]
    problems: Mapping[str, str] = field(default_factory=dict)
    """Why a tool that the server lists cannot run, by its name on the server."""


class Connection(Protocol):
    async def offer(self) -> ServedTools:
        """Wait until the server has listed its tools."""


class ToolServer(ABC):
    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Connection]:
        """Entering does not wait, so that several servers start at once. Any task may leave the context."""


def candidates(tool: CheckedTool, offers: list[ServedTools]) -> list[ServedTools]:
    """The servers that may run a tool. One whose name is the tool's namespace or prefix rules out the others."""
    if tool.spec.kind != "function":
        return []
    upstream = tool.spec.upstream or tool.name
    prefix = tool.name.removesuffix(upstream)
    named = [each for each in offers if each.server == tool.spec.namespace or prefix.startswith(f"{each.server}_")]
    return [each for each in named or offers if upstream in each.schemas]


def objections(tool: CheckedTool, offering: list[ServedTools]) -> Iterator[str]:
    upstream, server = tool.spec.upstream or tool.name, offering[0].server
    if len(offering) > 1:
        fix = f"name it after one, as in `{server}_{tool.name}: {{upstream: {upstream}, …}}`"
        yield f"`{tool.name}` could run on {listing([each.server for each in offering])}; {fix}"
        return
    if why := offering[0].problems.get(upstream):
        yield printable(f"`{upstream}` on `{server}` {why}")
    ours, theirs = tool.args.schema, offering[0].schemas[upstream]
    declared = refs.declared(ours, ours)
    try:
        # Most servers ignore an argument that they do not know, so the call would not be the one that was allowed.
        untaken = [] if refs.is_open(theirs, theirs) else sorted(declared.keys() - refs.declared(theirs, theirs))
        needed = [] if refs.is_open(ours, ours) else [n for n in theirs.get("required", ()) if n not in declared]
    except (AttributeError, TypeError):  # The server's schema is malformed, so only a call can tell.
        return
    place, fix = f"`{upstream}` on `{server}`", "`ptcc import --check` shows what has changed"
    if untaken:
        yield printable(f"{place} does not take {listing(untaken)}; {fix}")
    if needed:
        yield printable(f"{place} needs {listing(needed)}, which the contract does not give it; {fix}")
