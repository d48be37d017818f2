"""A `guard.json` that an earlier release wrote still loads and runs. The files in formats/ must never be edited."""

from pathlib import Path

import ptc_contracts as ptc

from support import Played, call, message, outputs_in

FORMAT_1 = Path(__file__).with_name("formats") / "guard-1.json"


def test_format_1_runs():
    handlers = {"count": lambda sku: {"units": 7}, "label": lambda: {"text": "bolt", "cost": 3}}
    turns = [[call("count", {"sku": "bolt"}), call("label", {})], [message("bolt has 7 units.")]]
    played = Played(ptc.load(FORMAT_1), turns, handlers, {"sku": "bolt"})
    assert played.result.answer == "bolt has 7 units."
    assert "cost" not in str(outputs_in(played.requests[-1]))


def test_a_tolerance_in_format_1_counts_as_written_out():
    uses = ptc.load(FORMAT_1).checked.plan.stages["tell"].tools
    assert (uses["count"].tolerate_is_explicit, uses["label"].tolerate_is_explicit) == (True, False)
