"""Reading a conversation that someone else drove: its exchanges, its tool outputs, and what a request lost."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Any

from ...events import ModelResponded, RequestFailed
from ...plan.checked import CheckedPlan, CheckedStage
from ...util.jsondata import Json, leaves, show
from ..outputs import with_bare_answers
from ..watching import Exchange, ExchangeReader
from . import calls, replay, replies, wire

_KEPT = ("name", "namespace", "arguments", "input", "code", "result")
_OPAQUE = ("fingerprint", "encrypted_content")
"""These differ between a stream's events, so only their presence can be checked."""


def _exchanges_in(items: Sequence[Json]) -> Iterator[Exchange]:
    """Each run of the model's items is one response, and what lies between two runs is a chained request."""
    request: Json | None = None
    hosted = {replies.call_id(each) for each in items if each.get("type") == "shell_call" and calls.in_container(each)}
    for by_client, run in groupby(items, lambda item: _by_client(item, hosted)):
        if by_client:
            request = {"previous_response_id": "…", "input": list(run)}
        else:
            yield Exchange(request, {"output": list(run)})
            request = None
    if request:
        yield Exchange(request, None)


def _by_client(item: Json, hosted: set[str]) -> bool:
    kind = wire.kind_of(item)
    if kind == "message":
        return item.get("role") != "assistant"
    return kind == "additional_tools" or (_is_reply(item) and replies.call_id(item) not in hosted)


def _is_reply(item: Json) -> bool:
    kind = wire.kind_of(item)
    return kind in replies.KINDS and (kind != "tool_search_output" or item.get("execution") == "client")


def input_items(request: Json) -> list[Json]:
    items = request.get("input")
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, dict) and not replay.is_restated(item)]


def _program_of(item: Json) -> Any:
    caller = item.get("caller")
    return None if not caller or (isinstance(caller, dict) and caller.get("type") == "direct") else caller


