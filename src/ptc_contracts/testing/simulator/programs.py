"""Running a conversation's program. A paused one is kept only to save time: its transcript can run it again."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

from ...sandbox.program import End, ProgramState, RunningProgram, Waiting
from ...util.jsondata import Json
from . import ids
from .calls import reply_to_program
from .conversation import Conversation
from .offers import OfferedTool
from .refusals import invalid

_KEPT = 4096
StartCall = Callable[[str, OfferedTool, str], None]


class HostedPrograms:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._paused: dict[str, tuple[RunningProgram, Waiting]] = {}
        self._lock = threading.Lock()

    def advance(
        self, item: Json, conversation: Conversation, tools: Mapping[str, OfferedTool], start_call: StartCall
    ) -> End | None:
        """Run a program until it ends, or until it waits for the client."""
        tag, now = ids.key_of(item), ids.started_at(item)
        if tag is None or now is None:
            raise invalid("input", f"the program '{item['id']}' was not written by this simulator")
        program, step = self._restore(tag, conversation) or self._begin(item["code"], tools, now)
        try:
            while isinstance(step, Waiting):
                keys = {call.id: f"{tag}_{call.id}" for call in step.calls}
                for call in step.calls:
                    if keys[call.id] not in conversation.settled:
                        start_call(keys[call.id], tools[call.tool], call.arguments)
                if any(key not in conversation.settled for key in keys.values()):
                    self._keep(tag, program, step)
                    return None
                results = ((call, conversation.settled[keys[call.id]]) for call in step.calls)
                step = program.resume({call.id: reply_to_program(tools[call.tool], item) for call, item in results})
        except BaseException:
            program.close()
            raise
        return step

    def close(self) -> None:
        with self._lock:
            while self._paused:
                self._paused.popitem()[1][0].close()

    def _begin(self, code: str, tools: Mapping[str, OfferedTool], now: int) -> tuple[RunningProgram, ProgramState]:
        program = RunningProgram(code, tools, seconds=self._seconds, now=now)
        return program, program.start()

    def _restore(self, tag: str, conversation: Conversation) -> tuple[RunningProgram, ProgramState] | None:
        with self._lock:
            paused = self._paused.pop(tag, None)
        if (
            paused and f"{tag}_{paused[1].calls[0].id}" not in conversation.settled
        ):  # An earlier request has come again.
            paused[0].close()
            return None
        return paused

    def _keep(self, tag: str, program: RunningProgram, batch: Waiting) -> None:
        with self._lock:
            self._paused[tag] = program, batch
            if len(self._paused) > _KEPT:
                self._paused.pop(next(iter(self._paused)))[0].close()
