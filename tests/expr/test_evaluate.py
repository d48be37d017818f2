import pytest
from expr.expressions import rule, value
from hypothesis import given
from hypothesis import strategies as st

from ptc_contracts.expr.functions import FUNCTIONS
from ptc_contracts.expr.values import EvaluationError


@st.composite
def expressions(draw, kind, depth=3, names=()):
    """Source text that means the same in Python."""

    def sub(kind, *more):
        return draw(expressions(kind, depth - 1, names + more))

    def pick(*choices):
        return draw(st.sampled_from(choices))

    v = f"v{depth}"
    leaves = {"int": ("a", "b", "0", "2", "-3", *names), "list": ("xs", "ys", "[1, 2]"), "bool": ("True", "a < b")}
    forms = {
        "int": [
            lambda: f"({sub('int')} {pick('+', '-', '*', '//', '%')} {sub('int')} {pick('+', '*')} {sub('int')})",
            lambda: f"{pick('len', 'sum', 'min', 'max')}({sub('list')})",
            lambda: f"{sub('list')}[{sub('int')}]",
            lambda: f"sum({v} == {sub('int')} for {v} in {sub('list')})",
            lambda: f"sum({sub('int', v)} if {v} {pick('==', '!=')} {sub('int')} else 0 for {v} in {sub('list')})",
            lambda: f"({sub('int')} if {sub('bool')} else -abs({sub('int')}))",
            lambda: f"(({sub('int')} + a) {pick('or', 'and')} {sub('int')})",
        ],
        "list": [
            lambda: f"[{sub('int', v)} for {v} in {sub('list')} if {sub('bool', v)}]",
            lambda: f"[{v} + w{v} for {v} in {sub('list')} for w{v} in ys if w{v} == {sub('int', v)}]",
            lambda: f"({sub('list')} + sorted({sub('list')}))",
            lambda: f"{sub('list')}[{pick('', '1', '-2')}:{pick('', 'a', '-1')}]",
        ],
        "bool": [
            lambda: f"({sub('int')} {pick('<', '<=', '==', '!=')} {sub('int')} {pick('>', '>=')} {sub('int')})",
            lambda: f"({sub('int')} {pick('in', 'not in')} {sub('list')})",
            lambda: f"(not {sub('bool')} {pick('and', 'or')} {sub('bool')})",
            lambda: f"any({v} == {sub('int')} and {sub('bool', v)} for {v} in {sub('list')})",
            lambda: f"any(w{v} == {sub('int')} for {v} in xs for w{v} in [{v}, {v} * 2] if {sub('bool', 'w' + v)})",
            lambda: f"any({sub('int')} in [{v}, -{v}] and {sub('bool', v)} for {v} in {sub('list')})",
            lambda: f"all({sub('bool', v)} if ({v}, 1) == ({sub('int')}, 1) else True for {v} in {sub('list')})",
            lambda: f"all({v} != {sub('int')} or {sub('bool', v)} for {v} in {sub('list')})",
            lambda: f"(({sub('int')}, {sub('list')}) {pick('==', '<')} ({sub('int')}, {sub('list')}))",
        ],
    }
    return pick(*leaves[kind]) if depth == 0 or draw(st.integers(0, 5)) == 0 else pick(*forms[kind])()


SMALL = st.integers(-4, 4)
LISTS = st.lists(SMALL, max_size=3) | st.lists(SMALL, min_size=9, max_size=12)


@given(st.sampled_from(["int", "list", "bool"]).flatmap(expressions), SMALL, SMALL, LISTS, LISTS)
def test_agrees_with_python(source, a, b, xs, ys):
    ours = rule(source, a="integer", b="integer", xs="list<integer>", ys="list<integer>")
    scope = {}
    for data in ({"a": a, "b": b, "xs": xs, "ys": ys}, {"a": b, "b": a, "xs": ys, "ys": xs}):
        scope |= data  # The second round would show a stale cache.
        try:
            expected = eval(source, dict(data))
        except (ArithmeticError, IndexError, ValueError):
            if " for " not in source:  # A join may pass over an item that cannot match, and so over its fault.
                with pytest.raises(EvaluationError):
                    ours.value(scope)
        else:
            assert ours.value(scope) == expected


