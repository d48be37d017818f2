"""The SDKs' clients. A run that was given none borrows one, so that its connection serves the next run too.

A client is lent to one run at a time, because the cost of a request grows with the connections in its client's pool.
"""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator
from functools import cache
from typing import Any

import httpx2

from ..base import Sdk

_MOST_IDLE = 100
_NETWORK_VARIABLES = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
Settings = list[tuple[str, str]]
"""The environment variables that a client read when it was made."""


@cache
def _tls(*_certificate_settings: str | None) -> ssl.SSLContext:
    """Loading the trust store takes longer than a small run."""
    return httpx2.create_ssl_context()


class DefaultClient:
    """An async client that the SDK's own environment variables have set up."""

    def __init__(self, sdk: Sdk, settings: Settings) -> None:
        """Raises `UsageError`."""
        self.sdk, self.settings = sdk, settings
        tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        self._http = sdk.load().DefaultAsyncHttpxClient(verify=tls)
        self.client = sdk.new_client(self._http)
        self._patterns: dict[tuple[str, bool], httpx2.Request] = {}
        """For each path, plain and streamed, a request that the SDK built."""

    async def post(self, path: str, *, content: bytes, stream: bool, **how: Any) -> Any:
        """The SDK's `post`, but it does not raise for every error status.

        The SDK spends as long on a request's address and headers as on sending it. With a fixed API key they are the
        same each time, so later requests copy them from the first.
        """
        if first := self._patterns.get((path, stream)):
            again = httpx2.Request(
                "POST", first.url, headers=first.headers, content=content, extensions=first.extensions
            )
            return await self._http.send(again, stream=stream)
        response = await self.client.post(path, content=content, stream=stream, **how)
        if self.client.api_key and not response.history:
            sent = response.request
            headers = [pair for pair in sent.headers.multi_items() if pair[0] not in ("content-length", "cookie")]
            pattern = httpx2.Request(
                "GET", sent.url, headers=headers, extensions={"timeout": sent.extensions["timeout"]}
            )
            self._patterns[path, stream] = pattern
        return response


def borrow(sdk: Sdk) -> DefaultClient:
    """Raises `UsageError`."""
    prefixes = (f"{sdk.module.upper()}_", *_NETWORK_VARIABLES)
    settings = [(name, os.environ[name]) for name in list(os.environ) if name.upper().startswith(prefixes)]
    return _idle_clients().take(sdk, settings) or DefaultClient(sdk, settings)


async def give_back(default: DefaultClient) -> None:
    await _idle_clients().keep(default)


class _IdleClients:
    """The clients of one event loop that no run is using. They are closed when the loop shuts down."""

    def __init__(self) -> None:
        self._clients: list[DefaultClient] = []
        self._closer: AsyncGenerator[None, None] | None = None
        self._closed = False

    def take(self, sdk: Sdk, settings: Settings) -> DefaultClient | None:
        for index in reversed(range(len(self._clients))):  # The latest is the most likely to be connected still.
            if self._clients[index].sdk is sdk and self._clients[index].settings == settings:
                return self._clients.pop(index)
        return None

    async def keep(self, default: DefaultClient) -> None:
        if self._closed:
            await default.client.close()
            return
        if self._closer is None:
            self._closer = self._close_at_shutdown()
            await anext(self._closer)
        outdated = {each for each in self._clients if each.sdk is default.sdk and each.settings != default.settings}
        current = [*(each for each in self._clients if each not in outdated), default]
        self._clients = current[-_MOST_IDLE:]
        for each in (*outdated, *current[:-_MOST_IDLE]):
            await each.client.close()

    async def _close_at_shutdown(self) -> AsyncGenerator[None, None]:
        """An event loop has no hook for its shutdown, but `asyncio.run` closes the generators that are left."""
        try:
            yield
        finally:
            self._closed = True
            while self._clients:
                await self._clients.pop().client.close()


_idle: dict[tuple[int, asyncio.AbstractEventLoop], _IdleClients] = {}
"""By process and event loop. A forked child keeps its parent's entries, unused, so that it never closes them."""


def _idle_clients() -> _IdleClients:
    key = os.getpid(), asyncio.get_running_loop()
    if key not in _idle:
        for ended in [each for each in list(_idle) if each[0] == key[0] and each[1].is_closed()]:
            _idle.pop(ended, None)
        _idle[key] = _IdleClients()
    return _idle[key]
