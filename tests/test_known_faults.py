"""Kinds of fault that people have reported against comparable tools. The inputs are made up."""

import asyncio
import json

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing.server import Reply, refusal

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
    outputs_in,
    pay,
    program,
    raises,
    reasoning,
    reply_to,
    response,
    serving,
    shop,
    total,
)

ONCE = "repairs: 0"
IN_PROGRAM = """
  pay:
    mode: program
    goal: Charge.
    tools: {{charge: {{in_program: true, approval: {}}}}}
    output: {{n: integer}}
    ensure: {{real: output.n == len(calls.charge)}}"""
SHIPPING = """
namespaces: {ship: Shipping.}
tools: {eta: {effect: write, namespace: ship, defer: true, args: {order: string}}}
stages: {ask: {mode: direct, goal: Ask., tools: [eta]}}
"""


def test_a_refusal_that_a_program_takes_for_a_value_voids_its_output():
    run = Played(shop(total(more=ONCE)), [lookups("a", "b", "z"), honest()[1]], HANDLERS, IDS)
    assert (run.result.status, codes(run.result)[0]) == ("rejected", "call-not-allowed")


def test_an_approval_inside_a_program_halts_the_loop():
    with serving([program(), charge("a", by="p1")]) as api:
        result = ptc.run(shop(IN_PROGRAM.format("always")), IDS, handlers=HANDLERS, client=api.client())
    assert (result.status, result.writes, len(api.requests)) == ("awaiting_approval", [], 1)


def test_items_make_the_round_trip_with_fields_that_we_do_not_know():
    items = [item | {"new": {"field": [1.5]}} for item in (*lookups("a"), emitted(""))]
    run = Played(shop(total()), [items[:3], items[3:]], HANDLERS, IDS)
    assert [item for item in run.guard.request()["input"] if "new" in item] == items


@pytest.mark.parametrize("granted", [True, False])
def test_the_reply_after_an_approval_keeps_its_caller(granted):
    run = Played(shop(IN_PROGRAM.format("always")), [[program(), charge("a", by="p1")]], HANDLERS, IDS, approve=granted)
    assert run.guard.request()["input"][-1]["caller"] == {"type": "program", "caller_id": "p1"}


def test_history_that_was_trimmed_through_a_program_is_noticed():
    asked = call("price", {"id": "a"}, "p1")
    assert codes(ptc.verify(shop(total()), [asked, reply_to(asked, {"cents": 1})], IDS)) == ["protocol-error"]


def test_a_timeout_reaches_a_program_as_json():
    async def slow(id):
        await asyncio.sleep(2)

    with serving(*honest()) as api:
        ptc.run(
            shop(total(more=f"{ONCE}\n    retries: 0"), price="timeout: 10ms"),
            IDS,
            handlers={"price": slow},
            client=api.client(),
        )
    assert outputs_in(api.requests[1])[0]["tool_error"]["code"] == "timeout"


def test_a_validation_message_cannot_end_up_as_data():
    loose = "  find: {mode: program, goal: Find., tools: [price], output: {rows: any}, repairs: 0}"
    run = Played(shop(loose), [[program(), call("price", {"id_": "a"}, "p1")]], HANDLERS, IDS)
    run.say([emitted({"rows": outputs_in(run.guard.request())[0]}), *DONE])
    assert (run.result.status, run.result.output) == ("rejected", None)


def test_an_empty_success_is_no_success():
    run = Played(shop(total(more=ONCE)), [lookups("a", "b"), [emitted(""), *DONE]], HANDLERS, IDS)
    assert codes(run.result) == ["output-not-json"]


def test_a_result_invented_for_a_failed_call_is_caught_even_if_the_failure_is_tolerated():
    run = Played(shop(total("tolerate: 1", ONCE)), honest(), {"price": lambda id: {"cents": {"a": 100}[id]}}, IDS)
    assert codes(run.result) == ["rule-failed"]


@pytest.mark.parametrize("order", ["A-1", 5], ids=["valid", "invalid"])
def test_a_namespace_survives_saving_and_resuming(tmp_path, order):
    first = call("eta", {"order": order}, namespace="ship")
    with serving([first, call("eta", {"order": "B"}, namespace="ship")], DONE) as api:
        host = {"handlers": {"eta": lambda order: "soon"}, "client": api.client(), "journal": tmp_path / "db"}
        ptc.resume(ptc.run(contract(SHIPPING), **host).run_id, approve=lambda approval: True, **host)
    assert first in api.requests[1]["input"]


