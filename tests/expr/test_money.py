"""Rules give the answer that a person gets on paper, and tolerate a program's float noise but never a cent."""

import json
import math
import operator
import random
from fractions import Fraction
from functools import reduce

import pytest
from expr.expressions import rule, value
from hypothesis import assume, given
from hypothesis import strategies as st

from ptc_contracts.expr import javascript
from ptc_contracts.expr.values import EvaluationError
from ptc_contracts.sandbox.program import RunningProgram

CENT = Fraction(1, 100)


def on_paper(number, digits=0):
    units = math.floor(abs(number) * Fraction(10) ** digits + Fraction(1, 2))
    return (units if number >= 0 else -units) / Fraction(10) ** digits


PAPER = {"round": on_paper, "floor": math.floor, "ceil": math.ceil, "mean": lambda xs: Fraction(sum(xs)) / len(xs)}
AMOUNTS = st.builds(
    Fraction, st.integers(-300, 300) | st.integers(-(10**9), 10**9), st.sampled_from([1, 10, 100, 10**4])
)
FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} // {})", "({} % {})", "sum([{}, {}, a])"]
FORMS += ["mean([{}, {}, b])", "round({}, 2)", "round({})", "floor({})", "ceil({})", "abs({})", "({} ** 2)", "(-{})"]
FORMULAS = st.recursive(
    st.sampled_from("abc"), lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=8
)


@given(FORMULAS, AMOUNTS, AMOUNTS, AMOUNTS)
def test_arithmetic_agrees_with_fractions(formula, a, b, c):
    exact = {name: lambda *args, body=body: Fraction(body(*args)) for name, body in PAPER.items()}
    ours = rule(formula, a="number", b="number", c="number")
    scope = {"a": float(a), "b": float(b), "c": float(c)}
    try:
        expected = eval(formula, exact | {"a": a, "b": b, "c": c})
    except ZeroDivisionError:
        with pytest.raises(EvaluationError, match="divides by zero"):
            ours.value(scope)
        return
    assume(abs(expected) < 10**12)
    found = ours.value(scope)
    assert type(found) in (int, float)
    assert found == float(expected)
    order = rule(f"[x < {formula}, x == {formula}, x > {formula}]", **dict.fromkeys("abcx", "number"))
    for off in (-CENT, 0, CENT):
        assert order.value(scope | {"x": float(expected + off)}) == [off < 0, off == 0, off > 0]


@pytest.mark.parametrize(
    "source",
    [
        "45.30 - 20.10 - 25.20 == 0 and not 45.30 - 20.10 - 25.20 and sum([45.30, -20.10, -25.20]) >= 0",
        "round(2.90 * 0.05, 2) == 0.15 and round(-2.90 * 0.05, 2) == -0.15 and round(1.005, 2) == 1.01",
        "round(12345678.124996, 2) == 12345678.12 and round(0.144999999999, 2) == 0.14",
        "floor(1.15 * 100) == 115 and ceil(1.1 * 100) == 110 and floor(1 / 3 * 3) == 1",
        "0.3 // 0.1 == 3 and 0.3 % 0.1 == 0 and -0.25 % 0.1 == 0.05 and -7 // 2 == -4",
        "round(mean([0.14, 0.15]), 2) == 0.15 and 1.1 ** 2 == 1.21 and 2 ** -2 == 0.25 and 4 ** 0.5 == 2",
        "1e-15 != 0 and 1e-15 < 2e-15 and 3e-20 / 7 > 0 and 1e-15 * 3 == 3e-15 and 1.0000000001 - 1 == 1e-10",
        "9999999999999.99 - 9999999999999.98 == 0.01 and 9999999999999.99 - 9999999999999.98 != 0",
        "close(1.00, 1.01, 0.01) and not close(1.00, 1.011, 0.01)",
    ],
)
def test_on_paper(source):
    assert value(source) is True


def test_noise_that_is_already_in_the_data_is_dropped():
    noisy = [45.3 - 20.1, 12500.10 - 12499.90, 1.15 * 100]
    assert value("[x[0] - 25.2, x[1] - 0.2, floor(x[2]), x[1] == 0.2]", "list<number>", noisy) == [0, 0, 115, True]


