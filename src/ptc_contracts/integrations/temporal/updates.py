"""Sending an update while workers come and go."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable

from temporalio.client import WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError, RPCStatusCode

from .workflow import Standing

# Temporal turns updates away after a workflow has lost two tasks in a row, or when many are waiting.
_PASSING = (RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.UNAVAILABLE)
_PAUSES = (0.25, 0.5, 1, 2, *[4] * 30)


async def delivered(send: Callable[[str], Awaitable[Standing]]) -> Standing:
    """`send` gets the same update id each time, so that the workflow takes the update once."""
    id, pauses = str(uuid.uuid4()), iter(_PAUSES)
    while True:
        try:
            return await send(id)
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():  # The SDK's own exception would defeat `asyncio.timeout`.
                raise asyncio.CancelledError from None
            await asyncio.sleep(_PAUSES[0])
        except RPCError as error:
            if error.status not in _PASSING or (pause := next(pauses, None)) is None:
                raise
            await asyncio.sleep(pause)


def is_absent(error: RPCError) -> bool:
    """The workflow has closed, or there never was one."""
    return error.status == RPCStatusCode.NOT_FOUND
