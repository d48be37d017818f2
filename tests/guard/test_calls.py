import json

import pytest

import ptc_contracts as ptc

from support import (
    DONE,
    HANDLERS,
    IDS,
    Played,
    call,
    charge,
    codes,
    contract,
    emitted,
    honest,
    lookups,
    message,
    outputs_in,
    pay,
    program,
    raises,
    response,
    shop,
    total,
)


@pytest.mark.parametrize(
    ("item", "code"),
    [
        (charge("a", by="p1"), "tool-not-allowed"),
        (call("price", {"id": "a"}, "p1", namespace="other"), "tool-not-allowed"),
        (call("price", {"id": "a"}), "wrong-caller"),
        (call("price", {"id": 5}, "p1"), "invalid-arguments"),
        (call("price", {"id": "a", "force": True}, "p1"), "invalid-arguments"),
        (call("price", "[" * 9999, "p1"), "invalid-arguments"),
        (call("price", "null", "p1"), "invalid-arguments"),
        (call("price", {"id": "z"}, "p1"), "call-not-allowed"),
    ],
)
def test_a_refused_call_is_answered_and_does_not_run(item, code):
    run = Played(shop(total()), [[program(), item]], HANDLERS, IDS)
    assert run.ran == []
    assert [reply["tool_error"]["code"] for reply in outputs_in(run.guard.request())] == [code]


def test_a_program_cannot_call_a_direct_tool():
    run = Played(shop(pay()), [[program(), charge("a", by="p1")], DONE], HANDLERS, IDS)
    assert (run.ran, codes(run.result)) == ([], ["wrong-caller"])


def test_a_repeated_read_is_remembered_until_a_write():
    read = lambda: call("price", {"id": "a"})  # noqa: E731
    run = Played(shop(pay()), [[read(), read()], [read(), charge("a"), read()], [read()], DONE], HANDLERS, IDS)
    assert [name for name, _ in run.ran] == ["price", "charge", "price"]


def test_a_repeatable_read_runs_again_and_rules_see_the_latest():
    prices = iter([{"cents": 1}, {"cents": 2}])
    turns = [lookups("a"), [call("price", {"id": "a"}, "p1")], [emitted({"cents": 2}), message("2")]]
    run = Played(shop(total(), price="repeatable: true"), turns, {"price": lambda id: next(prices)}, {"ids": ["a"]})
    assert run.result.status == "completed"


def test_reads_overlap_up_to_the_limit_and_a_write_runs_alone():
    guard = shop(pay(more="concurrency: 2")).guard(IDS)
    items = [*(call("price", {"id": id}) for id in "abc"), charge("a"), charge("b"), call("price", {"id": "d"})]
    waves, wave = [], list(guard.observe(response(*items)))
    while wave:
        waves.append([each.name for each in wave])
        for each in wave:
            guard.record(each, HANDLERS[each.name](**each.args))
        wave = list(guard.pending())
    assert waves == [["price", "price"], ["price"], ["charge"], ["charge"], ["price"]]


def test_an_identical_write_runs_once_however_it_is_spelt():
    turns = [[charge("a")], [call("charge", '{"cents": 1.0e2, "id": "a"}')], [charge("b"), charge("a")], DONE]
    run = Played(shop(pay()), turns, HANDLERS, IDS)
    assert [args["id"] for _, args in run.ran] == ["a", "b"]
    assert outputs_in(run.requests[2])[1]["tool_error"]["code"] == "duplicate-call"
    assert codes(run.result) == ["duplicate-call"] * 2


LIMIT = "approval: never, allow: 'sum(calls.charge[*].args.cents) + args.cents <= 250'"


def test_a_running_limit_counts_the_writes_already_admitted():
    run = Played(shop(pay(LIMIT)), [[charge("a"), charge("b"), charge("c")], DONE], HANDLERS, IDS)
    assert (len(run.ran), codes(run.result)) == (2, ["call-not-allowed"])


