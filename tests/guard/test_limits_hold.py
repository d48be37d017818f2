"""Ways in which a limit could be reset or slipped past."""

import pytest

import ptc_contracts as ptc

from support import (
    DONE,
    HANDLERS,
    IDS,
    Played,
    charge,
    codes,
    contract,
    emitted,
    lookups,
    message,
    pay,
    raises,
    shop,
    total,
)


def test_a_handler_cannot_pass_its_failure_off_as_a_denial():
    handlers = HANDLERS | {"price": raises(ptc.ToolError("no", code="denied"))}
    run = Played(shop(total(more="repairs: 0")), [lookups("a", "b"), [emitted({"cents": 0}), *DONE]], handlers, IDS)
    assert (run.result.status, codes(run.result)) == ("rejected", ["unhandled-error"])


def test_a_percentage_is_held_once_the_waiting_calls_are_denied():
    stage = pay("tolerate: 50%, approval: args.id != 'a'")
    handlers = HANDLERS | {"charge": raises(ptc.ToolError("no"))}
    run = Played(shop(stage), [[charge("a"), charge("b")], DONE], handlers, IDS, approve=False)
    assert (run.result.status, codes(run.result)) == ("failed", ["unhandled-error"])


def test_a_denied_call_does_not_use_up_max_calls():
    turns = [[charge("a")], [charge("b")], DONE]
    run = Played(shop(pay("max_calls: 1")), turns, HANDLERS, IDS, approve=lambda each: each.args["id"] == "b")
    assert (run.ran, codes(run.result)) == ([("charge", {"id": "b", "cents": 100})], [])


def test_a_fallback_does_not_reset_a_limit():
    rules = "approval: never, allow: 'sum(calls.charge[*].args.cents) + args.cents <= 150'"
    stages = pay(rules, "on_failure: again\n    repairs: 0") + pay(rules).replace("pay:", "again:")
    run = Played(shop(stages), [[charge("a")], [message(" ")], [charge("b"), charge("c", 50)], DONE], HANDLERS, IDS)
    assert [args["id"] for _, args in run.ran] == ["a", "c"]


def test_a_write_whose_result_the_rules_read_is_not_resolved_without_it():
    stage = pay(more="answer: {mention: 'calls.charge[*].result.receipt'}")
    run = Played(shop(stage), [[charge("a")]], HANDLERS | {"charge": raises(OSError())}, IDS)
    [write] = run.result.writes
    with pytest.raises(ptc.UsageError, match="done:RESULT"):
        run.guard.resolve(write, "done")
    run.guard.resolve(write, ("done", {"receipt": "R-7"}))
    run.say([message("Receipt R-7.")])
    assert run.result.status == "completed"


def test_an_own_loop_is_not_resumed_in_vain():
    run = Played(shop(pay("")), [[charge("a")]], HANDLERS, IDS, approve=None)
    with pytest.raises(ptc.UsageError, match="`approve`"):
        ptc.resume(run.result, approved=run.result.approvals)


def test_an_own_loop_goes_on_after_an_api_error():
    guard = shop(pay()).guard(IDS)
    guard.request_failed(ValueError("no"))
    assert (guard.done, list(guard.resume()), guard.done) == (True, [], False)


def test_a_coroutine_is_no_result():
    async def price(id):
        return {"cents": 1}

    run = Played(shop(total()), [], input=IDS)
    first = next(run.guard.observe({"output": lookups("a")}))
    with pytest.raises(ptc.UsageError, match="await"):
        run.guard.record(first, pending := price("a"))
    pending.close()


def test_what_a_result_raises_on_its_way_to_json_stays_from_the_model():
    class Lazy:
        def model_dump(self, **_):
            raise RuntimeError("postgres at 10.0.0.7")

    run = Played(shop(total()), [lookups("a")], {"price": lambda id: Lazy()}, IDS)
    assert "invalid-result" in str(run.guard.request())
    assert "10.0.0.7" not in str(run.guard.request())


def test_changing_a_request_does_not_change_the_contract():
    shared = shop(total())
    before = shared.tools()
    tools = shared.guard(IDS).request()["tools"]
    tools[1]["name"] = "other"
    tools.clear()
    assert shared.tools() == before


@pytest.mark.parametrize(
    "more",
    [
        "allOf: [{required: [tenant]}]",
        "dependentRequired: {id: [tenant]}",
        "$defs: {x: {$ref: '#/properties/tenant'}}",
    ],
)
def test_a_bound_argument_that_the_schema_leans_on_is_refused(more):
    with pytest.raises(ptc.ContractError, match="cannot be hidden"):
        contract(f"""
        context: {{tenant: string}}
        tools:
          get:
            effect: read
            bind: {{tenant: context.tenant}}
            parameters: {{type: object, properties: {{id: {{type: string}}, tenant: {{type: string}}}}, {more}}}
        """)
