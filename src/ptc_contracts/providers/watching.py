"""What `wrap` and `verify` need from a provider, to follow a conversation that someone else drives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from ..events import Answer, ModelResponded, RequestFailed
from ..plan.checked import CheckedPlan, CheckedStage
from ..util.jsondata import Json


class Exchange(Struct, frozen=True):
    """What the client sent, and the response to it. Either may be unknown."""

    request: Json | None
    response: Any


class ExchangeReader(ABC):
    """Reads the requests and responses of one conversation, as JSON."""

    def __init__(self, contract: CheckedPlan) -> None:
        self._contract = contract

    @abstractmethod
    def recognises(self, value: Json) -> bool:
        """Whether a message, a response or a stream's event has a form that only this API has."""

    @abstractmethod
    def exchanges_in(self, messages: Sequence[Json]) -> Iterator[Exchange]:
        """The exchanges that a bare list of messages implies. Each request holds only what is new in it."""

    @abstractmethod
    def messages_in(self, request: Json) -> list[Json]:
        """The history that a request holds."""

    @abstractmethod
    def user_texts(self, request: Json) -> list[str]:
        """The user's messages that follow the model's last one in a request."""

    @abstractmethod
    def read(self, body: Any, stage: CheckedStage) -> ModelResponded | RequestFailed: ...

    @abstractmethod
    def began(self, body: Any) -> bool:
        """Whether a response that failed holds some of the model's work."""

    @abstractmethod
    def add_response(self, body: Any, waiting: Collection[str]) -> None:
        """`waiting` are the ids of the calls that the client must answer."""

    @abstractmethod
    def outputs(self, request: Json | None) -> dict[str, str]:
        """What a request answers the waiting calls with. Raises `ValueError` if it breaks the API's rules."""

    @abstractmethod
    def any_outputs(self, request: Json | None) -> dict[str, str]:
        """Every answer to a call that can be read in a request, whatever is wrong with it."""

    @abstractmethod
    def host_texts(self, request: Json | None) -> Iterator[str]:
        """What the application and its user say to the model in a request."""

    def implied_request(self, response: Json | None) -> Json | None:
        """A request that was not recorded, if its response shows all that it answered."""
        return None


class Deliverable(Struct, frozen=True):
    """The text of one response that the application may see."""

    answers: Sequence[Answer]
    """The model's messages that the guard has passed."""
    replacement: str | None = None
    """Text of the guard's own, which takes the place of the model's final message."""


class TextFilter(ABC):
    """Takes unchecked text out of the SDK's objects, and puts it back into later requests for the model to see."""

    @abstractmethod
    def why_unguarded(self, request: Json) -> str | None:
        """What a request asks for that could not be judged, if anything."""

    @abstractmethod
    def wants_json(self, request: Json) -> bool:
        """Whether the application will parse the final message."""

    @abstractmethod
    def filter_response(self, response: Any, deliverable: Deliverable) -> None: ...

    @abstractmethod
    def filter_stream(self, events: list[Any], body: Json, deliverable: Deliverable) -> list[Any]:
        """`body` is the response that the events make up."""

    @abstractmethod
    def restored(self, request: Json) -> Json:
        """The request to send. Its messages may still be the SDK's objects."""
