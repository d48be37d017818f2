import os
import sqlite3
import time
from contextlib import closing

import pytest

import ptc_contracts as ptc

from support import HANDLERS, IDS, call, charge, message, pay, serving, shop


def start(path, turns, handlers=HANDLERS, **options):
    with serving(*turns) as api:
        return ptc.run(shop(pay("")), IDS, handlers=handlers, client=api.client(), journal=path, **options)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def test_only_the_owner_can_read_it_and_it_holds_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    modes = set()

    def price(id):
        modes.update(file.stat().st_mode & 0o077 for file in tmp_path.iterdir())
        if id == "a":
            return {"cents": 1, "password": "undeclared"}
        raise ValueError("refused test-key-12345 from-the-environment https://me:in-a-url@host?api_key=in-a-query")

    start(
        tmp_path / "runs.db",
        [[call("price", {"id": id}) for id in "ab"], [message("Done.")]],
        HANDLERS | {"price": price},
    )
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"ValueError: refused" in stored
    assert [
        s for s in (b"test-key", b"from-the-environment", b"in-a-url", b"in-a-query", b"undeclared") if s in stored
    ] == []
    assert os.name != "posix" or modes == {0}


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        ("DELETE FROM steps WHERE seq = 2", "step 2 is missing"),
        ("DELETE FROM steps WHERE seq = 3", "last step is missing"),
        ("UPDATE steps SET step = '{' WHERE seq = 3", "is damaged"),
        ("""UPDATE runs SET header = replace(header, '"always"', '"never"')""", "no longer leads to the decisions"),
        ("PRAGMA user_version = 99", "upgrade ptc-contracts"),
        ("PRAGMA application_id = 1", "another program's database"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_not_resumed(tmp_path, damage, error):
    paused = start(tmp_path / "runs.db", [[charge("a")]])
    sql(tmp_path / "runs.db", damage)
    with pytest.raises(ptc.JournalError, match=error):
        ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS)


def test_a_file_that_is_no_journal_is_left_as_it_is(tmp_path):
    (tmp_path / "notes").write_text("my notes " * 100)
    with pytest.raises(ptc.JournalError, match="not a database"):
        start(tmp_path / "notes", [])
    assert (tmp_path / "notes").read_text() == "my notes " * 100


def test_a_write_does_not_start_unless_it_is_on_record(tmp_path):
    ran = []

    def approve(approval):
        sql(
            tmp_path / "runs.db",
            "CREATE TRIGGER full BEFORE INSERT ON steps BEGIN SELECT abs(-9223372036854775807 - 1); END",
        )
        return True

    with pytest.raises(ptc.JournalError, match="cannot use"):
        start(
            tmp_path / "runs.db",
            [[charge("a")]],
            HANDLERS | {"charge": lambda **args: ran.append(args)},
            approve=approve,
        )
    assert ran == []


def test_pruning_keeps_what_can_still_be_resumed(tmp_path):
    with closing(ptc.open_journal(tmp_path / "runs.db")) as journal:
        paused, done = start(journal, [[charge("a")]]), start(journal, [[message("Done.")]])
        assert journal.prune(time.time() - 60) == []
        assert journal.prune(time.time() + 60) == [done.run_id]
        assert journal.prune(time.time() + 60, unfinished=True) == [paused.run_id]
    assert sql(tmp_path / "runs.db", "SELECT * FROM steps") == []
