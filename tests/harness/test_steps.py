import ptc_contracts as ptc
from ptc_contracts import events
from ptc_contracts.harness.steps import MadeCall, made_calls
from ptc_contracts.loop.steps import Step

from support import EXAMPLES


def calling(stage, tool):
    call = events.ToolCall("pin0", tool, "{}", "pin")
    return [
        Step(at=0, event=events.StageEntered(stage), decisions=[]),
        Step(at=1, event=events.ProgramAdvanced([call]), decisions=[events.Execute("pin0", tool, {}, 1)]),
    ]


def test_a_call_that_its_stage_gave_up_on_is_not_taken_for_the_next_stages():
    """Each pinned program numbers its calls from the start."""
    contract = ptc.load(EXAMPLES / "refunds/stage.yaml")
    steps = [
        *calling("review", "slow"),
        *calling("pay", "quick"),
        Step(at=2, event=events.CallReturned("pin0", 1), decisions=[events.AnswerCall("pin0", "1")]),
    ]
    assert made_calls(steps, contract.checked) == [MadeCall("slow", {}, False), MadeCall("quick", {}, True)]
