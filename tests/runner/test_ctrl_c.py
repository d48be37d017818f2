import asyncio
import os
import signal
import threading
import time

import pytest

import ptc_contracts as ptc
from ptc_contracts.runner.blocking import block_on

from support import DONE, HANDLERS, IDS, charge, pay, serving, shop


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_stops_a_run_even_if_it_does_not_wake_the_main_thread():
    """On Windows the signal only sets a flag. So does one that another thread takes."""
    ran, journal = [], ptc.MemoryJournal()

    def write(id, cents):
        ran.append(id)
        if id == "a":
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
            time.sleep(1)
        return {"receipt": id}

    with serving([charge("a"), charge("b")], DONE) as api:
        host = {"handlers": HANDLERS | {"charge": write}, "client": api.client(), "journal": journal}
        with pytest.raises(KeyboardInterrupt):
            ptc.run(shop(pay()), IDS, run_id="one", **host)
        assert ran == ["a"]
        assert (ptc.resume("one", **host).status, ran) == ("completed", ["a", "b"])


@pytest.mark.parametrize("moment", ["before it is handed over", "before it starts", "after it starts"])
def test_ctrl_c_while_work_is_handed_to_the_loop_leaves_nothing_running(monkeypatch, moment):
    loop, started, ended = block_on(running_loop), threading.Event(), threading.Event()

    async def work():
        started.set()
        try:
            await asyncio.sleep(30)
        finally:
            ended.set()

    def interrupted(*callback):
        monkeypatch.undo()
        if moment == "before it starts":
            loop.call_soon_threadsafe(time.sleep, 0.05)
        if moment != "before it is handed over":
            loop.call_soon_threadsafe(*callback)
        if moment == "after it starts":
            started.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "call_soon_threadsafe", interrupted)
    with pytest.raises(KeyboardInterrupt):
        block_on(work)
    block_on(running_loop)  # Whatever was handed over has had its turn by now.
    assert started.is_set() == ended.is_set()


async def running_loop():
    return asyncio.get_running_loop()
