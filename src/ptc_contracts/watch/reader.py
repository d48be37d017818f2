"""What a watcher must be able to read in one API's requests and responses."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, Protocol

from ..events import ModelResponded, RequestFailed
from ..plan.checked import CheckedPlan
from ..providers.openai import replies, transcript, wire
from ..util.jsondata import Json, leaves


class ExchangeReader(Protocol):
    """Follows one conversation."""

    def read(self, body: Any) -> ModelResponded | RequestFailed: ...

    def began(self, body: Any) -> bool:
        """Whether a response that failed holds some of the model's work."""

    def add_response(self, body: Any, waiting: Collection[str]) -> None:
        """`waiting` are the ids of the calls that the client must answer."""

    def outputs(self, request: Json | None) -> dict[str, str]:
        """What a request answers the waiting calls with. Raises `ValueError` if it breaks the API's rules."""

    def any_outputs(self, request: Json | None) -> dict[str, str]:
        """Every answer to a call that can be read in a request, whatever is wrong with it."""

    def host_texts(self, request: Json | None) -> Iterator[str]:
        """What the application and its user say to the model in a request."""

    def implied_request(self, response: Json | None) -> Json | None:
        """A request that was not recorded, if its response shows all that it answered."""


class ResponsesReader:
    def __init__(self, contract: CheckedPlan) -> None:
        self._contract, self._replay = contract, transcript.Replay()
        self.outputs, self.implied_request = self._replay.outputs, self._replay.implied_request

    def read(self, body: Any) -> ModelResponded | RequestFailed:
        return wire.read_response(body, self._contract)

    def began(self, body: Any) -> bool:
        return isinstance(body, dict) and bool(body.get("output"))

    def add_response(self, body: Any, waiting: Collection[str]) -> None:
        self._replay.heard(body["output"], waiting)

    def any_outputs(self, request: Json | None) -> dict[str, str]:
        found = {}
        for item in transcript.input_items(request or {}):
            if wire.kind_of(item) in replies.KINDS:
                with suppress(ValueError):
                    found[replies.call_id(item)] = replies.text_of(item)
        return found

    def host_texts(self, request: Json | None) -> Iterator[str]:
        request = request or {}
        items = transcript.input_items(request)
        said = [item.get("content") for item in items if item.get("role") in ("user", "system", "developer")]
        said += [request.get("instructions"), None if items else request.get("input")]
        return (text for _, text in leaves(said) if isinstance(text, str))
