"""Stand-ins for the SDKs' streams, which yield their events through the gate."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Any, Self


class GatedStream:
    def __init__(self, original: Any, events: Iterator[Any]) -> None:
        self.response, self.close, self._events = original.response, original.close, events

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._events)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncGatedStream:
    def __init__(self, original: Any, events: AsyncIterator[Any]) -> None:
        self.response, self.close, self._events = original.response, original.close, events

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return await anext(self._events)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
