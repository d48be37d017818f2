"""The intervals against SciPy. For Tango's, SciPy maximises the likelihood that our code solves in closed form."""

import math
import random

import pytest
from scipy import optimize, special
from scipy import stats as oracle

from ptc_contracts.evaluation import stats
from ptc_contracts.evaluation.verdict import Criteria, decide


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
@pytest.mark.parametrize("n", [2, 3, 4, 9, 40, 1001])
def test_the_interval_of_a_paired_mean(n, confidence):
    draw = random.Random(n)
    a, b = ([draw.lognormvariate(0, 1) for _ in range(n)] for _ in "ab")
    found = stats.mean([x - y for x, y in zip(a, b, strict=True)], confidence)
    assert (found.low, found.high) == pytest.approx(tuple(oracle.ttest_rel(a, b).confidence_interval(confidence)))


@pytest.mark.parametrize(("right", "n"), [(0, 1), (0, 30), (30, 30), (27, 30), (512, 1000)])
def test_the_interval_of_a_share(right, n):
    found = stats.share([1] * right + [0] * (n - right), 0.95)
    assert (found.low, found.high) == pytest.approx(tuple(oracle.binomtest(right, n).proportion_ci(0.95, "wilson")))


def paired(won, lost, n):
    return stats.share_difference([1] * won + [-1] * lost + [0] * (n - won - lost), 0.95)


@pytest.mark.parametrize(("won", "lost", "n"), [(0, 0, 30), (0, 3, 30), (5, 1, 40), (2, 22, 40), (40, 60, 1000)])
def test_the_interval_of_a_paired_difference_of_shares(won, lost, n):
    def score(delta):
        def unlikeliness(q):
            return -special.xlogy([won, lost, n - won - lost], [q + delta, q, 1 - 2 * q - delta]).sum()

        bounds = (max(0, -delta), (1 - delta) / 2)
        q = optimize.minimize_scalar(unlikeliness, bounds=bounds, options={"xatol": 1e-12}).x
        return (won - lost - n * delta) / math.sqrt(n * (2 * q + delta - delta**2))

    z, seen, found = oracle.norm.ppf(0.975), (won - lost) / n, paired(won, lost, n)
    low = optimize.brentq(lambda delta: score(delta) - z, -0.999, seen - 1e-6)
    high = optimize.brentq(lambda delta: score(delta) + z, seen + 1e-6, 0.999)
    assert (found.value, found.low, found.high) == pytest.approx((seen, low, high), abs=1e-6)


def verdict(won, lost, n, saving=-1.0, wrong_on_both=0, missing=0):
    right = n - lost - wrong_on_both
    own = {"correct": stats.share([1] * right + [0] * (n - right), 0.95), "cost": stats.mean([1.0] * n, 0.95)}
    differences = {"correct": paired(won, lost, n), "cost": stats.mean([saving] * n, 0.95)}
    return decide(own, differences, Criteria(), missing=missing, checked=differences["correct"])[0]


@pytest.mark.parametrize(("n", "p_won"), [(35, 0), (40, 0.02), (60, 0.08)])
def test_a_route_that_is_worse_by_the_margin_is_seldom_accepted(n, p_won):
    chances = [p_won, p_won + 0.1, 0.9 - 2 * p_won]
    outcomes = [(won, lost) for won in range(n + 1) for lost in range(min(n - won, 12) + 1)]
    accepted = [(won, lost, n - won - lost) for won, lost in outcomes if verdict(won, lost, n) == "accepted"]
    assert 0 < oracle.multinomial.pmf(accepted, n, chances).sum() < 0.03


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((0, 0, 1), "not enough evidence"),
        ((0, 0, stats.cases_needed(0.1, 0.95) - 1), "not enough evidence"),
        ((0, 0, stats.cases_needed(0.1, 0.95)), "accepted"),
        ((0, 1, 3), "not enough evidence"),
        ((0, 3, 30), "refused"),
        ((0, 3, 100), "not enough evidence"),
        ((0, 8, 1000), "refused"),
        ((10, 12, 1000), "accepted"),
        ((0, 0, 50, 0.0), "no saving"),
        ((0, 0, 50, -1.0, 50), "refused"),
        ((0, 0, 50, -1.0, 0, 1), "not enough evidence"),
    ],
)
def test_verdicts(given, expected):
    assert verdict(*given) == expected
