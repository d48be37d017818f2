import os
import random
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import ptc_contracts as ptc
from ptc_contracts.journal.sqlite import SqliteJournal

from support import DONE, HANDLERS, IDS, call, charge, honest, pay, serving, shop, total


def test_only_the_owner_can_read_it_and_it_holds_no_secret(tmp_path, monkeypatch, start):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    modes = set()

    def price(id):
        modes.update(file.stat().st_mode & 0o077 for file in tmp_path.iterdir())
        if id == "a":
            return {"cents": 1, "password": "undeclared"}
        raise ValueError("refused test-key-12345 from-the-environment https://me:in-a-url@host?api_key=in-a-query")

    start(tmp_path / "runs.db", [call("price", {"id": id}) for id in "ab"], DONE, handlers=HANDLERS | {"price": price})
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"ValueError: refused" in stored
    assert [
        s for s in (b"test-key", b"from-the-environment", b"in-a-url", b"in-a-query", b"undeclared") if s in stored
    ] == []
    assert os.name != "posix" or modes == {0}


def test_what_is_no_journal_is_left_as_it_is(tmp_path, start, sql):
    (tmp_path / "notes").write_text("my notes " * 100)
    sql(tmp_path / "theirs.db", "CREATE TABLE runs (id)")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for name, error in (("notes", "not a database"), ("theirs.db", "another program's"), (".", "not a file")):
        with pytest.raises(ptc.JournalError, match=error):
            start(tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_pruning_leaves_no_trace_in_the_file(tmp_path, start):
    path = tmp_path / "a b?c#d%20.db"
    start(path, DONE, input={"ids": ["confidential"]})
    assert b"confidential" in path.read_bytes()
    with closing(ptc.open_journal(path)) as journal:
        journal.prune(0)
    assert [b"confidential" in file.read_bytes() for file in tmp_path.iterdir()] == [False]


def test_only_commits_within_a_stage_of_reads_go_unflushed(tmp_path):
    commits = []

    class Watched(SqliteJournal):
        def append(self, run_id, first, steps, *rest):
            super().append(run_id, first, steps, *rest)
            commits.append((type(steps[-1].event).__name__, self._db.execute("PRAGMA synchronous").fetchone() == (2,)))

    with serving(*honest(), [charge("a")], DONE) as api, closing(Watched(tmp_path / "runs.db")) as journal:
        contract = shop(total(more="handoff: [{to: pay}]") + pay())
        assert ptc.run(contract, IDS, handlers=HANDLERS, client=api.client(), journal=journal).status == "completed"
    assert commits[:2] == [("StageEntered", True), ("ModelResponded", False)]
    assert commits[-4:] == [
        (kind, True) for kind in ("StageEntered", "ModelResponded", "CallReturned", "ModelResponded")
    ]


def test_commits_reach_the_disk_itself_on_macos(tmp_path):
    with closing(SqliteJournal(tmp_path / "runs.db")) as journal:
        assert journal._rows("PRAGMA fullfsync") == [(1,)]


def test_a_damaged_file_is_read_rightly_or_refused(tmp_path, start):
    path, chance = tmp_path / "runs.db", random.Random(1)
    start(path, [charge("a")], run_id="one")
    with closing(ptc.open_journal(path)) as journal:
        expected = journal.read("one")[1:]
    whole, refused = path.read_bytes(), 0
    used = [at for at, byte in enumerate(whole) if byte]
    cuts = [whole[:length] for length in range(0, len(whole), 2000)]
    flips = [whole[:at] + bytes([chance.randrange(256)]) + whole[at + 1 :] for at in chance.sample(used, 200)]
    for damaged in cuts + flips:
        path.write_bytes(damaged)
        try:
            with closing(ptc.open_journal(path, create=False)) as journal:
                journal.runs()
                assert journal.read("one")[1:] == expected
        except ptc.JournalError:
            refused += 1
    assert refused > 100


def test_a_full_disk_stops_the_run_before_its_write_and_loses_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    ran, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def approve(approval):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        return True

    with serving([charge("a")], DONE) as api:
        handlers = HANDLERS | {"charge": lambda id, cents: ran.append(id) or {"receipt": ""}}
        host = {"handlers": handlers, "client": api.client(), "journal": tmp_path / "runs.db"}
        try:
            with pytest.raises(ptc.JournalError, match="cannot use the journal"):
                ptc.run(shop(pay("")), IDS, run_id="one", approve=approve, **host)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert ran == []
        assert (ptc.resume("one", approve=lambda _: True, **host).status, ran) == ("completed", ["a"])


@contextmanager
def read_only(folder):
    """Modes do not bind root, so root becomes somebody else."""
    for each in (*folder.iterdir(), folder):
        each.chmod(0o555)
    user = os.getuid()
    os.setresuid(*(user or 65534,) * 2, user)
    try:
        yield
    finally:
        os.setresuid(user, user, user)


def test_a_journal_in_a_read_only_folder_can_be_read_but_not_run(start):
    if not hasattr(os, "setresuid"):
        pytest.skip("needs setresuid")
    with tempfile.TemporaryDirectory() as name:
        paused = start(Path(name, "runs.db"), [charge("a")])
        with read_only(Path(name)):
            with closing(ptc.open_journal(Path(name, "runs.db"))) as journal:
                assert journal.read(paused.run_id)[0].state == "awaiting_approval"
            with pytest.raises(ptc.JournalError, match="Permission denied"):
                ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS)
            with pytest.raises(ptc.JournalError, match="Permission denied"):
                ptc.open_journal(Path(name, "new.db"))
