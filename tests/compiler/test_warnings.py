import json

import pytest

from support import contract

COVERED = "same(calls.t[*].args.id, input.ids)"
IDS = "same(output.rows[*].id, input.ids)"


def warned(code, *rules, args="{id: string}", allow="true"):
    found = contract(f"""
        input: {{ids: list<string>, most: integer}}
        types: {{Row: {{id: string, n: integer}}, Filter: {{state?: string, from: date}}}}
        tools:
          t: {{effect: read, args: {args}, returns: {{n: integer, ok: boolean}}}}
        stages:
          one:
            mode: program
            goal: Go.
            tools: {{t: {{allow: "{allow}"}}}}
            output: {{rows: list<Row>, count: integer, total: integer}}
            let: {{seen: "calls.t[*].args.id"}}
            ensure: {json.dumps({f"r{index}": rule for index, rule in enumerate(rules)})}
    """)
    return [each.message.split("`")[1] for each in found.warnings if each.code == code]


@pytest.mark.parametrize(
    "rule",
    [
        "all(c.args.id in input.ids for c in calls.t)",
        "not any(c.args.id not in input.ids for c in calls.t)",
        "subset(calls.t[*].args.id, input.ids)",
        "subset(unique(seen), input.ids)",
        "len(calls.t) <= len(input.ids)",
        "input.most > len(calls.t)",
        "0 <= len(calls.t) <= 10",
        "not len(calls.t) > input.most",
        "sum(calls.t[*].result.n) <= input.most",
        "len(unique(seen)) == len(calls.t)",
        "len(errors.t) == 0",
        "len([id for id in seen if id not in input.ids]) == 0",
        "all(sum(c.args.id == id for c in calls.t) <= 1 for id in input.ids)",
        "len(calls.t) == 0 or calls.t[0].args.id in input.ids",
        f"{COVERED} if calls.t else true",
        "same(output.rows[*].id, seen)",
        "all(r.id in seen and r.id in input.ids for r in output.rows)",
        "same(output.rows[*].id, seen) and subset(output.rows[*].id, input.ids)",
    ],
)
def test_a_rule_that_holds_with_no_calls_is_no_coverage(rule):
    assert warned("unchecked-coverage", rule) == ["t"]


@pytest.mark.parametrize(
    "rule",
    [
        COVERED,
        "subset(input.ids, seen)",
        "all(id in seen for id in input.ids)",
        "all(any(c.args.id == id and c.result.ok for c in calls.t) for id in input.ids)",
        "same(seen + errors.t[*].args.id, input.ids)",
        "len(calls.t) >= len(input.ids)",
        "len(calls.t) == 1",
        "output.total == calls.t[0].result.n",
        f"{IDS} and all(r.id in seen for r in output.rows)",
        "output.count == len(input.ids) and output.count == len(calls.t)",
    ],
)
def test_a_rule_that_demands_calls_is_coverage(rule):
    assert warned("unchecked-coverage", rule) == []


@pytest.mark.parametrize(
    ("rule", "loose"),
    [
        ("all(r.n >= 0 for r in output.rows)", ["rows[*].n", "count", "total"]),
        ("len([r for r in output.rows if r.n < 0]) == 0", ["rows[*].n", "count", "total"]),
        ("all(r.id in seen and r.n >= 0 for r in output.rows)", ["rows[*].n", "count", "total"]),
        (
            "all(any(c.args.id == r.id and r.n > 0 for c in calls.t) for r in output.rows)",
            ["rows[*].n", "count", "total"],
        ),
        ("output.total == sum(output.rows[*].n)", ["rows[*].n", "count", "total"]),
        ("output.total + output.count == len(output.rows)", ["rows[*].n", "count", "total"]),
        ("output.count == len(output.rows)", ["rows[*].n", "total"]),
        ("output.count == sum(1 for r in output.rows)", ["rows[*].n", "total"]),
        ("all(r.n == len(r.id) for r in output.rows) and output.total == sum(output.rows[*].n)", ["count"]),
        ("all(any(c.args.id == r.id and c.result.n == r.n for c in calls.t) for r in output.rows)", ["count", "total"]),
    ],
)
def test_only_what_a_test_settles_is_grounded(rule, loose):
    assert sorted(warned("ungrounded-output", IDS, rule)) == sorted(loose)


@pytest.mark.parametrize(
    ("more", "allow", "unread"),
    [
        ("limit: integer | null", "true", ["limit"]),
        ("limit: integer | null", "args.limit == null", []),
        ("filter: Filter", "true", ["filter.state"]),
        ("filter: Filter", "args.filter.state == null", []),
        ("filter?: Filter", "true", ["filter"]),
        ("filter?: Filter", "args.filter == null", []),
        ("filter?: Filter", "args.filter.from > '2027-01-01'", ["filter.state"]),
        ("filters: list<Filter>", "len(args.filters) == 1", ["filters[*].state"]),
        ("filters: list<Filter>", "all(v == null for v in args.filters[*].state)", []),
    ],
)
def test_an_optional_argument_is_found_at_any_depth(more, allow, unread):
    assert warned("unconstrained-argument", COVERED, args=f"{{id: string, {more}}}", allow=allow) == unread


@pytest.mark.parametrize(
    ("search", "pay", "cents", "about"),
    [
        ("", "approval: always", "integer", ["customer"]),
        ("allow: args.customer == input.customer", "approval: never", "integer", ["cents"]),
        ("allow: args.customer == input.customer", "approval: never", "integer(1..500)", []),
        ("allow: args.customer == input.customer", "approval: args.cents > 9", "integer", []),
        ("allow: args.customer == input.customer", "approval: never, allow: args.cents < 9", "integer", []),
    ],
)
def test_a_required_argument_that_matters_needs_a_rule(search, pay, cents, about):
    found = contract(f"""
    input: {{customer: string}}
    tools:
      search: {{effect: read, args: {{customer: string}}, returns: integer}}
      pay: {{effect: write, args: {{note: string, cents: {cents}}}}}
    stages:
      s:
        mode: direct
        goal: Go.
        tools: {{search: {{{search}}}, pay: {{{pay}}}}}
        ensure: {{searched: 'calls.search[0].result > 0'}}
    """).warnings
    assert [each.message.split("`")[1] for each in found] == about
