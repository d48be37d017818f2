import asyncio
import contextvars
import threading
from dataclasses import dataclass

import httpx2
import openai
import pydantic
import pytest

import ptc_contracts as ptc

from support import (
    DONE,
    HANDLERS,
    IDS,
    charge,
    codes,
    emitted,
    honest,
    lookups,
    message,
    outputs_in,
    pay,
    serving,
    shop,
    total,
)


def run(contract, turns, handlers, input=IDS, **options):
    with serving(*turns) as api:
        return ptc.run(contract, input, handlers=HANDLERS | handlers, client=api.client(), **options), api.requests


@dataclass
class Plain:
    cents: int


class Model(pydantic.BaseModel):
    amount: int = pydantic.Field(alias="cents")


async def later(id):
    return Plain(100)


@pytest.mark.parametrize("handler", [lambda id: Plain(100), lambda id: Model(cents=100), later, lambda id: later(id)])
def test_kinds_of_handlers_and_results(handler):
    assert run(shop(total()), honest(), {"price": handler})[0].output == {"cents": 200}


def test_sync_handlers_really_overlap():
    together = threading.Barrier(8, timeout=10)
    turns = [lookups(*"abcdefgh"), [emitted({"cents": 28}), *DONE]]
    result, _ = run(shop(total()), turns, {"price": lambda id: {"cents": together.wait()}}, {"ids": list("abcdefgh")})
    assert result.status == "completed"


def test_a_handler_can_ask_for_context_and_sees_the_callers_variables():
    seen, variable = [], contextvars.ContextVar("variable")

    def handler(id, cents, context, idempotency_key, call):
        seen.append((context, len(idempotency_key), call.stage, variable.get()))
        return {"receipt": ""}

    variable.set("set")
    run(shop(pay()), [[charge("a")], DONE], {"charge": handler}, context={"tenant": "t"})
    assert seen == [({"tenant": "t"}, 32, "pay", "set")]


@pytest.mark.parametrize(
    ("handlers", "problem"),
    [
        ({"prices": len}, "`price` has no handler; is it `prices`"),
        ({"price": lambda name: 0}, "does not take `id`"),
        ({"price": lambda id, /: 0}, "does not take `id` by keyword"),
        ({"price": lambda id, db: 0}, "needs `db`"),
    ],
)
def test_wrong_handlers_are_reported_before_any_request(handlers, problem):
    with serving() as api, pytest.raises(ptc.UsageError, match=problem):
        ptc.run(shop(total()), IDS, handlers=handlers, client=api.client())
    assert api.requests == []


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (ptc.TransientError(), 2),
        (httpx2.ConnectError(""), 2),
        (ConnectionResetError(), 2),
        (ValueError(), 1),
        (SystemExit(), 1),
    ],
)
def test_only_transient_errors_are_retried(error, attempts):
    tried = []

    def handler(id):
        tried.append(id)
        raise error

    result, _ = run(
        shop(total(more="repairs: 0")), [lookups("a"), [emitted({"cents": 0})]], {"price": handler}, {"ids": ["a"]}
    )
    assert (len(tried), codes(result)) == (attempts, ["unhandled-error"])


def test_a_sync_handler_that_hangs_times_out():
    release = threading.Event()
    contract = shop(total(more="retries: 0\n    repairs: 0"), price="timeout: 20ms")
    _, requests = run(contract, honest(), {"price": lambda id: release.wait()})
    release.set()
    assert [reply["tool_error"]["code"] for reply in outputs_in(requests[1])] == ["timeout"] * 2


def test_the_time_budget_stops_a_wait():
    async def slow(id):
        await asyncio.sleep(60)

    assert codes(run(shop(total(more="budget: {time: 300ms}")), honest(), {"price": slow})[0]) == ["budget-exceeded"]


@pytest.mark.parametrize("verdict", [lambda: False, lambda: None, lambda: "yes", lambda: 1 / 0])
def test_only_a_plain_yes_authorizes(verdict):
    seen = []

    def authorize(call):
        seen.append((call.name, call.args["id"], call.context))
        return call.args["id"] == "b" or verdict()

    result, _ = run(shop(pay()), [[charge("a"), charge("b")], DONE], {}, authorize=authorize, context={"tenant": "t"})
    assert seen == [("charge", id, {"tenant": "t"}) for id in "ab"]
    assert ([write.args["id"] for write in result.writes], codes(result)) == (["b"], ["call-not-allowed"])


def test_an_approval_callback_must_be_clear():
    with pytest.raises(ptc.UsageError, match="must return True"):
        run(shop(pay("")), [[charge("a")]], {}, approve=lambda approval: "no")


def test_run_works_inside_a_running_event_loop():
    async def notebook():
        return run(shop(total()), honest(), {})[0]

    assert asyncio.run(notebook()).status == "completed"


def test_an_async_client_serves_several_sync_runs():
    with serving(*honest(), *honest()) as api:
        client = api.client(openai.AsyncOpenAI)
        results = [ptc.run(shop(total()), IDS, handlers=HANDLERS, client=client) for _ in range(2)]
    assert [result.status for result in results] == ["completed"] * 2


def test_a_stream_shows_no_text_before_it_is_checked():
    turns = [lookups("a", "b"), [emitted({"cents": 200}), message("A lie.")], [message("200 it is.")]]
    contract = shop(total(more="answer: {mention: output.cents}"))

    async def follow(stream):
        return [update async for update in stream]

    for consume in (list, lambda stream: asyncio.run(follow(stream))):
        with serving(*turns) as api:
            stream = ptc.stream(contract, IDS, handlers=HANDLERS, client=api.client())
            updates = consume(stream)
        assert "A lie" not in repr(updates)
        assert (
            [update.message for update in updates if update.kind == "answer"]
            == [stream.result.answer]
            == ["200 it is."]
        )
        assert api.requests[0]["stream"] is True
