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
)  # fmt: skip

GOOD = {"cents": 200}
REFUSAL = message("") | {"content": [{"type": "refusal", "refusal": "No."}]}


def ending(*items, more="repairs: 0", **fields):
    return Played(shop(total(more=more)), [lookups("a", "b"), response(*items, **fields)], HANDLERS, IDS).result


@pytest.mark.parametrize(
    ("items", "status", "code"),
    [
        ([emitted({"cents": 201}), message("201")], "rejected", "rule-failed"),
        ([emitted({"cents": "200"})], "rejected", "output-shape"),
        ([emitted(GOOD | {"extra": 1})], "rejected", "output-shape"),
        ([emitted('{"cents": 200}{"cents": 200}')], "rejected", "output-not-json"),
        ([emitted('{"cents": NaN}')], "rejected", "output-not-json"),
        ([emitted(GOOD, status="incomplete")], "rejected", "program-incomplete"),
        ([message("200")], "rejected", "program-incomplete"),
        ([emitted(GOOD), message(" ")], "rejected", "answer-incomplete"),
        ([emitted(GOOD, "p9")], "rejected", "protocol-error"),
        ([emitted(GOOD), emitted(GOOD)], "rejected", "protocol-error"),
        ([emitted(GOOD), call("price", {"id": "a"}, "p1")], "rejected", "protocol-error"),
        ([{"type": "function_call", "name": "price"}], "rejected", "protocol-error"),
        ([call("price", {"id": "a"}, "p1"), emitted(GOOD)], "rejected", "unhandled-error"),
        ([{"type": "web_search_call"}, emitted(GOOD), message("200")], "rejected", "tool-not-allowed"),
        ([emitted(GOOD), program("p2"), emitted({"cents": 0}, "p2"), message("0")], "rejected", "rule-failed"),
        ([emitted(GOOD), REFUSAL], "failed", "model-refusal"),
    ],
)
def test_nothing_leaks_from_a_bad_ending(items, status, code):
    result = ending(*items)
    assert (result.status, codes(result)) == (status, [code])
    assert (result.output, result.answer, result.stages) == (None, None, {})


def test_a_failed_rule_reports_both_sides():
    [violation] = ending(emitted({"cents": 201})).violations
    assert violation.rule == "adds_up"
    assert violation.message.endswith("`output.cents` is 201; `sum(calls.price[*].result.cents)` is 200")


def test_text_before_the_output_is_not_the_answer():
    assert ending(message("999"), emitted(GOOD), message("hm", "commentary"), message("200")).answer == "200"


def test_citations_are_kept():
    cited = message("200")
    cited["content"][0]["annotations"] = [{"type": "url_citation", "url": "https://example.com"}]
    assert ending(emitted(GOOD), cited).stages["total"].citations == cited["content"][0]["annotations"]


def test_a_reported_failure_is_failed():
    result = ending(emitted({"failure": {"reason": "no data", "missing": ["b"]}}), message("All fine!"))
    assert (result.status, result.failure, result.answer) == ("failed", ptc.Failure("no data", ["b"]), None)


def test_a_program_that_the_model_corrects_by_itself_costs_no_repair():
    turns = [lookups("a"), [emitted({"cents": 100}), *lookups("a", "b", by="p2")], honest("p2")[1]]
    run = Played(shop(total(more="repairs: 0")), turns, HANDLERS, IDS)
    assert (run.result.status, codes(run.result), len(run.ran)) == ("completed", ["rule-failed"], 2)


def test_a_new_program_gets_no_credit_for_the_old_ones_reads():
    turns = [lookups("a", "b"), [emitted("")], [program("p2"), emitted(GOOD, "p2"), message("200")]]
    assert Played(shop(total()), turns, HANDLERS, IDS).result.status == "rejected"


def test_an_answer_is_repaired_without_a_new_program():
    turns = [lookups("a", "b"), [emitted(GOOD), message("2000")], [message("200")]]
    run = Played(shop(total(more="answer: {mention: output.cents}")), turns, HANDLERS, IDS)
    assert (run.result.answer, codes(run.result)) == ("200", ["answer-incomplete", "answer-ungrounded"])
    assert ["tool_choice" in request for request in run.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("tolerate", "status"), [(0, "rejected"), (1, "completed"), ("49%", "rejected"), ("50%", "completed")]
)
def test_tolerate(tolerate, status):
    handlers = {"price": lambda id: {"cents": {"a": 200}[id]}}
    assert Played(shop(total(f"tolerate: {tolerate}", "repairs: 0")), honest(), handlers, IDS).result.status == status


