"""What is particular to a stage whose program is pinned. Its calls and output are judged like any program's."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import PIN, ProgramOutput, RunProgram, Unpin
from ..plan.model import Budget
from .calls import Refused
from .state import RunState, StageOver


class Pin:
    def __init__(self, budget: Budget, run: RunState, *, has_model: bool) -> None:
        self._run, self._has_model = run, has_model
        # A pause costs no request, and a remembered read no call, so neither budget alone would end a loop.
        self._pauses_left = budget.calls + budget.requests
        self.computing = False
        self.fallback: str | None = None

    def go_on(self) -> None:
        if not self.computing:
            self.computing = True
            self._run.decisions.append(RunProgram())

    def paused(self) -> ProgramOutput | None:
        """Count a pause, and give the program's end if it was one too many."""
        self.computing = False
        self._pauses_left -= 1
        return ProgramOutput(PIN, "it repeats its calls without end", False) if self._pauses_left < 0 else None

    def give_up(self, objections: Sequence[Refused]) -> None:
        if not self._has_model:
            raise StageOver("rejected", "fallback")
        self.fallback = f"{objections[0].code}: {objections[0].full}"
        self._run.decisions.append(Unpin(self.fallback))
