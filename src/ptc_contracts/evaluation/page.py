"""A report as one HTML page. It has no script and loads nothing, and all text in it is escaped."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import jinja2
from msgspec import Struct

from ..util import jsondata
from ..util.display import printable
from . import measures, text
from .cases import Case
from .report import ArmReport, Report
from .scoring import ScoredRun
from .stats import Estimate

_LONGEST_VALUE = 3_000


class Mark(Struct, frozen=True):
    """One row of a chart. Positions are percentages of its width."""

    arm: ArmReport
    estimate: Estimate | None
    at: float = 0
    low: float = 0
    high: float = 0


class Chart(Struct, frozen=True):
    name: str
    marks: list[Mark]
    zero: float
    limit: float | None


def _chart(name: str, arms: Sequence[ArmReport], *, paired: bool, limit: float | None = None) -> Chart:
    found = [(arm.differences if paired else arm.measures).get(name) for arm in arms]
    ends = [0, limit or 0, *(end for each in found if each for end in _ends(each))]
    least, most = min(ends) if paired else 0, max(ends)
    pad = (most - least or 1) * 0.05
    least, most = least - pad * paired, most + pad

    def place(value: float) -> float:
        return round(100 * (max(value, least) - least) / (most - least), 2)

    marks = [
        Mark(arm, each, *map(place, _ends(each))) if each else Mark(arm, None)
        for arm, each in zip(arms, found, strict=True)
    ]
    return Chart(name, marks, place(0), None if limit is None else place(limit))


def _ends(estimate: Estimate) -> tuple[float, float, float]:
    value, low, high = estimate.value, estimate.low, estimate.high
    return value, value if low is None else low, value if high is None else high


def _json(value: object) -> str:
    """A line for each field: a fully indented list is hard to scan."""
    fields = jsondata.plain(value)
    if not isinstance(fields, dict) or not fields:
        return jsondata.show(fields, _LONGEST_VALUE)
    return "\n".join(f"{name}: {jsondata.show(each, _LONGEST_VALUE)}" for name, each in fields.items())


def html(report: Report, cases: Sequence[Case]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"json": _json, "printable": printable}
    arms, saving = report.arms, report.criteria.saving
    grid: dict[str, dict[str, list[tuple[int, ScoredRun]]]] = {
        str(case.id): {arm.label: [] for arm in arms} for case in cases
    }
    for number, run in enumerate(report.runs):
        grid[run.case][run.arm].append((number, run))
    explained = {run.case for run in report.runs if run.trace}
    return environment.get_template("report.html.j2").render(
        report=report,
        record=report.record,
        measures=measures,
        simulated=text.SIMULATED,
        scope=text.scope(report),
        levels=[_chart(name, arms, paired=False) for name in ("correct", saving)],
        changes=[
            _chart("correct", arms[1:], paired=True, limit=-report.criteria.margin),
            _chart(saving, arms[1:], paired=True),
        ],
        grid={case: row for case, row in grid.items() if case in explained},
        cases={str(case.id): case for case in cases},
    )
