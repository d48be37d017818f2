"""An exception from a handler, as an event."""

from __future__ import annotations

import math

from ..errors import ToolError
from ..events import CallFailed
from ..util.exceptions import describe, is_transient, text_of

__all__ = ["describe", "is_transient", "of_handler"]


def of_handler(call: str, error: BaseException) -> CallFailed:
    if isinstance(error, ToolError):
        return CallFailed(call, "declined", text_of(getattr(error, "code", "tool-error")), text_of(error))
    if isinstance(error, TimeoutError):
        return CallFailed(call, "transient", "timeout", "the tool did not answer in time", describe(error))
    if is_transient(error):
        wait = getattr(error, "retry_after", None)
        wait = float(wait) if isinstance(wait, int | float) and 0 <= wait < math.inf else None
        return CallFailed(call, "transient", "unavailable", "the tool could not be reached", describe(error), wait)
    return CallFailed(call, "crashed", "tool-failed", f"the tool raised {type(error).__name__}", describe(error))
