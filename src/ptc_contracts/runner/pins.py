"""Running a stage's pinned program in the sandbox."""

from __future__ import annotations

import asyncio

from .. import events
from ..events import PIN
from ..loop.loop import Loop, ProgramProgress
from ..plan.checked import CheckedStage
from ..plan.model import STAGE_INPUT
from ..sandbox.program import End, ProgramState, RunningProgram
from ..util.threads import Threads


class Pins:
    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._pinned: ProgramProgress | None = None
        self._program: RunningProgram | None = None

    async def advance(self, loop: Loop) -> events.ProgramAdvanced:
        pinned = loop.pinned
        assert pinned is not None
        is_new = pinned is not self._pinned
        if is_new or self._program is None:
            self.close()
            self._pinned, self._program = pinned, program_of(loop.contract.stages[loop.stage], pinned)
        program, step = self._program, _catch_up if is_new else _resume
        try:
            async with asyncio.timeout(loop.seconds_left / 2):  # One that hangs leaves time for the model.
                advanced: events.ProgramAdvanced = await self._threads.run(lambda: step(program, pinned))
        except TimeoutError:
            self.close()
            return _stopped("it took longer than half of the time that was left")
        return advanced

    def close(self) -> None:
        if self._program:
            self._program.close()


def program_of(stage: CheckedStage, pinned: ProgramProgress) -> RunningProgram:
    return RunningProgram(pinned.code, [*stage.uses, STAGE_INPUT], now=pinned.began)


def _stopped(why: str) -> events.ProgramAdvanced:
    return events.ProgramAdvanced(output=events.ProgramOutput(PIN, why, False))


def _catch_up(program: RunningProgram, pinned: ProgramProgress) -> events.ProgramAdvanced:
    """Start the program. After a resume, take it through the replies on record."""
    advanced = event_of(program.start())
    for calls in pinned.batches:
        if advanced.calls != calls:
            return _stopped("it made other calls when resumed")
        advanced = answer(program, calls, pinned.replies)
    return advanced


def _resume(program: RunningProgram, pinned: ProgramProgress) -> events.ProgramAdvanced:
    return answer(program, pinned.batches[-1], pinned.replies)


def answer(program: RunningProgram, calls: list[events.ToolCall], replies: dict[str, str]) -> events.ProgramAdvanced:
    return event_of(program.resume({int(call.id[len(PIN) :]): replies[call.id] for call in calls}))


def event_of(step: ProgramState) -> events.ProgramAdvanced:
    if isinstance(step, End):
        return events.ProgramAdvanced(output=events.ProgramOutput(PIN, step.error or step.text, step.error is None))
    return events.ProgramAdvanced(
        [events.ToolCall(f"{PIN}{each.id}", each.tool, each.arguments, PIN) for each in step.calls]
    )
