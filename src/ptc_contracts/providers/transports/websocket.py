"""The Responses API over a WebSocket.

A socket remembers only its own latest response, so any other request carries the full transcript.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

from ...util.exceptions import describe
from ...util.jsondata import Json, dumps
from .. import bodies, failures
from ..base import BuildRequest
from ..openai.stream import StreamReader
from .base import SdkTransport

_SOCKET_OPTIONS = {"max_size": None, "close_timeout": 0.2}


class WebSocketTransport(SdkTransport):
    _socket: Any = None
    _remembers = False
    _reader: StreamReader | None = None
    """The response that is under way."""

    async def exchange(self, request: BuildRequest) -> Any:
        # A server closes a socket that is idle, as during an approval. A send would not show whether anything left.
        if self._socket is not None and self._socket._connection.state.name != "OPEN":
            await self._drop()
        body = request(self._remembers or None)
        self._remembers, self._reader = False, None
        socket = await self._connected()
        reader = self._reader = StreamReader()
        message, timeout = dumps({"type": "response.create", **body}), self.client.timeout
        try:
            async with asyncio.timeout(getattr(timeout, "read", timeout)):
                response: Json = await self._do(
                    lambda: (_respond_async if self._is_async else _respond)(socket, message, reader)
                )
        except BaseException as error:
            await self._drop()  # The rest of this response must not be read as the answer to the next request.
            if isinstance(error, Exception) and (partial := self.partial_response(describe(error))):
                return partial
            raise
        self._remembers, self._reader = not response.get("error"), None
        # After any other error the socket may be at its time limit, or about to send a second event for the same error.
        if not self._remembers and not failures.LOST_RESPONSE.search(failures.read_error(response).message):
            await self._drop()
        return response

    def partial_response(self, why: str) -> Any:
        reader, self._reader = self._reader, None
        return reader.unfinished(why) if reader and reader.began else None

    async def _connected(self) -> Any:
        if self._socket is None:
            try:
                manager = self.client.responses.connect(websocket_connection_options=dict(_SOCKET_OPTIONS))
                self._socket = await self._do(manager.enter)
            except Exception as error:
                raise failures.RequestNotSent from error
        return self._socket

    async def _drop(self) -> None:
        socket, self._socket, self._remembers = self._socket, None, False
        if socket is not None:
            with suppress(Exception):  # The socket may be broken already.
                await self._do(socket.close)

    async def close(self) -> None:
        await self._drop()
        await super().close()


async def _respond_async(socket: Any, message: str, reader: StreamReader) -> Json:
    await socket.send_raw(message)
    while (final := _read(reader, await socket.recv_bytes())) is None:
        pass
    return final


def _respond(socket: Any, message: str, reader: StreamReader) -> Json:
    socket.send_raw(message)
    while (final := _read(reader, socket.recv_bytes())) is None:
        pass
    return final


def _read(reader: StreamReader, message: bytes) -> Json | None:
    try:
        return reader.read(bodies.decode(message))
    except ValueError:  # A gateway's keep-alive.
        return None
