"""Why a request failed, and what can cure that. One sorting serves every provider, since gateways mix their forms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from ..errors import TransientError, UsageError
from ..events import RequestFailed
from ..util import durations
from ..util.exceptions import describe, is_instance, is_transient, never_connected, text_of
from ..util.jsondata import Json, dumps, leaves

USE_LOCAL_RUNTIME = "set `runtime: local` (`--runtime local`), so that programs run here"
_INTERRUPTED = "response_interrupted"
_TRANSIENT_CODES = {
    *("server_error", "server_is_overloaded", "rate_limit_exceeded", "slow_down", "vector_store_timeout"),
    *("websocket_connection_limit_reached", "websocket_stream_limit_reached"),
    *("api_error", "overloaded_error", "rate_limit_error", "timeout_error"),
    *("internal_error", "internal_server_error", "service_unavailable", "timeout", "too_many_requests"),
    "tool_use_failed",  # The model wrote a call that the server could not parse.
    _INTERRUPTED,
}
_OUT_OF_CREDIT_CODES = {
    *("insufficient_quota", "credit_balance_exhausted", "billing_error", "organization_usage_limit_exceeded"),
    *("organization_spend_limit_exceeded", "project_spend_limit_exceeded"),
}
_INCURABLE_CODES = {
    *("context_length_exceeded", "exceed_context_size_error", "request_too_large", "string_above_max_length"),
    *("array_above_max_length", "content_filter", "content_policy_violation", "invalid_prompt"),
}
_OVERFLOW = re.compile(
    r"(?i)(prompt|input) is too long|maximum (context|prompt|model) length"
    r"|context ?(length|window|size) ?(has been )?exceeded|context .{0,10}overflow"
    r"|(exceed|longer than|greater than).{0,40}(context (window|size|length|limit)|model token limit)"
    r"|(input token|tokens in the prompt).{0,40}exceed|reduce the length of the messages"
    r"|`inputs` tokens .{0,30}must be|range of input length"
)
_NO_SCHEME = dict.fromkeys(("httpx", "httpx2"), ("UnsupportedProtocol",))
_NO_HOSTED_RUNTIME = re.compile(r"programmatic_tool_calling|allowed_callers|output_schema")
_UNSUPPORTED = re.compile(r"(?i)not support|unsupported|unknown|unrecognized|invalid (value|tool|type)|not permitted")
LOST_RESPONSE = re.compile(r"(?i)previous[_ ]response")
"""Matches the failure of a chained request, when the server does not hold the response before it."""
_WAIT_HEADERS = {"retry-after-ms": 0.001, "x-ms-retry-after-ms": 0.001, "retry-after": 1.0}
"""Each with its unit, in seconds."""
_WAIT_IN_TEXT = re.compile(
    r"(?i)(?:(?:try again|retry) (?:in|after)|wait(?: for)?) ((?:[0-9.]{1,20} ?(?:ms|s|m(?!il)|h))+)"
)


class RequestNotSent(Exception):
    """No byte of the request has left. The exception's cause says why."""


def interrupted(why: str) -> Json:
    """The body that stands for a response which did not arrive whole."""
    return {"error": {"code": _INTERRUPTED, "message": why}}


def has_error(body: Any) -> bool:
    if isinstance(body, list) and body:  # Gemini sends its error in a list.
        body = body[0]
    return isinstance(body, dict) and bool(body.get("error") or "error" in (body.get("type"), body.get("object")))


def error_of(body: Any) -> Json:
    """The error object of an HTTP body, a failed response or an `error` event, which may be nested or flat."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return {"message": text_of(body or "")}
    inner = body.get("error")
    return inner if isinstance(inner, dict) else {"message": inner} if inner else body


def refusal(body: Any, status: int | None, headers: Mapping[str, str]) -> Json:
    """An HTTP error as one body, in the form of a WebSocket's `error` event."""
    return {"error": error_of(body) or {"message": ""}, "status": status, "headers": headers}


def body_of(error: BaseException) -> Json | None:
    """The server's answer, if the exception carries one."""
    response: Any = getattr(error, "response", None)
    status, body = getattr(response, "status_code", None), getattr(error, "body", None)
    if not status and not body:
        return None
    headers = getattr(response, "headers", {})
    # A WebSocket handshake's headers raise on `items` if a name is repeated.
    pairs = headers.raw_items() if hasattr(headers, "raw_items") else headers.items()
    return refusal(body or text_of(error), status, dict(pairs))


def read_exception(error: BaseException) -> RequestFailed:
    """What a transport, or the application's own client, raised."""
    unsent = isinstance(error, RequestNotSent | UsageError) or never_connected(error)
    if isinstance(error, RequestNotSent):
        error = error.__cause__ or error
    if isinstance(error, UsageError):
        return RequestFailed("permanent", str(error), unprocessed=True)
    if is_instance(error.__cause__, _NO_SCHEME):
        return RequestFailed("permanent", "the base URL must start with `http://` or `https://`", unprocessed=True)
    if body := body_of(error):
        failed = read_error(body)
    else:
        cause = f" ({describe(error.__cause__)})" if error.__cause__ else ""
        message = describe(error) + cause + _address_advice(error)
        failed = RequestFailed("transient" if is_transient(error) else "permanent", message)
    unprocessed = (unsent or failed.unprocessed) and not _was_sent_before(error)
    return RequestFailed(failed.kind, failed.message, failed.retry_after, unprocessed)


