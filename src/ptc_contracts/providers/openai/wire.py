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
from .. import failures
from . import callers, calls

_PASSIVE = {
    *("reasoning", "compaction", "tool_search_output", "mcp_list_tools", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder", "clock_call", "clock_call_output"),
}
"""Items that neither act nor say anything to the user."""


class _ProgramItem(Struct):
    call_id: str
    code: str = ""


class _ProgramOutputItem(Struct):
    call_id: str
    result: str = ""
    status: str | None = None


class _ContentPart(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    annotations: list[Json] | None = None


class _MessageItem(Struct):
    content: str | list[_ContentPart]
    phase: str | None = None


class _Writes(Struct):
    ttl_12h_tokens: int | None = None


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _Writes | None = None


class _WireUsage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Details | None = None


class _Response(Struct):
    output: list[Any]
    status: str | None = None
    model: str | None = None
    service_tier: str | None = None
    incomplete_details: Json | None = None
    usage: _WireUsage | None = None
    metadata: Any = None


def _program(raw: Json) -> Item:
    program = msgspec.convert(raw, _ProgramItem)
    return events.ProgramCode(program.call_id, program.code)


def _program_output(raw: Json) -> Item:
    output = msgspec.convert(raw, _ProgramOutputItem)
    return events.ProgramOutput(output.call_id, output.result, output.status == "completed")


def _message(raw: Json) -> Item | None:
    message = msgspec.convert(raw, _MessageItem)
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


def without_repeats(output: Sequence[Any]) -> list[Any]:
    """The API sometimes sends a message twice: under the same id, or straight after itself under a new one."""
    kept: list[Any] = []
    seen: dict[str, Any] = {}
    for raw in output:
        if isinstance(raw, dict) and raw.get("type", "message") in ("message", "reasoning"):
            last = kept[-1] if kept and kind_of(raw) == kind_of(kept[-1]) == "message" else None
            if seen.get(str(raw.get("id"))) == raw or (last and last | {"id": None} == raw | {"id": None}):
                continue
            if raw.get("id"):
                seen[str(raw["id"])] = raw
        kept.append(raw)
    return kept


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
        fix = failures.USE_LOCAL_RUNTIME if "programmatic_tool_calling" in lost else "use one that supports them"
        return f"the endpoint dropped the request's tools of type {listing(lost)}; {fix}"
    return None


def read_response(body: Any, contract: CheckedPlan) -> ModelResponded | RequestFailed:
    if failures.has_error(body) or (isinstance(body, dict) and body.get("status") == "failed"):
        ran = [each for each in callers.normalised([*_salvaged(body)], contract) if each.request is None]
        return replace(failures.read_error(body), ran=ran)
    if not isinstance(body, dict) or body.get("output") is None:
        return failures.foreign(body)
    try:
        response = msgspec.convert(body, _Response)
        items = callers.normalised(read_items(without_repeats(response.output)), contract)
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
