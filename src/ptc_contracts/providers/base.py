"""What the rest of the package knows of a model provider. Only the transport does I/O."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from ..errors import UsageError
from ..events import AnswerCall, AskModel, Grant, ModelResponded, OfferTools, RequestFailed
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import Runtime
from ..schema.strict import Dialect
from ..util.diagnostics import Finding
from ..util.exceptions import describe, is_transient
from ..util.jsondata import Json

if TYPE_CHECKING:
    from ..util.threads import Threads

TransportName = Literal["http", "stream", "websocket"]
BuildRequest = Callable[[bool | None], Json]
"""`Conversation.request`, for a transport that may need the request in more than one form."""


class Profile(Struct, frozen=True, kw_only=True):
    """What a provider can do, as data for the compiler."""

    kinds: Collection[str] = ("function",)
    """The kinds of tool that it has."""
    runtimes: tuple[Runtime, ...] = ("local",)
    """Where its models' programs can run. The first is the default."""
    dialect: Dialect | None = None
    """The schemas that it enforces, with their limits. None if it enforces none."""
    reserved_fields: Mapping[str, str] = {}
    """The request fields that a contract cannot set, each with what to do instead."""


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class RawResponse(Struct, frozen=True):
    """What the model said, in the provider's own form. The journal keeps it, and requests send it back untouched."""

    id: str | None
    output: list[Any]


class Conversation(ABC):
    """One stage's exchange with the model. A resume rebuilds it by making the same calls again."""

    @abstractmethod
    def request(self, chained: bool | None = None) -> Json:
        """The next request, which may share its parts with the conversation.

        A chained request holds only what the server has not seen. None leaves that choice to the contract.
        """

    @abstractmethod
    def read(self, body: Any) -> tuple[ModelResponded | RequestFailed, RawResponse | None]:
        """A response as an event, whose usage has no price yet. This changes nothing; `add_response` does."""

    @abstractmethod
    def add_response(self, response: RawResponse) -> None: ...

    @abstractmethod
    def apply(self, decision: AskModel | AnswerCall | Grant | OfferTools) -> None:
        """Put a decision of the guard into the next request. Calls may be answered in any order."""


class Transport(ABC):
    """Sends requests. It never retries, since the guard decides which requests are safe to send again."""

    client: Any
    """The SDK's client. Its `api_key` is kept out of the journal."""

    @abstractmethod
    async def exchange(self, request: BuildRequest) -> Any:
        """The response's body, which may hold an error. The SDK's exceptions pass through."""

    @abstractmethod
    async def close(self) -> None: ...


class Provider(ABC):
    name: str
    profile: Profile

    def findings(self, contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
        """What this provider would refuse in these stages, beyond what its profile says."""
        return iter(())

    @abstractmethod
    def tool_definitions(self, contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
        """The tools that the model is offered. With no stage, every tool of the file, for direct calls."""

    @abstractmethod
    def fixed_fields(self, stage: CheckedStage) -> Json:
        """What every request of a stage has in common, apart from `model`. The journal keeps it."""

    @abstractmethod
    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> Conversation:
        """`fixed` is what `fixed_fields` gave, with `model` added."""

    def upgraded(self, event: ModelResponded, contract: CheckedPlan) -> ModelResponded:
        """A response that an earlier release stored, as `Conversation.read` gives it now."""
        return event

    @abstractmethod
    def read_error(self, body: Any, status: int | None, retry_after: float | None) -> RequestFailed: ...

    def read_exception(self, error: BaseException) -> RequestFailed:
        """What a transport, or the application's own client, raised."""
        if isinstance(error, UsageError):
            return RequestFailed("permanent", str(error), unprocessed=True)
        response: Any = getattr(error, "response", None)
        status, body = getattr(response, "status_code", None), getattr(error, "body", None)
        if status or body:
            return self.read_error(body or str(error), status, _retry_after(getattr(response, "headers", {})))
        cause = f" ({describe(error.__cause__)})" if error.__cause__ else ""
        return RequestFailed("transient" if is_transient(error) else "permanent", describe(error) + cause)

    def preload(self) -> None:  # noqa: B027 - A provider with no SDK has nothing to import.
        """Import the SDK, which is slow, before a stage's clock starts."""

    @abstractmethod
    def takes_client(self, client: object) -> bool: ...

    @abstractmethod
    def transport(self, name: TransportName, client: Any, threads: Threads) -> Transport:
        """With no client, it makes one from the SDK's own environment variables. Raises `UsageError`."""


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    return None
