"""What an author says about a function, for `ptcc import` to read."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, TypeVar

from ..errors import UsageError

F = TypeVar("F", bound=Callable[..., Any])
READ_MARK = "__ptc_read__"


def read(function: F) -> F:
    """Mark a function as one that changes nothing, so that `ptcc import` writes `effect: read` for it."""
    if not callable(function) and not isinstance(function, classmethod):
        raise UsageError("`ptc.read` takes a function; write `@ptc.read` straight above the `def`")
    try:
        setattr(function.__func__ if isinstance(function, classmethod | staticmethod) else function, READ_MARK, True)
    except AttributeError:  # A bound method or a built-in function takes no attributes, but a partial of it does.
        return read(update_wrapper(partial(function), function))  # type: ignore[return-value]
    return function
