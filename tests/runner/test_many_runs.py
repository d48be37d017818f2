"""Many runs in one process."""

import asyncio
import gc
import threading
import time
from collections import Counter

import psutil
import pytest

import ptc_contracts as ptc
from ptc_contracts.loop.loop import Loop

from support import emitted, lookups, message, serving, shop, total

IDS = list("abcde")


def model(request):
    answered = any(item.get("type") == "function_call_output" for item in request["input"])
    return [emitted({"cents": 500}), message("500.")] if answered else lookups(*IDS)


def settled(measure, most):
    deadline = time.monotonic() + 20
    while measure() > most and time.monotonic() < deadline:
        time.sleep(0.02)
    return measure()


@pytest.mark.parametrize("sync", [False, True])
def test_five_hundred_runs_keep_their_limits_apart_and_leave_nothing_behind(sync, monkeypatch):
    contract = shop(total(more="concurrency: 2\n    budget: {calls: 5, requests: 2}"))
    flying, most = Counter(), Counter()

    async def price(id, call):
        flying[call.run_id] += 1
        most[call.run_id] = max(most[call.run_id], flying[call.run_id])
        await asyncio.sleep(0.001)
        flying[call.run_id] -= 1
        return {"cents": 100}

    async def main():
        handlers = {"price": (lambda id, call: price(id, call)) if sync else price}
        runs = (ptc.arun(contract, {"ids": IDS}, handlers=handlers) for _ in range(500))
        return Counter((result.status, result.usage.calls) for result in await asyncio.gather(*runs))

    def loops():
        gc.collect()
        return sum(type(each) is Loop for each in gc.get_objects())

    measures = (threading.active_count, lambda: len(psutil.Process().net_connections()), loops)
    before = [measure() for measure in measures]
    with serving(*[model] * 1000) as api:
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert asyncio.run(main()) == {("completed", 5): 500}
    assert (len(most), set(most.values())) == (500, {2})
    assert all(settled(measure, most) <= most for measure, most in zip(measures, before, strict=True))
