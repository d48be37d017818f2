"""What a handler returned or raised, as an event, and errors without their secrets."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from msgspec.structs import replace

from ..errors import ArgumentsRefused, ToolError, TransientError, UsageError
from ..events import CallFailed, CallReturned, Event, HostedCall, ModelResponded, RequestFailed
from ..plan.checked import CheckedTool
from ..providers.base import RawResponse
from ..util import jsondata
from ..util.exceptions import describe, is_transient, text_of
from ..util.jsonform import JsonForm

WITH_ERRORS = frozenset({CallFailed, RequestFailed, ModelResponded})
"""The events that can hold the text of an error."""
_NOT_YET_RUN = {
    CoroutineType: "a coroutine, which has not run; `await` it first",
    GeneratorType: "a generator, which has not run; put `list(…)` around it",
    AsyncGeneratorType: "an async generator, which has not run; collect its items in a list first",
}


def of_result(call: str, tool: CheckedTool, result: object) -> CallReturned | CallFailed:
    if type(result) in _NOT_YET_RUN:
        raise UsageError(f"the result of `{tool.name}` is {_NOT_YET_RUN[type(result)]}")

    def json_form(value: object) -> object:
        return JsonForm(tool.result_type, mends_text=True)(value)

    try:
        return CallReturned(call, tool.trimmed(jsondata.plain(result, json_form)))
    except Exception as error:  # Turning an object into JSON runs the application's own code.
        return CallFailed(call, "unreadable", "invalid-result", "it has no JSON form", describe(error))


def of_handler(call: str, error: BaseException) -> CallFailed:
    if isinstance(error, ArgumentsRefused):
        return CallFailed(call, "refused", error.code, text_of(error), error.detail)
    if isinstance(error, ToolError):
        return CallFailed(call, "declined", text_of(getattr(error, "code", "tool-error")), text_of(error))
    if isinstance(error, TimeoutError):
        return CallFailed(call, "transient", "timeout", "the tool did not answer in time", describe(error))
    if is_transient(error):
        wait = getattr(error, "retry_after", None)
        wait = float(wait) if isinstance(wait, int | float) and 0 <= wait < math.inf else None
        unprocessed = isinstance(error, TransientError) and error.nothing_done is True
        message = "the tool could not be reached"
        return CallFailed(call, "transient", "unavailable", message, describe(error), wait, unprocessed)
    return CallFailed(call, "crashed", "tool-failed", f"the tool raised {type(error).__name__}", describe(error))


def censored(event: Event, censor: Callable[[str], str]) -> Event:
    """The event with `censor` applied to the text of each error in it."""
    if isinstance(event, CallFailed):
        return replace(event, message=censor(event.message), detail=censor(event.detail))
    if isinstance(event, RequestFailed):
        return replace(event, message=censor(event.message))
    if isinstance(event, ModelResponded):
        items = [
            replace(item, error=censor(item.error)) if type(item) is HostedCall and item.error else item
            for item in event.items
        ]
        return replace(event, items=items, malformed=event.malformed and censor(event.malformed))
    return event


def censored_response(response: RawResponse, censor: Callable[[str], str]) -> RawResponse:
    """A hosted tool's error is the only part of a response that is sent back changed. No signature covers it."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(each) for key, each in value.items()}
        if isinstance(value, list):
            return [changed(each) for each in value]
        return censor(value) if isinstance(value, str) else value

    output = [
        item | {"error": changed(item["error"])} if isinstance(item, dict) and item.get("error") else item
        for item in response.output
    ]
    return replace(response, output=output)
