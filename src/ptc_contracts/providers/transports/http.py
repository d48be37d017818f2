"""Plain and streamed HTTP. It uses `client.post`, because the SDKs' `create` walks every item of every request."""

from __future__ import annotations

import re
from contextlib import aclosing, closing
from typing import Any

import httpx2

from ...util.exceptions import describe, text_of
from ...util.jsondata import Json, encode
from ...util.threads import Threads
from .. import bodies, failures
from ..base import BuildRequest, Endpoint
from .base import SdkTransport

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")


class HttpTransport(SdkTransport):
    def __init__(self, endpoint: Endpoint, client: Any, threads: Threads, *, streams: bool) -> None:
        super().__init__(endpoint, client, threads)
        self._streams = streams
        self._chunks: list[bytes] = []
        """What has arrived of the response that is under way."""
        # A cloud's client builds its address from the request's fields, so it cannot be given them as bytes.
        self._takes_bytes = type(self.client).__name__.removeprefix("Async") == endpoint.sdk.client

    async def exchange(self, request: BuildRequest) -> Any:
        body = request(None)
        chunks: list[bytes] = []
        self._chunks = chunks
        try:
            if self._is_async:
                response = await self._receive_async(body, chunks)
            else:
                response = await self._threads.run(lambda: self._receive(body, chunks))
        except Exception as error:
            if answer := failures.body_of(error) or self.partial_response(describe(error)):
                return answer
            raise
        data, self._chunks = b"".join(chunks), []
        answer = self._read(data, "the stream ended before its response did")
        if not response.is_success:
            said = answer if _JSON_START.match(data) else data.decode(errors="replace")
            return failures.refusal(said, response.status_code, dict(response.headers))
        if isinstance(answer, dict) and answer.get("error"):
            return {"headers": dict(response.headers)} | answer
        return answer

    def _post(self, body: Json) -> Any:
        endpoint = self._endpoint
        if self._streams:
            body = body | endpoint.stream_fields
        payload = {"content": encode(body)} if self._takes_bytes else {"body": dict(body)}
        options = {"max_retries": 0, **endpoint.sdk.request_options}
        return (self._default or self.client).post(
            endpoint.path, cast_to=httpx2.Response, options=options, stream=self._streams, **payload
        )

    async def _receive_async(self, body: Json, chunks: list[bytes]) -> Any:
        async with aclosing(await self._post(body)) as response:
            async for chunk in response.aiter_bytes():  # To the end, so that the connection can be used again.
                chunks.append(chunk)
        return response

    def _receive(self, body: Json, chunks: list[bytes]) -> Any:
        with closing(self._post(body)) as response:
            for chunk in response.iter_bytes():
                if chunks is not self._chunks:  # Nobody waits for this thread any more.
                    break
                chunks.append(chunk)
        return response

    def partial_response(self, why: str) -> Any:
        data, self._chunks = b"".join(self._chunks), []
        return self._read(data, why) if data else None

    def _read(self, data: bytes, why_cut_off: str) -> Any:
        """Gateways do not always answer in the form that was asked for, so the bytes decide."""
        if _JSON_START.match(data):
            try:
                return bodies.decode(data)
            except ValueError:
                pass
        elif b"data:" in data:
            return self._endpoint.assemble(bodies.events_in(data, self._endpoint.wanted_events), why_cut_off)
        return failures.interrupted(f"the response is not JSON: {text_of(data.decode(errors='replace'), 100)!r}")
