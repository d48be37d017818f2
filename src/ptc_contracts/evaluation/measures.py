"""What is measured, and how each figure is written."""

from __future__ import annotations

from .scoring import ScoredRun
from .stats import Estimate

QUALITY = {
    "correct": "correct",
    "output": "output",
    "answer": "answer",
    "writes": "writes",
    "coverage": "evidence",
    "tool_success": "tool success",
    "clean": "no violation",
}
EXPENSE = {
    "cost": "cost",
    "latency": "latency",
    "input_tokens": "tokens in",
    "cached_tokens": "cached",
    "output_tokens": "tokens out",
    "tokens": "tokens",
    "requests": "requests",
    "calls": "calls",
    "retries": "retries",
}
TITLES = QUALITY | EXPENSE


def measured(run: ScoredRun) -> dict[str, float | None]:
    """None is a figure that is unknown. One that does not apply is left out."""
    usage = run.usage
    cost = None if usage.cost is None else usage.cost + run.fees
    derived = {"cost": cost, "tokens": usage.input_tokens + usage.output_tokens}
    return {**run.quality, **{name: derived[name] if name in derived else getattr(usage, name) for name in EXPENSE}}


def figure(name: str, value: float, *, difference: bool = False) -> str:
    sign = "" if not difference or abs(value) < 1e-12 else "+" if value > 0 else "−"
    size = abs(value) if difference else max(value, 0)
    if name in QUALITY:  # Rounding must not hide the one run that went wrong.
        shown = 100 * size if size < 1e-12 or size > 1 - 1e-12 else min(max(100 * size, 0.1), 99.9)
        return f"{sign}{shown:.1f}".removesuffix(".0") + ("" if difference else "%")
    if name == "cost":
        return f"{sign}${size:,.5f}"
    if name == "latency":
        return f"{sign}{size:,.2f}s"
    return f"{sign}{size:,.{0 if size >= 100 else 1}f}".removesuffix(".0")


def interval(name: str, estimate: Estimate, *, difference: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return "one case"
    return " to ".join(figure(name, end, difference=difference) for end in (estimate.low, estimate.high))


def change(name: str, estimate: Estimate) -> str:
    unit = " points" if name in QUALITY else ""
    return f"{figure(name, estimate.value, difference=True)}{unit} ({interval(name, estimate, difference=True)})"
