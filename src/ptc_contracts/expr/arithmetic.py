"""Arithmetic that gives the answer that a person gets on paper.

A float in the data stands for the decimal that was written: 45.3 is 453/10. Each operation works on such ratios of
whole numbers, and also keeps a bound on its noise: how far from the true result a program that works in floats may end
up. Comparisons allow for that noise. Rounding does not.

Each operation raises `ZeroDivisionError` or `OverflowError` where it has no result.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal

Ratio = tuple[int, int, float]
"""A numerator, a positive denominator and the noise."""

MOST_NOISE = 0.002
"""Low enough that two amounts a cent apart differ, even if both have this much noise."""
LARGEST_IN_CENTS = 1e13
"""Below this, every whole number of cents has a float of its own."""
_STEP_NOISE = 2.3e-16
"""The noise that one step in floats adds, as a share of its result."""
_PRECISION_BITS = 200
_LONG_DENOMINATOR = 2**_PRECISION_BITS
_LARGEST_INTEGER = 2**106
_LARGEST_EXACT_POWER = 1000
_POWERS_OF_TEN: list[int] = [10**exponent for exponent in range(400)]
_NUDGE = 1 + 3.3e-14
"""Moves the point where `significant` rounds up away from decimals that end in 5, which have noise on both sides."""


class Exact(float):
    """The result of an operation: the nearest float, which also remembers the true value."""

    __slots__ = ("ratio",)
    ratio: Ratio


def significant(number: float) -> float:
    """A number to 12 significant digits, but never coarser than a thousandth."""
    size = abs(number)
    if not 1e-290 < size < 1e9:
        return round(number, 3) if size >= 1e9 else number
    scale = _POWERS_OF_TEN[11 - math.floor(math.log10(size))]
    return round(number * _NUDGE * scale) / scale


def denoised(number: float, short: float) -> float:
    """The decimal that a float is meant to be, such as 25.2 for 25.199999999999996, or else the float itself.

    `short` is `significant(number)`, which callers also need.
    """
    if abs(number - short) <= 1e-15 * abs(number):
        return short
    cents = round(number * 100) / 100 if abs(number) < LARGEST_IN_CENTS else number
    return cents if cents and abs(number - cents) < 5e-10 else number


def _ratio(number: float) -> Ratio:
    if type(number) is not float:
        return number.ratio if type(number) is Exact else (int(number), 1, 0.0)
    size = abs(number)
    if size < LARGEST_IN_CENTS and (cents := round(number * 100)) / 100 == number:
        return cents, 100, size * _STEP_NOISE
    if size < 1e9 and (millionths := round(number * 1_000_000)) / 1_000_000 == number:
        return millionths, 1_000_000, size * _STEP_NOISE
    meant = denoised(number, significant(number))
    top, bottom = Decimal(repr(meant)).as_integer_ratio()
    return top, bottom, size * _STEP_NOISE + abs(number - meant)


def _exact(top: int, bottom: int, noise: float) -> Exact:
    if bottom > _LONG_DENOMINATOR:
        top, bottom = _shortened(top, bottom)
    result = Exact(top / bottom)
    noise += abs(result) * _STEP_NOISE
    result.ratio = top, bottom, (noise if noise < MOST_NOISE else MOST_NOISE)
    return result


def _shortened(top: int, bottom: int) -> tuple[int, int]:
    """A ratio in lowest terms, cut to about 60 significant digits, so that a long chain of steps stays quick."""
    if top / bottom == 0:
        return 0, 1
    common = math.gcd(top, bottom)
    top, bottom = top // common, bottom // common
    surplus = max(0, min(top.bit_length(), bottom.bit_length()) - _PRECISION_BITS)
    return top >> surplus, bottom >> surplus


def _whole(number: int) -> float:
    return number if -_LARGEST_INTEGER <= number <= _LARGEST_INTEGER else float(number)


def add(a: float, b: float) -> float:
    if type(a) is int and type(b) is int:
        return _whole(a + b)
    a_top, a_bottom, a_noise = _ratio(a)
    b_top, b_bottom, b_noise = _ratio(b)
    return _exact(a_top * b_bottom + b_top * a_bottom, a_bottom * b_bottom, a_noise + b_noise)


def subtract(a: float, b: float) -> float:
    if type(a) is int and type(b) is int:
        return _whole(a - b)
    a_top, a_bottom, a_noise = _ratio(a)
    b_top, b_bottom, b_noise = _ratio(b)
    return _exact(a_top * b_bottom - b_top * a_bottom, a_bottom * b_bottom, a_noise + b_noise)


def multiply(a: float, b: float) -> float:
    if type(a) is int and type(b) is int:
        return _whole(a * b)
    a_top, a_bottom, a_noise = _ratio(a)
    b_top, b_bottom, b_noise = _ratio(b)
    return _exact(a_top * b_top, a_bottom * b_bottom, a_noise * abs(b) + b_noise * abs(a))


def divide(a: float, b: float) -> float:
    a_top, a_bottom, a_noise = _ratio(a)
    b_top, b_bottom, b_noise = _ratio(b)
    noise = (a_noise + b_noise * abs(a / b)) / abs(b)
    if b_top < 0:
        a_top, b_top = -a_top, -b_top
    return _exact(a_top * b_bottom, a_bottom * b_top, noise)


def floor_divide(a: float, b: float) -> float:
    a_top, a_bottom, _ = _ratio(a)
    b_top, b_bottom, _ = _ratio(b)
    return _whole((a_top * b_bottom) // (a_bottom * b_top))


def remainder(a: float, b: float) -> float:
    if type(a) is int and type(b) is int:
        return a % b
    a_top, a_bottom, a_noise = _ratio(a)
    b_top, b_bottom, b_noise = _ratio(b)
    times, top = divmod(a_top * b_bottom, b_top * a_bottom)
    return _exact(top, a_bottom * b_bottom, a_noise + b_noise * abs(times))


def power(base: float, exponent: float) -> float:
    """Exact for a whole exponent. A root has no exact value, and is a plain float."""
    estimate = math.pow(base, exponent)
    if not base or exponent != int(exponent) or abs(exponent) > _LARGEST_EXACT_POWER:
        return estimate
    top, bottom, noise = _ratio(base)
    if exponent < 0:
        top, bottom = (bottom, top) if top > 0 else (-bottom, -top)
    times = abs(int(exponent))
    return _exact(top**times, bottom**times, abs(estimate) * times * noise / abs(base))


def absolute(number: float) -> float:
    return subtract(0, number) if number < 0 else number


def total(values: Iterable[float]) -> float:
    numbers = list(values)
    if type(whole := sum(numbers)) is int:
        return _whole(whole)
    tops_by_bottom: dict[int, int] = {}
    noise = len(numbers) * sum(map(abs, numbers)) * _STEP_NOISE / 2
    for top, bottom, own_noise in map(_ratio, numbers):
        tops_by_bottom[bottom] = tops_by_bottom.get(bottom, 0) + top
        noise += own_noise
    sum_top, sum_bottom = 0, 1
    for bottom, top in tops_by_bottom.items():
        sum_top, sum_bottom = sum_top * bottom + top * sum_bottom, sum_bottom * bottom
        if sum_bottom > _LONG_DENOMINATOR:
            sum_top, sum_bottom = _shortened(sum_top, sum_bottom)
    return _exact(sum_top, sum_bottom, noise)


def floor(number: float) -> int:
    top, bottom, _ = _ratio(number)
    return top // bottom


def ceil(number: float) -> int:
    top, bottom, _ = _ratio(number)
    return -(-top // bottom)


def round_half_away(number: float, digits: int = 0) -> float:
    """Rounding as it is taught at school: a half goes away from zero, so 0.145 is 0.15 and -2.5 is -3."""
    if type(number) is int and digits >= 0:
        return number
    top, bottom, _ = _ratio(number)
    scale = _POWERS_OF_TEN[min(abs(digits), len(_POWERS_OF_TEN) - 1)]
    top, bottom = (top * scale, bottom) if digits > 0 else (top, bottom * scale)
    size = (2 * abs(top) + bottom) // (2 * bottom)
    units = size if top >= 0 else -size
    return units / scale if digits > 0 else units * scale
