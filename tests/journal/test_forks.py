"""A process forks while it is using a journal, as gunicorn, Celery and `multiprocessing` do."""

import os
import subprocess
import sys
import textwrap
import time
from contextlib import closing

import pytest

import ptc_contracts as ptc

from support import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
PRELUDE = """
import os, signal, sys, threading
import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator
from support import HANDLERS, IDS, pay, shop

place, contract = sys.argv[1], shop(pay())

def run(journal, run_id, charge=HANDLERS["charge"]):
    client = Simulator([Call("charge", {"id": "a", "cents": 1}), Say("Done.")]).client()
    host = {"handlers": HANDLERS | {"charge": charge}, "client": client, "journal": journal}
    assert ptc.run(contract, IDS, run_id=run_id, **host).status == "completed"

def forked(work):
    if pid := os.fork():
        return pid
    signal.alarm(60)
    try:
        work()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)

def join(pid):
    assert os.waitpid(pid, 0)[1] == 0
"""


def command(script, place):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}
    return {"args": [sys.executable, "-c", PRELUDE + textwrap.dedent(script), place], "env": env, "text": True}


def states_after(script, place):
    done = subprocess.run(**command(script, place), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    with closing(ptc.open_journal(place)) as journal:
        return {run.run_id: journal.read(run.run_id)[0].state for run in journal.runs()}


@pytest.mark.parametrize("childs_journal", ["place", "journal"])
def test_a_childs_commits_stand_after_its_parent_has_closed_the_journal(place, childs_journal):
    script = f"""
    journal = ptc.open_journal(place)
    run(journal, "parent")
    (began, begin), (closed, close) = os.pipe(), os.pipe()

    def charge(id, cents):
        os.write(begin, b".")
        os.read(closed, 1)
        return {{"receipt": id}}

    child = forked(lambda: run({childs_journal}, "child", charge))
    os.read(began, 1)
    journal.close()
    os.write(close, b".")
    join(child)
    """
    assert states_after(script, place) == {"parent": "completed", "child": "completed"}


def test_a_fork_may_come_at_any_point_of_other_threads_runs(place):
    script = """
    run(place, "first")  # A fork during an import is Python's own hazard.
    stop = threading.Event()

    def keep_running(name):
        for number in range(1000):
            if not stop.is_set():
                run(place, f"{name}{number}")

    threads = [threading.Thread(target=keep_running, args=[name]) for name in "ab"]
    [each.start() for each in threads]
    try:
        for number in range(8):
            join(forked(lambda: run(place, f"child{number}")))
    finally:
        stop.set()
        [each.join() for each in threads]
    """
    states = states_after(script, place)
    assert set(states.values()) == {"completed"}
    assert sum(name.startswith("child") for name in states) == 8


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_handler_may_fork_a_child_that_makes_a_run(place, kind):
    script = f"""
    def child():
        try:
            ptc.resume("parent", journal=place)
        except ptc.RunBusy:
            run(place, "child")

    {kind} charge(id, cents):
        join(forked(child))
        return {{"receipt": id}}

    run(place, "parent", charge)
    """
    assert states_after(script, place) == {"parent": "completed", "child": "completed"}


def test_a_child_keeps_no_lock_of_its_dead_parent_alive(place):
    script = """
    with ptc.open_journal(place).lock("one"):
        forked(lambda: (print(flush=True), sys.stdin.read()))
        os._exit(0)
    """
    with subprocess.Popen(**command(script, place), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.wait()
        with closing(ptc.open_journal(place)) as journal:
            for _ in range(500):
                try:
                    with journal.lock("one"):
                        return
                except ptc.RunBusy:
                    time.sleep(0.01)
    pytest.fail("the lock outlived its holder")


def test_a_fork_that_skips_pythons_hooks_is_refused_the_open_sqlite_file(tmp_path, monkeypatch):
    with closing(ptc.open_journal(tmp_path / "runs.db")) as journal, monkeypatch.context() as child:
        child.setattr(os, "getpid", lambda: -1)
        for use in (journal.runs, lambda: ptc.open_journal(tmp_path / "runs.db")):
            with pytest.raises(ptc.JournalError, match="open it after the fork"):
                use()
