"""Loggers whose records are redacted as the journal's errors are, before any handler sees them."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .secrets import redacted

Redact = Callable[[str], str]
_redact: ContextVar[Redact | None] = ContextVar("ptc_redact", default=None)


def logger(name: str = "ptc_contracts") -> logging.Logger:
    """One of this package's loggers."""
    found = logging.getLogger(name)
    found.addFilter(_redact_own)
    return found


def cover_library(name: str) -> None:
    """Redact what another library's existing loggers record inside `redacting`, and leave their other records alone."""
    for each in list(logging.root.manager.loggerDict):
        if each == name or each.startswith(f"{name}."):
            logging.getLogger(each).addFilter(_redact_foreign)


@contextmanager
def redacting(redact: Redact) -> Iterator[None]:
    """Use a redaction that knows further secrets, in this block and in the tasks that it starts."""
    token = _redact.set(redact)
    try:
        yield
    finally:
        _redact.reset(token)


def _redact_own(record: logging.LogRecord) -> bool:
    _rewrite(record, _redact.get() or redacted)
    return True


def _redact_foreign(record: logging.LogRecord) -> bool:
    if redact := _redact.get():
        _rewrite(record, redact)
    return True


def _rewrite(record: logging.LogRecord, redact: Redact) -> None:
    """The exception becomes part of the message: a handler that was given the object would print its secrets."""
    lines = [record.getMessage()]
    if record.exc_info and record.exc_info[1] is not None:
        lines.append("".join(traceback.format_exception(record.exc_info[1])).rstrip())
    record.msg, record.args, record.exc_info, record.exc_text = redact("\n".join(lines)), (), None, None
