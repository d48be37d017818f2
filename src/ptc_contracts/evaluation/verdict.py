"""Whether an arm may replace the baseline. Quality comes first: a saving counts only if quality is shown to hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ..errors import UsageError
from . import stats
from .measures import QUALITY, TITLES, change, figure
from .stats import Estimate

Verdict = Literal["accepted", "no saving", "not enough evidence", "refused"]
Saving = Literal["cost", "latency", "tokens"]
FEWEST_CASES = 10


class Criteria(Struct, frozen=True):
    margin: float = 0.1
    """The loss of correct runs that the interval must rule out. The loss that was seen may be a tenth of it."""
    min_correct: float = 0.9
    confidence: float = 0.95
    saving: Saving = "cost"

    def __post_init__(self) -> None:
        if not (0 < self.margin < 1 and 0 <= self.min_correct <= 1 and 0.5 <= self.confidence < 1):
            raise UsageError(
                "--margin must lie between 0 and 1, --min-correct from 0 to 1, and --confidence from 0.5 to below 1"
            )


def decide(
    own: Mapping[str, Estimate],
    differences: Mapping[str, Estimate],
    criteria: Criteria,
    *,
    missing: int,
    checked: Estimate | None,
) -> tuple[Verdict, str]:
    """`missing` runs of this arm and the baseline have not been made.

    `checked` is the difference in correct runs on the cases that expect something, if any do.
    """
    if reason := _worse(own, differences, criteria):
        saving = differences.get(criteria.saving)
        tempting = saving and saving.high is not None and saving.high < 0
        return "refused", f"{reason}; its saving in {criteria.saving} does not count" if tempting else reason
    if missing:
        return "not enough evidence", f"runs of it or of the baseline are missing ({missing:,})"
    if checked is None:
        return "not enough evidence", "the cases expect nothing, so they cannot show that quality held; add `expect`"
    if reason := _doubt(differences["correct"], criteria):
        return "not enough evidence", reason
    if reason := _doubt(checked, criteria):
        return "not enough evidence", f"of the cases that expect something, {reason}"
    name = criteria.saving
    if (saving := differences.get(name)) is None:
        return "not enough evidence", f"quality held, but the {name} of some runs is unknown"
    if saving.high is not None and saving.high < 0:
        part = saving.value / (saving.value - own[name].value)
        return "accepted", f"quality held, and {name} fell by {part:.0%}: {change(name, saving)} a run"
    return "no saving", f"quality held, but no saving is shown: {name} {change(name, saving)} a run"


def _worse(own: Mapping[str, Estimate], differences: Mapping[str, Estimate], criteria: Criteria) -> str | None:
    for name in QUALITY:
        if found := differences.get(name):
            is_clear = found.high is not None and found.high < 0
            if is_clear or (found.cases >= FEWEST_CASES and found.value <= -criteria.margin):
                return f"quality fell: {TITLES[name]} {change(name, found)}"
    correct = own.get("correct")
    if correct and correct.cases >= FEWEST_CASES and correct.value < criteria.min_correct - 1e-12:
        least = figure("correct", criteria.min_correct)
        return f"only {figure('correct', correct.value)} of its runs are correct, and {least} must be"
    return None


def _doubt(difference: Estimate, criteria: Criteria) -> str | None:
    needed = max(stats.cases_needed(criteria.margin, criteria.confidence), FEWEST_CASES)
    if difference.value < -criteria.margin / 10 - 1e-12:
        return f"fewer of its runs are correct, though that may be chance: {change('correct', difference)}"
    if difference.cases < FEWEST_CASES or difference.low is None or difference.low < -criteria.margin:
        more = f"it takes at least {needed}" if difference.cases < needed else "add more"
        return f"too few cases ({difference.cases}) to rule out a loss of {criteria.margin * 100:g} points; {more}"
    return None
