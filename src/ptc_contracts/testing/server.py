"""A Responses endpoint on loopback. It speaks HTTP, server-sent events and WebSocket; a callback does the answering."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from msgspec import Struct, field
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from ..errors import UsageError
from ..util import jsondata
from ..util.jsondata import Json
from .streaming import events_of


class Reply(Struct, frozen=True):
    body: Json
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    events: list[Json] | None = None
    """What a stream sends, if not the events that `body` implies."""

    def stream(self) -> list[Json]:
        if self.events is not None:
            return self.events
        return events_of(self.body) if self.status == 200 else [{"type": "error", "status": self.status, **self.body}]

    def over_http(self, request: Json) -> tuple[str, bytes]:
        """The content type and the payload."""
        if not request.get("stream") or self.status != 200:
            return "application/json", jsondata.encode(self.body)
        frames = (f"event: {event['type']}\ndata: {jsondata.dumps(event)}\n\n" for event in self.stream())
        return "text/event-stream", "".join(frames).encode()


def refusal(message: str, *, code: str | None = None, param: str | None = None, status: int = 400) -> Reply:
    return Reply({"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}, status)


Respond = Callable[[Json, Json | None], Reply]
"""Takes a request, and a WebSocket's own memory if it came over one. Raising `ConnectionError` drops the connection."""


def answer(respond: Respond, payload: bytes, socket: Json | None) -> tuple[Json, Reply]:
    try:
        request = jsondata.loads(payload)
    except ValueError:
        request = None
    if not isinstance(request, dict):
        return {}, refusal("The body is not a JSON object.")
    return request, respond(request, socket)


def answer_post(respond: Respond, path: str, payload: bytes) -> tuple[int, dict[str, str], bytes]:
    if path.partition("?")[0].endswith("/responses"):
        request, reply = answer(respond, payload, None)
    else:
        request, reply = {}, refusal("This endpoint serves only /v1/responses.", status=404)
    kind, payload = reply.over_http(request)
    return reply.status, {"content-type": kind, "content-length": str(len(payload)), **reply.headers}, payload


class Server:
    def __init__(self, respond: Respond, port: int = 0) -> None:
        try:
            self._server = _Listener(("127.0.0.1", port), _Connection)
        except (OSError, OverflowError) as error:
            raise UsageError(f"cannot listen on port {port}: {error}; choose another") from None
        self._server.respond = respond
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), name="ptc-server", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024
    respond: Respond


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def do_POST(self) -> None:
        payload = self.rfile.read(int(self.headers.get("content-length") or 0))
        status, headers, payload = answer_post(self.server.respond, self.path, payload)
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
                        request, reply = answer(self.server.respond, message, memory)
                        lane = {"stream_id": request["stream_id"]} if request.get("stream_id") else {}
                        for each in reply.stream():
                            protocol.send_text(jsondata.encode(each | lane))
                        message = b""
            outgoing = protocol.data_to_send()
            self.wfile.write(b"".join(outgoing))
            data = b"" if b"" in outgoing else self.connection.recv(1 << 20)
