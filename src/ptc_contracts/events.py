"""The guard's vocabulary: events go in, decisions come out. All are frozen JSON values and name no provider."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, field

from .result import Approval, Result, StageResult, Violation
from .util.jsondata import Json, dumps, loads

PIN = "pin"
"""The id of a pinned program."""
DENIED = "denied"
OWN_CALL = "ptc:"
"""The start of the id of a call that the guard makes itself."""
TEXT_PROGRAM = "text:"
"""The start of the id of a program that the model wrote as text, and so under no id of its own."""


def is_guards_own(call: str) -> bool:
    return call.startswith(OWN_CALL)


def tool_error(code: str, message: str) -> str:
    """The text of the reply to a call that was refused or has failed."""
    return dumps({"tool_error": {"code": code, "message": message}})


def error_in(reply: str) -> Json | None:
    with suppress(ValueError):
        match loads(reply) if "tool_error" in reply else None:
            case {"tool_error": dict(error)}:
                return error or {"code": "tool-error"}
    return None


class _Value(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    """Journals store a value under its tag, so a class that is renamed keeps its old name as the tag."""


# The items of a response


class ProgramCode(_Value, frozen=True, tag="Program"):
    id: str
    code: str


class ToolCall(_Value, frozen=True, tag="Call"):
    id: str
    tool: str
    arguments: str
    program: str | None = None
    namespace: str | None = None
    """For an MCP tool, its server."""
    kind: str = "function"
    caller_unknown: bool = False
    """The provider does not say whether a program made this call, so it counts as the running program's, if any."""


class HostedCall(_Value, frozen=True):
    """A call that the provider ran itself, or an item that this release does not know."""

    call: ToolCall
    result: Any = None
    error: str | None = None
    request: str | None = None
    """The id under which the call was put to the guard first."""


class ToolSearch(_Value, frozen=True):
    id: str | None
    """None if the provider has answered it."""
    query: str


class ProgramOutput(_Value, frozen=True):
    program: str
    text: str
    complete: bool


class Answer(_Value, frozen=True):
    text: str
    citations: list[Json] = field(default_factory=list)


class ModelRefusal(_Value, frozen=True, tag="Refusal"):
    text: str


Item = ProgramCode | ToolCall | HostedCall | ToolSearch | ProgramOutput | Answer | ModelRefusal


class Tokens(Struct, frozen=True, omit_defaults=True):
    """What one response used. Cached and written tokens are part of `input`."""

    model: str | None = None
    input: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0
    cost: float | None = 0.0
    price_date: str | None = None
    reported: bool = True
    simulated: bool = False
    tier: str | None = None
    """The provider's name for the level of service, where that changes the price."""
    written_long: int = 0
    """The part of `written` that went to a cache with a long life, at a higher price."""


# Chats. A chat's log holds one `ChatOpened` and then `TurnRecorded`s. No guard takes them as events.


class ChatOpened(_Value, frozen=True):
    context: Any


class PastCall(Struct, frozen=True, omit_defaults=True):
    """A call of an earlier turn."""

    tool: str
    args: Json
    outcome: Literal["done", "failed", "denied", "unknown", "waiting"]
    result: Any = None


TurnState = Literal["running", "interrupted", "awaiting_approval", "completed", "failed", "rejected"]


class TurnRecorded(_Value, frozen=True):
    """What one turn has added to its chat since its last record. A turn that pauses has several."""

    run_id: str
    state: TurnState
    message: str | None = None
    """The user's, in the first record after the turn has begun."""
    note: str | None = None
    """What later turns' models are told of its calls and its end."""
    answer: str | None = None
    answer_for_model: str | None = None
    """The answer without the context's values, if a template or a computed field put any into it."""
    calls: list[PastCall] = field(default_factory=list)
    """The turn's writes, and the reads that rules look at."""
    sources: list[Any] = field(default_factory=list)
    """The results in `note`, from which a later answer may take figures."""
    open_writes: list[PastCall] = field(default_factory=list)
    """All its writes that wait for approval or have an unknown outcome. Each record replaces the list."""
    call_count: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    """These three are the turn's totals so far."""


class ChatTurn(Struct, frozen=True):
    """A run's place in a chat."""

    chat_id: str
    message: str
    records: int
    """How many records of the chat's log came before it."""


# Events: what happened


class RunStarted(_Value, frozen=True):
    run_id: str
    input: Any
    context: Any
    source: str | None = None
    """The contract's file."""
    chat: ChatTurn | None = None


class StageEntered(_Value, frozen=True):
    stage: str
    route: Literal["model", "pin", "pin-only"] = "model"
    """Whether the driver will run the stage's pinned program, and whether it has a model to fall back on."""
    again: bool = False
    """The stage was under way, and begins again because the release that resumes it would have decided otherwise."""
    chat_records: int | None = None
    """With `again`, as in `Resumed`."""


class ModelResponded(_Value, frozen=True):
    items: list[Item]
    usage: Tokens = Tokens()
    cut_off: str | None = None
    """Why the response is incomplete, if it is."""
    malformed: str | None = None


