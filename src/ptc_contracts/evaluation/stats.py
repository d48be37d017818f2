"""Confidence intervals. Each value is one case's mean over its repeats, since repeats of a case are not independent.

Shares get score intervals, which stay honest at 0% and 100%, where an interval from the spread would have no width.
A case whose share lies between 0 and 1 varies less than they assume, so it only makes them err on the wide side.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist, fmean

from msgspec import Struct


class Estimate(Struct, frozen=True):
    value: float
    low: float | None
    """None if one case is too few to tell."""
    high: float | None
    cases: int


def _z(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _boundary(inside: float, outside: float, holds: Callable[[float], bool]) -> float:
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside


def share(values: Sequence[float], confidence: float) -> Estimate:
    """Wilson's interval."""
    n, p, z = len(values), fmean(values), _z(confidence)
    centre, reach = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return Estimate(p, max((centre - reach) / scale, 0.0), min((centre + reach) / scale, 1.0), n)


def share_difference(differences: Sequence[float], confidence: float) -> Estimate:
    """Tango's interval for paired shares."""
    n, z = len(differences), _z(confidence)
    won, lost = math.fsum(d for d in differences if d > 0), -math.fsum(d for d in differences if d < 0)

    def plausible(delta: float) -> bool:
        b, c = (2 * n - won + lost) * delta - won - lost, -lost * delta * (1 - delta)
        losing = (math.sqrt(max(b * b - 8 * n * c, 0)) - b) / (4 * n)  # The likeliest chance of a loss, given delta.
        return (won - lost - n * delta) ** 2 <= z * z * n * (2 * losing + delta * (1 - delta))

    value = round((won - lost) / n, 12)
    return Estimate(value, _boundary(value, -1, plausible), _boundary(value, 1, plausible), n)


def cases_needed(margin: float, confidence: float) -> int:
    """To show that a loss is within the margin, when no case differs."""
    return math.ceil(_z(confidence) ** 2 * (1 - margin) / margin)


def mean(values: Sequence[float], confidence: float) -> Estimate:
    """Student's interval."""
    n, centre = len(values), fmean(values)
    if n < 2:
        return Estimate(centre, None, None, n)
    reach = _t(n - 1, confidence) * math.sqrt(math.fsum((each - centre) ** 2 for each in values) / (n - 1) / n)
    return Estimate(centre, centre - reach, centre + reach, n)


@cache
def _t(degrees: int, confidence: float) -> float:
    """For whole degrees of freedom, P(|T| < t) is a finite series in the angle atan(t / √degrees)."""

    def within(angle: float) -> float:
        odd, cosine = degrees % 2, math.cos(angle)
        total, term = 0.0, cosine**odd
        for power in range(odd, degrees - 1, 2):
            total, term = total + term, term * cosine * cosine * (power + 1) / (power + 2)
        total *= math.sin(angle)
        return (angle + total) * 2 / math.pi if odd else total

    return math.sqrt(degrees) * math.tan(_boundary(0, math.pi / 2, lambda angle: within(angle) < confidence))