def test_a_new_program_cannot_reset_a_running_limit_or_hide_a_write():
    stage = f"""
  pay:
    mode: program
    goal: Charge.
    tools: {{charge: {{in_program: true, {LIMIT}}}}}
    output: {{n: integer}}
    ensure: {{owns_up: output.n == len(calls.charge)}}"""
    first = [[program(), charge("a", 200, "p1")], [emitted("oops")]]
    over = Played(shop(stage), [*first, [program("p2"), charge("b", 200, "p2")]], HANDLERS, IDS)
    assert len(over.ran) == 1
    hidden = Played(shop(stage), [*first, [program("p2"), emitted({"n": 0}, "p2")]], HANDLERS, IDS)
    assert hidden.result.status == "rejected"


def test_a_write_that_rested_on_a_denied_one_is_judged_again():
    rules = """allow: 'args.id == "a" or "a" in calls.charge[*].args.id'"""
    run = Played(
        shop(pay(rules)), [[charge("a"), charge("b")], DONE], HANDLERS, IDS, approve=lambda it: it.args["id"] == "b"
    )
    assert (run.ran, codes(run.result)) == ([], ["call-not-allowed"])


def test_a_denial_is_no_failure_and_is_not_asked_twice():
    asked = []
    run = Played(shop(pay("")), [[charge("a")], [charge("a")], DONE], HANDLERS, IDS, approve=asked.append)
    assert (len(asked), run.ran, run.result.status, run.result.violations) == (1, [], "completed", [])


def test_once_per_stops_a_smaller_amount_after_a_denial():
    rules = "once_per: args.id, approval: args.cents > 50"
    run = Played(shop(pay(rules)), [[charge("a", 99)], [charge("a", 50)], DONE], HANDLERS, IDS, approve=False)
    assert (run.ran, [each["tool_error"]["code"] for each in outputs_in(run.requests[2])]) == ([], ["denied"] * 2)


def test_an_approval_rule_that_cannot_be_evaluated_asks():
    run = Played(shop(pay("approval: 1 / args.cents > 1")), [[charge("a", 0)]], HANDLERS, IDS, approve=None)
    assert (run.ran, run.result.status) == ([], "awaiting_approval")


def test_changing_what_the_guard_hands_out_changes_nothing():
    guard = shop(pay("")).guard(IDS)
    guard.observe(response(charge("a")))
    guard.approvals[0].args["cents"] = guard.result.approvals[0].args["cents"] = 9
    assert [each.args for each in guard.approve(guard.approvals[0])] == [{"id": "a", "cents": 100}]


@pytest.mark.parametrize(
    ("error", "status", "outcome", "code"),
    [
        (ptc.ToolError("card declined"), "failed", "failed", "unhandled-error"),
        (ptc.TransientError(), "failed", "unknown", "write-outcome-unknown"),
        (KeyError("oops"), "failed", "unknown", "write-outcome-unknown"),
    ],
)
def test_a_failed_write_ends_a_direct_stage(error, status, outcome, code):
    run = Played(shop(pay()), [[charge("a"), charge("b")]], {"charge": raises(error)}, IDS)
    assert (len(run.ran), run.result.status, codes(run.result)) == (1, status, [code])
    assert [write.outcome for write in run.result.writes] == [outcome]


def test_a_tolerated_write_failure_goes_on():
    run = Played(
        shop(pay("approval: never, tolerate: 1")), [[charge("a")], DONE], {"charge": raises(ptc.ToolError("no"))}, IDS
    )
    assert run.result.status == "completed"


def test_only_an_idempotent_write_is_retried_and_under_one_key():
    guard = shop(pay(), charge="idempotent: true").guard(IDS)
    keys = []
    for each, error in zip(guard.observe(response(charge("a"))), [TimeoutError(), ptc.ToolError("busy")], strict=True):
        keys.append(each.idempotency_key)
        guard.fail(each, error)
    assert keys[0] == keys[1] is not None
    assert guard.result.writes[0].outcome == "unknown"  # The second attempt cannot speak for the first.


