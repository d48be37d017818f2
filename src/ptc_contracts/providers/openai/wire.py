"""Responses and their items, read into the guard's events. Raw items are never changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ... import events
from ...events import Item, ModelResponded, RequestFailed, Tokens
from ...plan.checked import CheckedPlan
from ...util.diagnostics import listing
from ...util.jsondata import Json, show
from . import callers, calls

FINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_PASSIVE = {"reasoning", "compaction", "tool_search_output", "mcp_list_tools"}
_OUT_OF_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
}
_PASSING_CODES = {
    "server_error",
    "server_is_overloaded",
    "rate_limit_exceeded",
    "slow_down",
    "websocket_connection_limit_reached",
}


class _Program(Struct):
    call_id: str
    code: str = ""


class _ProgramOutput(Struct):
    call_id: str
    result: str = ""
    status: str | None = None


class _ContentPart(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    annotations: list[Json] | None = None


class _Message(Struct):
    content: str | list[_ContentPart]
    phase: str | None = None


class _Writes(Struct):
    ttl_12h_tokens: int | None = None


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _Writes | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Details | None = None


class _Response(Struct):
    output: list[Any]
    status: str | None = None
    model: str | None = None
    service_tier: str | None = None
    incomplete_details: Json | None = None
    usage: _Usage | None = None
    metadata: Any = None


def _program(raw: Json) -> Item:
    program = msgspec.convert(raw, _Program)
    return events.ProgramCode(program.call_id, program.code)


def _program_output(raw: Json) -> Item:
    output = msgspec.convert(raw, _ProgramOutput)
    return events.ProgramOutput(output.call_id, output.result, output.status == "completed")


def _message(raw: Json) -> Item | None:
    message = msgspec.convert(raw, _Message)
    parts = [_ContentPart("output_text", message.content)] if isinstance(message.content, str) else message.content
    if refusals := [part.refusal or "" for part in parts if part.type == "refusal"]:
        return events.ModelRefusal(" ".join(refusals))
    if message.phase == "commentary":
        return None
    return events.Answer("".join(p.text or "" for p in parts), [note for p in parts for note in p.annotations or ()])


_READERS: dict[str, Callable[[Json], Item | None]] = {
    **calls.READERS,
    "program": _program,
    "program_output": _program_output,
    "message": _message,
}


def kind_of(raw: Any) -> str:
    """An item's type. A message may leave it out."""
    return str(raw.get("type") or ("message" if "role" in raw else "")) if isinstance(raw, dict) else ""


def read_items(output: Sequence[Any]) -> list[Item]:
    """Raises `ValueError` for an item that lacks what its type demands."""
    items: list[Item] = []
    kinds = list(map(kind_of, output))
    # A hosted shell's call and its output are two items. An output that no call claims stays unknown.
    printed = {
        str(raw.get("call_id")): raw for raw, kind in zip(output, kinds, strict=True) if kind == "shell_call_output"
    }
    claimed: set[int] = set()
    for raw, kind in zip(output, kinds, strict=True):
        try:
            if kind == "shell_call" and (
                (its := printed.pop(str(raw.get("call_id")), None)) or calls.in_container(raw)
            ):
                claimed.add(id(its))
                items.append(calls.hosted_shell(raw, its))
            elif reader := _READERS.get(kind):
                if (item := reader(raw)) is not None:
                    items.append(item)
            elif not kind:
                raise ValueError(f"{show(raw, 80)} is not an item")
            elif kind not in _PASSIVE and id(raw) not in claimed:
                items.append(events.HostedCall(events.ToolCall("", kind, "{}", kind=kind)))
        except msgspec.ValidationError as error:
            raise ValueError(f"a `{kind}` item is malformed: {error}") from None
    return items


def dropped_tools(sent: list[Json], body: Json) -> str | None:
    """Say so if a response echoes the request's tools without some kind of them."""
    echoed = body.get("tools")
    if not echoed or not isinstance(echoed, list):
        return None
    kept = {"function", *(str(each.get("type")).partition("_2")[0] for each in echoed if isinstance(each, dict))}
    if lost := sorted({each["type"] for each in sent} - kept):
        return f"the endpoint dropped the request's tools of type {listing(lost)}; use one that supports them"
    return None


