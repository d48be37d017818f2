"""WebSocket mode. A socket remembers only its own latest response, so any other request carries the full transcript."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import msgspec

from ....util.jsondata import Json, dumps
from .. import wire
from .base import ResponsesTransport


class WebSocket(ResponsesTransport):
    _socket: Any = None
    _remembers = False

    def _may_chain(self) -> bool | None:
        return self._remembers or None

    async def _send(self, body: Json) -> Any:
        self._remembers = False
        try:
            response = await self._respond(body)
        except Exception:
            await self._drop()
            raise
        self._remembers = not response.get("error")
        # After any other error the socket may be at its time limit, or about to send a second event for the same error.
        if not self._remembers and wire.error_of(response).get("code") != "previous_response_not_found":
            await self._drop()
        return response

    async def _respond(self, body: Json) -> Json:
        if self._socket is None:
            manager = self.client.responses.connect(websocket_connection_options={"max_size": None})
            self._socket = await self._do(manager.enter)
        socket, reader = self._socket, wire.StreamReader()
        await self._do(lambda: socket.send_raw(dumps({"type": "response.create", **body})))
        while True:
            if final := reader.read(msgspec.json.decode(await self._do(socket.recv_bytes))):
                return final

    async def _drop(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            with suppress(Exception):  # It is being thrown away because it is broken.
                await self._do(socket.close)

    async def close(self) -> None:
        await self._drop()
        await super().close()