def test_a_write_with_an_invalid_result_is_done_and_ends_the_stage():
    run = Played(shop(pay("approval: never, tolerate: 9")), [[charge("a")]], {"charge": lambda **_: 5}, IDS)
    assert (run.result.status, run.result.writes[0].outcome) == ("rejected", "done")


@pytest.mark.parametrize("result", [{"cents": "1"}, {"cents": 2**53 + 1}, {"cents": float("nan")}, object(), None])
def test_an_invalid_result_never_reaches_the_program(result):
    run = Played(shop(total()), [lookups("a")], {"price": lambda id: result}, IDS)
    assert outputs_in(run.guard.request())[0]["tool_error"]["code"] == "invalid-result"


def test_undeclared_fields_are_dropped_from_a_result():
    run = Played(shop(total()), honest(), {"price": lambda id: {"cents": 100, "owner": "x"}}, IDS)
    assert outputs_in(run.requests[1]) == [{"cents": 100}] * 2


def test_error_when_turns_a_value_into_a_failure():
    run = Played(
        shop(total(), price="error_when: result.cents < 0"), [lookups("a")], {"price": lambda id: {"cents": -1}}, IDS
    )
    assert outputs_in(run.guard.request()) == [{"tool_error": {"code": "tool-error", "message": '{"cents": -1}'}}]


BOUND = """
context: {tenant: string, limit: integer}
tools:
  list:
    effect: read
    args: {tenant: string, top: integer, tag?: string}
    bind: {tenant: context.tenant}
    returns: list<integer>
stages:
  one:
    mode: program
    goal: List.
    tools: {list: {allow: args.top <= context.limit}}
    repairs: 2
    output: {text: string}
    let: {first: 'calls.list[0]'}
    ensure:
      a: output.text == first.args.tenant
      b: all(c.args.top > 5 for c in calls.list)
      c: output.text == upper(context.tenant)
      d: '{"x": 1}[first.args.tenant] == 1'
      e: len(output.text) == first.result[0]
"""
SECRET = {"tenant": "zurich", "limit": 4242}


def test_a_handler_gets_bound_arguments_and_no_stand_in_nulls():
    items = [program(), call("list", {"top": 1, "tag": None}, "p1"), call("list", {"top": 1, "tenant": "x"}, "p1")]
    run = Played(contract(BOUND), [items], {"list": lambda **_: [7]}, context=SECRET)
    assert run.ran == [("list", {"top": 1, "tenant": "zurich"})]
    wrapped, refused = outputs_in(run.guard.request())
    assert (wrapped, refused["tool_error"]["code"]) == ({"result": [7]}, "invalid-arguments")


def test_the_model_never_sees_the_context():
    turns = [
        [program(), call("list", {"top": 9999}, "p1")],
        [emitted({"text": ""}), program("p2"), call("list", {"top": 1}, "p2")],
        [emitted({"text": ""}, "p2")],
    ]
    run = Played(contract(BOUND), turns, {"list": lambda **_: [7]}, context=SECRET)
    sent = json.dumps(run.guard.request()["input"]).lower()
    assert "zurich" not in sent
    assert "4242" not in sent
    assert "`first.result[0]` is 7" in sent
    run.say([emitted({"text": ""}, "nobody")])
    assert "4242" in run.result.violations[0].message


def test_misuse_is_the_hosts_error():
    guard = shop(total()).guard(IDS)
    [first, _] = guard.observe(response(*lookups("a", "b")))
    guard.record(first, {"cents": 1})
    for misuse in (guard.request, lambda: guard.record(first, {}), lambda: guard.approve("x"), lambda: guard.result):
        with pytest.raises(ptc.UsageError):
            misuse()


@pytest.mark.parametrize("input", [{"ids": "a"}, {"ids": [], "more": 1}, None, {"ids": [object()]}])
def test_bad_input_is_refused_before_any_request(input):
    with pytest.raises(ptc.InputError):
        shop(total()).guard(input)
