"""Plain and streamed HTTP. `client.post` is used because `responses.create` walks every item of every request."""

from __future__ import annotations

from typing import Any

import msgspec
import openai

from ....util.jsondata import Json, encode
from .. import wire
from .base import ResponsesTransport


class Http(ResponsesTransport):
    def _post(self, body: Json, **how: Any) -> Any:
        options = {"max_retries": 0, "security": {"bearer_auth": True}}
        return self.client.post("/responses", content=encode(body), options=options, **how)

    async def _send(self, body: Json) -> Any:
        data = await self._do(lambda: self._post(body, cast_to=bytes))
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, RecursionError):
            raise ConnectionError(f"the response is not JSON: {data[:100]!r}") from None


class StreamedHttp(Http):
    async def _send(self, body: Json) -> Any:
        kind: Any = openai.AsyncStream[object] if self._is_async else openai.Stream[object]
        stream = await self._do(
            lambda: self._post(body | {"stream": True}, cast_to=object, stream=True, stream_cls=kind)
        )
        # Read to the end, so that the connection can be used again.
        events = [event async for event in stream] if self._is_async else await self._threads.run(lambda: list(stream))
        if final := next(filter(None, map(wire.StreamReader().read, events)), None):
            return final
        raise ConnectionError("the stream ended before its response did")
