"""Keeping a server's credentials out of the MCP SDK's own logs and spans, which quote URLs and errors."""

from __future__ import annotations

import traceback
from collections.abc import Awaitable, Callable
from typing import Any

from opentelemetry import trace

from ...util import logs
from ...util.jsondata import Json


def cover_loggers() -> None:
    """Call this once the SDK is imported. Its records are then redacted inside `logs.redacting`."""
    for name in ("mcp", "client", "httpx2"):
        logs.cover_library(name)


async def redact_span(redact: logs.Redact, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """Middleware. The SDK puts an error on its span after all middleware has run, so the span's methods are wrapped."""
    span: Any = trace.get_current_span()
    if span.is_recording() and not message.is_notification:  # A notification has no span of its own.
        set_status, record_exception = span.set_status, span.record_exception

        def set_redacted_status(status: trace.Status | trace.StatusCode, description: str | None = None) -> None:
            if isinstance(status, trace.Status):
                description, status = status.description, status.status_code
            set_status(status, description and redact(description))

        def record_redacted_exception(error: BaseException, attributes: Json | None = None, **options: Any) -> None:
            texts = {
                "exception.message": str(error),
                "exception.stacktrace": "".join(traceback.format_exception(error)),
            }
            record_exception(
                error, (attributes or {}) | {name: redact(text) for name, text in texts.items()}, **options
            )

        span.set_status, span.record_exception = set_redacted_status, record_redacted_exception
    return await call_next(message)
