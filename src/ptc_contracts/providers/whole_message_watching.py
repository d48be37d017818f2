"""Following a conversation of whole messages that someone else drives.

`whole_messages.py` is for one that the guard drives.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Struct, field

from ..errors import InputError
from ..events import ModelResponded, RequestFailed
from ..plan.checked import CheckedPlan, CheckedStage
from ..util.jsondata import Json, leaves, parsed, show
from . import failures
from .watching import Deliverable, Exchange, ExchangeReader, TextFilter
from .whole_messages import FunctionCall, MessageFormat, WholeMessageReader


class ClientMessage(Struct, frozen=True):
    """What a message holds that is not the model's."""

    text: str = ""
    results: list[tuple[str, str]] = field(default_factory=list)
    """Each call's id, and the text that answers it."""


class WholeMessageExchangeReader(ExchangeReader):
    _format: MessageFormat

    def __init__(self, contract: CheckedPlan) -> None:
        super().__init__(contract)
        self._reader = WholeMessageReader(self._format)
        self._last: list[tuple[str, FunctionCall]] = []
        """The calls of the last response, each with its id in the ledger."""
        self._is_answered = True

    @abstractmethod
    def _client_message(self, message: Json) -> ClientMessage: ...

    @abstractmethod
    def _response_with(self, message: Json) -> Json:
        """A response that holds just this message of the model's."""

    def exchanges_in(self, messages: Sequence[Json]) -> Iterator[Exchange]:
        sent: list[Json] = []
        for number, message in enumerate(messages, 1):
            if message.get("role") not in ("system", "developer", "user", "assistant", "tool"):
                raise InputError(f'entry {number} of the transcript is {show(message, 80)}, which has no known "role"')
            if message["role"] != "assistant":
                sent.append(message)
                continue
            yield Exchange({"messages": sent}, self._response_with(message))
            sent = [message]
        if any(each["role"] != "assistant" for each in sent):
            yield Exchange({"messages": sent}, None)

    def messages_in(self, request: Json) -> list[Json]:
        return _messages(request)

    def user_texts(self, request: Json) -> list[str]:
        newest = takewhile(lambda message: message.get("role") != "assistant", reversed(_messages(request)))
        sent = [self._client_message(message) for message in newest if message.get("role") == "user"]
        return [each.text for each in reversed(sent) if each.text or not each.results]

    def read(self, body: Any, stage: CheckedStage) -> ModelResponded | RequestFailed:
        self._last, self._is_answered = [], True
        if failures.has_error(body):
            return failures.read_error(body)
        event, raw = self._reader.read(body, stage, with_remarks=True)
        if raw:
            calls = self._format.calls_in(raw.output)
            self._last = [(ids.ledger, call) for ids, call in zip(self._reader.take_ids(calls), calls, strict=True)]
        return event

    def began(self, body: Any) -> bool:
        return isinstance(body, dict) and bool(body.get(self._format.content_field))

    def add_response(self, body: Any, waiting: Collection[str]) -> None:
        self._is_answered = not waiting

    def outputs(self, request: Json | None) -> dict[str, str]:
        found, strays = self._answers_in(request)
        if strays:
            raise ValueError(f"an output answers the call {show(strays[0])}, which was never made or has one already")
        if self._is_answered:
            return {}
        if missing := [call for id, call in self._last if id not in found]:
            raise ValueError(
                f"the call {show(missing[0].id)} to {show(missing[0].name)} has no output in what follows it"
            )
        self._is_answered = True
        return found

    def any_outputs(self, request: Json | None) -> dict[str, str]:
        return self._answers_in(request)[0]

    def _answers_in(self, request: Json | None) -> tuple[dict[str, str], list[str]]:
        """The outputs for the last response's calls, and the ids of outputs that belong to no call.

        Ids may be empty or repeat, so an output belongs to the call in the message before it, and that call is known by
        its name and its arguments as well.
        """
        found: dict[str, str] = {}
        results: dict[str, list[str]] = {}
        waiting: dict[tuple[str, str], list[tuple[str, FunctionCall]]] = {}
        for id, call in reversed(self._last):
            waiting.setdefault((call.id, call.name), []).append((id, call))
        for message in reversed(_messages(request)):
            if message.get("role") != "assistant":
                for id, text in reversed(self._client_message(message).results):
                    results.setdefault(id, []).append(text)
                continue
            before = len(found)
            for call in self._calls_of(message):
                output = results[call.id].pop() if results.get(call.id) else None
                made = waiting.get((call.id, call.name)) or waiting.get(("", call.name))
                if made and output is not None and _same_arguments(made[-1][1], call):
                    found[made.pop()[0]] = output
            if len(found) in (before, len(self._last)):
                break
        return found, [id for id, texts in results.items() if texts]

    def _calls_of(self, message: Json) -> list[FunctionCall]:
        try:
            return self._format.calls_in(self._format.output_of(message))
        except msgspec.ValidationError:
            return []

    def host_texts(self, request: Json | None) -> Iterator[str]:
        yield from (text for _, text in leaves((request or {}).get("system")) if isinstance(text, str))
        sent = (message for message in _messages(request) if message.get("role") != "assistant")
        yield from filter(None, (self._client_message(message).text for message in sent))


class WholeMessageTextFilter(TextFilter):
    _withheld: dict[str, Any]
    """The text that was taken out of each message that has calls."""

    @abstractmethod
    def _restored_message(self, message: Any) -> Any: ...

    def restored(self, request: Json) -> Json:
        if not self._withheld or not isinstance(request.get("messages"), list):
            return request
        return request | {"messages": list(map(self._restored_message, request["messages"]))}


def _messages(request: Json | None) -> list[Json]:
    messages = (request or {}).get("messages")
    return [each for each in messages if isinstance(each, dict)] if isinstance(messages, list) else []


def _same_arguments(a: FunctionCall, b: FunctionCall) -> bool:
    """An application may write the JSON anew, or mend text that was none."""
    return (
        a.arguments == b.arguments or not isinstance(made := parsed(a.arguments), dict) or made == parsed(b.arguments)
    )


def text_to_show(deliverable: Deliverable) -> str | None:
    """These APIs have one text in a response."""
    if deliverable.replacement is not None:
        return deliverable.replacement
    return deliverable.answers[-1].text if deliverable.answers else None


def field_of(holder: Any, name: str) -> Any:
    """A field of a message or a block, which an application may keep as JSON or as the SDK's object."""
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
