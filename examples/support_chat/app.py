"""A support chat on the web. Start it in this folder with `uvicorn app:app`."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import shop
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

import ptc_contracts as ptc

HERE = Path(__file__).parent
CONTRACT = ptc.load(HERE / "stage.yaml")
HOST: dict[str, Any] = {"handlers": shop, "journal": os.environ.get("PTCC_JOURNAL", ".ptcc/runs.db")}
PROGRESS = {"get_order": "Looking up the order…", "refund": "Paying the refund…"}
OnUpdate = Callable[[ptc.Update], None]

app = FastAPI()
log = logging.getLogger(__name__)
turns_under_way: set[asyncio.Future[ptc.Result]] = set()


class Message(BaseModel):
    text: str = Field(max_length=4000, pattern=r"\S")


class Decision(BaseModel):
    run_id: str
    approval_id: str
    granted: bool
    reason: str = Field("", max_length=500)


def current_customer() -> str:
    """Put your own sign-in here. This example has one customer."""
    return "ana"


def current_staff() -> str:
    """Put your own sign-in here too. As it stands, whoever can open the page can approve a refund."""
    return "sam"


def open_chat(name: str, customer: Annotated[str, Depends(current_customer)]) -> ptc.Chat:
    """The chat lives in the journal, so each request opens it anew, in whichever process serves it."""
    return ptc.chat(CONTRACT, f"{customer}/{name}", context={"customer": customer}, **HOST)


OpenChat = Annotated[ptc.Chat, Depends(open_chat)]


@app.get("/")
def page() -> FileResponse:
    return FileResponse(HERE / "index.html")


@app.get("/chats/{name}")
def show_chat(chat: OpenChat) -> dict[str, Any]:
    approvals = [
        {"run_id": run_id, "approval_id": each.id, "order": each.args["order"], "amount": each.args["amount"]}
        for run_id, waiting in chat.approvals().items()
        for each in waiting
    ]
    return {"history": chat.history(), "approvals": approvals}


@app.post("/chats/{name}/messages")
async def send(chat: OpenChat, message: Message) -> StreamingResponse:
    async def take_turn(on_update: OnUpdate) -> ptc.Result:
        stream = chat.stream(message.text)
        async for update in stream:
            on_update(update)
        return stream.result

    return follow(take_turn)


@app.post("/chats/{name}/decisions")
async def decide(
    chat: OpenChat, decision: Decision, staff: Annotated[str, Depends(current_staff)]
) -> StreamingResponse:
    if decision.run_id not in await asyncio.to_thread(chat.approvals):
        raise HTTPException(409, "That refund has already been decided.")
    answer = {"approved" if decision.granted else "denied": [decision.approval_id], "reason": decision.reason or None}
    return follow(lambda on_update: ptc.aresume(decision.run_id, by=staff, on_update=on_update, **answer, **HOST))


@app.exception_handler(ptc.PtcError)
def refuse(request: Request, error: Exception) -> JSONResponse:
    log.error("%s: %s", request.url.path, error)
    return JSONResponse({"detail": "This chat cannot be opened."}, 400)


def follow(start: Callable[[OnUpdate], Awaitable[ptc.Result]]) -> StreamingResponse:
    """Send a turn's progress as lines of JSON. The turn is a task of its own, so closing the page does not stop it."""
    updates: asyncio.Queue[ptc.Update | None] = asyncio.Queue()
    turn = asyncio.ensure_future(start(updates.put_nowait))
    turns_under_way.add(turn)
    turn.add_done_callback(turns_under_way.discard)
    turn.add_done_callback(lambda _: updates.put_nowait(None))

    async def lines() -> AsyncIterator[str]:
        # Updates hold arguments, results and violations, which are not for customers. So the page gets our own words.
        while update := await updates.get():
            if update.kind == "call":
                yield json.dumps({"progress": PROGRESS[update.data["tool"]]}) + "\n"
        try:
            status = turn.result().status
        except ptc.PtcError as error:
            log.error("a turn could not be taken: %s", error)
            status = "failed"
        yield json.dumps({"status": status}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")
