import pytest

from ptc_contracts.expr.check import Absent, Checker, Environment, Family
from ptc_contracts.expr.rule import Rule
from ptc_contracts.schema import types
from ptc_contracts.schema.shorthand import Shorthand
from ptc_contracts.schema.type_reader import type_of_schema

SHAPES = {"s": "string", "n": "integer", "ok": "boolean", "xs": "list<integer>", "day": "date", "at": "datetime"}
SHAPES |= {"note": "string | null", "flags": "list<boolean> | null"}
ROOTS = {name: type_of_schema(Shorthand({}, print).schema(shape, ())) for name, shape in SHAPES.items()}


def checked(source, **lets):
    findings = []
    return Checker(Environment(ROOTS, lets), findings.append).check(source, ()), findings


@pytest.mark.parametrize(
    ("source", "underlined", "help"),
    [
        ("s == 'a' or 'b'", "'b'", "in ["),
        ("(s == 'a' or 'b') and ok", "'b'", "in ["),
        ("s == ('a' or 'b')", "'a'", "in ["),
        ("'a' and 'b' in s", "'a'", "in ["),
        ("[x for x in xs if x == 1 or 2]", "2", "in ["),
        ("all(x == 1 or 2 for x in xs)", "2", "in ["),
        ("1 if (note or 'a') else 2", "'a'", "in ["),
        ("not 0", "0", "in ["),
        ("ok and (n, s)", "(n, s)", "in ["),
        ("[x > 0 for x in xs] and ok", "[x > 0 for x in xs]", "all("),
        ("ok and (x > 0 for x in xs)", "(x > 0 for x in xs)", "all("),
        ("not (x for x in xs)", "(x for x in xs)", "all("),
        ("1 if flags else 2", "flags", "all("),
        ("not (flags if ok else true)", "flags", "all("),
        ("[x for x in xs if [y == x for y in xs]]", "[y == x for y in xs]", "all("),
        ("tests or ok", "tests", "all("),
        ("max(day, at)", "max(day, at)", "date("),
        ("sorted([(day, 1), (at, 2)])", None, "date("),
        ("max(xs, 5)", "max(xs, 5)", "default="),
        ("min(n, s)", "min(n, s)", None),
        ("max(day, '2027-13-01')", "'2027-13-01'", None),
        ("sum([1, 'a'])", "'a'", None),
        ("mentions(s, flags)", "flags", None),
        ("mentions(s, [n, ok])", "ok", None),
        ("mentions(s, [(x, x > 0) for x in xs])", None, None),
    ],
)
def test_a_slip_is_one_type_error(source, underlined, help):
    [found] = checked(source, tests="x > 0 for x in xs")[1]
    assert found.code == "type-mismatch"
    assert underlined in (source[slice(*found.within)], None)
    assert help is None or help in found.help


@pytest.mark.parametrize(
    "source",
    [
        "(note or 'none') == s",
        "all(flags or [])",
        "not xs or ok",
        "not [x for x in xs if x > 0]",
        "not some and note and n > 0",
        "max(day, '2027-01-01') > day and max(n, 0.5) > 0",
        "mentions(s, (note, xs, null))",
    ],
)
def test_defaults_and_tests_for_emptiness_are_no_slips(source):
    assert checked(source, some="x for x in xs")[1] == []


@pytest.mark.parametrize("first", ["n > 0", "1 == 2"])
def test_lets_that_double_take_no_time(first):
    typed, findings = checked("a28", a0=first, **{f"a{n}": f"a{n - 1} and a{n - 1}" for n in range(1, 29)})
    assert findings == []
    assert len(list(typed.conjuncts())) == 1
    assert Rule(typed, "a28").objection({"n": 0})


@pytest.mark.parametrize(
    "source",
    ["not nope", "n.x == null", "not nope(n)", "not len(n, n)", "not (n ==", "not loop", "not sum(s)", "not xs[nope:]"],
)
def test_a_rule_with_a_mistake_never_holds(source):
    typed, findings = checked(source, loop="loop")
    assert findings
    assert "cannot be evaluated" in Rule(typed, source).objection({"n": 0, "s": "", "xs": []}).full


def test_a_family_may_hold_a_family():
    def absent(name):
        return Absent("unknown-tool", f"no `{name}`")

    chat = Family({"message": types.STRING, "calls": Family({"t": ROOTS["xs"]}, absent)}, absent)
    findings = []
    checker = Checker(Environment({"chat": chat}), findings.append)
    typed = checker.check("sum(chat.calls.t) + len(chat['message'])", ())
    assert Rule(typed, "").value({"chat.calls.t": [1, 2], "chat.message": "hi"}) == 5
    assert typed.touches() == {("calls", "t"), ("chat", "message")}
    for source in ("chat", "chat.calls", "chat.calls.u", "chat.other"):
        checker.check(source, ())
    assert [each.help or each.message for each in findings] == [
        "write `chat.message`",
        "write `chat.calls.t`",
        "no `u`",
        "no `other`",
    ]
