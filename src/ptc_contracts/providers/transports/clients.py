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

from ..base import Sdk

_MOST_IDLE = 100
_NETWORK_VARIABLES = ("SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
Settings = list[tuple[str, str]]
"""The environment variables that a client read when it was made."""


@cache
def _tls(*_certificate_settings: str | None) -> ssl.SSLContext:
    """Loading the trust store takes longer than a small run."""
    import httpx2

    return httpx2.create_ssl_context()


def new_client(sdk: Sdk) -> Any:
    """An async client, set up by the SDK's own environment variables. Raises `UsageError`."""
    tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    return sdk.new_client(sdk.load().DefaultAsyncHttpxClient(verify=tls))


class Loan:
    """A default client, until `give_back`."""

    def __init__(self, sdk: Sdk) -> None:
        prefixes = (f"{sdk.module.upper()}_", *_NETWORK_VARIABLES)
        self.sdk, self._idle = sdk, _idle_clients()
        self.settings = [(name, os.environ[name]) for name in list(os.environ) if name.upper().startswith(prefixes)]
        self.client: Any = self._idle.take(self) or new_client(sdk)

    async def give_back(self) -> None:
        await self._idle.keep(self)


class _IdleClients:
    """The clients of one event loop that no run is using. They are closed when the loop shuts down."""

    def __init__(self) -> None:
        self._loans: list[Loan] = []
        self._closer: AsyncGenerator[None, None] | None = None
        self._closed = False

    def take(self, new: Loan) -> Any:
        for index in reversed(range(len(self._loans))):  # The latest is the most likely to be connected still.
            if self._loans[index].sdk is new.sdk and self._loans[index].settings == new.settings:
                return self._loans.pop(index).client
        return None

    async def keep(self, loan: Loan) -> None:
        if self._closed:
            await loan.client.close()
            return
        if self._closer is None:
            self._closer = self._close_at_shutdown()
            await anext(self._closer)
        outdated = [each for each in self._loans if each.sdk is loan.sdk and each.settings != loan.settings]
        current = [*(each for each in self._loans if each not in outdated), loan]
        self._loans = current[-_MOST_IDLE:]
        for each in (*outdated, *current[:-_MOST_IDLE]):
            await each.client.close()

    async def _close_at_shutdown(self) -> AsyncGenerator[None, None]:
        """An event loop has no hook for its shutdown, but `asyncio.run` closes the generators that are left."""
        try:
            yield
        finally:
            self._closed = True
            while self._loans:
                await self._loans.pop().client.close()


_idle: dict[tuple[int, asyncio.AbstractEventLoop], _IdleClients] = {}
"""By process and event loop. A forked child keeps its parent's entries, unused, so that it never closes them."""


def _idle_clients() -> _IdleClients:
    key = os.getpid(), asyncio.get_running_loop()
    if key not in _idle:
        for ended in [each for each in list(_idle) if each[0] == key[0] and each[1].is_closed()]:
            _idle.pop(ended, None)
        _idle[key] = _IdleClients()
    return _idle[key]
