"""What a Temporal client reads from the journal and writes to it. No Temporal server is needed."""

from contextlib import closing

import pytest
from journal.test_across_runs import Desk, failing
from journal.test_formats import STORED, Cut

import ptc_contracts as ptc
from ptc_contracts.loop.loop import resolved

records = pytest.importorskip("ptc_contracts.integrations.temporal.records")


@pytest.mark.parametrize("name", STORED)
def test_a_client_sees_where_a_released_run_has_stopped(name, tmp_path):
    for length, commit in enumerate(STORED[name]["commits"], 1):
        if commit["state"] in ("awaiting_approval", "stopped"):
            cut = Cut(name, length)
            with closing(ptc.open_journal(cut.store(tmp_path / f"{length}.db"))) as journal:
                state, result = records.look(journal, name)
            assert (state, result.approvals) == (cut.state, cut.approvals(None) if state != "stopped" else [])


def test_a_client_that_resolves_a_write_leaves_the_next_to_a_worker():
    desk = Desk(ptc.MemoryJournal())
    stopped = desk.run(orders="AB", handler=failing(OSError()))
    write = stopped.writes[0].id
    records.resolve(desk.journal, stopped.run_id, {write: resolved(write, ("done", {}), "ada")})
    assert (desk.resume(stopped, "AB").status, desk.paid) == ("completed", [("t", "B", 10)])
