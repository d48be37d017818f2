import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import ptc_contracts as ptc
from ptc_contracts.journal import postgres as module
from ptc_contracts.journal.session import PostgresSession

from support import DONE, HANDLERS, IDS, call, charge, codes, pay, serving, shared, shop


@pytest.fixture
def disconnect(postgres, sql):
    """Ends the connections of this test's journals, and waits until the server has freed their locks."""
    query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = ?"
    return lambda: sql(postgres, query, postgres.rpartition("%3D")[2])


@pytest.fixture
def shopping(postgres):
    """Runs and resumes two writes that need no approval. Each use has its own connections, as another host would."""

    class Shopping:
        def __init__(self):
            self.ran, self.during_write = [], lambda: None

        def write(self, id, cents):
            self.ran.append(id)
            self.during_write()
            return {"receipt": id}

        def go(self, act, *arguments, **options):
            with closing(ptc.open_journal(postgres)) as journal:
                handlers = HANDLERS | {"charge": self.write}
                return act(*arguments, handlers=handlers, client=api.client(), journal=journal, **options)

        def run(self):
            return self.go(ptc.run, shop(pay()), IDS, run_id="one")

        def resume(self):
            return self.go(ptc.resume, "one")

    with serving([charge("a"), charge("b")], DONE) as api:
        yield Shopping()


def test_a_run_outlives_a_lost_connection(shopping, disconnect):
    shopping.during_write = disconnect
    result = shopping.run()
    assert (result.status, result.violations, shopping.ran) == ("completed", [], ["a", "b"])


def test_a_driver_whose_run_was_taken_over_starts_no_further_write(shopping, disconnect):
    def lose_the_run():
        disconnect()
        assert codes(shopping.resume()) == ["write-outcome-unknown"]

    shopping.during_write = lose_the_run
    with pytest.raises(ptc.RunBusy):
        shopping.run()
    assert (shopping.ran, codes(shopping.resume())) == (["a"], ["write-outcome-unknown"])


def test_a_driver_that_cannot_get_its_lock_back_starts_no_further_write(shopping, disconnect, postgres, monkeypatch):
    monkeypatch.setattr(module, "PATIENCE", 0.2)
    with closing(ptc.open_journal(postgres)) as rival:
        lock = rival.lock("one")
        shopping.during_write = lambda: (disconnect(), lock.__enter__())
        with pytest.raises(ptc.JournalError, match="and with it the run's lock"):
            shopping.run()
        lock.__exit__(None, None, None)
    assert shopping.ran == ["a"]


@pytest.fixture
def during_commit(monkeypatch, disconnect):
    """Loses the connection in one commit, before or after the server has made it."""
    import psycopg

    def arrange(number, *, made, meanwhile=lambda: None):
        execute, commits = psycopg.Connection.execute, iter(range(1, 100))

        def cut(db, query, *rest):
            if query == "COMMIT" and next(commits) == number:
                if made:
                    execute(db, query)
                disconnect()
                meanwhile()
            return execute(db, query, *rest)

        monkeypatch.setattr(psycopg.Connection, "execute", cut)

    return arrange


@pytest.mark.parametrize("made", [False, True])
@pytest.mark.parametrize("number", range(2, 7))
def test_a_commit_in_doubt_is_made_once(shopping, during_commit, number, made):
    during_commit(number, made=made)
    result = shopping.run()
    assert (result.status, result.violations, shopping.ran) == ("completed", [], ["a", "b"])
    assert shopping.resume() == result


def test_a_commit_in_doubt_that_another_host_has_built_on_starts_no_write(shopping, during_commit):
    during_commit(3, made=True, meanwhile=shopping.resume)
    with pytest.raises(ptc.RunBusy):
        shopping.run()
    assert (shopping.ran, codes(shopping.resume())) == ([], ["write-outcome-unknown"])


def test_other_tables_are_left_alone_and_each_schema_is_a_journal_of_its_own(postgres, sql, start):
    name = postgres.rpartition("%3D")[2]
    sql(postgres, f"CREATE TABLE runs AS SELECT 1 AS theirs; CREATE SCHEMA {name}_2")
    try:
        with closing(ptc.open_journal(f"{postgres}_2")) as other, other.lock("one"):
            assert (start(postgres, DONE, run_id="one").status, other.runs()) == ("completed", [])
    finally:
        sql(postgres, f"DROP SCHEMA {name}_2 CASCADE")
    assert sql(postgres, "SELECT * FROM runs") == [(1,)]


def test_a_table_of_the_same_name_is_not_taken_over(postgres, sql):
    sql(postgres, "CREATE TABLE ptcc_log (theirs TEXT)")
    with pytest.raises(ptc.JournalError, match='"ptcc_log" already exists'):
        ptc.open_journal(postgres)
    assert sql(postgres, "SELECT to_regclass('ptcc_format')") == [(None,)]


def test_a_database_that_cannot_hold_all_text_is_refused(postgres):
    import psycopg

    name = postgres.rpartition("%3D")[2]
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
        try:
            with pytest.raises(ptc.JournalError, match="use a UTF8 database"):
                ptc.open_journal(f"{postgres}&dbname={name}")
        finally:
            db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_commits_are_durable_whatever_the_servers_default(postgres):
    with closing(PostgresSession({"conninfo": f"{postgres}%20-csynchronous_commit%3Doff"})) as session, session.using():
        assert session.execute("SHOW synchronous_commit", ()).fetchall() == [("on",)]


def test_a_host_whose_clock_is_wrong_spoils_neither_the_budget_nor_pruning(postgres, start, monkeypatch):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 86400)
    paused = start(postgres, [charge("a")])
    monkeypatch.setattr(time, "time", lambda: now() + 86400)
    with closing(ptc.open_journal(postgres)) as journal:
        assert journal.prune(3600, unfinished=True) == 0
    with serving(DONE) as api:
        done = ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS, client=api.client())
    assert done.status == "completed"
    assert 0 <= done.usage.latency < 60


def test_a_forked_child_leaves_its_parents_connection_alone(postgres):
    script = """
import os, sys, ptc_contracts as ptc
journal = ptc.open_journal(sys.argv[1])
with journal.lock("one"):
    if not os.fork():
        journal.runs(), journal.close(), os._exit(0)
    assert os.wait()[1] == 0
    with ptc.open_journal(sys.argv[1]).lock("one"):
        pass
"""
    done = subprocess.run([sys.executable, "-c", script, postgres], capture_output=True, text=True)
    assert "RunBusy" in done.stderr.splitlines()[-1]


def test_no_error_and_no_row_holds_the_password(postgres, sql, start):
    password, said = urlsplit(postgres).password, []

    def price(id):
        raise OSError(f"cannot reach {postgres}")

    start(postgres, [call("price", {"id": "a"})], DONE, handlers=HANDLERS | {"price": price})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"{postgres}&port={unused.getsockname()[1]}"
        for url in (postgres, postgres.replace(password, f"{password}x"), f"{postgres}&dbname=absent", closed):
            with pytest.raises(ptc.JournalError, match="the journal postgresql://ptcc@") as caught:
                ptc.resume("absent", journal=url)
            said.append(str(caught.value))
    assert "password authentication failed" in said[1]
    assert password not in repr([said, sql(postgres, "SELECT * FROM ptcc_log")])


def test_the_acceptance_cases(postgres, sql):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "ACCEPTANCE_JOURNAL": postgres}
    command = [sys.executable, "-B", shared("acceptance/cases.py")]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert sql(postgres, "SELECT count(*) FROM ptcc_runs")[0][0] > 20
