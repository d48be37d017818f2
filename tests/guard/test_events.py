"""The guard in its own events, with no provider, loop or journal."""

import pytest

import ptc_contracts as ptc
from ptc_contracts import events as e
from ptc_contracts.guard.machine import Guard
from ptc_contracts.guard.phases import TRANSITIONS, Phase

from support import IDS, pay, shop, total


def entered(contract, route="model"):
    guard = Guard(contract.checked)
    assert guard.step(e.RunStarted("run", IDS, {})) == []
    return guard, guard.step(e.StageEntered(guard.next_stage, route))


def kinds(decisions):
    return [type(each).__name__ for each in decisions]


def price(id, program=None):
    return e.ToolCall(f"c{id}", "price", f'{{"id": "{id}"}}', program)


def charge(id):
    return e.ToolCall(f"w{id}", "charge", f'{{"id": "{id}", "cents": 5}}')


def test_a_hosted_program_from_its_first_request_to_its_result():
    guard, first = entered(shop(total()))
    assert first == [e.AskModel(force_program=True)]
    calls = guard.step(e.ModelResponded([e.ProgramCode("p", "code"), price("a", "p"), price("b", "p")]))
    assert [(each.tool, each.args) for each in calls] == [("price", {"id": "a"}), ("price", {"id": "b"})]
    assert guard.stage.phase is Phase.CALLING
    assert guard.step(e.CallReturned("cb", {"cents": 2})) == [e.AnswerCall("cb", '{"cents":2}')]
    assert kinds(guard.step(e.CallReturned("ca", {"cents": 1}))) == ["AnswerCall", "AskModel"]
    assert kinds(guard.step(e.ModelResponded([e.ProgramOutput("p", '{"cents": 3}', True)]))) == ["AskModel"]
    end = guard.step(e.ModelResponded([e.Answer("3 cents.")]))
    assert kinds(end) == ["Accept", "EndStage", "Finish"]
    assert (end[-1].result.output, end[-1].result.stages["total"].program) == ({"cents": 3}, "code")


def test_a_local_program_needs_one_request():
    guard, _ = entered(shop(total()).using(runtime="local"))
    sent = e.ToolCall("r", "run_program", '{"code": "code"}')
    assert guard.step(e.ModelResponded([sent])) == [e.RunProgram("r", "code")]
    assert kinds(guard.step(e.ProgramAdvanced([price("a", "r"), price("b", "r")]))) == ["Execute"] * 2
    guard.step(e.CallReturned("ca", {"cents": 1}))
    assert guard.step(e.CallReturned("cb", {"cents": 2}))[-1] == e.RunProgram("r")
    result = guard.step(e.ProgramAdvanced(output=e.ProgramOutput("r", '{"cents": 3}', True)))[-1].result
    assert (result.status, result.usage.requests, result.stages["total"].route) == ("completed", 1, "local")


def test_a_key_across_runs_is_claimed_before_anyone_is_asked_and_settled_after_the_write():
    guard, _ = entered(shop(pay("once_per: {key: args.id, across: runs, for: 1h}")))
    [claim] = guard.step(e.ModelResponded([charge("a")]))
    assert (claim.call, claim.keep_for) == ("wa", 3600)
    asked, pause = guard.step(e.KeyClaimed("wa"))
    assert pause == e.Pause()
    assert kinds(guard.step(e.ApprovalAnswered(asked.approval.id, True, "ana"))) == ["Execute"]
    assert e.SettleKey(claim.key, claim.holder, "written") in guard.step(e.CallReturned("wa", {"receipt": "r"}))


def test_a_failure_that_no_resume_can_cure_goes_to_the_fallback():
    guard, _ = entered(shop(total(more="on_failure: pay") + pay()))
    decisions = guard.step(e.RequestFailed("incurable", "the context is too long"))
    assert decisions[-1] == e.EndStage("total", None, "pay")


def test_the_time_of_a_request_that_hung_is_given_back_on_a_resume():
    guard, _ = entered(shop(pay(more="budget: {time: 10}")))
    hung = e.RequestFailed("transient", "no response")
    assert guard.stage.records.meter.request_timeout == 5
    assert kinds(guard.step(hung, at=5)) == ["AskModel"]
    assert guard.step(hung, at=10)[-1].result.status == "failed"
    assert kinds(guard.step(e.Resumed(), at=1000)) == ["AskModel"]
    assert guard.step(e.ModelResponded([e.Answer("Done.")]), at=1004)[-1].result.status == "completed"


@pytest.mark.parametrize(
    "event",
    [
        e.ModelResponded([]),
        e.RequestFailed("transient", "lost"),
        e.ProgramAdvanced([]),
        e.CallReturned("other", {}),
        e.ApprovalAnswered("ap_other", True, "ana"),
        e.KeyClaimed("ca"),
        e.WriteResolved("other", "done", "ana"),
        e.StageEntered("pay"),
    ],
)
def test_an_event_out_of_turn_is_refused_and_changes_nothing(event):
    guard, _ = entered(shop(pay()))
    guard.step(e.ModelResponded([price("a")]))
    with pytest.raises(ptc.UsageError):
        guard.step(event)
    assert kinds(guard.step(e.CallReturned("ca", {"cents": 1}))) == ["AnswerCall", "AskModel"]


def test_every_phase_can_be_reached_and_only_a_passed_stage_cannot_go_on():
    assert {target for moves in TRANSITIONS.values() for target in moves.values()} == set(Phase)
    assert [phase for phase, moves in TRANSITIONS.items() if not moves] == [Phase.PASSED]