class ResponsesReader(ExchangeReader):
    """Holds each request of one conversation against the responses before it."""

    def __init__(self, contract: CheckedPlan) -> None:
        super().__init__(contract)
        self._said: dict[tuple[str, Any], Json] = {}
        self._answered: dict[str, str] = {}
        self._open: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}
        self._hosted: set[str] = set()
        self._compactions: set[str] = set()
        self._has_responses = False

    def recognises(self, value: Json) -> bool:
        return isinstance(value.get("output"), list) or value.get("type") in (*replies.ANSWERED_BY, "program")

    def exchanges_in(self, messages: Sequence[Json]) -> Iterator[Exchange]:
        return _exchanges_in(input_items({"input": list(messages)}))

    def messages_in(self, request: Json) -> list[Json]:
        return input_items(request)

    def user_texts(self, request: Json) -> list[str]:
        if isinstance(request.get("input"), str):
            return [request["input"]]
        newest = takewhile(lambda item: _by_client(item, set()), reversed(input_items(request)))
        return [replies.plain_text(item.get("content")) for item in newest if item.get("role") == "user"][::-1]

    def read(self, body: Any, stage: CheckedStage) -> ModelResponded | RequestFailed:
        return with_bare_answers(wire.read_response(body, self._contract), stage)

    def began(self, body: Any) -> bool:
        return isinstance(body, dict) and bool(body.get("output"))

    def any_outputs(self, request: Json | None) -> dict[str, str]:
        found = {}
        for item in input_items(request or {}):
            if wire.kind_of(item) in replies.KINDS:
                with suppress(ValueError):
                    found[replies.call_id(item)] = replies.text_of(item)
        return found

    def host_texts(self, request: Json | None) -> Iterator[str]:
        request = request or {}
        items = input_items(request)
        said = [item.get("content") for item in items if item.get("role") in ("user", "system", "developer")]
        said += [request.get("instructions"), None if items else request.get("input")]
        return (text for _, text in leaves(said) if isinstance(text, str))

    def add_response(self, body: Any, waiting: Collection[str]) -> None:
        self._has_responses = True
        for item in body["output"]:
            kind = wire.kind_of(item)
            if kind in replies.ANSWERED_BY and (call_id := replies.call_id(item)) in waiting:
                self._said[_identity(item)] = self._open[call_id] = self._calls[call_id] = item
            elif kind in ("reasoning", "program", "program_output", "mcp_call"):
                self._said[_identity(item)] = item
            elif kind == "shell_call":
                self._hosted.add(replies.call_id(item))
            elif kind == "compaction":
                self._compactions.add(replies.call_id(item))
                self._compacted()

    def _compacted(self) -> None:
        """What came before a compaction may be left out of later requests, unless it is a call that still waits."""
        self._said = {_identity(call): call for call in self._open.values()}

    def implied_request(self, response: Json | None) -> Json | None:
        output = response.get("output") if isinstance(response, dict) else None
        if not isinstance(output, list) or any(each["type"] != "mcp_approval_request" for each in self._open.values()):
            return None
        ran = {str(item.get("approval_request_id")) for item in output if isinstance(item, dict)}
        answers = [replies.item_for(call, None if id in ran else "") for id, call in self._open.items()]
        return {"previous_response_id": "…", "input": answers}

    def outputs(self, request: Json | None) -> dict[str, str]:
        items = input_items(request or {})
        if request and not request.get("previous_response_id") and not request.get("conversation"):
            self._check_history(items)
        fresh: dict[str, str] = {}
        for item in items:
            if _is_reply(item) and replies.call_id(item) not in self._hosted:
                self._take(item, fresh)
        if unanswered := [call for call_id, call in self._open.items() if call_id not in fresh]:
            call = unanswered[0]
            what = f"{show(replies.call_id(call))} to {show(call.get('name') or call['type'])}"
            raise ValueError(f"the call {what} has no output in what follows it")
        self._answered |= fresh
        self._open.clear()
        return fresh

    def _take(self, item: Json, fresh: dict[str, str]) -> None:
        call_id, text = replies.call_id(item), replies.text_of(item)
        call = self._calls.get(call_id)
        if call is None:
            if self._has_responses and call_id not in self._answered:
                raise ValueError(f"an output answers the call {show(call_id)}, which the model never made")
            self._answered[call_id] = text  # From before the watch began. No rule sees it.
            return
        if item["type"] != replies.ANSWERED_BY[call["type"]]:
            raise ValueError(f"the call {show(call_id)} is answered by a `{item['type']}` item")
        if _program_of(item) != _program_of(call):
            callers = f"{show(item.get('caller'))}, but the call had {show(call.get('caller'))}"
            raise ValueError(f"the output of the call {show(call_id)} has the `caller` {callers}")
        if call_id in fresh or self._answered.get(call_id, text) != text:
            raise ValueError(f"the call {show(call_id)} was given a second output")
        if call_id in self._open:
            fresh[call_id] = text

    def _check_history(self, items: list[Json]) -> None:
        replayed = {_identity(item): item for item in items}
        if compactions := {name for kind, name in replayed if kind == "compaction"} - self._compactions:
            self._compactions |= compactions  # The client had the history compacted by a request of its own.
            self._compacted()
        if not self._open and replayed.keys().isdisjoint(self._said):
            self._said.clear()  # A new conversation, as for the next stage.
        for (kind, name), said in self._said.items():
            again = replayed.get((kind, name))
            if again is None and ("item_reference", said.get("id")) not in replayed:
                raise ValueError(f"the request leaves out the `{kind}` item {show(name)}")
            if again is not None and again is not said and (lost := _lost_field(said, again)):
                raise ValueError(f"the request lost or changed the `{lost}` of the `{kind}` item {show(name)}")
            if (
                kind in replies.ANSWERED_BY
                and name in self._answered
                and (replies.ANSWERED_BY[kind], name) not in replayed
            ):
                raise ValueError(f"the request leaves out the output of the call {show(name)}")


def _identity(item: Json) -> tuple[str, Any]:
    return wire.kind_of(item), replies.call_id(item)


def _lost_field(said: Json, again: Json) -> str | None:
    if _program_of(said) != _program_of(again):
        return "caller"
    needed = (*_OPAQUE, "id") if said["type"] == "program_output" else _OPAQUE
    changed = (key for key in _KEPT if said.get(key) != again.get(key))
    return next(changed, None) or next((key for key in needed if said.get(key) and not again.get(key)), None)
