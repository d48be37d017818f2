"""What a stage had done when it had to begin again."""

from __future__ import annotations

from collections import Counter

from ..events import ClaimKey
from .budget import Spending
from .entries import Entry, Key
from .state import RunState


class StageHistory:
    """For a stage that begins for the first time, it is empty."""

    def __init__(self, run: RunState) -> None:
        self.spent = Spending(run.usage)
        self.calls: Counter[str] = Counter()
        """By tool."""
        self.reads: dict[Key, Entry] = {}
        self.reads_before: dict[Entry, dict[Key, Entry]] = {}
        """For each write, the reads that came just before it."""
        self.asked: dict[str, Entry] = {}
        """The approvals that have no answer, by id."""
        self.granted: Counter[Key] = Counter()
        """The approvals whose calls have not run."""
        self.claims: dict[str, ClaimKey] = {}
        """The claims on keys that have not been settled, by holder."""
        self.request_may_have_run = False
