"""What the rest of the package knows of a model provider. Only the transport does I/O."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NoReturn
from urllib.parse import unquote

from msgspec import Struct, field

from ..errors import UsageError
from ..events import AnswerCall, AskModel, Grant, ModelResponded, OfferTools, RequestFailed
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import Runtime
from ..schema.strict import Dialect
from ..util.diagnostics import Finding
from ..util.exceptions import is_instance
from ..util.jsondata import Json
from . import failures
from .watching import ExchangeReader, TextFilter

if TYPE_CHECKING:
    from ..util.threads import Threads

TransportName = Literal["http", "stream", "websocket"]
BuildRequest = Callable[[bool | None], Json]
"""`ModelConversation.request`, for a transport that may need the request in more than one form."""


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
    reserved_functions: Collection[str] = ()
    """The names that it allows no function to have."""


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class RawResponse(Struct, frozen=True):
    """What the model said, in the provider's own form. The journal keeps it, and requests send it back untouched."""

    id: str | None
    output: list[Any]


class ModelConversation(ABC):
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

    def request_failed(self, failure: RequestFailed) -> None:  # noqa: B027 - Most conversations send the same request again.
        """The last request got no response."""


class Transport(ABC):
    """Sends requests. It never retries, since the guard decides which requests are safe to send again."""

    client: Any
    """The SDK's client. Its `api_key` is kept out of the journal."""

    @abstractmethod
    async def exchange(self, request: BuildRequest) -> Any:
        """The response's body, which may hold an error. If the server gave no answer, the SDK's exception passes."""

    def partial_response(self, why: str) -> Any:
        """After an `exchange` was cancelled: a failed response with the items that had arrived, or None."""
        return None

    @abstractmethod
    async def close(self) -> None: ...


class Provider(ABC):
    name: str
    profile: Profile
    vendor_host: str | None = None
    """Where the vendor itself serves the API. An evaluation says so if its responses came from elsewhere."""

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
    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> ModelConversation:
        """`fixed` is what `fixed_fields` gave, with `model` added."""

    def upgraded(self, event: ModelResponded, contract: CheckedPlan) -> ModelResponded:
        """A response that an earlier release stored, as `ModelConversation.read` gives it now."""
        return event

    def keywords(self, request: Json) -> Json:
        """A request as arguments for the SDK's own `create`."""
        return request

    def read_exception(self, error: BaseException) -> RequestFailed:
        """What a transport, or the application's own client, raised."""
        return failures.read_exception(error)

    def preload(self) -> None:  # noqa: B027 - A provider with no SDK has nothing to import.
        """Import the SDK, which is slow, before a stage's clock starts."""

    def address(self, client: Any) -> str | None:
        """The URL that requests go to, if it is known. `client` is a run's option: None, a client or a list."""
        return None

    def uses_other_server(self, client: Any) -> bool:
        """Whether requests go somewhere other than the vendor's own API, such as a gateway or a local server."""
        return False

    @abstractmethod
    def takes_client(self, client: object) -> bool: ...

    @abstractmethod
    def transport(self, name: TransportName, client: Any, threads: Threads) -> Transport:
        """With no client, it uses one made from the SDK's own environment variables. Raises `UsageError`."""


class Sdk(ABC):
    """A vendor's Python package, which is imported only when it is needed."""

    module: str
    client: str
    """The name of its plain synchronous client."""
    host: str
    """Where its clients send requests unless they are told otherwise."""
    request_options: Mapping[str, Any] = {}
    harmless_routes: str
    """The pattern of the routes through which an application gets no call and no message from a model."""

    def load(self) -> Any:
        return import_module(self.module)

    @abstractmethod
    def new_client(self, http_client: Any) -> Any:
        """Raises `UsageError` if the environment holds no credentials."""

    def has_client(self, client: object) -> bool:
        return is_instance(client, {self.module: {"BaseClient"}})

    def is_harmless(self, method: str, route: str) -> bool:
        leaves_its_route = ".." in unquote(route).split("/")
        return method == "DELETE" or (re.fullmatch(self.harmless_routes, route) is not None and not leaves_its_route)

    def forbid_sockets(self, client: Any, refuse: Callable[..., NoReturn]) -> None:  # noqa: B027 - It may have none.
        """Make a client call `refuse` where it would open a WebSocket. Its class may be changed to a subclass."""


class Endpoint(Struct, frozen=True):
    """All that the HTTP transport needs to know of an API."""

    sdk: Sdk
    path: str
    assemble: Callable[[Iterable[Any], str], Json]
    """Makes a stream's events into a body. If they stop short it is an error, with the given text as its message."""
    stream_fields: Json = field(default_factory=lambda: {"stream": True})
    wanted_events: re.Pattern[bytes] | None = None


class HttpProvider(Provider):
    """A provider that is reached through an official SDK, so that `wrap` and `verify` can follow it too."""

    endpoint: Endpoint

    @abstractmethod
    def exchange_reader(self, contract: CheckedPlan) -> ExchangeReader: ...

    @abstractmethod
    def text_filter(self) -> TextFilter: ...

    def preload(self) -> None:
        self.endpoint.sdk.load()
        import_module(".transports.http", __package__)

    def address(self, client: Any) -> str | None:
        for each in client if isinstance(client, list | tuple) else [client]:
            if self.takes_client(each):
                return str(each.base_url)
        return os.environ.get(f"{self.endpoint.sdk.module.upper()}_BASE_URL")

    def uses_other_server(self, client: Any) -> bool:
        address = self.address(client)
        return address is not None and f"//{self.endpoint.sdk.host}/" not in f"{address}/"

    def takes_client(self, client: object) -> bool:
        return self.endpoint.sdk.has_client(client)

    def transport(self, name: TransportName, client: Any, threads: Threads) -> Transport:
        from .transports.http import HttpTransport

        if name == "websocket":
            raise UsageError(f"the provider `{self.name}` has no `websocket` transport; use `http` or `stream`")
        return HttpTransport(self.endpoint, client, threads, streams=name == "stream")
