"""What all the stages of one run share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from ..events import ChatTurn, Decision, ReportViolation, TurnRecorded
from ..plan.checked import CheckedPlan
from ..result import Approval, Failure, Result, StageResult, Status, Usage, Violation, Write
from .chat import EarlierTurns
from .entries import Entry, Key, WriteLog
from .privacy import context_remover

Then = Literal["fallback", "stop", "resume"]
"""What may follow a stage that did not pass: its `on_failure`, nothing, or the same stage after a resume."""


class StageOver(Exception):
    """Raised anywhere in the guard to end the current stage without a result."""

    def __init__(self, status: Literal["failed", "rejected"], then: Then, failure: Failure | None = None) -> None:
        self.status, self.then, self.failure = status, then, failure


class RunState:
    """All that outlives a stage. `recorded.py` can rebuild it from a journal without judging anything again."""

    def __init__(self, run_id: str, input: Any, context: Any, turn: ChatTurn | None = None) -> None:
        self.id, self.input, self.context, self.turn = run_id, input, context, turn
        self.earlier_turns: EarlierTurns | None = None
        self.calls: dict[Entry, None] = {}
        """In a chat, every call whose outcome the model or a program was given, in order."""
        self.entered: list[str] = []
        """The stages that have begun, in order."""
        self.decisions: list[Decision] = []
        """The decisions of the step that is being taken."""
        self.outputs: dict[str, Any] = {}
        self.passed: dict[str, StageResult] = {}
        self.failed_stages: list[str] = []
        """The stages that have failed since one last passed. The current stage takes over their work."""
        self.violations: list[Violation] = []
        self.usage = Usage()
        self.writes = WriteLog(run_id)
        self.told: dict[str, None] = {}
        """The texts that a foreign driver has shown the model."""
        self.approval_ids: set[str] = set()
        self.denied: dict[Key, Entry] = {}

    @property
    def stage(self) -> str:
        return self.entered[-1]

    @cached_property
    def without_context(self) -> Callable[[str], str]:
        """Removes the context's values from a text that the model will read."""
        return context_remover(self.context)

    def follow_chat(self, contract: CheckedPlan, log: Sequence[TurnRecorded], records: int | None) -> None:
        """Take in the first so many records of the chat's log."""
        if records is not None:
            self.earlier_turns = EarlierTurns(contract, log[:records], self.id)

    def note_call(self, entry: Entry) -> None:
        if self.turn:
            entry.stage = entry.stage or self.stage
            self.calls[entry] = None

    @property
    def shown(self) -> list[Any]:
        """What the host has shown the model beside the stages' data."""
        if self.turn and self.earlier_turns:
            return [*self.earlier_turns.sources, *self.told, self.turn.message]
        return list(self.told)

    def report(self, code: str, message: str, rule: str | None = None, stage: str | None = None) -> None:
        violation = Violation(code, stage or self.stage, message, rule)
        self.violations.append(violation)
        self.decisions.append(ReportViolation(violation))

    def breach(self, code: str, message: str) -> StageOver:
        """Report a violation that ends the run."""
        self.report(code, message)
        return StageOver("rejected", "stop")

    def failure(self, code: str, message: str, then: Then) -> StageOver:
        """Report why the work could not be done."""
        self.report(code, message)
        return StageOver("failed", then, Failure(message))

    def end_stage(self, result: StageResult | None) -> None:
        """`result` is None if the stage did not pass."""
        if result is None:
            self.failed_stages.append(self.stage)
        else:
            self.outputs[self.stage], self.passed[self.stage] = result.output, result
            self.failed_stages = []

    def result(self, status: Status, failure: Failure | None, approvals: list[Approval]) -> Result:
        shown = list(self.passed.values()) if status == "completed" else []
        return Result(
            status=status,
            run_id=self.id,
            stages=dict(self.passed),
            output=next((stage.output for stage in reversed(shown) if stage.output is not None), None),
            answer=self._current_answer() if shown else None,
            failure=failure,
            writes=[Write(entry.tool, entry.args, entry.outcome, entry.write_id or "") for entry in self.writes],
            violations=list(self.violations),
            approvals=approvals,
            usage=replace(self.usage, hosted_calls=dict(self.usage.hosted_calls), latency=round(self.usage.latency, 6)),
        )

    def _current_answer(self) -> str | None:
        """The latest answer, unless a later stage has written something, which may have made it untrue."""
        wrote = {entry.stage for entry in self.writes if entry.outcome != "failed"}
        for name in reversed(self.entered):
            if (stage := self.passed.get(name)) and stage.answer is not None:
                return stage.answer
            if name in wrote:
                break
        return None
