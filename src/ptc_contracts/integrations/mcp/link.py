"""One connection through the official SDK. A task of its own enters and leaves the SDK's contexts, as anyio demands."""

from __future__ import annotations

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any, TextIO, cast

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from ...errors import UsageError
from ...util import jsondata, limits, logs
from ...util.exceptions import describe
from ...util.jsondata import Json
from . import telemetry

if TYPE_CHECKING:
    from .server import McpServer

TURNED_AWAY, GATEWAY_FAULTS = (401, 403, 429), (502, 503, 504)
_MOST_PAGES, _LOG_TAIL = 1_000, 1_500
_ADVICE = {
    401: "give its credentials under `headers` in an `mcpServers` file",
    403: "check the credentials under `headers`",
}

# Without a handler, Python prints the SDK's tracebacks, such as one for each line of a server's banner.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
telemetry.cover_loggers()


class Status(httpx2.RequestError):
    """An HTTP status that the SDK would report as an internal error of the server."""

    def __init__(self, code: int) -> None:
        super().__init__(f"HTTP {code}" + (f"; {_ADVICE[code]}" if code in _ADVICE else ""))
        self.code = code


class Link:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._log: IO[bytes] | None = None
        self._client: Client | None = None
        self._failure = "it was closed"
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._deadline = asyncio.timeout(server.start_timeout)
        self.tools: list[Any] = []
        """The tools as the server lists them, valid or not."""
        self._listed: set[bytes] = set()
        self._is_lost = False
        self._from_command: Any = None
        """The stream of a command's messages."""
        with logs.redacting(server.censored):
            self._task = asyncio.create_task(self._hold())

    @property
    def is_lost(self) -> bool:
        """Whether no call can be sent on it any more. A command that has closed its output has stopped."""
        has_stopped = self._from_command is not None and not self._from_command.statistics().open_send_streams
        return self._is_lost or has_stopped

    def give_up(self) -> None:
        self._is_lost = True

    async def client(self) -> Client:
        """Raises `UsageError` if the server cannot be reached."""
        await self._settled.wait()
        if self._client is None:
            raise UsageError(
                self._server.censored(f"cannot reach the MCP server `{self._server.name}`: {self._failure}")
            )
        return self._client

    async def aclose(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])  # Unlike awaiting it, this lets the task finish if the caller is cancelled.

    def last_words(self) -> str:
        """The end of what a command has written to its standard error."""
        if self._log is None or self._log.closed:
            return ""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(size - _LOG_TAIL, 0))
        lines = self._log.read().decode(errors="replace").splitlines()
        if size > _LOG_TAIL:
            lines = lines[1:]  # Reading began in the middle of the first line.
        return "".join(f"\n  | {line}" for line in lines[-10:] if line.strip())

    async def _hold(self) -> None:
        with tempfile.TemporaryFile("a+b") as self._log:
            try:
                async with self._deadline, AsyncExitStack() as stack:
                    transport = await self._transport(stack)
                    middleware = partial(telemetry.redact_span, self._server.censored), self._keep_listing
                    client = Client(transport, validate_tool_results=False, middleware=middleware)
                    await self._list(await stack.enter_async_context(client))
                    self._deadline.reschedule(None)
                    self._client = client
                    self._settled.set()
                    await self._closing.wait()
            except Exception as error:
                self._failure = self._reason(error) + self.last_words()
            finally:
                self._client, self._is_lost = None, True
                self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.url is None:
            program, *words = server.command
            parameters = StdioServerParameters(command=program, args=words, env=server.env, cwd=server.cwd)
            return self._started(parameters)
        http = httpx2.AsyncClient(  # Each call has the timeout of its tool.
            headers=server.headers,
            timeout=httpx2.Timeout(None, connect=server.start_timeout),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_raise_status]},
        )
        return streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=limits.DATA_BYTES,
            keep_open_on_network_error=True,
        )

    @asynccontextmanager
    async def _started(self, parameters: StdioServerParameters) -> AsyncIterator[Any]:
        async with stdio_client(parameters, cast(TextIO, self._log)) as streams:
            self._from_command = streams[0]
            yield streams

    async def _list(self, client: Client) -> None:
        """An empty cursor leads to another page on some servers, and means the end on others, so it is tried."""
        cursor, tried = None, set[str | None]()
        for _ in range(_MOST_PAGES):
            known = len(self.tools)
            tried.add(cursor)
            try:
                cursor = (await client.list_tools(cursor=cursor)).next_cursor
            except MCPError as error:
                if cursor == "" and not isinstance(error, ConnectionClosedError):
                    return
                raise
            if cursor is None or (cursor in tried and len(self.tools) == known):
                return
        raise UsageError(f"its list of tools has more than the limit of {_MOST_PAGES:,} pages")

    async def _keep_listing(self, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK refuses a whole page for one bad tool, so it sees only the tools that it must set headers for."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        for tool in () if self._settled.is_set() else result["tools"]:
            if (text := jsondata.encode(tool)) not in self._listed:  # A page may come twice.
                self._listed.add(text)
                self.tools.append(tool)
        return result | {"tools": [tool for tool in result["tools"] if b'"x-mcp-header"' in jsondata.encode(tool)]}

    def _reason(self, error: BaseException) -> str:
        if self._deadline.expired():
            return f"it did not list its tools within {self._server.start_timeout:g}s"
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error.__cause__, httpx2.RequestError):
            error = error.__cause__
        if isinstance(error, FileNotFoundError):
            return f"there is no file or command `{error.filename or self._server.command[0]}`"
        if isinstance(error, OSError) and error.filename:
            return f"{error.filename}: {error.strerror}"
        if str(error) == "Not Found":
            return "HTTP 404; check the URL's path, which often is /mcp"
        if str(error) == "Connection closed":
            return "it stopped before it answered"
        return str(error) if isinstance(error, Status | UsageError) else describe(error)


async def _raise_status(response: httpx2.Response) -> None:
    if response.request.method == "POST" and response.status_code in TURNED_AWAY + GATEWAY_FAULTS:
        raise Status(response.status_code)