@pytest.mark.parametrize(
    "source",
    [
        "all(total == sum(entries) for total, entries in zip(totals, books))",
        "same(reversed(totals), [sum(entries) for entries in books])",
        "totals == [sum(entries) for entries in books]",
        "same(enumerate(totals), reversed([(n, sum(entries)) for n, entries in enumerate(books)]))",
        "subset(enumerate(totals), [(n, sum(entries)) for n, entries in enumerate(books)])",
        "all((n, sum(entries)) in enumerate(totals) for n, entries in enumerate(books))",
        "all(any(m == n and t == sum(entries) for m, t in enumerate(totals)) for n, entries in enumerate(books))",
        "all(any(m == n and sum(entries) == t for m, entries in enumerate(books)) for n, t in enumerate(totals))",
        "dict(enumerate(totals)) == {n: sum(entries) for n, entries in enumerate(books)}",
        "same([{n: t} for n, t in enumerate(totals)], [{n: sum(entries)} for n, entries in enumerate(books)])",
        "all(t <= sum(entries) <= t for t, entries in zip(totals, books))",
    ],
)
def test_a_programs_noise_passes_and_a_cent_does_not(source):
    chance = random.Random(0)
    books = []
    for _ in range(60):
        cents = [chance.randrange(-(10**9), 10**9) for _ in range(chance.randrange(2, 200))]
        books.append([each / 100 for each in (*cents, chance.choice([0, 1, 20]) - sum(cents))])
    totals = [reduce(operator.add, entries) for entries in books]
    check = rule(source, totals="list<number>", books="list<list<number>>")
    assert check.test({"totals": totals, "books": books})
    for off in (0.01, -0.01):
        assert not check.test({"totals": [*totals[:7], totals[7] + off, *totals[8:]], "books": books})


def test_many_residues_of_different_sizes_find_their_partners():
    chance = random.Random(0)
    amounts = [chance.randrange(10**6) / 100 for _ in range(500)]
    residues = sorted(amount + 0.1 - amount - 0.1 for amount in amounts)
    check = rule(
        "same(residues, [a + 0.1 - a - 0.1 for a in amounts])", residues="list<number>", amounts="list<number>"
    )
    assert check.test({"residues": residues, "amounts": amounts})


def test_what_leaves_a_rule_is_plain_json():
    found = value("{'a': [(0.1 + 0.2, counts([1.5 * 2]))]}")
    assert json.dumps(found) == '{"a": [[0.3, {"3.0": 1}]]}'
    assert type(found["a"][0][0]) is float
    assert rule("x - 20.1 == 25", x="number").objection({"x": 45.3}).full == "`x - 20.1` is 25.2"


def test_a_long_chain_of_quotients_stays_small_and_close():
    assert value("sum(1 / n for n in x)", "list<integer>", list(range(1, 5000))) == pytest.approx(9.0943088529844)
    with pytest.raises(EvaluationError, match="out of range"):
        value("1e300 * 1e300")


def in_the_sandbox(expression):
    with RunningProgram(f"{javascript.ROUND} {javascript.FLOOR} text({expression})", []) as program:
        return json.loads(program.start().text)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("round(a, 2)", "round(a, 2)"),
        ("round(a * rate, 2)", "round(a * rate, 2)"),
        ("round((b - a) * rate, 2)", "round((b - a) * rate, 2)"),
        ("round(mean([a, b]), 2)", "round((a + b) / 2, 2)"),
        ("round(a * 10)", "round(a * 10)"),
        ("round(a, -1)", "round(a, -1)"),
        ("floor(a * 100)", "floor(a * 100)"),
        ("ceil(a * 100)", "-floor(-a * 100)"),
        ("a // rate", "floor(a / rate)"),
    ],
)
def test_the_recipe_in_the_prompt_rounds_as_the_rules_do(ours, theirs):
    chance = random.Random(0)
    cents = [*range(-300, 300), *(chance.randrange(10 ** chance.randrange(3, 10)) for _ in range(1500))]
    rows = [[n / 100, (n + chance.randrange(500)) / 100, chance.choice([0.05, 0.1, 0.075, 0.0825, 1.5])] for n in cents]
    expected = in_the_sandbox(f"{rows}.map(([a, b, rate]) => {theirs})")
    assert value(f"[{ours} for a, b, rate in x] ", "list<list<number>>", rows) == pytest.approx(expected, rel=1e-15)


def test_strings_sort_as_the_comparison_in_the_prompt_sorts_them():
    texts = ["b", "B", "a10", "a9", "é", "z", "", "Ａ", "😀", "中"]
    expected = in_the_sandbox(f"{json.dumps(texts)}.sort({javascript.COMPARE})")
    assert value("sorted(x)", "list<string>", texts) == expected
    assert value("[t for t, _ in sorted([(t, 1) for t in x])]", "list<string>", texts) == expected