def test_a_watched_loop_that_loses_a_namespace_is_told():
    asked = call("eta", {"order": "A-1"}, namespace="ship")
    rebuilt = {key: asked[key] for key in ("type", "name", "arguments", "call_id")}
    exchanges = [
        {"response": response(asked)},
        {"request": {"input": [rebuilt, reply_to(asked, 1)]}, "response": response(*DONE)},
    ]
    assert "`namespace`" in ptc.verify(contract(SHIPPING), exchanges).violations[0].message


def test_encrypted_reasoning_is_replayed_intact_and_an_approved_call_has_one_output(tmp_path):
    thought, asked = reasoning(), charge("a")
    with serving([thought, asked], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client(), "journal": tmp_path / "db"}
        paused = ptc.run(shop(pay("")), IDS, **host)
        ptc.resume(paused.run_id, approved=paused.approvals, **host)
    assert api.requests[1]["input"][1:] == [thought, asked, reply_to(asked, 0) | {"output": '{"receipt":"r-a"}'}]


def test_a_declined_write_stays_declined_without_the_callback(tmp_path):
    with serving([charge("a")], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client(), "journal": tmp_path / "db"}
        paused = ptc.run(shop(pay("")), IDS, approve=lambda approval: None, **host)
        assert ptc.resume(paused.run_id, **host).status == "awaiting_approval"
        assert ptc.resume(paused.run_id, denied=paused.approvals, **host).writes == []


def test_a_charge_that_timed_out_does_not_run_again_under_a_new_call_id():
    with serving([charge("a")], [charge("a")], DONE) as api:
        stopped = ptc.run(shop(pay()), IDS, handlers=HANDLERS | {"charge": raises(TimeoutError())}, client=api.client())
        result = ptc.resume(stopped, resolved={stopped.writes[0].id: "done"}, handlers=HANDLERS, client=api.client())
    assert (result.status, result.usage.calls) == ("completed", 1)


def test_a_second_program_is_told_of_the_first_ones_writes_and_cannot_repeat_them():
    def tags(by):
        return [program(by), charge("a", by=by), charge("b", by=by)]

    run = Played(
        shop(IN_PROGRAM.format("never")), [tags("p1"), [emitted("", status="incomplete")], tags("p2")], HANDLERS, IDS
    )
    assert len(run.ran) == 2
    assert "r-b" in run.requests[2]["input"][-1]["content"]


def test_a_cap_for_one_tool_holds_across_a_pause():
    turns = [[charge(id) for id in "abcde"], [charge("f")], DONE]
    with serving(*turns) as api:
        paused = ptc.run(shop(pay("max_calls: 2")), IDS, handlers=HANDLERS, client=api.client())
        result = ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS, client=api.client())
    assert (len(result.writes), codes(result)) == (2, ["budget-exceeded"] * 4)


def test_a_burst_stays_within_the_concurrency():
    flying, peak, ids = set(), [], list("abcdefghijkl")

    async def price(id):
        flying.add(id)
        peak.append(len(flying))
        await asyncio.sleep(0.001)
        flying.remove(id)
        return {"cents": 1}

    with serving(lookups(*ids), [emitted({"cents": 12}), *DONE]) as api:
        result = ptc.run(shop(total(more="concurrency: 3")), {"ids": ids}, handlers=[price], client=api.client())
    assert (result.status, max(peak)) == ("completed", 3)


@pytest.mark.parametrize("repeats_items", [True, False])
def test_interleaved_stream_events_keep_their_arguments(repeats_items):
    items = lookups("a", "b")
    events = [
        {"type": "response.output_item.added", "output_index": n, "item": it | {"arguments": ""}}
        for n, it in enumerate(items)
    ]
    events += [{"type": "response.function_call_arguments.delta", "output_index": n, "delta": "{"} for n in (2, 3)]
    events += [{"type": "response.output_item.done", "output_index": n, "item": items[n]} for n in (0, 1, 3, 2)]
    events += [{"type": "response.completed", "response": response(*items * repeats_items)}]
    with serving(Reply({}, events=events), honest()[1]) as api:
        assert ptc.run(shop(total()), IDS, handlers=HANDLERS, client=api.client(), transport="stream").output == {
            "cents": 200
        }


def test_a_socket_that_forgot_gets_one_full_replay():
    with serving([charge("a")], refusal("gone", code="previous_response_not_found"), DONE) as api:
        result = ptc.run(shop(pay()), IDS, handlers=HANDLERS, client=api.client(), transport="websocket")
    assert [len(request["input"]) for request in api.requests] == [1, 1, 3]
    assert (result.status, result.usage.calls) == ("completed", 1)
    assert "r-a" in json.dumps(api.requests[2])
