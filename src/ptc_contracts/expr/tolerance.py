"""When two numbers count as equal.

The key of a number is the number without its last digits, and two plain numbers are equal exactly when their keys are.
The result of arithmetic may be less certain than that: `45.30 - 20.10 - 25.20` is 0 on paper and -3.6e-15 in a program.
Its key is then a `NumberRange`, which equals every key that it covers.
"""

from __future__ import annotations

from typing import Any

from .arithmetic import LARGEST_IN_CENTS, Exact, denoised, significant


class NumberRange(float):
    """The keys from `low` to `high`. A hash table finds it only under the key of its true value."""

    __slots__ = ("high", "low")
    low: float
    high: float

    __hash__ = float.__hash__

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, int | float) and self <= other and self >= other

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def __lt__(self, other: float) -> bool:
        return self.high < other

    def __gt__(self, other: float) -> bool:
        return self.low > other

    def __le__(self, other: float) -> bool:
        return self.low <= other

    def __ge__(self, other: float) -> bool:
        return self.high >= other


def rounded(number: Any) -> Any:
    """The key of a number: 12 significant digits, but never coarser than a thousandth. Other values pass unchanged."""
    kind = type(number)
    if kind is float:
        if -LARGEST_IN_CENTS < number < LARGEST_IN_CENTS and round(number * 100) / 100 == number:
            return number
        short = significant(number)
        meant = denoised(number, short)
        return short if meant == number else meant
    return _key_with_noise(number) if kind is Exact else number


def _key_with_noise(number: Exact) -> float:
    top, bottom, noise = number.ratio
    value = float(number)
    size = abs(value)
    if top * 100 % bottom == 0 and size < 1e9 and noise <= 4e-13 * size:  # Whole cents, and too little noise to show.
        return value
    low, high = significant(value - noise), significant(value + noise)
    if low == high and abs(value * 100 % 1 - 0.5) < 0.499:  # Near whole cents, `denoised` may give another key.
        return low
    key: float = rounded(value)
    if low == high == key:
        return key
    covered = NumberRange(key)
    covered.low, covered.high = min(low, key), max(high, key)
    return covered