def read_response(body: Any, contract: CheckedPlan) -> ModelResponded | RequestFailed:
    if isinstance(body, dict) and (body.get("error") or body.get("status") == "failed"):
        failed, began = read_error(body), "output" in body
        ran = [each for each in callers.normalised([*_salvaged(body)], contract) if each.request is None]
        return replace(failed, unprocessed=failed.unprocessed and not began, ran=ran)
    try:
        response = msgspec.convert(body, _Response)
        items = callers.normalised(read_items(response.output), contract)
    except (ValueError, msgspec.ValidationError) as error:
        return ModelResponded(
            [*callers.normalised([*_salvaged(body)], contract)], malformed=f"the response cannot be read: {error}"
        )
    cut_off = None
    if response.status not in ("completed", None):
        cut_off = str((response.incomplete_details or {}).get("reason") or response.status)
    elif any(raw.get("status") == "incomplete" and kind_of(raw) != "program_output" for raw in response.output):
        cut_off = "an item is incomplete"
    simulated = isinstance(response.metadata, dict) and response.metadata.get("simulated") == "true"
    return ModelResponded(items, replace(_tokens(response), simulated=simulated), cut_off)


def _salvaged(body: Any) -> Iterator[events.HostedCall]:
    """The hosted calls that can be read from a response that has failed or is malformed."""
    output = body.get("output") if isinstance(body, dict) else None
    together: dict[object, list[Any]] = {}
    for index, raw in enumerate(output if isinstance(output, list) else ()):
        together.setdefault(str(raw.get("call_id")) if kind_of(raw).startswith("shell_") else index, []).append(raw)
    for group in together.values():
        with suppress(ValueError):
            yield from (each for each in read_items(group) if isinstance(each, events.HostedCall))


def _tokens(response: _Response) -> Tokens:
    usage = response.usage
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return Tokens(response.model, cost=None, reported=False)
    details = usage.input_tokens_details or _Details()
    return Tokens(
        response.model,
        input=usage.input_tokens,
        cached=details.cached_tokens or 0,
        written=details.cache_write_tokens or 0,
        written_long=(details.cache_write_tokens_details or _Writes()).ttl_12h_tokens or 0,
        output=usage.output_tokens,
        tier=response.service_tier,
    )


def error_of(body: Any) -> Json:
    """The error object of an HTTP body, a failed response or an `error` event, which may be nested or flat."""
    if not isinstance(body, dict):
        return {"message": str(body or "")}
    inner = body.get("error")
    return inner if isinstance(inner, dict) else {"message": inner} if inner else body


def read_error(body: Any, status: int | None = None, retry_after: float | None = None) -> RequestFailed:
    error = error_of(body)
    codes = {str(error.get("code")), str(error.get("type"))}
    if status is None and isinstance(body, dict) and isinstance(body.get("status"), int):
        status = body["status"]
    passing = status in (408, 409, 429) or (status or 0) >= 500 or not codes.isdisjoint(_PASSING_CODES)
    label = " ".join(str(part) for part in (status and f"HTTP {status}", error.get("code")) if part)
    message = f"{label or 'the API failed'}: {str(error.get('message') or 'no message')[:500]}"
    transient = passing and codes.isdisjoint(_OUT_OF_CREDIT)
    turned_away = 400 <= (status or 0) < 500 and status not in (408, 424)  # 424 is a hosted tool's own failure.
    return RequestFailed("transient" if transient else "permanent", message, retry_after, turned_away)


class StreamReader:
    """Finds the one final body in the events of a response."""

    def __init__(self) -> None:
        self._done: dict[int, Any] = {}
        self._began = False

    def read(self, event: Any) -> Json | None:
        if not isinstance(event, dict):
            return None
        if event.get("type") == "response.output_item.done" and isinstance(event.get("output_index"), int):
            self._done[event["output_index"]] = event.get("item")
        elif event.get("type") == "error":
            return {"error": error_of(event), "status": event.get("status")} | (self._output if self._began else {})
        elif event.get("type") in FINAL_EVENTS:
            body = event["response"] if isinstance(event.get("response"), dict) else {}
            # Some gateways leave the items out of the last event. `added` events hold only placeholders.
            return body if body.get("output") else body | self._output
        self._began = True
        return None

    @property
    def _output(self) -> Json:
        return {"output": [self._done[index] for index in sorted(self._done)]}


def as_json(value: Any) -> Any:
    """A response, item or event of the SDK as the JSON that it was read from."""
    return (
        value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
        if hasattr(value, "model_dump")
        else value
    )
