"""Reading a conversation that someone else drove: its turns, its tool outputs, and what a request lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct

from ... import jsondata
from ...errors import InputError
from ...jsondata import Json, show
from . import wire

_KEPT = ("name", "namespace", "arguments", "code", "result")
_OPAQUE = ("fingerprint", "encrypted_content")
"""These differ between a stream's events, so only their presence can be checked."""


class Turn(Struct, frozen=True):
    """What the client sent, and the response to it. Either may be unknown."""

    request: Json | None
    response: Json | None


def is_item_list(records: Sequence[Any]) -> bool:
    return not any(isinstance(each, dict) and each.keys() & {"request", "response", "events"} for each in records[:1])


def turns(records: Sequence[Any]) -> Iterator[Turn]:
    if not records:
        raise InputError("the transcript is empty")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict) or not (wire.kind_of(record) or record.keys() & {"response", "events"}):
            raise InputError(
                f"entry {number} of the transcript is {show(record, 80)}; each entry must be a Responses item "
                'with a "type", or an exchange such as {"request": …, "response": …}'
            )
    return _of_items(records) if is_item_list(records) else map(_of_exchange, records)


def _of_exchange(record: Json) -> Turn:
    stream = record.get("events")
    finals = map(wire.StreamReader().read, stream if isinstance(stream, list) else ())
    response = record.get("response") or next(filter(None, finals), {"output": [], "status": "the stream ended early"})
    request = record.get("request")
    return Turn(request if isinstance(request, dict) else None, response)


def _of_items(items: Sequence[Json]) -> Iterator[Turn]:
    """Each run of the model's items is one response, and what lies between two runs is a chained request."""
    request: Json | None = None
    for by_client, run in groupby(items, _by_client):
        if by_client:
            request = {"previous_response_id": "…", "input": list(run)}
        else:
            yield Turn(request, {"output": list(run)})
            request = None
    if request:
        yield Turn(request, None)


def _by_client(item: Json) -> bool:
    kind = wire.kind_of(item)
    return (
        item.get("role") != "assistant" if kind == "message" else kind in ("function_call_output", "additional_tools")
    )


def input_items(request: Json) -> list[Json]:
    items = request.get("input")
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _program_of(item: Json) -> Any:
    caller = item.get("caller")
    return None if not caller or (isinstance(caller, dict) and caller.get("type") == "direct") else caller


def _text(output: Any) -> str:
    if isinstance(output, list) and all(isinstance(part, dict) for part in output):
        return "".join(str(part.get("text", "")) for part in output)
    return output if isinstance(output, str) else jsondata.dumps(output)


class Replay:
    """Holds each request of one conversation against the responses before it."""

    def __init__(self) -> None:
        self._said: dict[tuple[str, Any], Json] = {}
        self._answered: dict[str, str] = {}
        self._open: dict[str, Json] = {}
        self._heard_any = False

    def heard(self, output: list[Json]) -> None:
        self._heard_any = True
        for item in output:
            kind = wire.kind_of(item)
            if kind in ("reasoning", "program", "program_output", "function_call"):
                self._said[_identity(item)] = item
            if kind == "function_call":
                self._open[item["call_id"]] = item

    def outputs(self, request: Json | None) -> dict[str, str]:
        """The outputs that a request gives for the open calls. Raises `ValueError` if it breaks the protocol."""
        items = input_items(request or {})
        if request and not request.get("previous_response_id") and not request.get("conversation"):
            self._check_history(items)
        fresh: dict[str, str] = {}
        for item in items:
            if wire.kind_of(item) == "function_call_output":
                self._take(item, fresh)
        if unanswered := [call for call_id, call in self._open.items() if call_id not in fresh]:
            call = unanswered[0]
            raise ValueError(
                f"the call {show(call['call_id'])} to {show(call['name'])} has no output in what follows it"
            )
        self._answered |= fresh
        self._open.clear()
        return fresh

    def _take(self, item: Json, fresh: dict[str, str]) -> None:
        call_id, text = str(item.get("call_id")), _text(item.get("output"))
        call = self._said.get(("function_call", call_id))
        if call is None:
            if self._heard_any and call_id not in self._answered:
                raise ValueError(f"an output answers the call {show(call_id)}, which the model never made")
            self._answered[call_id] = text  # From before the watch began. No rule sees it.
            return
        if _program_of(item) != _program_of(call):
            callers = f"{show(item.get('caller'))}, but the call had {show(call.get('caller'))}"
            raise ValueError(f"the output of the call {show(call_id)} has the `caller` {callers}")
        if call_id in fresh or self._answered.get(call_id, text) != text:
            raise ValueError(f"the call {show(call_id)} was given a second output")
        if call_id in self._open:
            fresh[call_id] = text

    def _check_history(self, items: list[Json]) -> None:
        replayed = {_identity(item): item for item in items}
        if not self._open and replayed.keys().isdisjoint(self._said):
            self._said.clear()  # A new conversation, as for the next stage.
        for (kind, name), said in self._said.items():
            again = replayed.get((kind, name))
            if again is None and ("item_reference", said.get("id")) not in replayed:
                raise ValueError(f"the request leaves out the `{kind}` item {show(name)}")
            if again is not None and again is not said and (lost := _lost_field(said, again)):
                raise ValueError(f"the request lost or changed the `{lost}` of the `{kind}` item {show(name)}")
            if kind == "function_call" and name in self._answered and ("function_call_output", name) not in replayed:
                raise ValueError(f"the request leaves out the output of the call {show(name)}")


def _identity(item: Json) -> tuple[str, Any]:
    return wire.kind_of(item), str(item.get("call_id") or item.get("id"))


def _lost_field(said: Json, again: Json) -> str | None:
    if _program_of(said) != _program_of(again):
        return "caller"
    needed = (*_OPAQUE, "id") if said["type"] == "program_output" else _OPAQUE
    changed = (key for key in _KEPT if said.get(key) != again.get(key))
    return next(changed, None) or next((key for key in needed if said.get(key) and not again.get(key)), None)
