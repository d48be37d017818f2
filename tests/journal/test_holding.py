import asyncio
import threading

import pytest

import ptc_contracts as ptc
from ptc_contracts.journal.sql import SqlJournal

from support import DONE, HANDLERS, IDS, charge, pay, serving, shop


def test_the_event_loop_runs_during_a_commit_and_a_cancellation_then_starts_no_write(place, monkeypatch):
    ran, append = [], SqlJournal.append

    async def main(api):
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def slowly(self, run_id, first, *rest):
            if first == 3:
                loop.call_soon_threadsafe(lambda: (task.cancel(), cancelled.set()))
                assert cancelled.wait(5)
            append(self, run_id, first, *rest)

        monkeypatch.setattr(SqlJournal, "append", slowly)
        handlers = HANDLERS | {"charge": lambda id, cents: ran.append(id) or {"receipt": ""}}
        host = {"handlers": handlers, "client": api.client(), "journal": place}
        task = asyncio.create_task(ptc.arun(shop(pay()), IDS, run_id="one", **host))
        with pytest.raises(asyncio.CancelledError):
            await task
        assert ran == []
        return await ptc.aresume("one", **host)

    with serving([charge("a")], DONE) as api:
        result = asyncio.run(main(api))
    assert (result.status, result.violations, ran) == ("completed", [], ["a"])
