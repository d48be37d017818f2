"""Handlers and callers that behave in unusual ways."""

import asyncio
import threading
import time

import pytest

import ptc_contracts as ptc

from support import DONE, HANDLERS, IDS, call, charge, codes, honest, pay, raises, serving, shop, total


class Falsy(Exception):
    def __len__(self):
        return 0


async def leaves(**args):
    raise KeyboardInterrupt


@pytest.mark.parametrize("handler", [raises(Falsy()), raises(SystemExit(1)), leaves])
def test_any_exception_leaves_a_write_unknown(handler):
    with serving([charge("a")]) as api:
        result = ptc.run(shop(pay()), IDS, handlers=HANDLERS | {"charge": handler}, client=api.client())
    assert codes(result) == ["write-outcome-unknown"]


@pytest.mark.parametrize("tool", ["", "idempotent: true"])
@pytest.mark.parametrize(("nothing_done", "outcome"), [(True, "failed"), (False, "unknown")])
def test_a_transient_error_may_vouch_that_a_write_did_not_happen(tool, nothing_done, outcome):
    handlers = HANDLERS | {"charge": raises(ptc.TransientError(retry_after=0, nothing_done=nothing_done))}
    with serving([charge("a")], DONE) as api:
        result = ptc.run(shop(pay(), charge=tool), IDS, handlers=handlers, client=api.client())
    assert [write.outcome for write in result.writes] == [outcome]


def test_an_error_code_that_is_no_text_is_journaled(tmp_path):
    host = {"handlers": HANDLERS | {"price": raises(ptc.ToolError("gone", code=404))}, "journal": tmp_path / "j.db"}
    with serving([call("price", {"id": "a"})], DONE) as api:
        result = ptc.run(shop(pay()), IDS, client=api.client(), **host)
    assert ptc.resume(result.run_id, **host).status == "completed"


def test_a_thread_that_timed_out_keeps_its_place_for_a_while():
    order, busy = [], threading.Event()

    def price(id):
        busy.set()
        time.sleep(0.1)
        order.append("read")

    handlers = {"price": price, "charge": lambda id, cents: order.append("write") or {"receipt": "r"}}
    with serving([call("price", {"id": "a"}), charge("a")], DONE) as api:
        contract = shop(pay(more="retries: 0"), price="timeout: 20ms")
        ptc.run(contract, IDS, handlers=handlers, client=api.client())
    assert order == ["read", "write"]


def test_leaving_a_stream_in_a_block_frees_the_run_at_once():
    async def main(api):
        host = {"handlers": HANDLERS, "client": api.client(), "journal": ptc.MemoryJournal()}
        async with ptc.stream(shop(total()), IDS, **host) as stream:
            async for _ in stream:
                break
        return await ptc.aresume(stream.run_id, **host)

    with serving(*honest()) as api:
        assert asyncio.run(main(api)).status == "completed"
