"""The figures of an evaluation. Each arm is compared with the baseline on the same cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import Literal

from msgspec import Struct

from ..providers.prices import Price
from . import stats
from .arms import Arm
from .measures import QUALITY, TITLES, measured
from .scoring import ScoredRun
from .stats import Estimate
from .verdict import Criteria, Verdict, decide


class Record(Struct, frozen=True, kw_only=True):
    """What the figures depend on."""

    contract: str
    contract_sha256: str
    cases: int
    cases_sha256: str
    repeats: int
    started: str
    finished: str
    version: str
    endpoint: str
    real_writes: bool
    prices: dict[str, Price]
    fees: dict[str, float]
    spent: float
    """Runs that were cut short count too."""
    max_cost: float | None


class ArmReport(Struct, frozen=True, kw_only=True):
    label: str
    route: str
    contract_sha256: str
    answered_by: list[str]
    runs: int
    incorrect: int
    fallbacks: int
    violations: dict[str, int]
    fees: float
    measures: dict[str, Estimate]
    """Means for one run."""
    differences: dict[str, Estimate]
    """This arm less the baseline."""
    verdict: Verdict | Literal["baseline"]
    reason: str


class Report(Struct, frozen=True, kw_only=True):
    simulated: bool
    passed: bool
    conclusion: str
    notes: list[str]
    record: Record
    criteria: Criteria
    arms: list[ArmReport]
    """The baseline is first."""
    runs: list[ScoredRun]


_ByCase = dict[str, dict[str, float]]


def compared(
    arms: Sequence[Arm], runs: Sequence[ScoredRun], record: Record, criteria: Criteria, expecting: Collection[str]
) -> Iterator[ArmReport]:
    """The first arm is the baseline. `expecting` has the ids of the cases that expect something."""
    own = {arm.label: [run for run in runs if run.arm == arm.label] for arm in arms}
    base, planned = _by_case(own[arms[0].label]), record.cases * record.repeats
    for arm in arms:
        made, confidence = own[arm.label], criteria.confidence
        values = _by_case(made)
        measures = {
            name: (stats.share if name in QUALITY else stats.mean)(list(cases.values()), confidence)
            for name, cases in values.items()
        }
        verdict: tuple[Verdict | Literal["baseline"], str] = "baseline", ""
        differences = {} if arm is arms[0] else dict(_differences(values, base, confidence))
        if arm is not arms[0]:
            missing = 2 * planned - len(made) - len(own[arms[0].label])
            on_expecting = _by_case([run for run in made if run.case in expecting])
            checked = dict(_differences(on_expecting, base, confidence)).get("correct")
            verdict = decide(measures, differences, criteria, missing=missing, checked=checked)
        yield ArmReport(
            label=arm.label,
            route=arm.route,
            contract_sha256=arm.contract.digest,
            answered_by=sorted({model for run in made for model in run.models}),
            runs=len(made),
            incorrect=sum(not run.correct for run in made),
            fallbacks=sum(bool(run.fallbacks) for run in made),
            violations=dict(Counter(each.code for run in made for each in run.violations).most_common()),
            fees=sum(run.fees for run in made),
            measures=measures,
            differences=differences,
            verdict=verdict[0],
            reason=verdict[1],
        )


def _by_case(runs: Sequence[ScoredRun]) -> _ByCase:
    """For each measure, each case's mean over its repeats. A measure that is unknown for one run is unknown."""
    values: dict[str, dict[str, list[float]]] = {name: {} for name in TITLES}
    for run in runs:
        for name, value in measured(run).items():
            if value is None:
                values.pop(name, None)
            elif name in values:
                values[name].setdefault(run.case, []).append(value)
    return {name: {case: fmean(each) for case, each in cases.items()} for name, cases in values.items() if cases}


def _differences(values: _ByCase, base: _ByCase, confidence: float) -> Iterator[tuple[str, Estimate]]:
    for name, cases in values.items():
        if pairs := [value - base[name][case] for case, value in cases.items() if case in base.get(name, ())]:
            yield name, (stats.share_difference if name in QUALITY else stats.mean)(pairs, confidence)


def concluded(arms: Sequence[ArmReport], criteria: Criteria, required: str | None) -> tuple[bool, str]:
    """An evaluation passes if an arm is accepted and quality held for all, or if the required arm is accepted."""
    judged = [arm for arm in arms[1:] if required in (None, arm.label)]
    accepted = sorted(
        (a for a in judged if a.verdict == "accepted"), key=lambda a: a.differences[criteria.saving].value
    )
    counts = Counter(arm.verdict for arm in judged)
    words = {"no saving": "with no saving", "not enough evidence": "with not enough evidence"}
    tally = ", ".join(f"{count} {words.get(verdict, verdict)}" for verdict, count in sorted(counts.items()))
    if required:
        return bool(accepted), f"{required} against {arms[0].label}: {judged[0].verdict}."
    passed = bool(accepted) and not counts["refused"] and not counts["not enough evidence"]
    choice = f"{accepted[0].label} may replace {arms[0].label}" if accepted else f"Keep {arms[0].label}"
    return passed, f"{tally}. {choice}."