TRUTHS = [
    "0.1 + 0.2 == 0.3 and not 0.1 + 0.2 > 0.3 and 0.1 + 0.2 in [0.3]",
    "1000000.01 != 1000000.02 and 12345678901.23 != 12345678901.24 and 9007199254740991 != 9007199254740990",
    "round(2.5) == 3 and round(-2.5) == -3 and round(1.256, 2) == 1.26 and round(1250, -2) == 1300",
    "floor(-2.5) == -3 and ceil(2.1) == 3 and abs(-2) == 2 ** 1",
    "close(0.1 + 0.2 - 0.3, 0) and close(1.00, 1.01, tolerance=0.01) and not close(1.00, 1.02, 0.01)",
    "same([1, 2, 2], [2, 1, 2]) and not same([1, 2, 2], [1, 1, 2]) and not same([1], [1, 1])",
    "subset([1, 1], [1, 2]) and not subset([3], [1, 2]) and unique([2, 1, 2]) == [2, 1]",
    "sum([true, false, true]) == 2 and mean([1, 2]) == 1.5 and min(3, 1) == 1 and max([], default=7) == 7",
    "sorted([(1, 'b'), (1, 'a')], reverse=true) == reversed([(1, 'a'), (1, 'b')])",
    "counts(['a']) == {'a': 1, 'b': 0} and counts(['a']) != {'a': 0}",
    "counts(['a', 'b', 'a']) == {'a': 2, 'b': 1} and counts(split('a', ','))['z'] == 0",
    "group((n % 2, n) for n in [1, 2, 3])[1] == [1, 3] and group([(1, 2)])[1 + 1] == []",
    "keys(dict([(1, 2)])) == [1] and values({1: 2}) == [2] and items({1: 2}) == [(1, 2)]",
    "get({1: 2}, 1 + 1, 0) == 0",
    "flatten([[1], [2]]) == [1, 2] and zip([1], [2]) == [(1, 2)] and enumerate(['a']) == [(0, 'a')] and len('ab') == 2",
    r"matches('A-1', '[A-Z]-\d') and not matches('A-1x', r'[A-Z]-\d') and mentions('Pay 1,200.', 1200)",
    "startswith(upper('ab'), 'A') and endswith(lower('AB'), 'b') and strip(' a ') == 'a'",
    "every_page([null, 'b'], ['b', null]) and not every_page([], [])",
    "last([1, 2]) == 2 and last([], default=3) == 3 and last([n for n in [1] if n > 1], null) == null",
    "hours_between('2027-01-01T00:00:00Z', '2027-01-02T00:20:00+01:00') * 60 == 1400",
    "grounded('It costs $12.50.', [5 * 2.5]) and not grounded('It costs $12.60.', [12.5])",
    "join(['a', 'b'], '-') == 'a-b'",
    "number('12.50') == 12.5 and string(12.0) == '12' and all([]) and not any([]) and None is null",
    "datetime('2027-01-01T01:00:00+01:00') == datetime('2027-01-01T00:00:00Z')",
    "date('2027-01-01T23:30:00-05:00') == '2027-01-01' and add_days('2027-01-31', 1) == '2027-02-01'",
    "days_between('2027-01-01', '2027-03-01') == 59 and weekday('2027-01-02') == 6",
    "days_between('2027-01-01T00:00:00Z', '2027-01-01T13:00:00+01:00') == 0.5",
]


@pytest.mark.parametrize("source", TRUTHS)
def test_semantics(source):
    assert value(source) is True


