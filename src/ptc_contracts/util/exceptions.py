"""Describing and sorting exceptions. Other libraries' classes are known by name, so that none is imported."""

from __future__ import annotations

from ..errors import TransientError

_TRANSIENT = {
    "httpx": {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"},
    "requests": {"ConnectionError", "Timeout", "ChunkedEncodingError"},
    "urllib3": {"TimeoutError", "ProtocolError"},
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    "openai": {"APIConnectionError", "WebSocketConnectionClosedError"},
    "websockets": {"ConnectionClosed", "InvalidMessage"},
    "anthropic": {"APIConnectionError"},
    "socket": {"gaierror"},
}
_TRANSIENT["httpx2"] = _TRANSIENT["httpx"]


def is_transient(error: BaseException) -> bool:
    reason = getattr(error, "reason", None) if isinstance(error, OSError) else None  # urllib wraps the real error.
    if any(isinstance(each, TransientError | TimeoutError | ConnectionError) for each in (error, reason)):
        return True
    return any(base.__name__ in _TRANSIENT.get(base.__module__.partition(".")[0], ()) for base in type(error).__mro__)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {text_of(error)}".removesuffix(": ")


def text_of(value: object) -> str:
    try:
        return str(value)[:2000].encode(errors="replace").decode()
    except Exception:
        return "<unprintable>"
