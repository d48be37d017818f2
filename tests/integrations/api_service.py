"""A FastAPI service that shows what it was sent and fails on request, and a way to serve one on loopback."""

import asyncio
import gzip
import socket
import threading
import time
from contextlib import contextmanager
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, Form, Header, Query, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse, StreamingResponse
from pydantic import BaseModel

app = FastAPI(generate_unique_id_function=lambda route: route.name, servers=[{"url": "http://127.0.0.1:9"}])
SEEN = []
"""Each request, whether or not it found a route."""


async def recording(scope, receive, send):
    SEEN.append(Request(scope))
    await app(scope, receive, send)


class Item(BaseModel):
    name: str
    tags: list[str] = []


@app.get("/items/me")
async def mine() -> str:
    return "mine"


@app.get("/items/{id}")
async def get_item(
    id: str,
    tag: Annotated[list[str] | None, Query()] = None,
    deep: bool | None = None,
    x_trace: Annotated[str | None, Header()] = None,
) -> dict[str, Any]:
    return {"id": id, "tag": tag, "deep": deep, "trace": x_trace}


@app.put("/items/{id}")
async def put_item(id: int, item: Item) -> Item:
    return item


@app.delete("/items", status_code=204)
async def delete_items(id: Annotated[list[int] | None, Query()] = None) -> None:
    pass


@app.post("/form")
async def send_form(name: Annotated[str, Form()], count: Annotated[int, Form()]) -> str:
    return f"{name} x{count}"


@app.get("/text", response_class=PlainTextResponse)
async def get_text(response: Response) -> str:
    response.set_cookie("session", "1")
    return "123"


@app.get("/private")
async def private(x_api_key: Annotated[str, Header()]) -> str:
    return "in"


async def _broken():
    yield b"["
    raise ConnectionAbortedError


async def _act(request, how, to):
    if how == "drop":
        return StreamingResponse(_broken())
    if how == "hang":
        await asyncio.sleep(0.5)
    if how in ("large", "hang"):
        return Response(gzip.compress(b" " * 2**20), headers={"content-encoding": "gzip"})
    if to:
        return RedirectResponse(to, int(how))
    said = f"no: {request.headers.get('authorization')} at {request.url.query}"
    return PlainTextResponse(said, int(how), headers={"retry-after": "0.2"})


@app.get("/act")
async def read(request: Request, how: str, to: str = "", tenant: str = "") -> Any:
    return await _act(request, how, to)


@app.post("/act")
async def write(request: Request, how: str, to: str = "") -> Any:
    return await _act(request, how, to)


@contextmanager
def served(application, lifespan="off"):
    """Serves an ASGI application on loopback, and gives its URL."""
    server = uvicorn.Server(
        uvicorn.Config(application, lifespan=lifespan, ws="none", log_config=None, log_level="critical")
    )
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:  # Only then does asyncio turn off Nagle's algorithm.
        listener.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.005)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