def test_a_map_shows_its_keys_as_they_came():
    times = ["2027-01-01T23:30:00-05:00", "2027-01-02T04:30:00Z"]
    for table in ("counts(x)", "group((t, 1) for t in x)", "{t: 1 for t in x}"):
        assert value(f"keys({table})", "list<datetime>", times) == times[:1]
        assert value(f"[date(t) for t, n in items({table})]", "list<datetime>", times) == ["2027-01-01"]
    assert value("counts(x)[x[1]] == 2 and counts(x) == counts(reversed(x))", "list<datetime>", times)
    assert value("date(datetime(x))", "string", times[0]) == "2027-01-01"
    assert value("keys(counts([(true, 0.1 + 0.2)]))") == [[True, 0.3]]
    reported = rule("counts(x) == y", x="list<datetime>", y="map<integer>")
    assert reported.value({"x": times, "y": {times[0]: 2}})
    assert not reported.value({"x": times, "y": dict.fromkeys(times, 2)})


def test_every_function_is_tried():
    assert [name for name in FUNCTIONS if f"{name}(" not in " ".join(TRUTHS)] == []


def test_fractions_on_either_side_of_a_rounding_step_are_equal():
    pair = [1.0000000000049999, 1.0000000000050002]
    assert value("x[0] == x[1] and same([(1, x[0])], [(1, x[1])]) and not x[0] < x[1]", "list<number>", pair)
    assert value("all(sum(a == b for b in x) == 10 for a in x)", "list<number>", pair * 5)


def test_datetimes_are_instants_wherever_they_stand():
    rows = [{"at": "2027-01-01T10:00:00+02:00"}, {"at": "2027-01-01T08:00:00Z"}, {"at": "2027-01-01T09:00:00Z"}]
    scope = {"x": dict(zip("abc", rows, strict=True))}
    shape = {name: {"at": "datetime"} for name in "abc"}
    source = "x.a == x.b and same([(1, x.a.at)], [(1, x.b.at)]) and x.a.at < x.c.at and max(x.a.at, x.c.at) == x.c.at"
    assert rule(source, x=shape).value(scope)


def test_projections_flatten():
    data = [{"rows": [{"id": 1}, {"id": 2}]}, {"rows": [{"id": 3}]}]
    assert value("x[*].rows[*].id", x=data) == [1, 2, 3]
    assert value("x[*].rows[0].id", x=data) == [1, 3]


def test_true_is_not_one():
    assert value("x[0] != x[1] and x[0] not in [x[1]] and not same([x[0]], [x[1]])", x=[True, 1])


@pytest.mark.parametrize(
    "name", ["items", "keys", "__class__", "get", "in", "größe", "gro\u0308ße", "名称", "नाम", "ชื่อ"]
)
def test_any_name_is_just_a_field(name):
    assert value(f"x.{name}", {name: "integer"}, {name: 7}) == 7
    assert value(f"x.{name}", x={}) is None


@pytest.mark.parametrize(
    ("source", "x"),
    [
        ("x.a.b", {}),
        ("x.__class__", "text"),
        ("x[3]", [1]),
        ("last(x)", []),
        ("x + 1", True),
        ("x * 3", "a"),
        ("x < 1", None),
        ("x[0] < x[1]", [{}, {"a": 1}]),
        ("1 / x", 0),
        ("x ** x ** x", 99),
        ("all(x)", [1]),
        ("1 in x", None),
        ("[c for c in x]", "text"),
        ("sum(x)", ["a"]),
        ("sum(v for v in x)", [None]),
        ("[sum(v if k == n else 0 for k, v in x) for n in [1]]", [[1, None]] * 10),
        ("{k: v for k, v in x}", [[1, 2], [1, 3]]),
    ],
)
def test_what_cannot_be_evaluated_says_so(source, x):
    with pytest.raises(EvaluationError):
        value(source, x=x)


class Counted(dict):
    reads = 0

    def get(self, key):
        Counted.reads += 1
        return super().get(key)


