"""What the transports share: an SDK's client, which may be sync or async."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from ...util.jsondata import Json
from ...util.threads import Threads
from .. import failures
from ..base import BuildRequest, Endpoint, Transport
from . import clients


class SdkTransport(Transport):
    def __init__(self, endpoint: Endpoint, client: Any, threads: Threads) -> None:
        self._endpoint, self._threads = endpoint, threads
        self._default = clients.borrow(endpoint.sdk) if client is None else None
        self.client: Any = self._default.client if self._default else client
        self._is_async = inspect.iscoroutinefunction(self.client.close)

    async def exchange(self, request: BuildRequest) -> Any:
        body = request(await self._may_chain())
        response = await self._send(body)
        if "previous_response_id" in body and failures.lost_previous_response(response):
            return await self._send(request(False))
        return response

    async def _may_chain(self) -> bool | None:
        return None

    @abstractmethod
    async def _send(self, body: Json) -> Any: ...

    async def _do(self, operation: Callable[[], Any]) -> Any:
        return await (operation() if self._is_async else self._threads.run(operation))

    async def close(self) -> None:
        default, self._default = self._default, None
        if default:
            await clients.give_back(default)