class ProgramAdvanced(_Value, frozen=True):
    """The program in the sandbox waits for these calls, or has ended."""

    calls: list[ToolCall] = field(default_factory=list)
    output: ProgramOutput | None = None


class RequestFailed(_Value, frozen=True):
    kind: Literal["transient", "permanent", "incurable"]
    """A `transient` failure is retried. A `permanent` one needs a change outside the run, such as a new API key, and
    then a resume. An `incurable` one, such as a context overflow, would come again on every resume."""
    message: str
    retry_after: float | None = None
    unprocessed: bool = False
    """The request was turned away, so no hosted tool ran."""
    ran: list[HostedCall] = field(default_factory=list)
    """What is known to have run unasked before the failure."""


class CallReturned(_Value, frozen=True):
    id: str
    value: Any


class CallFailed(_Value, frozen=True):
    """`declined` and `refused` mean that nothing happened. After the other kinds, a write's outcome is unknown."""

    id: str
    kind: Literal["declined", "refused", "transient", "crashed", "unreadable"]
    code: str
    message: str
    """What the model is told."""
    detail: str = ""
    """What went wrong in full. Only the journal gets it."""
    retry_after: float | None = None
    unprocessed: bool = False
    """A `transient` failure after which nothing can have happened, such as a rate limit."""


class ApprovalAnswered(_Value, frozen=True):
    id: str
    granted: bool
    by: str
    reason: str | None = None
    """Why the call was denied, for the model."""


class KeyClaimed(_Value, frozen=True):
    """The journal's answer to `ClaimKey`."""

    call: str
    taken_by: str | None = None
    """The run that has the key, unless this call has it now."""
    after_denial: bool = False


class WriteResolved(_Value, frozen=True):
    id: str
    outcome: Literal["done", "failed", "retry"]
    by: str
    value: Any = None


class DeadlinePassed(_Value, frozen=True):
    pass


class Interrupted(_Value, frozen=True):
    """The driver is stopping. It never started these calls, so they are safe to release again."""

    unstarted: list[str]


class Resumed(_Value, frozen=True):
    chat_records: int | None = None
    """For a turn of a chat, the length of the chat's log now. Other turns may have written meanwhile."""


Event = (
    RunStarted
    | StageEntered
    | ModelResponded
    | ProgramAdvanced
    | RequestFailed
    | CallReturned
    | CallFailed
    | ApprovalAnswered
    | KeyClaimed
    | WriteResolved
    | DeadlinePassed
    | Interrupted
    | Resumed
    | ChatOpened
    | TurnRecorded
)


# Decisions: what to do


class AskModel(_Value, frozen=True):
    feedback: str | None = None
    force_program: bool = False
    delay: float = 0.0
    answer_only: bool = False


class RunProgram(_Value, frozen=True):
    """Start a program in the sandbox, or let it go on with the replies to its calls."""

    id: str = PIN
    code: str | None = None
    """Given only when a program that the model wrote starts."""


class Unpin(_Value, frozen=True):
    """The pinned program's work does not count, and the model takes over."""

    reason: str


class Execute(_Value, frozen=True):
    id: str
    tool: str
    args: Json
    timeout: float
    attempt: int = 1
    delay: float = 0.0
    idempotency_key: str | None = None
    """Only a write has one."""


class Grant(_Value, frozen=True):
    """Let the provider run a call. Its outcome comes with the next response."""

    id: str
    tool: str
    args: Json


class OfferTools(_Value, frozen=True, tag="Offer"):
    """Answer a tool search with these tools."""

    id: str
    tools: list[str]


class AnswerCall(_Value, frozen=True, tag="Reply"):
    id: str
    text: str
    source: Literal["handler", "ledger", "guard"] = "handler"


class AskApproval(_Value, frozen=True):
    approval: Approval
    call: str


class ClaimKey(_Value, frozen=True):
    """Take a `once_per` key that all the runs of the journal share, and answer with `KeyClaimed`."""

    call: str
    key: str
    holder: str
    keep_for: float | None = None


class SettleKey(_Value, frozen=True):
    """Tell the journal what became of the write that claimed a key."""

    key: str
    holder: str
    outcome: Literal["written", "denied", "unused"]


class ReportViolation(_Value, frozen=True, tag="Report"):
    violation: Violation


class Accept(_Value, frozen=True):
    """The stage's output and answer have passed all their rules."""

    stage: str
    rules: list[str]
    next: str | None


class EndStage(_Value, frozen=True):
    stage: str
    result: StageResult | None
    """None unless the stage passed."""
    next: str | None


class Pause(_Value, frozen=True):
    """Nothing can go on until an approval is answered."""


class Finish(_Value, frozen=True):
    result: Result


Decision = (
    AskModel
    | RunProgram
    | Unpin
    | Execute
    | Grant
    | OfferTools
    | AnswerCall
    | AskApproval
    | ClaimKey
    | SettleKey
    | ReportViolation
    | Accept
    | EndStage
    | Pause
    | Finish
)