def test_stage_input_gives_the_data_and_a_large_input_stays_out_of_the_prompt():
    input = {"ids": [f"id-{n}" for n in range(1000)]}
    run = Played(shop(total()), [[program(), call("stage_input", {}, "p1")]], HANDLERS, input)
    assert "id-999" not in json.dumps(run.requests[0])
    assert outputs_in(run.guard.request()) == [{"input": input, "stages": {}}]


@pytest.mark.parametrize(
    ("budget", "ran"),
    [("calls: 1", 0), ("requests: 1", 0), ("tokens: 219", 2), ("cost: 0.0005", 2), ("programs: 1", 2)],
)
def test_budgets_end_the_run_even_with_a_fallback(budget, ran):
    stages = total(more=f"budget: {{{budget}}}\n    on_failure: pay") + pay()
    run = Played(shop(stages), [lookups("a", "b"), [emitted(""), program("p2")]], HANDLERS, IDS)
    assert (run.result.status, codes(run.result)[-1], len(run.ran)) == ("rejected", "budget-exceeded", ran)


def test_waiting_for_approval_takes_no_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    run = Played(shop(pay("", "budget: {time: 1m}")), [[charge("a")]], HANDLERS, IDS, approve=None)
    now[0] += 86_400
    run.run(run.guard.approve(run.guard.approvals[0]))
    now[0] += 61
    run.say([message("Done.")])
    assert (len(run.ran), codes(run.result), run.result.usage.latency) == (1, ["budget-exceeded"], 61)


def test_a_handoff_starts_a_new_conversation_with_the_verified_output():
    stages = total(more="handoff: [{when: output.cents > 500, to: pay}, {to: pay}]") + pay()
    run = Played(shop(stages), [*honest(), [message("Paid.")]], HANDLERS, IDS)
    [opening] = run.requests[2]["input"]
    assert opening["content"].endswith('"stages":{"total":{"cents":200}}}')
    assert [tool["name"] for tool in run.requests[2]["tools"]] == ["price", "charge"]
    assert (run.result.output, run.result.answer) == (GOOD, "Paid.")


def test_a_handoff_that_cannot_be_evaluated_does_not_end_the_run_well():
    stages = total(more="repairs: 0\n    handoff: [{when: 'input.ids[9] == \"\"', to: pay}]") + pay()
    assert Played(shop(stages), honest(), HANDLERS, IDS).result.status == "rejected"


def test_a_fallback_is_told_what_was_written_and_cannot_repeat_it():
    first = pay("approval: never", "on_failure: again").replace("pay:", "first:")
    stages = first + pay("approval: never, once_per: args.id").replace("pay:", "again:")
    turns = [[charge("a")], [REFUSAL], [charge("a"), charge("a", 5)], [message("Done.")]]
    run = Played(shop(stages), turns, HANDLERS, IDS)
    assert "r-a" in run.requests[2]["input"][1]["content"]
    assert (len(run.ran), list(run.result.stages)) == (1, ["again"])
    assert codes(run.result) == ["model-refusal", "duplicate-call"]


def test_an_unknown_write_does_not_fall_back():
    stages = pay(more="on_failure: total") + total()
    assert Played(shop(stages), [[charge("a")]], {"charge": raises(OSError())}, IDS).result.status == "failed"


def test_a_direct_stage_can_extract_a_value_that_is_no_object():
    stages = "  pick: {mode: direct, goal: Pick., output: list<string>, ensure: {real: 'subset(output, input.ids)'}}"
    run = Played(shop(stages), [[message({"result": ["z"]})], [message({"result": ["a"]})]], input=IDS)
    assert run.requests[0]["text"]["format"]["strict"] is True
    assert (run.result.output, run.result.answer, codes(run.result)) == (["a"], None, ["rule-failed"])
