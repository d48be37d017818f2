"""Journals that earlier releases wrote. If a change fails here, it would strand users' paused runs."""

from pathlib import Path

import pytest

import ptc_contracts as ptc
from ptc_contracts.cli import main
from ptc_contracts.journal.base import FORMAT

from support import HANDLERS, message, serving


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_stored_journal_is_shown_and_resumed(place, sql, format, capsys):
    for statement in (Path(__file__).parent / f"formats/{format}.sql").read_text(encoding="utf-8").splitlines():
        sql(place, statement)
    ran = []
    handlers = HANDLERS | {"charge": lambda id, cents, call: ran.append((call.run_id, id)) or {"receipt": id}}
    for run_id in ("completed", "repaired", "pinned", "unknown"):
        assert main(["show", run_id, "--journal", place]) == 0
        assert "rules held: covered, adds_up" in capsys.readouterr().out
        with serving([message("Done.")]) as api:
            host = {"handlers": handlers, "client": api.client(), "journal": place}
            found = ptc.resume(run_id, **host)
            resolved = {write.id: "done" for write in found.writes if write.outcome == "unknown"}
            done = ptc.resume(run_id, approved=found.approvals, resolved=resolved, **host)
        assert (done.status, done.output, done.answer) == ("completed", {"cents": 200}, "Done.")
    assert sorted(ran) == [("pinned", "b"), ("repaired", "b")]
