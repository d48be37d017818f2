"""A run's transports: one for each provider that its stages use."""

from __future__ import annotations

from typing import Any, get_args

from ..errors import UsageError
from ..loop.loop import Loop
from ..providers import stages_by_provider
from ..providers.base import Provider, Transport, TransportName
from ..util.diagnostics import listing
from ..util.threads import Threads


class Transports:
    def __init__(self, loop: Loop, name: TransportName, client: Any, threads: Threads) -> None:
        """`client` is an SDK's client, or a list of them for a contract with several providers."""
        if name not in get_args(TransportName):
            raise UsageError(f"`transport` is `http`, `stream` or `websocket`, not `{name}`")
        self._name, self._threads, contract = name, threads, loop.contract
        self._on_other_servers = loop.setup.on_other_servers
        self._clients = [] if client is None else list(client) if isinstance(client, list | tuple) else [client]
        self._open: dict[Provider, Transport] = {}
        providers = stages_by_provider(contract)
        for each in self._clients:
            if not any(provider.takes_client(each) for provider in providers):
                names = listing([provider.name for provider in providers])
                raise UsageError(f"`client` must be an SDK client for the provider {names}, not {type(each).__name__}")
        if not contract.has_pins:  # A missing key is found before any work. A pin may never need one.
            for provider in providers:
                self.of(provider)

    def of(self, provider: Provider) -> Transport:
        if provider not in self._open:
            client = next(filter(provider.takes_client, self._clients), None)
            if provider.name in self._on_other_servers and client is None and provider.address(None) is None:
                raise UsageError(
                    f"the run began on a server of your own, and would now be sent to the vendor of `{provider.name}`; "
                    "set the SDK's `…_BASE_URL` variable as before, or pass `client=`"
                )
            self._open[provider] = provider.transport(self._name, client, self._threads)
        return self._open[provider]

    def api_keys(self) -> list[object]:
        return [getattr(each.client, "api_key", None) for each in self._open.values()]

    async def close(self) -> None:
        for each in self._open.values():
            await each.close()
