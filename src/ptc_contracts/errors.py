"""Exceptions, sorted by who can fix the fault."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .result import Violation
    from .util.diagnostics import Diagnostic


class PtcError(Exception):
    """The base of every exception that this package raises."""


class ContractError(PtcError):
    """The contract does not compile. `diagnostics` says why."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(found.render() for found in self.diagnostics)


class InputError(PtcError):
    """A file cannot be read, or a value does not fit the contract."""


class UsageError(PtcError):
    """The host program asked for something that cannot be done."""


class JournalError(PtcError):
    """The journal cannot be read or written, or does not hold the run."""


class RunBusy(JournalError):
    """A live process is driving the run."""


class ContractViolation(PtcError):
    """A watched conversation broke the contract, or its program reported the `failure` that ended the run."""

    def __init__(self, violations: Sequence[Violation], failure: str | None = None) -> None:
        super().__init__(violations, failure)
        self.violations, self.failure = tuple(violations), failure

    def __str__(self) -> str:
        ending = [f"the run failed: {self.failure}"] if self.failure else []
        return "\n".join([*map(str, self.violations), *ending])


class ToolError(Exception):
    """Raised by a handler: nothing happened, and the model may read this message."""

    def __init__(self, message: str, *, code: str = "tool-error") -> None:
        super().__init__(message)
        self.code = code


class ArgumentsRefused(ToolError):
    """A call's arguments cannot become what its handler declares, so the handler was not started."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message, code="invalid-arguments")
        self.detail = detail
        """What was wrong in full. Only the journal gets it."""


class TransientError(Exception):
    """Raised by a handler: another attempt may succeed. The model never reads this message.

    `retry_after` is how long to wait first: seconds, a `timedelta`, or the text of a `Retry-After` header. A value
    that cannot be read counts as none, so that an odd header does not turn a passing fault into a crash.
    `nothing_done` says that this attempt cannot have changed anything, so it leaves no doubt about a write.
    """

    retry_after: float | None = None
    """In seconds."""
    nothing_done = False

    def __init__(
        self, *args: object, retry_after: float | timedelta | str | None = None, nothing_done: bool = False
    ) -> None:
        super().__init__(*args)
        self.retry_after, self.nothing_done = _seconds(retry_after), nothing_done


def _seconds(wait: float | timedelta | str | None) -> float | None:
    if wait is None:
        return None
    try:
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else float(wait)
    except (TypeError, ValueError, OverflowError):
        from email.utils import parsedate_to_datetime

        try:
            moment = parsedate_to_datetime(str(wait))
        except (ValueError, OverflowError):
            return None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return max(seconds, 0.0) if math.isfinite(seconds) else None
