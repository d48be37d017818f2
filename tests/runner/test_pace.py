"""A tool's `rate`, and a handler's `retry_after`. Times have only lower bounds, since a machine may be slow."""

import asyncio
import datetime as dt
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import format_datetime

import pytest

import ptc_contracts as ptc
from ptc_contracts.runner.pace import Pace
from ptc_contracts.util.threads import Threads

from support import DONE, call, codes, contract, serving

_serial = itertools.count()


def paced(tool, stage=""):
    """A contract, and the name of its tool. Each has a name of its own, so that no test waits for another's turns."""
    name = f"paced_{next(_serial)}"
    stages = f"stages: {{s: {{mode: direct, goal: g, tools: {{{name}: {{approval: never}}}}, {stage}}}}}"
    return contract(f"tools: {{{name}: {{args: {{n: integer}}, {tool}}}}}\n{stages}"), name


def ignore(value, error):
    pass


def calls(name, count):
    return [call(name, {"n": n}) for n in range(count)]


def test_the_rate_holds_across_runs_on_several_threads_and_loops():
    (shop, name), starts = paced("effect: read, rate: 40/s, timeout: 5s"), []

    def one_run(own_loop):
        with serving(calls(name, 4), DONE) as api:
            host = {"handlers": {name: lambda n: starts.append(time.monotonic())}, "client": api.client()}
            return (asyncio.run(ptc.arun(shop, **host)) if own_loop else ptc.run(shop, **host)).status

    began = time.monotonic()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(one_run, [True, True, False, False])) == ["completed"] * 4
    assert len(starts) == 16
    assert all(start - began >= number / 40 for number, start in enumerate(sorted(starts)))


def test_turns_are_spaced_and_come_in_order():
    async def main():
        pace, taken = Pace(50), []

        async def one(number):
            await pace.turn()
            taken.append((number, time.monotonic()))

        began = time.monotonic()
        await asyncio.gather(*map(one, range(6)))
        return [(number, at - began >= number / 50) for number, at in taken]

    assert asyncio.run(main()) == [(number, True) for number in range(6)]


def test_calls_that_waited_for_a_thread_do_not_start_together():
    (shop, name), starts = paced("effect: read, rate: 20/s", "concurrency: 4"), []
    busy, release = threading.Semaphore(0), threading.Event()

    async def main(api):
        threads = Threads()
        for _ in range(64):  # As many as the process lends to handlers.
            threads.submit_handler(lambda: (busy.release(), release.wait(10)), ignore, concurrency=1, is_write=False)
        assert all(busy.acquire(timeout=10) for _ in range(64))
        running = asyncio.create_task(ptc.arun(shop, handlers={name: note}, client=api.client()))
        await asyncio.sleep(0.5)
        released = time.monotonic()
        release.set()
        await running
        return released

    def note(n):
        starts.append(time.monotonic())

    with serving(calls(name, 4), DONE) as api:
        released = asyncio.run(main(api))
    assert starts[3] - released >= 3 / 20


def test_the_wait_for_a_turn_is_not_part_of_the_timeout():
    async def instant(n):
        return n

    shop, name = paced("effect: write, rate: 3/s, timeout: 200ms")
    with serving(calls(name, 2), DONE) as api:
        result = ptc.run(shop, handlers={name: instant}, client=api.client())
    assert [write.outcome for write in result.writes] == ["done", "done"]


def test_cancelled_calls_leave_their_turns_to_others():
    async def main():
        pace = Pace(20)
        waiting = [asyncio.create_task(pace.turn()) for _ in range(1000)]
        await waiting[0]
        for each in waiting:
            each.cancel()
        await asyncio.wait_for(pace.turn(), 10)  # Behind a thousand turns it would wait for 50 seconds.

    asyncio.run(main())


def test_a_run_that_is_cancelled_while_a_write_waits_has_not_sent_it():
    (shop, name), sent, journal = paced("effect: write, rate: 1/h"), [], ptc.MemoryJournal()

    async def main(api):
        host = {"handlers": {name: lambda n: sent.append(n)}, "client": api.client(), "journal": journal}
        running = asyncio.create_task(ptc.arun(shop, run_id="r", **host))
        while not sent:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        running.cancel()
        await asyncio.wait([running])
        # Had the write been sent, the run would stop at once with an unknown outcome, and not wait for its turn.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ptc.aresume("r", **host), 0.2)

    with serving(calls(name, 2)) as api:
        asyncio.run(main(api))
    assert sent == [0]


def test_a_write_that_waits_for_its_turn_does_not_outlast_the_time_budget():
    shop, name = paced("effect: write, rate: 1/h", "budget: {time: 1500ms}")
    with serving(calls(name, 2), DONE) as api:
        result = ptc.run(shop, handlers={name: lambda n: n}, client=api.client())
    assert ([write.outcome for write in result.writes], codes(result)[-1]) == (["done"], "budget-exceeded")


def test_a_retry_waits_as_long_as_the_handler_asks():
    (shop, name), starts = paced("effect: read"), []

    def busy(n):
        starts.append(time.monotonic())
        if len(starts) == 1:
            raise ptc.TransientError("busy", retry_after=0.35)

    with serving(calls(name, 1), DONE) as api:
        assert ptc.run(shop, handlers={name: busy}, client=api.client()).status == "completed"
    assert starts[1] - starts[0] >= 0.34


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        (2, 2),
        ("1.5", 1.5),
        (dt.timedelta(minutes=1), 60),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        (-1, 0),
        *((odd, None) for odd in (None, "soon", "", float("nan"), float("inf"), 10**400)),
    ],
    ids=lambda each: str(each)[:20],
)
def test_forms_of_retry_after(given, seconds):
    assert ptc.TransientError(retry_after=given).retry_after == seconds


def test_retry_after_as_a_date():
    header = format_datetime(dt.datetime.now(dt.UTC) + dt.timedelta(hours=1), usegmt=True)
    assert ptc.TransientError(retry_after=header).retry_after == pytest.approx(3600, abs=60)
