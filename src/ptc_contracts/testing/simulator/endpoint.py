"""The simulator as its users hold it: in process, or on a port."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct
from msgspec.structs import replace

from ...errors import UsageError
from ...sandbox.program import SECONDS
from ...util.diagnostics import suggest
from ...util.extras import needing
from ...util.jsondata import Json
from ..server import KEY, PATHS, Reply, Routes, Server, answer_post
from . import chat, messages
from .check_items import check_history, read_input
from .check_request import check_request
from .conversation import Conversation
from .offers import Hosted
from .programs import HostedPrograms
from .refusals import RefusedRequest, script_error
from .response import Backend, ResponseWriter
from .script import Script, model_of

if TYPE_CHECKING:
    import httpx2

HEADER = "x-ptc-simulated"
_STORED = 100_000
_ORIGIN = "http://simulator.invalid"
_NO_SOCKET = "websocket-needs-serve://simulator"
"""A client in process has no socket. The SDK refuses this URL at once, and its error shows the fix."""


class _Stored(Struct, frozen=True):
    id: str
    before: _Stored | None
    items: list[Json]


class Simulator:
    """One simulator serves any number of conversations at once. It finds its place in the script from each request.

    `script` is a list of moves, a function of the `Conversation` that gives the next move, or either for each stage.
    `hosted` has stand-ins for hosted tools, `aliases` gives tools further names, and `seconds` limits each program.
    """

    def __init__(
        self,
        script: Script,
        *,
        hosted: Hosted | None = None,
        aliases: Mapping[str, str] | None = None,
        seconds: float = SECONDS,
    ) -> None:
        self._backend = Backend(model_of(script), hosted or {}, aliases or {}, HostedPrograms(seconds))
        self._stored: dict[str, _Stored] = {}
        self._lock = threading.Lock()
        self.requests: deque[Json] = deque(maxlen=100)
        """The latest requests."""

    def client(self, provider: str = "openai") -> Any:
        """A client of the provider's SDK that reaches the simulator with no socket."""
        import httpx2

        return _sdk_client(provider, httpx2.Client(transport=httpx2.MockTransport(self._post)), is_async=False)

    def async_client(self, provider: str = "openai") -> Any:
        import asyncio

        import httpx2

        async def post(request: httpx2.Request) -> httpx2.Response:
            return await asyncio.to_thread(self._post, request)

        return _sdk_client(provider, httpx2.AsyncClient(transport=httpx2.MockTransport(post)), is_async=True)

    def serve(self, port: int = 0) -> Server:
        """A loopback server that speaks all three APIs. Use it in a `with` block."""
        return Server(self.routes, port)

    @property
    def routes(self) -> Routes:
        return {provider: partial(self.respond, provider=provider) for provider in PATHS}

    def respond(self, request: Json, socket: Json | None = None, provider: str = "openai") -> Reply:
        self.requests.append(request)
        try:
            reply = self._respond(request, socket) if provider == "openai" else self._translate(request, provider)
        except RefusedRequest as refused:
            reply = refused.reply(provider)
        except ConnectionError:
            raise
        except Exception as error:  # The script's own code, or an item whose fields have the wrong types.
            reply = script_error(f"{type(error).__name__}: {error}").reply(provider)
        return replace(reply, headers=reply.headers | {HEADER: "true"})

    def close(self) -> None:
        """Free the programs that are still paused."""
        self._backend.programs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _post(self, request: httpx2.Request) -> httpx2.Response:
        import httpx2

        try:
            status, headers, payload = answer_post(self.routes, request.url.path, request.content)
        except ConnectionError as error:
            raise httpx2.ReadError(str(error)) from error
        return httpx2.Response(status, headers=headers, content=payload)

    def _translate(self, request: Json, provider: str) -> Reply:
        """The other two APIs keep no state, so their conversations are only read and written in another form."""
        api = messages if provider == "anthropic" else chat
        conversation = api.read(request)
        made = ResponseWriter(self._backend, conversation).make()
        return made if isinstance(made, Reply) else Reply(api.write(conversation, made))

    def _respond(self, request: Json, socket: Json | None) -> Reply:
        check_request(request, on_socket=socket is not None)
        lane = str(request.get("stream_id"))
        before = self._previous(request.get("previous_response_id"), socket.pop(lane, None) if socket else None)
        given, chain, link = read_input(request), [], before
        while link:
            chain.append(link.items)
            link = link.before
        items = [item for part in (*reversed(chain), given) for item in part]
        check_history(items)
        made = ResponseWriter(self._backend, Conversation(request, items)).make()
        reply = made if isinstance(made, Reply) else Reply(made)
        if reply.status == 200 and "id" in reply.body:
            stored = _Stored(reply.body["id"], before, given + reply.body["output"])
            if socket is not None:
                socket[lane] = stored
            if request.get("store") is not False:
                with self._lock:
                    self._stored[stored.id] = stored
                    if len(self._stored) > _STORED:
                        del self._stored[next(iter(self._stored))]
        return reply

    def _previous(self, name: str | None, latest: _Stored | None) -> _Stored | None:
        found = latest if latest and latest.id == name else self._stored.get(name or "")
        if name and not found:
            message = f"Previous response with id '{name}' not found."
            raise RefusedRequest(message, "previous_response_id", "previous_response_not_found")
        return found


def _sdk_client(provider: str, http: Any, *, is_async: bool) -> Any:
    if provider not in PATHS:
        raise UsageError(f"no provider is named `{provider}`; {suggest(provider, PATHS, 'providers')}")
    if provider == "anthropic":
        with needing("anthropic"):
            from anthropic import Anthropic, AsyncAnthropic
        return (AsyncAnthropic if is_async else Anthropic)(api_key=KEY, base_url=_ORIGIN, http_client=http)
    from openai import AsyncOpenAI, OpenAI

    kind = AsyncOpenAI if is_async else OpenAI
    return kind(api_key=KEY, base_url=f"{_ORIGIN}/v1", websocket_base_url=_NO_SOCKET, http_client=http)
