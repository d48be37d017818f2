"""Exceptions from handlers and from the API client, as events. Classes are known by name, so none is imported."""

from __future__ import annotations

import re
from typing import Any

from ..errors import ToolError, TransientError, UsageError
from ..events import CallFailed, RequestFailed
from ..providers.openai import wire

_TRANSIENT = {
    "httpx": {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"},
    "requests": {"ConnectionError", "Timeout", "ChunkedEncodingError"},
    "urllib3": {"TimeoutError", "ProtocolError"},
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    "openai": {"APIConnectionError", "WebSocketConnectionClosedError"},
    "websockets": {"ConnectionClosed", "InvalidMessage"},
    "socket": {"gaierror"},
}
_TRANSIENT["httpx2"] = _TRANSIENT["httpx"]


def is_transient(error: BaseException) -> bool:
    reason = getattr(error, "reason", None) if isinstance(error, OSError) else None  # urllib wraps the real error.
    if any(isinstance(each, TransientError | TimeoutError | ConnectionError) for each in (error, reason)):
        return True
    return any(base.__name__ in _TRANSIENT.get(base.__module__.partition(".")[0], ()) for base in type(error).__mro__)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {_text(error)}".removesuffix(": ")


def _text(value: object) -> str:
    try:
        return str(value)[:2000].encode(errors="replace").decode()
    except Exception:
        return "<unprintable>"


def of_handler(call: str, error: BaseException) -> CallFailed:
    if isinstance(error, ToolError):
        return CallFailed(call, "declined", _text(getattr(error, "code", "tool-error")), _text(error))
    if isinstance(error, TimeoutError):
        return CallFailed(call, "transient", "timeout", "the tool did not answer in time", describe(error))
    if is_transient(error):
        return CallFailed(call, "transient", "unavailable", "the tool could not be reached", describe(error))
    return CallFailed(call, "crashed", "tool-failed", f"the tool raised {type(error).__name__}", describe(error))


def of_request(error: BaseException) -> RequestFailed:
    if isinstance(error, UsageError):
        return RequestFailed("permanent", str(error), unprocessed=True)
    response: Any = getattr(error, "response", None)
    status, body = getattr(response, "status_code", None), getattr(error, "body", None)
    if status or body:
        return wire.read_error(body or str(error), status, _retry_after(getattr(response, "headers", {})))
    cause = f" ({describe(error.__cause__)})" if error.__cause__ else ""
    return RequestFailed("transient" if is_transient(error) else "permanent", describe(error) + cause)


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    return None
