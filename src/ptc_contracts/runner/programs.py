"""Running a stage's program in the sandbox, whether it is pinned or the model has just written it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from .. import events
from ..events import PIN
from ..loop.loop import Loop, ProgramProgress
from ..plan.checked import CheckedStage
from ..plan.model import STAGE_INPUT
from ..sandbox.program import End, ProgramState, RunningProgram
from ..util import logs
from ..util.threads import Threads

_STEPS_IN_A_ROW = 32
"""A quick step does not yield to the event loop. After this many, other tasks get a turn."""
_log = logs.logger()


class ProgramRunner:
    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._progress: ProgramProgress | None = None
        self._program: RunningProgram | None = None
        self._steps = 0

    async def advance(self, loop: Loop) -> events.ProgramAdvanced:
        """Take the program to its next pause, or to its end."""
        progress = loop.program
        assert progress is not None
        program_id = progress.id
        try:
            if progress is self._progress:
                return await self._step(loop, program_id, _by_number(progress.batches[-1], progress.replies))
            self.close()
            self._progress, self._program = progress, program_of(loop.contract.stages[loop.stage], progress)
            advanced = await self._step(loop, program_id, None)
            for calls in progress.batches:  # After a resume, the program is taken through the replies on record.
                if advanced.calls != calls:
                    return self._stopped(program_id, "it made other calls when resumed")
                advanced = await self._step(loop, program_id, _by_number(calls, progress.replies))
            return advanced
        except TimeoutError:
            return self._stopped(program_id, "it took longer than half of the time that was left")

    def close(self) -> None:
        if self._program:
            self._program.close()

    async def _step(self, loop: Loop, program_id: str, replies: Mapping[int, str] | None) -> events.ProgramAdvanced:
        async def in_thread(work: Callable[[], Any]) -> Any:
            async with asyncio.timeout(loop.seconds_left / 2):  # A program that hangs leaves time for the model.
                return await self._threads.run(work)

        assert self._program is not None
        self._steps += 1
        if self._steps % _STEPS_IN_A_ROW == 0:
            await asyncio.sleep(0)
        state = await self._program.aadvance(replies, in_thread)
        if isinstance(state, End) and state.thrown:
            _log.info("a program of the stage %s threw %s", loop.stage, loop.censor(state.thrown))
        return event_of(state, program_id)

    def _stopped(self, program_id: str, why: str) -> events.ProgramAdvanced:
        self.close()
        return event_of(End("", why), program_id)


class BlockingProgramRunner:
    """For a driver with no event loop and no resume."""

    def __init__(self) -> None:
        self._program: RunningProgram | None = None

    def advance(self, loop: Loop) -> events.ProgramAdvanced:
        progress = loop.program
        assert progress is not None
        if self._program and progress.batches:
            return event_of(self._program.resume(_by_number(progress.batches[-1], progress.replies)), progress.id)
        self.close()
        self._program = program_of(loop.contract.stages[loop.stage], progress)
        return event_of(self._program.start(), progress.id)

    def close(self) -> None:
        if self._program:
            self._program.close()
            self._program = None


def program_of(stage: CheckedStage, progress: ProgramProgress) -> RunningProgram:
    return RunningProgram(progress.code, [*stage.uses, STAGE_INPUT], now=progress.began, forgiving=True)


def answer(program: RunningProgram, calls: list[events.ToolCall], replies: Mapping[str, str]) -> events.ProgramAdvanced:
    """Resume a pinned program, blocking."""
    return event_of(program.resume(_by_number(calls, replies)))


def event_of(state: ProgramState, program_id: str = PIN) -> events.ProgramAdvanced:
    if isinstance(state, End):
        output = events.ProgramOutput(program_id, state.error or state.text, state.error is None)
        return events.ProgramAdvanced(output=output)
    prefix = _call_prefix(program_id)
    return events.ProgramAdvanced(
        [events.ToolCall(f"{prefix}{call.id}", call.tool, call.arguments, program_id) for call in state.calls]
    )


def _call_prefix(program_id: str) -> str:
    """A call's id is this and the call's number. A model's id may end in a digit, so a dot follows it."""
    return PIN if program_id == PIN else f"{program_id}."


def _by_number(calls: list[events.ToolCall], replies: Mapping[str, str]) -> dict[int, str]:
    start = len(_call_prefix(calls[0].program or PIN))
    return {int(call.id[start:]): replies[call.id] for call in calls}
