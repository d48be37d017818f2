"""Journals of an earlier format, and of a later one."""

import os
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from journal.test_sqlite import read_only

import ptc_contracts as ptc
from ptc_contracts.cli import main
from ptc_contracts.journal.base import FORMAT

from support import DONE, HANDLERS, ROOT, charge, serving


def finish_the_paused_run(place):
    with serving(DONE) as api:
        return ptc.resume("repaired", journal=place, handlers=HANDLERS, client=api.client(), approve=lambda _: True)


def test_reading_leaves_the_format_and_writing_raises_it_without_changing_a_row(place, load_format_1, sql, start):
    load_format_1(place)
    rows = sql(place, "SELECT * FROM ptcc_log")
    assert main(["show", "--journal", place]) == main(["show", "pinned", "--journal", place]) == 0
    assert ptc.resume("completed", journal=place).status == "completed"
    assert sql(place, "SELECT format FROM ptcc_format") == [(1,)]
    start(place, DONE, run_id="new")
    assert sql(place, "SELECT format FROM ptcc_format") == [(FORMAT,)]
    assert set(rows) < set(sql(place, "SELECT * FROM ptcc_log"))
    with closing(ptc.open_journal(place)) as journal:
        headers = [journal.read(run_id)[1] for run_id in ("pinned", "new")]
        assert [(each.format, each.provider) for each in headers] == [(1, "openai"), (FORMAT, "openai")]
        assert journal.prune(0) >= 1
        assert journal.claim_key("k", "new", "a", None).taken_by is None
    assert finish_the_paused_run(place).status == "completed"


def test_a_read_only_journal_of_format_1_is_shown(load_format_1, capsys):
    if not hasattr(os, "setresuid"):
        pytest.skip("needs setresuid")
    with tempfile.TemporaryDirectory() as folder:
        command = ["show", "completed", "--journal", str(Path(folder, "runs.db"))]
        load_format_1(command[-1])
        assert main(command) == 0
        shown = capsys.readouterr().out
        with read_only(Path(folder)):
            assert (main(command), capsys.readouterr().out) == (0, shown)


def test_a_role_that_may_not_create_tables_resumes_its_runs(postgres, load_format_1, sql):
    name = postgres.rpartition("%3D")[2]
    load_format_1(postgres)
    sql(postgres, f"CREATE ROLE {name}; GRANT USAGE ON SCHEMA {name} TO {name}")
    try:
        sql(postgres, f"GRANT SELECT, INSERT, UPDATE ON ptcc_format, ptcc_runs, ptcc_log TO {name}")
        restricted = f"{postgres}%20-crole%3D{name}"
        assert finish_the_paused_run(restricted).status == "completed"
        with (
            closing(ptc.open_journal(restricted)) as journal,
            pytest.raises(ptc.JournalError, match="permission denied"),
        ):
            journal.claim_key("k", "one", "a", None)
        advice = (
            (ROOT / "docs/guides/resume-runs.md").read_text(encoding="utf-8").partition("```sql")[2].partition("```")[0]
        )
        sql(postgres, advice.replace("your_role", name))
        with closing(ptc.open_journal(restricted)) as journal:
            assert [journal.claim_key("k", run, run, None).taken_by for run in ("one", "two")] == [None, "one"]
    finally:
        sql(postgres, f"DROP OWNED BY {name}; DROP ROLE {name}")


def test_the_table_of_keys_goes_beside_the_others(postgres, load_format_1, sql):
    name = postgres.rpartition("%3D")[2]
    load_format_1(postgres)
    sql(postgres, f"CREATE SCHEMA {name}_first")
    try:
        with closing(ptc.open_journal(f"{postgres}_first,{name}")) as journal:
            journal.claim_key("k", "one", "a", None)
        assert sql(postgres, "SELECT run_id FROM ptcc_keys") == [("one",)]
    finally:
        sql(postgres, f"DROP SCHEMA {name}_first CASCADE")


@pytest.mark.parametrize(
    ("seq", "known", "newer"),
    [
        (0, f'{{"format":{FORMAT}', '{"format":98'),
        (0, '"effect":"write"', '"effect":"write","undo":"refund"'),
        (0, '"mode":"direct"', '"mode":"parallel"'),
        (1, '"StageEntered"', '"StageForked"'),
        (3, '"type":"Call"', '"type":"Handover"'),
        (3, '"Pause"', '"Escalate"'),
    ],
)
def test_a_row_that_a_newer_release_wrote_says_upgrade(place, start, sql, seq, known, newer, capsys):
    paused = start(place, [charge("a")])
    [(body,)] = sql(place, "SELECT body FROM ptcc_log WHERE seq = ?", seq)
    body = body.replace(known, newer)
    sql(place, "UPDATE ptcc_log SET body = ?, crc = ? WHERE seq = ?", body, zlib.crc32(body.encode()), seq)
    with pytest.raises(ptc.JournalError, match="upgrade ptc-contracts"):
        ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS)
    assert main(["show", paused.run_id, "--journal", place]) != 0
    said = capsys.readouterr().err
    assert ("upgrade ptc-contracts" in said, "damaged" in said) == (True, False)


def test_an_open_journal_that_a_newer_release_takes_over_says_upgrade(place, start, sql):
    with closing(ptc.open_journal(place)) as journal:
        start(journal, [charge("a")], run_id="one")
        sql(place, "UPDATE ptcc_format SET format = 99")
        sql(place, "UPDATE ptcc_runs SET state = 'escalated'")
        for use in (journal.runs, lambda: journal.read("one")):
            with pytest.raises(ptc.JournalError, match=r"has format 99.*upgrade ptc-contracts"):
                use()
