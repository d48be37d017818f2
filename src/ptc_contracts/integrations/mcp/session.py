"""Calling a server's tools for one run, and saying what each failure means.

`ToolError` tells the guard that nothing happened. A write gets it only if the call cannot have reached the tool, or if
the user vouches for the message: servers report any exception as `isError` or as a JSON-RPC error, even one that comes
after the change was made.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, cast

import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, RequestParamsMeta

from ...errors import ToolError, TransientError, UsageError
from ...loop.loop import Call
from ...plan.checked import CheckedTool
from ...runner.servers import ServedTools
from ...util.exceptions import describe
from ...util.jsondata import Json, as_text, leaves
from ...util.logs import redacting
from ...util.secrets import redacted
from . import results
from .link import TURNED_AWAY, Link, Status

if TYPE_CHECKING:
    from .server import McpServer

IDEMPOTENCY_KEY = "ptc-contracts/idempotency-key"


class McpFailure(Exception):
    """A failure whose text is for the journal, and that may have come after a change."""


class NotSent(TransientError):
    """The call did not reach the tool."""

    def __init__(self, message: str) -> None:
        super().__init__(message, nothing_done=True)


class McpSession:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._links = [Link(server)]

    async def aclose(self) -> None:
        await asyncio.gather(*(link.aclose() for link in self._links))

    async def tools(self) -> list[Any]:
        await self._links[0].client()
        return self._links[0].tools

    async def offer(self) -> ServedTools:
        tools = [tool for tool in await self.tools() if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
        return ServedTools(self._server.name, {tool["name"]: tool.get("inputSchema") for tool in tools}, self._handle)

    async def _handle(self, tool: CheckedTool, call: Call) -> Any:
        def censored(text: str) -> str:
            """The model may read this text, and must not learn a bound argument from it."""
            bound = (as_text(value) for name in tool.bind for _, value in leaves(call.args.get(name)) if value)
            return self._server.censored(redacted(text, *bound))

        try:
            result = await self.send(tool.spec.upstream or tool.name, call.args, call.idempotency_key)
        except MCPError as error:
            refused = error.code in (METHOD_NOT_FOUND, INVALID_PARAMS) and not tool.is_write
            if refused or self._declines(error.message):
                raise ToolError(censored(error.message)) from None
            raise McpFailure(censored(f"JSON-RPC error {error.code}: {error.message}")) from None
        if not result.get("isError"):
            return results.value(result, tool)
        text = results.error_text(result)
        raise (McpFailure if tool.is_write and not self._declines(text) else ToolError)(censored(text))

    def _declines(self, message: str) -> bool:
        return any(text in message for text in self._server.declines)

    async def send(self, name: str, args: Json, key: str | None = None) -> Json:
        """A tool's whole result, as it came."""
        try:
            return await self._send(name, args, key)
        except SessionNotFoundError:  # The session expired, perhaps during an approval, so the call went unread.
            try:
                return await self._send(name, args, key)
            except SessionNotFoundError:
                raise NotSent(f"the MCP server `{self._server.name}` forgets its sessions") from None

    async def _send(self, name: str, args: Json, key: str | None) -> Json:
        if self._links[-1].is_lost:  # The server may have died while the run waited. This call is not sent yet.
            self._links.append(Link(self._server))
        link = self._links[-1]
        try:
            client = await link.client()
        except UsageError as error:
            raise NotSent(str(error)) from None
        try:
            with redacting(self._server.censored):
                meta = cast(RequestParamsMeta, {IDEMPOTENCY_KEY: key}) if key else None
                result = await client.call_tool(name, args, meta=meta)
        except SessionNotFoundError:
            link.give_up()
            raise
        except ConnectionClosedError as error:
            if self._server.url is None:
                link.give_up()
            raise self._broken(error.__cause__ or error, link) from None
        except MCPError:
            raise
        except Exception as error:
            raise McpFailure(self._server.censored(describe(error))) from None
        content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        return {"content": content, "structuredContent": result.structured_content, "isError": result.is_error}

    def _broken(self, cause: BaseException, link: Link) -> TransientError:
        turned_away = isinstance(cause, Status) and cause.code in TURNED_AWAY
        # A GET only listens for the result of a call that has been sent.
        unreached = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and cause.request.method == "POST"
        kind = NotSent if turned_away or unreached else TransientError
        return kind(
            self._server.censored(f"the MCP server `{self._server.name}`: {describe(cause)}{link.last_words()}")
        )
