"""Records the runs of `runs.py` with the installed release: `PYTHONPATH=tests python -m journal.formats.record`.

Run it once for each release. A release's fixture is never made again, since it stands for its users' journals.
Each line holds one whole run: its header's row, and for each commit the row, the run's state and the shop's writes.
"""

import json
import lzma
import os
import signal
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import wraps
from pathlib import Path

from journal.formats.runs import RUNS
from journal.formats.shop import TOOLS, Shop, as_written, next_turn

import ptc_contracts as ptc
from ptc_contracts.journal.sqlite import SqliteJournal

from support import IDS, serving


class ObservedJournal(SqliteJournal):
    def __init__(self, shop):
        super().__init__("runs.db")
        self.shop, self.commits = shop, []

    def append(self, run_id, first, steps, state, *rest):
        super().append(run_id, first, steps, state, *rest)
        self.commits.append({"state": state, "written": list(self.shop.written)})


def with_fault(function, fault):
    faults = [fault]

    @wraps(function)
    def faulty(*args, **named):
        return faults.pop()(lambda: function(*args, **named)) if faults else function(*args, **named)

    return faulty


def answers_to(result, run, shop):
    """What a person would say to a run that has stopped. Approvals are answered one at a time."""
    answers = {"approved": [], "denied": [], "resolved": {}, "by": "ada"}
    for approval in result.approvals[:1]:
        answers["denied" if as_written(approval.tool, approval.args) in run.denied else "approved"].append(approval)
    for write in result.writes:
        if write.outcome == "unknown":
            answers["resolved"][write.id] = "done" if as_written(write.tool, write.args) in shop.written else "retry"
    return answers


def play(name, run, shop, journal):
    turns = iter(run.turns)

    def model(request):
        turn = next(turns, None)
        return turn(shop, request) if callable(turn) else turn or next_turn(run.jobs, shop, request)

    hooks = shop.handlers() | {"authorize": lambda call: True}
    hooks |= {name: with_fault(hooks[name], fault) for name, fault in run.faults.items()}
    Path("stage.yaml").write_text(TOOLS + run.stages)
    Path("pin.js").write_text(run.pin)
    contract = ptc.Contract(ptc.load("stage.yaml").checked)  # Without its path.
    with serving(*[model] * 50) as api:
        host = {"authorize": hooks.pop("authorize"), "handlers": hooks, "client": api.client(), "journal": journal}
        result = None
        with suppress(KeyboardInterrupt):
            result = ptc.run(contract, IDS, run_id=name, **host)
        while result is None or result.resumable:
            result = ptc.resume(name, **(answers_to(result, run, shop) if result else {}), **host)
    print(name, result.status, [each.code for each in result.violations], shop.written)


def record(name, run):
    shop = Shop()
    with closing(ObservedJournal(shop)) as journal:
        play(name, run, shop, journal)
    with closing(sqlite3.connect("runs.db")) as db:
        header, *rows = db.execute("SELECT seq, crc, body FROM ptcc_log WHERE run_id = ? ORDER BY seq", [name])
    commits = [commit | {"row": row} for commit, row in zip(journal.commits, rows, strict=True)]
    return json.dumps({"name": name, "header": header, "commits": commits}) + "\n"


if __name__ == "__main__":
    fixture = Path(__file__).resolve().with_name(f"{ptc.__version__}.jsonl.xz")
    if fixture.exists():
        raise SystemExit(f"{fixture.name} exists, and a release's fixture is never made again")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        fixture.write_bytes(lzma.compress("".join(record(name, run) for name, run in RUNS.items()).encode()))