@pytest.mark.parametrize(
    "source",
    [
        "same([(r.id, r.n) for r in xs], [(r.id, r.n) for r in ys])",
        "all(r.id in ys[*].id for r in xs)",
        "all(subset([r.id], ys[*].id) for r in xs)",
        "all(any(s.n == r.n and s.id == r.id for s in ys) for r in xs)",
        "all(not all(s.id != r.id for s in ys) for r in xs)",
        "len([1 for r in xs for s in ys if s.tag == null and r.id == s.id]) == len(xs)",
        "len([1 for r in xs for s in ys for t in xs if r.id == s.id and s.id == t.id]) == len(xs)",
        "all(r.n == sum(s.n for s in ys if s.id == r.id) for r in xs)",
        "all(any(t == r.id for s in ys for t in s.ids) for r in xs)",
        "all(any(s.ok == r.ok and t == r.id for s in ys for t in s.ids if t >= 0) for r in xs)",
        "all(any(r.id in s.ids for s in ys) for r in xs)",
        "all(any(any(t == r.id for t in s.ids) for s in ys) for r in xs)",
        "all(len([s for s in ys if r.id in s.ids]) == 1 for r in xs)",
        "all(sum(s.id == r.id for s in ys) == 1 for r in xs)",
        "all(sum(s.n if s.id == r.id else 0 for s in ys) == r.n for r in xs)",
        "all(sum(0 if s.id != r.id else s.n for s in ys) == r.n for r in xs)",
        "all(all(s.n == r.n if s.id == r.id else true for s in ys) for r in xs)",
        "all(any(s.ok == r.ok and s.price == r.price for s in ys) for r in xs)",
        "all(any((s.ok, s.price) == (r.ok, r.price) for s in ys) for r in xs)",
        "all(r.n <= max(ys[*].n) for r in xs)",
        "all(any(s.price - 5 == r.price - 5 for s in ys) for r in xs)",
    ],
)
def test_work_grows_in_step_with_the_rows(source):
    def work(size):
        rows = [Counted(id=n, n=n % 3, ok=True, price=n / 100, ids=[n, n + size]) for n in range(size)]
        Counted.reads = 0
        assert rule(source, xs="list<Row>", ys="list<Row>").value({"xs": rows, "ys": rows[::-1]})
        return Counted.reads

    assert work(1000) <= 11 * work(100)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("len(x) == sum(x)", "`len(x)` is 3; `sum(x)` is 5"),
        ("same(x, [1, 2, 3])", "only in `x`: [2]; only in `[1, 2, 3]`: [3]"),
        ("subset(x, [1])", "only in `x`: [2, 2]"),
        ("len(x) > 0 and all(n < 2 for n in x)", "`n` is 2"),
        ("not any(n * 2 == 4 for n in x)", "`n` is 2; `n * 2` is 4"),
        ("x[7] == 1", "it cannot be evaluated: `x` has no item 7: its length is 3"),
    ],
)
def test_a_failure_is_explained(source, expected):
    assert rule(source, x="list<integer>").objection({"x": [1, 2, 2]}).full == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("startswith(lower(answer), 'no')", '`lower(answer)` is "<a text of 9 characters>"'),
        ("all(len(word) < 5 for word in split(answer, ' '))", '`word` is "<a text of 5 characters>"; `len(word)` is 5'),
        ("'late' in output.note", '`output.note` is "<a text of 17 characters>"'),
        ("output.id == 'A-2'", '`output.id` is "A-1"'),
        ("number(output.note) > 0", 'it cannot be evaluated: "<a text of 17 characters>" is not a number'),
    ],
)
def test_an_explanation_repeats_none_of_the_models_prose(source, expected):
    scope = {"answer": "All paid.", "output": {"id": "A-1", "note": "It came on Monday"}}
    assert rule(source, answer="string", output={"id": "string", "note": "string"}).objection(scope).full == expected
