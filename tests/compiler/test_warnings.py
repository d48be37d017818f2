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
        "seen + [null] == [null] + [string(c.result.n) for c in calls.t]",
        "last(calls.t[*].result.ok, default=true)",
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
        "every_page(seen, [string(c.result.n) if c.result.ok else null for c in calls.t])",
        "output.total == last(calls.t[*].result.n)",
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
        ("filter: Filter", "true", ["filter"]),
        ("filter: Filter", "args.filter.state == null", ["filter.from"]),
        ("filter?: Filter", "true", ["filter"]),
        ("filter?: Filter", "args.filter == null", []),
        ("filter?: Filter", "args.filter.from > '2027-01-01'", ["filter.state"]),
        ("filters: list<Filter>", "len(args.filters) == 1", ["filters[*].from", "filters[*].state"]),
        ("filters: list<Filter>", "all(v == null for v in args.filters[*].state)", ["filters[*].from"]),
    ],
)
def test_an_unread_argument_is_found_at_any_depth(more, allow, unread):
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
    assert [each.message.split("`")[1] for each in found if each.code == "unconstrained-argument"] == about


TOOLS = """
input: {ids: list<string>, customer: string, limit: integer}
tools:
  find:
    effect: read
    args: {customer_id: string, api: enum<v2>}
    returns: {id: string, orders: list<string>, cents: integer}
  order: {effect: read, args: {id: string}, returns: {cents: integer}}
  page: {effect: read, args: {cursor?: string, limit: integer}, returns: {cents: integer, next: string | null}}
  pay: {effect: write, args: {id: string}, returns: string}
"""
PAID = "same(calls.pay[*].args.id, input.ids)"
READ = "same(calls.order[*].args.id, input.ids)"
SUMMED = "output.cents == sum(calls.order[*].result.cents)"


def stage(tools, *rules, mode="direct", **more):
    return {
        "mode": mode,
        "goal": "Go.",
        "tools": tools,
        "ensure": {f"r{n}": each for n, each in enumerate(rules)},
    } | more


def warnings_of(**stages):
    return contract(f"{TOOLS}stages: {json.dumps(stages)}").warnings


def codes_of(*args, **more):
    return [each.code for each in warnings_of(s=stage(*args, **more))]


@pytest.mark.parametrize(
    ("rule", "is_tied"),
    [
        ("calls.find[0].result.cents > 0", False),
        ("calls.find[0].result.id != input.customer", False),
        ("calls.find[0].result.id == calls.find[-1].result.id", False),
        ("calls.find[0].args.customer_id == input.customer", True),
        ("calls.find[0].result.id == input.customer", True),
        ("{c.args.customer_id: c.result.cents for c in calls.find}[input.customer] > 0", True),
    ],
)
def test_a_required_argument_of_a_read_must_be_tied_down(rule, is_tied):
    assert codes_of(["find"], rule) == ([] if is_tied else ["unconstrained-argument"])


def test_a_read_that_permits_a_write_needs_its_arguments_tied_but_no_coverage():
    def codes(allow):
        pay = {"allow": allow, "in_program": True}
        return codes_of({"order": None, "pay": pay}, PAID, mode="program", output={"ok": "boolean"}, unchecked=["ok"])

    assert codes("calls.order[-1].result.cents > 0") == ["unconstrained-argument"]
    assert codes("any(c.args.id == args.id and c.result.cents > 0 for c in calls.order)") == []


def test_the_size_of_a_page_is_free_when_every_cursor_is_followed():
    assert codes_of(["page"], "every_page(calls.page[*].args.cursor, calls.page[*].result.next)") == []


def test_the_help_for_a_cursor_is_to_read_every_page():
    found = warnings_of(s=stage({"page": {"allow": "args.limit == 50"}}, "sum(calls.page[*].result.cents) >= 0"))
    assert ["every_page(calls.page[*].args.cursor" in each.help for each in found] == [True, True]


def test_two_reads_that_only_cover_each_other_get_one_warning_about_the_first():
    tools = {"find": {"allow": "args.customer_id == input.customer"}, "order": None}
    follows = "same(calls.order[*].args.id, calls.find[*].result.orders[*])"
    [found] = warnings_of(s=stage(tools, follows))
    assert (found.code, found.message.split("`")[1]) == ("unchecked-coverage", "find")
    assert codes_of(tools, follows, "len(calls.find) == 1") == []


def test_calls_that_are_left_to_the_model_are_not_warned_of():
    rule = "all(c.result.cents > 0 for c in calls.order)"
    assert set(codes_of(["order", "pay"], rule)) == {"unchecked-coverage", "unconstrained-argument", "unchecked-write"}
    assert codes_of(["order", "pay"], rule, unchecked=["calls.order", "calls.pay"]) == []
    assert codes_of({"order": {"tolerate": "100%"}}, unchecked=["calls.order"]) == []


@pytest.mark.parametrize(
    ("rule", "accounts"),
    [
        ("true", False),
        ("all(c.args.id in input.ids for c in calls.pay)", False),
        ("len(calls.pay) <= 3 and len(errors.pay) == 0", False),
        ("mentions(answer, calls.pay[*].result)", False),
        (PAID, True),
        ("len(calls.pay) == 1", True),
        ("len(calls.pay) > 0 or not mentions(answer, 'paid')", True),
    ],
)
def test_a_write_needs_a_rule_that_notices_its_absence(rule, accounts):
    assert codes_of(["pay"], rule) == ([] if accounts else ["unchecked-write"])


