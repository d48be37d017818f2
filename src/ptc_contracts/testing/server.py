"""Model APIs on loopback: Responses, Chat Completions and Anthropic Messages. A callback does the answering."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from msgspec import Struct, field
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from ..errors import UsageError
from ..providers.openai.event_stream import events_of
from ..util import jsondata
from ..util.jsondata import Json
from . import chunks

KEY = "sk-simulated"
PATHS = {"openai": "/responses", "openai-chat": "/chat/completions", "anthropic": "/messages"}
"""How the path of each provider's endpoint ends."""


class Reply(Struct, frozen=True):
    body: Json
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    events: list[Json] | None = None
    """What a stream sends, if not the events that `body` implies."""

    def stream(self) -> list[Json]:
        """The events of the Responses API."""
        if self.events is not None:
            return self.events
        return events_of(self.body) if self.status == 200 else [{"type": "error", "status": self.status, **self.body}]

    def over_http(self, request: Json, provider: str = "openai") -> tuple[str, bytes]:
        """The content type and the payload."""
        if not request.get("stream") or self.status != 200:
            return "application/json", jsondata.encode(self.body)
        events = self.events
        if provider == "openai-chat":
            with_usage = bool((request.get("stream_options") or {}).get("include_usage"))
            events = chunks.of_completion(self.body, with_usage=with_usage) if events is None else events
            frames = [f"data: {data}\n\n" for data in (*map(jsondata.dumps, events), "[DONE]")]
        else:
            if events is None:
                events = chunks.of_message(self.body) if provider == "anthropic" else events_of(self.body)
            frames = [f"event: {event['type']}\ndata: {jsondata.dumps(event)}\n\n" for event in events]
        return "text/event-stream", "".join(frames).encode()


def refusal(
    message: str, *, code: str | None = None, param: str | None = None, status: int = 400, provider: str = "openai"
) -> Reply:
    error = {"message": message, "type": "invalid_request_error"}
    if provider == "anthropic":
        return Reply({"type": "error", "error": error, "request_id": "req_simulated"}, status)
    return Reply({"error": error | {"param": param, "code": code}}, status)


Respond = Callable[[Json, Json | None], Reply]
"""Takes a request, and a WebSocket's own memory if it came over one. Raising `ConnectionError` drops the connection."""
Routes = Mapping[str, Respond]
"""Who answers for each provider."""


def answer(respond: Respond, payload: bytes, memory: Json | None) -> tuple[Json, Reply]:
    try:
        request = jsondata.loads(payload)
    except ValueError:
        request = None
    if not isinstance(request, dict):
        return {}, refusal("The body is not a JSON object.")
    return request, respond(request, memory)


def answer_post(routes: Routes, path: str, payload: bytes) -> tuple[int, dict[str, str], bytes]:
    provider = next((name for name in routes if path.partition("?")[0].endswith(PATHS[name])), "")
    if provider:
        request, reply = answer(routes[provider], payload, None)
    else:
        served = ", ".join(f"/v1{PATHS[name]}" for name in routes)
        request, reply = {}, refusal(f"This endpoint serves only {served}.", status=404)
    kind, payload = reply.over_http(request, provider)
    return reply.status, {"content-type": kind, "content-length": str(len(payload)), **reply.headers}, payload


class Server:
    """One callback answers on every path, or `Routes` has one for each provider. A WebSocket is the Responses API's."""

    def __init__(self, respond: Respond | Routes, port: int = 0) -> None:
        try:
            self._server = _Listener(("127.0.0.1", port), _RequestHandler)
        except (OSError, OverflowError) as error:
            raise UsageError(f"cannot listen on port {port}: {error}; choose another") from None
        self._server.routes = respond if isinstance(respond, Mapping) else dict.fromkeys(PATHS, respond)
        self._server.connections = set()
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        """The base URL for Anthropic's SDK, which adds `/v1` itself."""
        self.url = f"{self.origin}/v1"
        """The base URL for OpenAI's SDK."""

    @property
    def variables(self) -> dict[str, str]:
        """The environment that points both SDKs at this server."""
        openai = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY}
        return openai | {"ANTHROPIC_BASE_URL": self.origin, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), name="ptc-server", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):  # A client may keep them open for longer than a run.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024
    routes: Routes
    connections: set[socket.socket]


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def do_POST(self) -> None:
        payload = self.rfile.read(int(self.headers.get("content-length") or 0))
        status, headers, payload = answer_post(self.server.routes, self.path, payload)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def do_GET(self) -> None:
        self.close_connection = True
        protocol, message = ServerProtocol(max_size=None), b""
        memory: Json = {}
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        data = f"{self.requestline}\r\n{head}\r\n".encode("latin-1")
        while data:
            protocol.receive_data(data)
            for event in protocol.events_received():
                if isinstance(event, Request):
                    protocol.send_response(protocol.accept(event))
                elif isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.CONT):
                    message += event.data
                    if event.fin:
                        request, reply = answer(self.server.routes["openai"], message, memory)
                        lane = {"stream_id": request["stream_id"]} if request.get("stream_id") else {}
                        for each in reply.stream():
                            protocol.send_text(jsondata.encode(each | lane))
                        message = b""
            outgoing = protocol.data_to_send()
            self.wfile.write(b"".join(outgoing))
            data = b"" if b"" in outgoing else self.connection.recv(1 << 20)
