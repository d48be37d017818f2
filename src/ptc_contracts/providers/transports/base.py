"""What the transports share: an SDK's client, which may be sync or async."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ...util.threads import Threads
from ..base import Endpoint, Transport
from . import clients


class SdkTransport(Transport):
    def __init__(self, endpoint: Endpoint, client: Any, threads: Threads) -> None:
        self._endpoint, self._threads = endpoint, threads
        self._default = clients.borrow(endpoint.sdk) if client is None else None
        self.client: Any = self._default.client if self._default else client
        self._is_async = inspect.iscoroutinefunction(self.client.close)

    async def _do(self, operation: Callable[[], Any]) -> Any:
        return await (operation() if self._is_async else self._threads.run(operation))

    async def close(self) -> None:
        default, self._default = self._default, None
        if default:
            await clients.give_back(default)
