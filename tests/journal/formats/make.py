"""Writes the fixture for the current journal format: `PYTHONPATH=tests python tests/journal/formats/make.py`.

Run it once for each new format. A released format's fixture is never made again: it stands for users' journals.
The model is scripted, and the pinned program is model-written.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import ptc_contracts as ptc
from ptc_contracts.journal.base import FORMAT

from support import HANDLERS, IDS, SHOP, charge, emitted, honest, lookups, message, pay, raises, serving, total

PIN = """const { input } = await tools.stage_input({});
const found = await Promise.all(input.ids.map((id) => tools.price({ id })));
text(JSON.stringify({ cents: found.reduce((sum, each) => sum + each.cents, 0) }));"""
LIE = [lookups("a", "b", by="p0"), [emitted({"cents": 1}, "p0"), message("1 cent.")]]


def flaky(id, call):
    if call.attempt == 1:
        raise ptc.TransientError
    return {"cents": 100}


def record(folder, run_id, turns, handlers=HANDLERS, more="", **options):
    stages = total(more=f"handoff: [{{to: pay}}]\n    {more}") + pay("approval: args.id == 'b'")
    text = "ptc: 1\nname: shop\nmodel: gpt-5.6-terra" + SHOP.format(stages=stages, price="", charge="")
    (folder / "stage.yaml").write_text(text)
    contract = ptc.Contract(ptc.load(folder / "stage.yaml").checked)  # Without its path.
    with serving(*turns) as api:
        host = {"handlers": handlers, "client": api.client(), "journal": folder / "runs.db"}
        print(run_id, ptc.run(contract, IDS, run_id=run_id, **host, **options).status)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "total.js").write_text(PIN)
    record(folder, "completed", [*honest(), [charge("b")], [message("Done.")]], approve=lambda _: True)
    record(folder, "repaired", [*LIE, *honest(), [charge("a"), charge("b")]], HANDLERS | {"price": flaky})
    record(folder, "pinned", [[charge("b")]], more="program: total.js")
    record(folder, "unknown", [*honest(), [charge("a")]], HANDLERS | {"charge": raises(OSError())})
    with closing(sqlite3.connect(folder / "runs.db")) as db:
        # The log refers to the runs, so they come first; then PostgreSQL can load it too.
        lines = sorted((each for each in db.iterdump() if "ptcc_" in each), key=lambda each: "ptcc_log" in each[:30])
    Path(__file__).with_name(f"{FORMAT}.sql").write_text("\n".join(lines) + "\n", encoding="utf-8")
