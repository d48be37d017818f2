import itertools

import pytest

from ptc_contracts.expr.rows import rows_used

from support import compiled

IDS = "abcdefghijkl"
ALL = set(IDS)
SHAPES = [
    ("any(c.args.id == args.id and c.result.n > 0 for c in calls.t)", {"c"}),
    ("all(c.result.n > 0 for c in calls.t if args.id == c.args.id)", {"c"}),
    ("all(c.args.id != args.id or c.result.n > 0 for c in calls.t)", {"c"}),
    ("last(c.result.n for c in calls.t if lower(c.args.id) == args.id) > 0", {"c"}),
    ("by_id[args.id] > 0 and get(by_id, input.id, 0) > 0", {"c", "e"}),
    ("args.id in {c.args.id: 1 for c in calls.t if c.result.n > 0}", {"c"}),
    ("(args.id, 1) in [(c.args.id, c.result.n) for c in calls.t]", {"c"}),
    ("args.id in open[*].args.id", {"c"}),
    ("calls.t[-1].result.n > 0 and (calls.t[*].result.n)[0] > 0", {"a", "l"}),
    ("last(calls.t[*].result).n > 0", {"l"}),
    ("args.id in calls.t[*].args.id and len(calls.t) > 1", set()),
    ("any(c.args.id == args.id or c.result.n > 0 for c in calls.t)", ALL),
    ("any(c.result.id == args.id for c in calls.t)", ALL),
    ("any(c.args.id == calls.t[0].result.id and c.result.n > 0 for c in calls.t)", ALL),
    ("all(any(c.args.id == id and c.result.n > 0 for c in calls.t) for id in [args.id, 'a'])", ALL),
    ("by_id[args.id] >= max(values(by_id))", ALL),
    ("len(unique(calls.t[*].result.n)) == 1", ALL),
    ("len(open) > 11", ALL),
    ("open[0].args.id == 'a'", ALL),
    ("any(c.args.id == args.id and c.result.n * 12 >= sum(calls.t[*].result.n) for c in calls.t)", ALL),
]


def allow(source):
    found = compiled(f"""
        ptc: 1
        name: rows
        input: {{id: string}}
        tools:
          t: {{effect: read, args: {{id: string}}, returns: {{id: string, n: integer}}}}
          w: {{effect: write, args: {{id: string}}}}
        stages:
          s:
            mode: direct
            goal: Go.
            let:
              by_id: "{{c.args.id: c.result.n for c in calls.t}}"
              open: c for c in calls.t if c.result.n > 0
            tools: {{t: null, w: {{allow: "{source}"}}}}
    """)
    return found.contract.stages["s"].uses["w"].allow


def scope(**results):
    rows = [{"args": {"id": id}, "result": results.get(id, {"id": id, "n": 1})} for id in IDS]
    return {"input": {"id": "e"}, "args": {"id": "c"}, "calls.t": rows}


@pytest.mark.parametrize(("source", "expected"), SHAPES)
def test_only_the_rows_that_can_decide_a_rule_are_used(source, expected):
    rule = allow(source)
    assert {row["args"]["id"] for row in rows_used(rule, "calls.t")(scope())} == expected
    for id, n in itertools.product(ALL - expected, (0, 5)):
        assert rule.test(scope(**{id: {"id": "z", "n": n}})) == rule.test(scope())
