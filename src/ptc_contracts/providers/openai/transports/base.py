"""What the transports share: the SDK's client, sync or async, and the fallback to the full transcript."""

from __future__ import annotations

import os
import ssl
from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any

import openai

from ....errors import UsageError
from ....util.jsondata import Json
from ....util.threads import Threads
from ...base import BuildRequest, Transport
from .. import wire


@cache
def _tls(*_certificate_settings: str | None) -> ssl.SSLContext:
    """Loading the trust store takes longer than a small run."""
    import httpx2

    return httpx2.create_ssl_context()


def is_client(client: object) -> bool:
    return isinstance(client, openai.OpenAI | openai.AsyncOpenAI)


def default_client() -> openai.AsyncOpenAI:
    tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    try:
        return openai.AsyncOpenAI(http_client=openai.DefaultAsyncHttpxClient(verify=tls))
    except openai.OpenAIError:
        raise UsageError("no API key was found; set OPENAI_API_KEY, or pass a client") from None


class ResponsesTransport(Transport):
    def __init__(self, client: Any, threads: Threads) -> None:
        self._owned = client is None
        self.client: Any = client or default_client()
        self._is_async = isinstance(self.client, openai.AsyncOpenAI)
        self._threads = threads

    async def exchange(self, request: BuildRequest) -> Any:
        body = request(self._may_chain())
        try:
            response = await self._send(body)
            if not _forgotten(body, response):
                return response
        except openai.APIError as error:
            if not _forgotten(body, error.body):
                raise
        return await self._send(request(False))

    def _may_chain(self) -> bool | None:
        return None

    @abstractmethod
    async def _send(self, body: Json) -> Any: ...

    async def _do(self, operation: Callable[[], Any]) -> Any:
        return await (operation() if self._is_async else self._threads.run(operation))

    async def close(self) -> None:
        if self._owned:
            await self.client.close()


def _forgotten(request: Json, response: Any) -> bool:
    return "previous_response_id" in request and wire.error_of(response).get("code") == "previous_response_not_found"
