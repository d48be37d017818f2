"""The loop that acts on the guard's decisions. It owns threads, sleeps and timeouts, and no rule."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Any

from msgspec import Struct

from .. import events
from ..loop.loop import Loop
from ..loop.steps import Step
from ..providers.base import TransportName
from ..result import Approval, Decided
from ..util import logs, secrets
from ..util.threads import Threads
from . import handlers
from .following import Followers
from .pool import Attempt, Authorize, CallPool
from .programs import ProgramRunner
from .recorder import Recorder
from .requests import Transports

Approve = Callable[[Approval], bool | Decided | Awaitable[bool | Decided | None] | None]
_log = logs.logger()
_log.addHandler(logging.NullHandler())


class Host(Struct, frozen=True):
    """What the application lends to a run."""

    handlers: Any = None
    client: Any = None
    transport: TransportName = "http"
    approve: Approve | None = None
    authorize: Authorize | None = None


async def drive(recorder: Recorder, host: Host) -> AsyncGenerator[list[Step], None]:
    """Take a run as far as it can go. Steps are yielded once they are committed."""
    async with AsyncExitStack() as stack:
        threads = stack.enter_context(closing(Threads()))
        bound = await stack.enter_async_context(handlers.bound(recorder.loop.contract, host.handlers))
        followers = stack.enter_context(Followers(recorder.loop, recorder.history))
        driver = _Driver(recorder, host, CallPool(bound, host.authorize, threads), threads, followers)
        stack.push_async_callback(driver.close)
        try:
            while True:
                steps = await driver.commit_and_start()
                if steps:
                    yield steps
                if not await driver.advance():
                    return
        except (asyncio.CancelledError, GeneratorExit):
            await driver.wind_down()
            raise


async def check_host(loop: Loop, host: Host) -> None:
    """Raise what `drive` would raise before its first step, as for a missing handler or API key."""
    with closing(Threads()) as threads:
        async with handlers.bound(loop.contract, host.handlers):
            await Transports(loop, host.transport, host.client, threads).close()


def _redacted(known: list[str], transports: Transports, text: str) -> str:
    return secrets.redacted(text, *known, *transports.api_keys())


class _Driver:
    def __init__(self, recorder: Recorder, host: Host, pool: CallPool, threads: Threads, followers: Followers) -> None:
        self._followers = followers
        self._recorder, self._loop, self._host, self._pool, self._threads = recorder, recorder.loop, host, pool, threads
        self._programs = ProgramRunner(threads)
        self._transports = Transports(self._loop, host.transport, host.client, threads)
        self._loop.censor = partial(_redacted, self._loop.secrets, self._transports)
        self._writing = False
        """The call in flight is a write, and so the only one."""
        self._only_read = False
        """All that has happened since the last turn is that reads finished."""

    async def commit_and_start(self) -> list[Step]:
        loop = self._loop
        steps = await self._recorder.acommit(lazily=self._only_read and not (loop.asking or loop.done))
        calls = list(loop.pending())
        self._writing = bool(calls and calls[0].idempotency_key)
        self._only_read = False
        self._followers.tell(steps)
        if calls:
            self._pool.concurrency = loop.contract.stages[loop.stage].spec.concurrency
            self._followers.start(self._pool.start, calls)
        return steps

    async def advance(self) -> bool:
        """Wait for the next thing to happen. False if nothing will."""
        loop = self._loop
        if loop.done:
            return loop.status == "awaiting_approval" and await self._ask_person()
        if loop.asking:
            if not await self._refuse_hosted_calls():
                await self._ask_model()
            return True
        if loop.computing:
            loop.send(await self._programs.advance(loop))
            return True
        # A write in flight is waited for, even past the deadline: its outcome matters more than the time.
        await (self._pool.wait_for_write if self._writing else self._pool.wait)(loop.seconds_left)
        if not self._pool.finished:
            loop.send(events.DeadlinePassed())
        self._collect()
        self._only_read = not self._writing
        return True

    def _collect(self) -> None:
        finished = self._pool.finished
        while finished:
            self._enter(finished.popleft())

    def _enter(self, attempt: Attempt) -> None:
        call = attempt.call
        if attempt.refusal:
            self._loop.refuse(call, attempt.refusal)
        elif attempt.error is not None:
            with logs.redacting(self._loop.censor):
                _log.warning("%s failed on attempt %d", call.name, call.attempt, exc_info=attempt.error)
            self._loop.fail(call, attempt.error)
        else:
            self._loop.record(call, attempt.value)

    async def _refuse_hosted_calls(self) -> bool:
        """Put the calls that the request would let run to `authorize`, and say whether it refused one."""
        for call in self._loop.granted():
            if refusal := await self._pool.refusal_of(call):
                self._loop.refuse(call, refusal)
                return True
        return False

    async def _ask_model(self) -> None:
        loop = self._loop
        if loop.delay:
            await asyncio.sleep(loop.delay)
        seconds = loop.request_timeout
        deadline = asyncio.timeout(seconds)
        transport = None
        try:
            async with deadline:
                transport = self._transports.of(loop.provider)
                body = await transport.exchange(loop.body)
        except Exception as error:
            if not deadline.expired():
                loop.request_failed(error)
                return
            why = f"no response came in {seconds:.3g}s"
            if not (body := transport and transport.partial_response(why)):
                loop.request_failed(TimeoutError(why))
                return
        loop.observe(body)

    async def _ask_person(self) -> bool:
        approve, approval = self._host.approve, next(self._loop.each_approval())
        answer = approve and await self._threads.call(approve, approval)
        if answer is None:
            return False
        decided = Decided.of(answer, approve)
        self._loop.send(events.ApprovalAnswered(approval.id, decided.granted, decided.by, decided.reason))
        return True

    async def wind_down(self) -> None:
        """Leave a run that can be resumed. A write in flight is waited for, unless the run is cancelled again."""
        pool, loop = self._pool, self._loop
        pool.withdraw_queued()
        unstarted = [attempt for attempt in pool.running if not attempt.started]
        for attempt in unstarted:
            pool.abandon(attempt)
        if self._writing and pool.running:
            await pool.wait(None)
        self._collect()
        if not loop.done:
            loop.send(events.Interrupted([call.id for call in (*(each.call for each in unstarted), *loop.pending())]))
        self._followers.tell(await self._recorder.acommit())

    async def close(self) -> None:
        self._pool.close()
        self._programs.close()
        await self._transports.close()
