"""The threads that sync handlers share."""

import asyncio
import threading
import time

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator
from ptc_contracts.util import workers

from support import HANDLERS, IDS, codes, pay, shop

CHARGE = Call("charge", {"id": "a", "cents": 1})


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("PTCC_THREADS", "2")


@pytest.fixture
def release():
    """What blocked handlers wait for."""
    event = threading.Event()
    yield event
    event.set()


def prices(count):
    return [Call("price", {"id": str(n)}) for n in range(count)]


def arun(calls, handlers, *, timeout="30s", concurrency=2, **options):
    contract = shop(pay(more=f"concurrency: {concurrency}"), price=f"timeout: {timeout}", charge=f"timeout: {timeout}")
    client = Simulator([calls, Say("Done.")] if calls else [Say("Done.")]).async_client()
    return ptc.arun(contract, IDS, handlers=HANDLERS | handlers, client=client, **options)


async def fill_the_lane(release):
    """Start a run whose two handlers keep their threads until they are released."""
    entered = []
    task = asyncio.create_task(
        arun(prices(2), {"price": lambda id: (entered.append(id), release.wait(), {"cents": 1})[2]})
    )
    while len(entered) < 2:
        await asyncio.sleep(0.01)
    return task


def test_the_runs_of_a_process_share_one_limit(monkeypatch):
    monkeypatch.setenv("PTCC_THREADS", "3")
    running, counts = set(), []

    def price(id, call):
        running.add(call.run_id + id)
        counts.append(len(running))
        time.sleep(0.05)
        running.remove(call.run_id + id)
        return {"cents": 1}

    async def main():
        return await asyncio.gather(*(arun(prices(4), {"price": price}) for _ in range(8)))

    assert {(result.status, result.usage.calls) for result in asyncio.run(main())} == {("completed", 4)}
    assert max(counts) == 3


def test_a_stage_may_ask_for_more_than_the_limit():
    everyone = threading.Barrier(5, timeout=20)
    result = asyncio.run(arun(prices(5), {"price": lambda id: {"cents": everyone.wait()}}, concurrency=5))
    assert (result.status, everyone.broken) == ("completed", False)


@pytest.mark.parametrize("authorize", [None, lambda call: True])
def test_waiting_for_a_thread_is_no_timeout_and_holds_up_no_commit(release, authorize, tmp_path):
    async def main():
        blocker = await fill_the_lane(release)
        host = {"timeout": "0.3s", "authorize": authorize, "journal": tmp_path / "runs.db"}
        waiting = asyncio.gather(arun(prices(1), {}, **host), arun([CHARGE], {}, **host))
        assert (await arun([], {}, **host)).status == "completed"
        await asyncio.sleep(0.7)
        assert not waiting.done()
        release.set()
        return await blocker, *await waiting

    _, read, write = asyncio.run(main())
    assert (read.usage.retries, read.usage.calls, read.violations) == (0, 1, [])
    assert (write.status, write.writes[0].outcome) == ("completed", "done")


def test_a_write_that_is_cancelled_in_the_queue_never_starts_and_is_not_unknown(release):
    journal, ran = ptc.MemoryJournal(), []
    handlers = {"charge": lambda id, cents: ran.append(id) or {"receipt": id}}

    async def main():
        blocker, released = await fill_the_lane(release), asyncio.Event()
        host = {"journal": journal, "on_update": lambda update: update.kind == "call" and released.set()}
        task = asyncio.create_task(arun([CHARGE], handlers, run_id="one", **host))
        await released.wait()
        task.cancel()
        await asyncio.wait([task], timeout=5)
        release.set()
        await blocker

    asyncio.run(main())
    assert ran == []
    client = Simulator([CHARGE, Say("Done.")]).client()
    result = ptc.resume("one", journal=journal, handlers=HANDLERS | handlers, client=client)
    assert (result.status, result.violations, ran) == ("completed", [], ["a"])


def test_handlers_that_hang_give_up_their_places(release):
    async def main():
        hung = arun(prices(2), {"price": lambda id: release.wait()}, timeout="0.1s")
        return await asyncio.wait_for(asyncio.gather(hung, arun([CHARGE], {})), 20)

    hung, other = asyncio.run(main())
    assert (hung.usage.retries, other.status) == (2, "completed")


def test_handlers_that_fill_the_lane_can_each_wait_for_a_run_of_their_own():
    both = threading.Barrier(2, timeout=20)

    def price(id):
        both.wait()
        inner = ptc.run(shop(pay()), IDS, handlers=HANDLERS, client=Simulator([CHARGE, Say("Done.")]).client())
        return {"cents": len(inner.writes)}

    updates = []
    asyncio.run(arun(prices(2), {"price": price}, timeout="20s", on_update=updates.append))
    assert [each.data.get("result") for each in updates if each.kind in ("result", "error")] == [{"cents": 1}] * 2


@pytest.fixture
def thread_limit(monkeypatch):
    """Makes the system refuse more than so many workers."""
    pool, start, started = workers.Workers(), threading.Thread.start, []
    monkeypatch.setattr("ptc_contracts.util.threads.WORKERS", pool)
    monkeypatch.setattr(workers, "WORKERS", pool)

    def limit(most):
        def limited(thread):
            if thread.name == "ptc-worker":
                if sum(each.is_alive() for each in started) >= most:
                    raise RuntimeError("can't start new thread")
                started.append(thread)
            start(thread)

        monkeypatch.setattr(threading.Thread, "start", limited)

    return limit


def test_runs_take_turns_on_the_threads_that_the_system_allows(thread_limit, tmp_path):
    async def main():
        handlers = {"price": lambda id: time.sleep(0.01) or {"cents": 1}}
        runs = (arun([*prices(2), CHARGE], handlers, journal=tmp_path / "runs.db") for _ in range(4))
        return await asyncio.gather(*runs)

    thread_limit(1)
    assert {(each.status, each.usage.calls, len(each.violations)) for each in asyncio.run(main())} == {
        ("completed", 3, 0)
    }


def test_a_write_that_gets_no_thread_at_all_is_known_not_to_have_happened(thread_limit, tmp_path):
    thread_limit(0)
    result = asyncio.run(arun([CHARGE], {}, journal=tmp_path / "runs.db"))
    assert (codes(result), result.writes) == (["call-not-allowed"], [])


@pytest.mark.parametrize("limit", ["0", "many", "-1"])
def test_a_limit_that_is_no_count_is_refused_before_anything_is_recorded(monkeypatch, limit):
    monkeypatch.setenv("PTCC_THREADS", limit)
    journal = ptc.MemoryJournal()
    with pytest.raises(ptc.UsageError, match="PTCC_THREADS"):
        asyncio.run(arun([CHARGE], {}, journal=journal))
    assert journal.runs() == []
