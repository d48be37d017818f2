"""Describing and sorting exceptions. Other libraries' classes are known by name, so that none is imported."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..errors import TransientError
from .secrets import shortened

_TRANSIENT = {
    "httpx": {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError", "DecodingError"},
    "requests": {"ConnectionError", "Timeout", "ChunkedEncodingError"},
    "urllib3": {"TimeoutError", "ProtocolError"},
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    "openai": {"APIConnectionError", "WebSocketConnectionClosedError"},
    "websockets": {"ConnectionClosed", "InvalidMessage"},
    "anthropic": {"APIConnectionError"},
    "socket": {"gaierror"},
}
_TRANSIENT["httpx2"] = _TRANSIENT["httpx"]
_NOT_CONNECTED = {
    "httpx": {"ConnectError", "ConnectTimeout", "PoolTimeout"},
    "httpx2": {"ConnectError", "ConnectTimeout", "PoolTimeout"},
    "builtins": {"ConnectionRefusedError"},
    "socket": {"gaierror"},
}


def is_instance(value: object, classes: Mapping[str, Collection[str]]) -> bool:
    """`classes` holds the names of classes by their top-level package."""
    return any(base.__name__ in classes.get(base.__module__.partition(".")[0], ()) for base in value.__class__.__mro__)


def is_transient(error: BaseException) -> bool:
    reason = getattr(error, "reason", None) if isinstance(error, OSError) else None  # urllib wraps the real error.
    if any(isinstance(each, TransientError | TimeoutError | ConnectionError) for each in (error, reason)):
        return True
    return is_instance(error, _TRANSIENT)


def never_connected(error: BaseException) -> bool:
    """Whether a request failed before it had a connection. The SDKs wrap the HTTP library's exception in their own."""
    return is_instance(error, _NOT_CONNECTED) or is_instance(error.__cause__, _NOT_CONNECTED)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {text_of(error)}".removesuffix(": ")


def text_of(value: object, limit: int = 2000) -> str:
    try:
        return shortened(str(value), limit).encode(errors="replace").decode()
    except Exception:
        return "<unprintable>"
