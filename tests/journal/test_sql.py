"""What holds for SQLite and PostgreSQL alike."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.journal.base import FORMAT

from support import DONE, HANDLERS, IDS, call, charge, pay, serving, shop


def test_a_paused_run_goes_on_and_then_gives_its_result_again(place, start):
    paused = start(place, [charge("a")])
    with serving(DONE) as api:
        done = ptc.resume(
            paused.run_id, journal=place, approved=paused.approvals, handlers=HANDLERS, client=api.client()
        )
    assert (done.status, done.writes[0].outcome) == ("completed", "done")
    assert ptc.resume(paused.run_id, journal=place) == done


def test_any_text_comes_back_as_it_went_in(journal, start):
    text = "nul \0, '); DROP TABLE ptcc_log; -- %s ? \\ 中文 🙂 \uffff"
    run_id = "'; -- %s ? 中文 ../x"
    start(journal, [charge(text)], input={"ids": [text]}, run_id=run_id)
    info, _, steps = journal.read(run_id)
    assert (info.run_id, steps[0].event.input) == (run_id, {"ids": [text]})
    assert ptc.resume(run_id, journal=journal, handlers=HANDLERS, client=openai.OpenAI(api_key="none")).approvals[
        0
    ].args == {"id": text, "cents": 100}


@pytest.mark.parametrize("run_id", ["a\0b", "\udc80", "x" * 3000, 7], ids=["nul", "surrogate", "long", "number"])
def test_an_id_that_cannot_be_stored_is_refused_at_once(journal, start, run_id):
    with pytest.raises(ptc.JournalError, match="printable characters"):
        start(journal, run_id=run_id)


def test_steps_are_taken_only_in_order(journal, start):
    start(journal, [charge("a")], run_id="one")
    _, header, steps = journal.read("one")
    for run_id, first in (("one", len(steps)), ("one", len(steps) + 2), ("other", 2)):
        with pytest.raises(ptc.RunBusy):
            journal.append(run_id, first, steps[-1:], "running", None)
    with pytest.raises(ptc.JournalError, match="already has a run"):
        journal.append("one", 1, steps, "running", header)
    assert journal.read("one")[2] == steps
    with pytest.raises(ptc.JournalError, match="did you mean `one`"):
        journal.read("onee")


def test_listing_and_pruning(journal, start):
    start(journal, [charge("a")], run_id="paused")
    start(journal, DONE, run_id="done")
    assert [run.run_id for run in journal.runs()] == ["done", "paused"]
    assert [run.run_id for run in journal.runs(limit=1) + journal.runs(state="awaiting_approval")] == ["done", "paused"]
    assert (journal.prune(60, unfinished=True), journal.prune(0)) == (0, 1)
    with journal.lock("paused"):
        assert journal.prune(0, unfinished=True) == 0
    assert (journal.prune(0, unfinished=True), journal.runs()) == (1, [])
    assert start(journal, DONE, run_id="done").status == "completed"


def test_a_lock_keeps_out_this_process_and_others_and_dies_with_its_holder(place):
    hold = "import sys, ptc_contracts as p\nwith p.open_journal(sys.argv[1]).lock('one'): print(flush=True); input()"
    with (
        closing(ptc.open_journal(place)) as journal,
        subprocess.Popen([sys.executable, "-c", hold, place], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        holder.stdout.readline()
        with pytest.raises(ptc.RunBusy), journal.lock("one"):
            pass
        holder.kill()
        for _ in range(500):
            try:
                with journal.lock("one"), journal.lock("two"), pytest.raises(ptc.RunBusy), journal.lock("one"):
                    pass
                return
            except ptc.RunBusy:
                time.sleep(0.01)
    pytest.fail("the lock outlived its holder")


def test_many_can_create_the_tables_at_once(place, sql):
    gate = threading.Barrier(8)

    def create(_):
        gate.wait()
        ptc.open_journal(place).close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(8)))
    assert sql(place, "SELECT format FROM ptcc_format") == [(FORMAT,)]


def test_only_a_new_run_creates_a_journal(place):
    for _ in range(2):
        with pytest.raises(ptc.JournalError, match="there is no journal at"):
            ptc.resume("one", journal=place)


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        ("DELETE FROM ptcc_log", "the header is missing"),
        ("DELETE FROM ptcc_log WHERE seq = 1", "step 1 is missing"),
        ("DELETE FROM ptcc_log WHERE seq = 3", "it has 2 of 3 steps"),
        ("UPDATE ptcc_log SET body = replace(body, '100', '900') WHERE seq = 3", "step 3 does not match its checksum"),
        ("UPDATE ptcc_runs SET state = 'completed'", "marked completed and has no result"),
        ("UPDATE ptcc_runs SET state = 'odd'", "is damaged"),
        ("DELETE FROM ptcc_format", "does not state its format"),
        ("UPDATE ptcc_format SET format = 99", "has format 99.*upgrade ptc-contracts"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_not_resumed(place, start, sql, damage, error):
    paused = start(place, [charge("a")])
    sql(place, damage)
    with pytest.raises(ptc.JournalError, match=error):
        ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS)


def test_a_write_does_not_start_unless_it_is_on_record(place, start, sql):
    ran = []

    def approve(approval):
        sql(place, "ALTER TABLE ptcc_log RENAME TO away")
        return True

    with pytest.raises(ptc.JournalError):
        start(place, [charge("a")], handlers=HANDLERS | {"charge": lambda **args: ran.append(args)}, approve=approve)
    sql(place, "ALTER TABLE away RENAME TO ptcc_log")
    with closing(ptc.open_journal(place)) as journal:
        assert (ran, journal.read(journal.runs()[0].run_id)[0].state) == ([], "awaiting_approval")


def test_a_write_that_a_read_releases_is_on_record_before_it_starts(place):
    def write(id, cents, idempotency_key):
        with closing(ptc.open_journal(place)) as journal:
            return {"receipt": str(idempotency_key in repr(journal.read("one")[2]))}

    with serving([call("price", {"id": "a"}), charge("a")], DONE) as api:
        host = {"handlers": HANDLERS | {"charge": write}, "client": api.client(), "journal": place}
        ptc.run(shop(pay()), IDS, run_id="one", **host)
    assert api.requests[-1]["input"][-1]["output"] == '{"receipt":"True"}'


def test_runs_at_once_share_a_few_connections_and_leave_none(place, sql):
    count, contract = 60, shop(pay())

    def connections():
        if "://" in place:
            name = place.rpartition("%3D")[2]
            return sql(place, "SELECT count(*) FROM pg_stat_activity WHERE application_name = ?", name)[0][0]
        return sum(os.path.realpath(each) == place + "-wal" for each in os.scandir("/proc/self/fd"))

    async def main(api):
        everyone, seen = asyncio.Barrier(count), []

        async def write(id, cents):
            if await everyone.wait() == 0:
                seen.append(connections())
            return {"receipt": id}

        async with api.client(openai.AsyncOpenAI) as client:
            host = {"handlers": HANDLERS | {"charge": write}, "client": client, "journal": place}
            return await asyncio.gather(*(ptc.arun(contract, IDS, **host) for _ in range(count))), seen

    if sys.platform != "linux":
        pytest.skip("counts open files in /proc")
    with serving(*[lambda request: DONE if len(request["input"]) > 2 else [charge("a")]] * 2 * count) as api:
        results, [most] = asyncio.run(main(api))
    assert {(result.status, len(result.writes)) for result in results} == {("completed", 1)}
    assert 1 <= most <= 4
    assert any(connections() == 0 or time.sleep(0.05) for _ in range(100))
