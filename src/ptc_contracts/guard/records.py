"""The records of one stage, which its parts share."""

from __future__ import annotations

from ..plan.checked import CheckedStage
from .approvals import Approvals
from .budget import Meter
from .calls import CallJudge
from .counting import CallCounter
from .history import StageHistory
from .ledger import Ledger
from .state import RunState


class StageRecords:
    def __init__(self, stage: CheckedStage, run: RunState, history: StageHistory, *, is_watched: bool) -> None:
        """In a conversation that is only watched, the guard can make no call or request of its own."""
        self.stage, self.run, self.is_watched = stage, run, is_watched
        self.is_local = stage.runs_locally
        self.given = {"input": run.input, "stages": {name: run.outputs[name] for name in stage.earlier}}
        """The stage's data: the input, and the outputs of the stages before it."""
        self.ledger = Ledger(stage, run, history)
        self.meter = Meter(stage.spec.budget, stage.contract.plan.chat, history.spent, run)
        self.judge = CallJudge(stage, run, self.ledger)
        self.counter = CallCounter(stage, run, self.ledger, history)
        self.approvals = Approvals(run, history.asked, history.granted)
