"""The one activity: a resume, with heartbeats."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from temporalio import activity
from temporalio.exceptions import ApplicationError

from ...errors import PtcError, RunBusy
from ...journal.base import JournalUnavailable, State
from ...result import Result
from ...runner.api import aresume
from ...runner.stream import HostOptions
from ...util import logs
from ...util.secrets import redacted
from .workflow import DRIVE, Answers, Standing

Drive = Callable[[str, Answers], Awaitable[Standing]]
_log = logs.logger()


def driving(host: HostOptions) -> Drive:
    @activity.defn(name=DRIVE)
    async def drive(run_id: str, answers: Answers) -> Standing:
        # Other answers are recorded once however often they are given. But an earlier attempt may have died in the
        # very write that it retried, and only a person may send that write once more.
        first = activity.info().attempt == 1
        resolved = {write: outcome for write, outcome in answers.resolved.items() if first or outcome != "retry"}
        beating = asyncio.create_task(_beat())
        try:
            result = await aresume(
                run_id,
                approved=answers.approved,
                denied=answers.denied,
                resolved=resolved,
                by=answers.by,
                reason=answers.reason,
                **host,
            )
        except Exception as error:
            raise _failure(run_id, error) from None
        finally:
            beating.cancel()
        unknown = [write.id for write in result.writes if write.outcome == "unknown"]
        return Standing(_state(result), [approval.id for approval in result.approvals], unknown)

    return drive


def between_beats(timeout: float) -> float:
    """A cancellation arrives only with a heartbeat, so they come at least once a second."""
    return min(timeout / 6, 1.0)


async def _beat() -> None:
    timeout = activity.info().heartbeat_timeout
    while timeout:
        activity.heartbeat()
        await asyncio.sleep(between_beats(timeout.total_seconds()))


def _state(result: Result) -> State:
    return "stopped" if result.status == "failed" and result.resumable else result.status


def _failure(run_id: str, error: Exception) -> ApplicationError:
    """What Temporal may keep. The text of a foreign exception could hold the run's data, so it stays in the log."""
    kind = type(error).__name__
    if isinstance(error, PtcError):
        passing = isinstance(error, RunBusy | JournalUnavailable)
        return ApplicationError(redacted(str(error)), type=kind, non_retryable=not passing)
    _log.error("the run %s could not be driven", run_id, exc_info=error)
    return ApplicationError(f"the worker raised {kind}; its log has the traceback", type=kind, non_retryable=True)
