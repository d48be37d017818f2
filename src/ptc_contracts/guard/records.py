"""The records of one stage, which its parts share."""

from __future__ import annotations

from collections import Counter

from ..events import ClaimKey
from ..plan.checked import CheckedStage
from .approvals import Approvals
from .budget import Meter, Spending
from .calls import CallJudge
from .counting import CallCounter
from .entries import Entry, Key
from .ledger import Ledger
from .state import RunState


class StageHistory:
    """What a stage had done when it had to begin again. For any other stage it is empty."""

    def __init__(self, run: RunState) -> None:
        self.spent = Spending(run.usage)
        self.calls: Counter[str] = Counter()
        """By tool."""
        self.reads: dict[Key, Entry] = {}
        self.asked: dict[str, Entry] = {}
        """The approvals that have no answer, by id."""
        self.granted: Counter[Key] = Counter()
        """The approvals whose calls have not run."""
        self.claims: dict[str, ClaimKey] = {}
        """The claims on keys that have not been settled, by holder."""
        self.request_may_have_run = False


class StageRecords:
    def __init__(self, stage: CheckedStage, run: RunState, history: StageHistory, *, is_watched: bool) -> None:
        """In a conversation that is only watched, the guard can make no call or request of its own."""
        self.stage, self.run, self.is_watched = stage, run, is_watched
        self.ledger = Ledger(stage, run, history.reads)
        self.meter = Meter(stage.spec.budget, stage.contract.plan.chat, history.spent, run)
        self.judge = CallJudge(stage, run, self.ledger)
        self.counter = CallCounter(stage, run, self.ledger, history.calls)
        self.approvals = Approvals(run, history.asked, history.granted)
