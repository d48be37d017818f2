"""A run that is being driven, as a stream of updates. Every way of running consumes one."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any, Self, TypedDict

from ..errors import UsageError
from ..journal.locate import JournalSource
from ..journal.memory import MemoryJournal
from ..loop.steps import Step
from ..loop.timeline import Timeline, Update
from ..providers.base import TransportName
from ..result import Result
from .blocking import block_on
from .drive import Approve, Host, drive
from .pool import Authorize
from .recorder import Recorder

Hold = Callable[[JournalSource], AbstractAsyncContextManager[Recorder | Result]]
"""Takes a run's locks, and gives the run to drive, or its result if it has finished."""


class HostOptions(TypedDict, total=False):
    handlers: Any
    client: Any
    transport: TransportName
    journal: JournalSource | None
    approve: Approve | None
    authorize: Authorize | None
    on_update: Callable[[Update], None] | None


def host_of(options: HostOptions) -> Host:
    lent: dict[str, Any] = {key: value for key, value in options.items() if key in Host.__struct_fields__}
    return Host(**lent)


class Stream:
    """The updates of a run, for `for` or `async for`. Leaving the loop early stops the run, and it can be resumed."""

    def __init__(self, run_id: str, options: HostOptions, hold: Hold) -> None:
        self.run_id, self._options, self._hold = run_id, options, hold
        self._result: Result | None = None
        self._timeline = Timeline()
        self._used = False
        self._held: AsyncGenerator[Update, None] | None = None

    @property
    def result(self) -> Result:
        if self._result is None:
            raise UsageError("the run has no result yet; iterate to the end of the stream first")
        return self._result

    async def _steps(self, *, followed: bool) -> AsyncGenerator[list[Step], None]:
        if self._used:
            raise UsageError("a stream runs once")
        self._used, options = True, self._options
        source = options.get("journal") or MemoryJournal()
        async with self._hold(source) as recorder:
            if isinstance(recorder, Result):
                self._result = recorder
                return
            for _ in self._timeline.updates(recorder.history if followed else ()):
                pass
            async with aclosing(drive(recorder, host_of(options))) as steps:
                async for committed in steps:
                    yield committed
            self._result = recorder.loop.result
            if not recorder.loop.finished:
                vars(self._result)["journal"] = source

    async def _batches(self) -> AsyncGenerator[list[Update], None]:
        listener = self._options.get("on_update")
        async with aclosing(self._steps(followed=True)) as steps:
            async for committed in steps:
                updates = list(self._timeline.updates(committed))
                if listener:
                    for update in updates:
                        listener(update)
                yield updates

    async def _each(self) -> AsyncGenerator[Update, None]:
        async with aclosing(self._batches()) as batches:
            async for batch in batches:
                for update in batch:
                    yield update

    def __aiter__(self) -> AsyncIterator[Update]:
        return self._held or self._each()

    async def __aenter__(self) -> Self:
        """Leaving the block stops the run and waits until it can be resumed, which a bare `break` cannot."""
        self._held = self._each()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._held:
            await self._held.aclose()

    def __iter__(self) -> Iterator[Update]:
        batches = self._batches()
        try:
            while (batch := block_on(lambda: anext(batches, None))) is not None:
                yield from batch
        finally:
            if not batches.ag_running:  # type: ignore[attr-defined]
                block_on(batches.aclose)

    async def finish(self) -> Result:
        async for _ in self._batches() if self._options.get("on_update") else self._steps(followed=False):
            pass
        return self.result