def _address_advice(error: BaseException) -> str:
    """Where no server answered. Only the host and the port are shown, since the rest of a URL may hold a secret."""
    try:
        address = error.request.url.netloc.decode()  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):
        return ""
    return f"; check that the server at {address} is running and can be reached" if never_connected(error) else ""


def _was_sent_before(error: BaseException) -> bool:
    """Whether the SDK retried by itself. Then the exception says nothing about the earlier attempts."""
    try:
        return bool(error.request.headers["x-stainless-retry-count"] != "0")  # type: ignore[attr-defined]
    except (AttributeError, KeyError, RuntimeError):
        return False


def foreign(body: Any) -> RequestFailed:
    """JSON that is no response of the API, as a gateway sends when its upstream fails."""
    return RequestFailed("transient", f"the endpoint sent something that is no response: {text_of(dumps(body), 200)}")


def read_error(body: Any) -> RequestFailed:
    """`body` holds an error, and may give the HTTP `status` and `headers` beside it."""
    error, outer = error_of(body), body if isinstance(body, dict) else {}
    text = text_of(error.get("message") or error.get("detail") or "no message")
    headers = _headers(outer) | _headers(error) | _headers(error.get("metadata"))
    http_status = _status(outer.get("status"))
    status = http_status or _status(error.get("code")) or _status(error.get("status"))
    codes = {str(error[key]) for key in ("code", "type") if error.get(key)} - {"error"}
    label = " ".join(dict.fromkeys(str(part) for part in (http_status, error.get("code")) if part))
    message = f"{'HTTP ' if http_status else ''}{label or error.get('type') or 'the API failed'}: {text_of(text, 500)}"
    # A status inside a 200 may come from any point of the work, and 424 is a hosted tool's own failure.
    unprocessed = 400 <= (http_status or 0) < 499 and http_status not in (408, 424) and "output" not in outer

    if unprocessed and LOST_RESPONSE.search(message):  # The conversation then sends its full transcript.
        return RequestFailed("transient", message, 0.0, unprocessed)
    is_limited = status == 429 or "rate_limit_exceeded" in codes
    if not is_limited and (status == 413 or codes & _INCURABLE_CODES or _OVERFLOW.search(text)):
        return RequestFailed("incurable", message, unprocessed=unprocessed)
    if _NO_HOSTED_RUNTIME.search(text) and _UNSUPPORTED.search(text):
        message += f"; if this model or server has no hosted runtime, {USE_LOCAL_RUNTIME}"
    may_pass = status in (408, 409, 429, 499) or (status or 0) >= 500 or codes & _TRANSIENT_CODES
    # A request that is larger than a whole minute's allowance fails however long we wait.
    needs_change = codes & _OUT_OF_CREDIT_CODES or (is_limited and text.startswith("Request too large"))
    advice = headers.get("x-should-retry")
    if advice == "true" or (advice != "false" and (may_pass or not (status or codes)) and not needs_change):
        return RequestFailed("transient", message, next(_waits(headers, error, text), None), unprocessed)
    return RequestFailed("permanent", message, unprocessed=unprocessed)


def _status(value: object) -> int | None:
    return int(str(value)) if re.fullmatch("[45][0-9][0-9]", str(value)) else None


def _headers(holder: Any) -> dict[str, str]:
    headers = holder.get("headers") if isinstance(holder, dict) else None
    return {str(name).lower(): str(value) for name, value in headers.items()} if isinstance(headers, dict) else {}


def _waits(headers: Mapping[str, str], error: Json, text: str) -> Iterator[float]:
    """The seconds that the server asks us to wait, from the most exact hint to the least."""
    hints = [(headers.get(name), unit) for name, unit in _WAIT_HEADERS.items()]
    for path, value in leaves(error):
        if path and path[-1] in ("retry_after", "retry_after_seconds", "retryDelay"):
            hints.append((str(value).removesuffix("s"), 1.0))
    for hint, unit in hints:
        if (seconds := TransientError(retry_after=hint).retry_after) is not None:
            yield seconds * unit
    if (said := _WAIT_IN_TEXT.search(text)) and (seconds := durations.seconds(said[1].lower())) is not None:
        yield seconds
    used_up = [name for name, left in headers.items() if "ratelimit" in name and "remaining" in name and left == "0"]
    resets = [headers.get(name.replace("remaining", "reset"), "") for name in used_up]
    if known := [seconds for reset in resets if (seconds := _seconds_until(reset)) is not None]:
        yield max(known)


def _seconds_until(reset: str) -> float | None:
    """Servers write a limit's reset as a duration, a count of seconds, a date, or Unix time in seconds or ms."""
    now = datetime.now(UTC).timestamp()
    if re.fullmatch(r"[0-9]{1,13}(\.[0-9]{1,9})?", reset):
        number = float(reset)
        if number < 1e9:
            return number
        return max((number / 1000 if number >= 1e12 else number) - now, 0.0)
    try:
        moment = datetime.fromisoformat(reset)
    except ValueError:
        return durations.seconds(reset)
    return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now, 0.0)