def test_a_write_that_the_output_reports_is_accounted_for():
    assert codes_of(["pay"], "same(output.paid, calls.pay[*].args.id)", output={"paid": "list<string>"}) == []


@pytest.mark.parametrize(
    ("use", "more", "warns"),
    [
        ({"approval": "never"}, {}, True),
        ({"approval": "args.id == 'a'"}, {}, True),
        ({"approval": "never", "in_program": True}, {"mode": "program", "repairs": 0}, True),
        (
            {"approval": "never", "in_program": True},
            {"mode": "program", "repairs": 0, "budget": {"programs": 1}},
            False,
        ),
        ({"approval": "never"}, {"repairs": 0}, False),
        ({"approval": "never", "once_per": "args.id"}, {}, False),
        ({"approval": "never", "max_calls": 1}, {}, False),
        ({}, {}, False),
    ],
)
def test_an_unasked_write_needs_once_per_where_there_can_be_a_second_attempt(use, more, warns):
    found = codes_of({"pay": use}, PAID, "output.n == len(calls.pay)", output={"n": "integer"}, **more)
    assert found == (["missing-once-per"] if warns else [])


def test_a_fallback_is_a_second_attempt_at_a_write():
    once = stage({"pay": {"approval": "never"}}, PAID, repairs=0)
    [found] = warnings_of(first=once | {"on_failure": "second"}, second=once)
    assert (found.code, found.message.split("`")[5]) == ("missing-once-per", "first")


@pytest.mark.parametrize(
    ("mode", "use", "rule", "warns"),
    [
        ("program", {}, "output.n == len(errors.order)", True),
        ("direct", {"tolerate": 0}, "output.n == len(errors.order)", True),
        ("direct", {}, "output.n == len(errors.order)", False),
        ("program", {"tolerate": 2}, "output.n == len(errors.order)", False),
        ("program", {"approval": "always"}, "output.n == len(errors.order)", False),
        ("program", {}, "output.n == len(input.ids) and len(errors.order) == 0", False),
    ],
)
def test_a_rule_about_errors_needs_errors_to_be_possible(mode, use, rule, warns):
    found = codes_of({"order": use}, READ, rule, mode=mode, output={"n": "integer"})
    assert found == (["unreachable-error-rule"] if warns else [])


CENTS = {"output": {"cents": "integer"}}
CAPPED = "output.cents <= input.limit"
OWN = {"find": {"allow": "args.customer_id == input.customer"}}


@pytest.mark.parametrize(
    ("fallback", "gap"),
    [
        (stage(["order"], **CENTS, unchecked=["cents"]), "no rule there checks `cents`"),
        (stage(["order"], READ, SUMMED, **CENTS), "no rule like `r2`"),
        (stage(["order"]), "no rule like `r0`"),
        (stage({"pay": {"approval": "never", "once_per": "args.id"}}, PAID), "`pay` with no `allow`"),
        (stage(["order"], READ, f"{SUMMED} and input.limit >= output.cents", **CENTS), None),
        (stage(OWN, "output.cents == calls.find[0].result.cents", CAPPED, **CENTS), None),
        (stage(["order"], unchecked=["calls.order"]), None),
        (stage([], output={"apology": "string"}, unchecked=["apology"]), None),
        (stage([]), None),
    ],
)
def test_a_fallback_must_check_what_it_shares_with_the_failed_stage(fallback, gap):
    tools = {"order": None, "pay": {"allow": "args.id in input.ids"}}
    first = stage(tools, READ, SUMMED, CAPPED, PAID, **CENTS, on_failure="second")
    found = warnings_of(first=first, second=fallback)
    assert [(each.code, gap in each.message) for each in found if gap] == ([("weak-fallback", True)] if gap else [])
    assert gap or found == ()


BY_ID = {"let": {"cents": "{c.args.id: c.result.cents for c in calls.order}"}}
PICKED = {"output": {"ids": "list<string>", "cents": "integer", "double": "integer"}}


@pytest.mark.parametrize(
    ("computed", "loose"),
    [
        ("sum(cents[id] for id in output.ids)", []),
        ("sum(calls.order[*].result.cents)", ["ids"]),
        ("sum(c.result.cents for c in calls.order if c.args.id in output.ids)", ["ids", "double"]),
    ],
)
def test_a_computed_field_is_as_grounded_as_its_expression(computed, loose):
    doubled = "output.double == 2 * output.cents"
    found = warnings_of(s=stage(["order"], READ, doubled, **BY_ID, **PICKED, computed={"cents": computed}))
    assert [each.message.split("`")[1] for each in found] == loose


def test_a_computed_field_needs_the_calls_behind_it_to_be_checked():
    summed = {"computed": {"cents": "sum(calls.order[*].result.cents)"}}
    assert set(codes_of(["order"], **CENTS, **summed)) == {"unchecked-coverage", "unconstrained-argument"}


def test_what_the_guard_reports_accounts_for_writes_and_errors():
    tools = {"pay": {"tolerate": 1}}
    assert codes_of(tools, answer={"template": "{len(calls.pay)} paid, {len(errors.pay)} not."}) == []
    assert set(codes_of(tools, answer={"template": "All paid."})) == {"unchecked-write", "unreported-errors"}
