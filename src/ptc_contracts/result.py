"""What a run gives back."""

from __future__ import annotations

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from .errors import UsageError
from .util.jsondata import Json

Status = Literal["completed", "failed", "rejected", "awaiting_approval"]
Route = Literal["program", "local", "direct", "pinned"]
"""How a stage was carried out: by a hosted program, a program in our sandbox, direct calls or a pinned program."""

VIOLATIONS = {
    "tool-not-allowed": "The tool does not belong to the stage.",
    "wrong-caller": "A program's tool was called directly, or a direct tool from a program.",
    "invalid-arguments": "The arguments are not JSON, do not fit the schema, or include a bound one.",
    "call-not-allowed": "`allow` did not hold or its facts could not be read again, or the host refused the call.",
    "duplicate-call": "A write was repeated, or its `once_per` key was already used.",
    "invalid-result": "A tool's result does not fit `returns`.",
    "write-outcome-unknown": "A write started and did not report back, so its outcome is unknown.",
    "no-program": "A program stage was answered without a program.",
    "program-incomplete": "The program did not run to its end.",
    "output-not-json": "The output is not one JSON value.",
    "output-shape": "The output does not fit `output`.",
    "rule-failed": "An `ensure` rule did not hold, or a rule or handoff condition could not be evaluated.",
    "unhandled-error": "More calls failed than `tolerate` allows, or a refused call made the program void.",
    "answer-incomplete": "The answer is empty, or leaves out a value of `mention`.",
    "answer-ungrounded": "The answer holds a figure that has no source.",
    "budget-exceeded": "A limit of `budget` or `max_calls` would be passed.",
    "protocol-error": "The conversation breaks the API's own rules, such as a lost `caller` or a reused call id.",
    "response-incomplete": "A response was cut off, or a watched conversation ended early.",
    "model-refusal": "The model refused to do the work.",
    "api-error": "The API could not be reached or gave an error.",
}


class Violation(Struct, frozen=True):
    code: str
    stage: str
    message: str
    rule: str | None = None

    def __str__(self) -> str:
        return f"{self.code} in stage `{self.stage}`: {self.message}"


class Approval(Struct, frozen=True):
    id: str
    tool: str
    args: Json


class Decided(Struct, frozen=True):
    """An approval callback's answer, with the name to put on record."""

    granted: bool
    by: str
    reason: str | None = None
    """Why the call was denied. The model is told."""

    @classmethod
    def of(cls, answer: object, callback: object) -> Decided:
        decided = answer if isinstance(answer, Decided) else None
        granted = decided.granted if decided else answer
        if not isinstance(granted, bool):
            raise UsageError(f"`approve` must return True, False, None or a `Decided`, not {answer!r}")
        return decided or cls(granted, f"the callback {getattr(callback, '__qualname__', type(callback).__name__)}")


class Write(Struct, frozen=True):
    tool: str
    args: Json
    outcome: Literal["done", "failed", "unknown"]
    id: str
    """The write's idempotency key, which also names it to `resolve`."""


class Failure(Struct, frozen=True):
    reason: str
    missing: list[Any] = field(default_factory=list)


class StageResult(Struct, frozen=True):
    output: Any
    answer: str | None
    route: Route
    citations: list[Json] = field(default_factory=list)
    fallback: str | None = None
    """Why the pinned program was not used, if the model had to take over from it."""
    program: str | None = None
    """The code of the program whose output was accepted."""


class Usage(Struct):
    requests: int = 0
    calls: int = 0
    hosted_calls: dict[str, int] = field(default_factory=dict)
    """By kind of tool, those of `calls` that the provider ran."""
    retries: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    model: str | None = None
    """The model that answered last, as the API names it."""
    latency: float = 0.0
    """Seconds, less waits for approval and for a resume."""
    cost: float | None = 0.0
    """US dollars, or None if a price is unknown."""
    price_date: str | None = None
    simulated: bool = False
    """A response came from the simulator, so tokens and cost are estimates."""


class Result(Struct, kw_only=True, dict=True):
    status: Status
    run_id: str
    stages: dict[str, StageResult]
    output: Any
    answer: str | None
    failure: Failure | None
    writes: list[Write]
    violations: list[Violation]
    approvals: list[Approval]
    usage: Usage

    @property
    def resumable(self) -> bool:
        """Whether `resume` can take the run further. The runner notes its journal here, outside the fields."""
        return "journal" in vars(self)

    def to_dict(self) -> Json:
        found: Json = msgspec.to_builtins(self)
        return found
