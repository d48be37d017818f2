"""A report for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tabulate import tabulate

from ..util.diagnostics import plural
from ..util.display import entry
from .measures import EXPENSE, QUALITY, TITLES, figure, interval
from .report import ArmReport, Report

SIMULATED = "The responses came from a scripted model. These figures say nothing about a real one."


def lines(report: Report) -> Iterator[str]:
    for line in _lines(report):
        yield entry(line)


def _lines(report: Report) -> Iterator[str]:
    record, arms = report.record, report.arms
    if report.simulated:
        yield f"SIMULATED. {SIMULATED}"
    yield from report.notes
    yield f"{record.contract}: {scope(report)}"
    for names, title in ((QUALITY, "quality"), ([name for name in EXPENSE if name != "tokens"], "for each run")):
        shown = [name for name in names if name == "cost" or any(name in arm.measures for arm in arms)]
        rows = [[arm.label, *(_cell(arm, name) for name in shown)] for arm in arms]
        yield from ("", *_table([title, *(TITLES[name] for name in shown)], rows))
    shown = list(dict.fromkeys(["correct", "cost", "latency", report.criteria.saving]))
    head = [
        f"less {arms[0].label}",
        *(f"{TITLES[name]} (points)" if name in QUALITY else TITLES[name] for name in shown),
    ]
    yield from ("", *_table(head, [[arm.label, *(_difference(arm, name) for name in shown)] for arm in arms[1:]]), "")
    for arm in arms[1:]:
        yield f"{arm.verdict}: {arm.label}: {arm.reason}"
        if arm.fallbacks:
            yield f"    the model took over from the pinned program in {arm.fallbacks:,} of {arm.runs:,} runs"
        if run := next((run for run in report.runs if run.arm == arm.label and run.faults), None):
            yield f"    {arm.incorrect:,} incorrect, such as {run.case}: {' '.join(run.faults[0].split())[:200]}"
    dates = ", ".join(sorted({str(price.date) for price in record.prices.values()}))
    answered = ", ".join(sorted({model for arm in arms for model in arm.answered_by})) or "no model"
    yield ""
    dollars = f"${record.spent:,.4f} simulated" if report.simulated else f"${record.spent:,.4f}"
    spent = f"{dollars} at the prices of {dates}" if dates else "cost unknown"
    yield f"answered by {answered}; {spent}"
    yield f"{'Passed' if report.passed else 'Failed'}: {report.conclusion}"


def scope(report: Report) -> str:
    record = report.record
    counts = ((record.cases, "case"), (record.repeats, "repeat"), (len(report.arms), "arm"))
    size = " × ".join(plural(count, noun) for count, noun in counts)
    writes = "writes really ran" if record.real_writes else "no write was run"
    return f"{size}; {writes}; {report.criteria.confidence * 100:g}% intervals"


def _table(head: list[str], rows: Iterable[list[str]]) -> list[str]:
    cells = list(rows)
    return tabulate(cells, head, disable_numparse=True, colalign=["left", *["right"] * (len(head) - 1)]).splitlines()


def _cell(arm: ArmReport, name: str) -> str:
    if name not in arm.measures:
        return "unknown" if name == "cost" and arm.runs else "–"
    return figure(name, arm.measures[name].value)


def _difference(arm: ArmReport, name: str) -> str:
    if (found := arm.differences.get(name)) is None:
        return "–"
    return f"{figure(name, found.value, difference=True)} ({interval(name, found, difference=True)})"
