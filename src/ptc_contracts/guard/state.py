"""What all the stages of one run share."""

from __future__ import annotations

import hashlib
from typing import Any, Literal

from ..events import Decision, ReportViolation
from ..result import Failure, StageResult, Usage, Violation
from .ledger import Entry, Key


class StageOver(Exception):
    """Ends the current stage without a result.

    `then` says what may follow: the stage's `on_failure`, nothing, or the same stage again after a resume.
    """

    def __init__(
        self,
        status: Literal["failed", "rejected"],
        then: Literal["fallback", "stop", "resume"],
        failure: Failure | None = None,
    ) -> None:
        self.status, self.then, self.failure = status, then, failure


class RunState:
    def __init__(self, run_id: str, input: Any, context: Any) -> None:
        self.id, self.input, self.context = run_id, input, context
        self.stage = ""
        self.decisions: list[Decision] = []
        self.outputs: dict[str, Any] = {}
        self.passed: dict[str, StageResult] = {}
        self.violations: list[Violation] = []
        self.usage = Usage()
        self.writes: dict[Key, Entry] = {}
        """Every write that has started, in order."""
        self.denied: dict[Key, Entry] = {}

    def report(self, code: str, message: str, rule: str | None = None, stage: str | None = None) -> None:
        violation = Violation(code, stage or self.stage, message, rule)
        self.violations.append(violation)
        self.decisions.append(ReportViolation(violation))

    def breach(self, code: str, message: str) -> StageOver:
        """Report a violation that ends the run."""
        self.report(code, message)
        return StageOver("rejected", "stop")

    def failure(self, code: str, message: str, then: Literal["fallback", "stop", "resume"]) -> StageOver:
        """Report why the work could not be done."""
        self.report(code, message)
        return StageOver("failed", then, Failure(message))

    def name_for(self, key: Key, purpose: str) -> str:
        """An id that is the same on every replay of this run and differs from every other run's."""
        return hashlib.sha256(f"{self.id}\0{purpose}\0{key[0]}\0".encode() + key[1]).hexdigest()
