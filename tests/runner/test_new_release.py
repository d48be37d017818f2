"""A resume under a release that would have decided otherwise. tests/journal/test_formats.py has real journals."""

import pytest

import ptc_contracts as ptc
from ptc_contracts.compiler import checks
from ptc_contracts.guard import outputs
from ptc_contracts.loop import loop
from ptc_contracts.util.diagnostics import Finding

from support import DONE, HANDLERS, IDS, call, charge, honest, outputs_in, pay, raises, serving, shop, total

TWO = total(more="handoff: [{to: pay}]") + pay("approval: args.id == 'b'")


@pytest.fixture
def new_release(monkeypatch):
    return lambda: monkeypatch.setattr(loop, "same_effects", lambda *decisions: False)


def counted(ran):
    return {
        name: lambda name=name, **args: ran.append((name, args["id"])) or HANDLERS[name](**args) for name in HANDLERS
    }


def test_the_stage_begins_again_and_all_that_was_done_stands(new_release):
    ran = []
    again = [charge("a"), call("price", {"id": "z"}), charge("b")]
    with serving(*honest(), [charge("a")], [call("price", {"id": "z"})], [charge("b")], again, DONE) as api:
        host = {"handlers": counted(ran), "client": api.client()}
        paused = ptc.run(shop(TWO), IDS, **host)
        new_release()
        done = ptc.resume(paused, approved=paused.approvals, **host)
    assert (done.status, done.stages["total"], done.usage.requests) == ("completed", paused.stages["total"], 7)
    assert ran[2:] == [("charge", "a"), ("price", "z"), ("charge", "b")]
    opening, note = api.requests[5]["input"]
    assert (opening, '"id":"a"' in note["content"]) == (api.requests[2]["input"][0], True)
    assert outputs_in(api.requests[6]) == [{"receipt": "r-a"}, {"cents": 100}, {"receipt": "r-b"}]


def test_an_approval_holds_only_for_its_own_arguments(new_release):
    with serving([charge("b", 100)], [charge("b", 101)]) as api:
        host = {"handlers": HANDLERS, "client": api.client()}
        paused = ptc.run(shop(pay("")), IDS, **host)
        new_release()
        again = ptc.resume(paused, approved=paused.approvals, **host)
    assert ([each.args["cents"] for each in again.approvals], again.writes) == ([101], [])


@pytest.mark.parametrize(("resolution", "runs"), [("done", 0), ("retry", 1)])
def test_an_unknown_outcome_stays_unknown_until_it_is_resolved(new_release, resolution, runs):
    ran = []
    with serving([charge("a")], [charge("a")], DONE) as api:
        stopped = ptc.run(shop(pay()), IDS, handlers=HANDLERS | {"charge": raises(OSError())}, client=api.client())
        new_release()
        host = {"handlers": counted(ran), "client": api.client()}
        assert (ptc.resume(stopped, **host).writes, len(api.requests)) == (stopped.writes, 1)
        done = ptc.resume(stopped, resolved={stopped.writes[0].id: resolution}, **host)
    assert (done.status, len(ran), [(each.id, each.outcome) for each in done.writes]) == (
        "completed", runs, [(stopped.writes[0].id, "done")],
    )  # fmt: skip


def test_spending_stands(new_release):
    with serving([call("price", {"id": "a"})], [charge("b")], [charge("b")]) as api:
        host = {"handlers": HANDLERS, "client": api.client()}
        paused = ptc.run(shop(pay("", more="budget: {requests: 3}")), IDS, **host)
        new_release()
        ended = ptc.resume(paused, approved=paused.approvals, **host)
    assert (ended.status, ended.violations[-1].code) == ("rejected", "budget-exceeded")


def test_a_new_diagnostic_or_a_stricter_rule_for_a_passed_stage_changes_nothing(monkeypatch):
    with serving(*honest(), [charge("b")], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client()}
        paused = ptc.run(shop(TWO), IDS, **host)
        monkeypatch.setattr(checks, "CHECKS", [lambda contract: [Finding("invalid-value", "no longer allowed", ())]])
        monkeypatch.setattr(outputs, "judge_program", raises(AssertionError("a passed stage was judged again")))
        done = ptc.resume(paused, approved=paused.approvals, **host)
    assert (done.status, len(outputs_in(api.requests[-1]))) == ("completed", 1)


@pytest.mark.parametrize(("answer", "next_run"), [(None, "duplicate-call"), ("denied", "awaiting_approval")])
def test_a_key_across_runs_stays_held_and_remembers_a_denial(new_release, answer, next_run):
    guarded = shop(pay("approval: args.cents > 50, once_per: {key: args.id, across: runs}"))
    with serving([charge("a")], [charge("b", 99)], [charge("a", 5)], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client(), "journal": ptc.MemoryJournal()}
        paused = ptc.run(guarded, IDS, **host)
        new_release()
        ptc.resume(paused, **({answer: paused.approvals} if answer else {}), **host)
        other = ptc.run(guarded, IDS, **host)
    assert (other.writes, other.violations[0].code if other.violations else other.status) == ([], next_run)
