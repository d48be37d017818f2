import ptc_contracts as ptc
from ptc_contracts import events
from ptc_contracts.evaluation.trace import Called, calls_of
from ptc_contracts.loop.loop import Step

from support import EXAMPLES


def test_a_call_that_its_stage_gave_up_on_is_not_taken_for_the_next_stages():
    """Each pinned program numbers its calls from the start."""
    contract = ptc.load(EXAMPLES / "refunds/stage.yaml")
    steps = [
        Step(at=0, event=events.StageEntered("review"), decisions=[events.Execute("pin0", "slow", {}, 1)]),
        Step(at=1, event=events.StageEntered("pay"), decisions=[events.Execute("pin0", "quick", {}, 1)]),
        Step(at=2, event=events.CallReturned("pin0", 1), decisions=[events.AnswerCall("pin0", "1")]),
    ]
    assert calls_of(steps, contract.checked) == [Called("slow", {}, False), Called("quick", {}, True)]
