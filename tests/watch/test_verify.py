import json

import pytest

import ptc_contracts as ptc

from support import (
    HANDLERS,
    IDS,
    Played,
    call,
    charge,
    codes,
    emitted,
    example,
    honest,
    lookups,
    message,
    pay,
    recording,
    reply_to,
    response,
    shared,
    shop,
    total,
)  # fmt: skip

SKU = {"sku": "sku_123"}


def test_the_real_run_is_accepted():
    path = shared("data/recordings/openai/ptc-sequential.items.json")
    result = ptc.verify(ptc.load(shared("acceptance/inventory.yaml")), path, SKU)
    assert (result.status, result.violations, result.output["sufficient"]) == ("completed", [], True)


@pytest.mark.parametrize(
    ("index", "change", "code"),
    [
        (3, {"output": '{"sku": "sku_123", "availableUnits": 41}'}, "rule-failed"),
        (6, {"result": '{"sku":"sku_123","availableUnits":42,"requestedUnits":31,"sufficient":false}'}, "rule-failed"),
        (2, {"caller": {"type": "program", "caller_id": "other"}}, "protocol-error"),
        (2, {"caller": None}, "wrong-caller"),
        (3, {"caller": {"type": "program", "caller_id": "other"}}, "protocol-error"),
        (3, {"caller": None}, "protocol-error"),
        (3, {"call_id": "other"}, "protocol-error"),
        (1, {"type": "reasoning"}, "protocol-error"),
        (7, {"content": "Plenty."}, "answer-incomplete"),
    ],
)
def test_the_real_run_is_rejected_once_changed(index, change, code):
    items = recording("ptc-sequential.items")
    items[index] |= change
    result = ptc.verify(example("inventory"), items, SKU)
    assert (result.status, codes(result)[0], result.output) == ("rejected", code, None)


def test_no_part_of_the_real_run_passes_for_the_whole():
    items = recording("ptc-sequential.items")
    assert {ptc.verify(example("inventory"), items[:end], SKU).status for end in range(1, len(items))} == {"failed"}


def test_responses_alone_are_not_enough():
    with pytest.raises(ptc.InputError, match="results are unknown"):
        ptc.verify(example("inventory"), recording("ptc-sequential"), SKU)


def answered(items):
    calls = [item for item in items if item["type"] == "function_call"]
    return [*items, *(reply_to(each, HANDLERS[each["name"]](**json.loads(each["arguments"]))) for each in calls)]


TWO = total(more="answer: {mention: output.cents}\n    handoff: [{when: output.cents > 100, to: pay}]") + pay("")


def test_the_guards_own_exchanges_verify_as_json_lines(tmp_path):
    turns = [lookups("a", "z"), [emitted("")], *honest("p2"), [charge("a")], [message("Paid.")]]
    bodies = [response(*turn) for turn in turns]
    run = Played(shop(TWO), bodies, HANDLERS, IDS)
    lines = [
        json.dumps({"request": request, "response": body}) for request, body in zip(run.requests, bodies, strict=True)
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(lines), encoding="utf-16")
    assert ptc.verify(shop(TWO), tmp_path / "log.jsonl", IDS).to_dict() | {"run_id": "", "usage": 0, "writes": 0} == (
        run.result.to_dict() | {"run_id": "", "usage": 0, "writes": 0}
    )


@pytest.mark.parametrize(
    ("cents", "last", "status"),
    [(200, "Paid 200.", "completed"), (200, "Paid.", "rejected"), (201, "Paid 201.", "rejected")],
)
def test_one_conversation_may_span_stages(cents, last, status):
    items = [*answered(lookups("a", "b")), emitted({"cents": cents}), *answered([charge("a")]), message(last)]
    result = ptc.verify(shop(TWO), items, IDS)
    assert (result.status, list(result.stages)) == (status, ["total", "pay"] * (status == "completed"))


def test_a_handoff_needs_its_condition():
    items = [*answered(lookups("a")), emitted({"cents": 100}), *answered([charge("a")]), message("100")]
    assert codes(ptc.verify(shop(TWO), items, {"ids": ["a"]})) == ["tool-not-allowed"]


@pytest.mark.parametrize(("more", "status"), [("", "completed"), ("ensure: {paid: len(calls.charge) > 0}", "rejected")])
def test_a_stage_that_never_ran_is_held_to_the_rules_that_need_no_output(more, status):
    items = [*answered(lookups("a", "b")), emitted({"cents": 200}), message("200")]
    assert ptc.verify(shop(TWO + f"    {more}"), items, IDS).status == status


@pytest.mark.parametrize(
    ("calls", "code"),
    [([charge("a"), charge("a")], "duplicate-call"), ([charge("z")], "call-not-allowed")],
)
def test_what_the_guard_would_not_have_run_is_fatal_once_it_ran(calls, code):
    result = ptc.verify(shop(pay("allow: args.id in input.ids")), [*answered(calls), message("Done.")], IDS)
    assert (result.status, codes(result)[-1]) == ("rejected", code)


def test_a_read_that_ran_again_counts_as_the_program_saw_it():
    again = call("price", {"id": "a"}, "p1")
    items = [*answered(lookups("a", "b")), again, reply_to(again, {"cents": 5}), emitted({"cents": 105}), message("ok")]
    assert ptc.verify(shop(total()), items, IDS).status == "completed"


def test_bind_cannot_be_watched():
    with pytest.raises(ptc.UsageError, match="`bind`"):
        ptc.verify(example("refunds"), [message("Done.")], {"user_id": "u"}, context={"tenant": "t"})


@pytest.mark.parametrize("text", ["", "[1]", "{}", '[{"type": "message"', '{"a": 1, "a": 2}', "[" * 100_000])
def test_what_is_no_transcript_is_an_input_error(tmp_path, text):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(ptc.InputError, match=r"log\.json"):
        ptc.verify(shop(total()), tmp_path / "log.json", IDS)
