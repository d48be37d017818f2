"""What is written happens once, and a repeat is never a silent success."""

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
    message,
    outputs_in,
    pay,
    program,
    raises,
    response,
    shop,
)  # fmt: skip

IN_PROGRAM = """
  bill:
    mode: program
    goal: Charge each id.
    tools:
      price: {{allow: args.id in input.ids}}
      charge: {{in_program: true, approval: never, {rules}}}
    output: {{count: integer}}
    ensure: {{real: output.count == len(calls.charge)}}
    {more}
"""
COUNTING = """
  {name}:
    mode: direct
    goal: Charge.
    tools:
      charge: {{approval: never, {rules}}}
    output: {{count: integer}}
    ensure: {{real: output.count == len(calls.charge)}}
    repairs: {repairs}
    {more}
"""


def billing(rules="", more="", **tool):
    return shop(IN_PROGRAM.format(rules=rules, more=more), **tool)


def counting(name, rules="", more="", repairs=0):
    return COUNTING.format(name=name, rules=rules, more=more, repairs=repairs)


def charging(by, *calls):
    return [program(by), *(charge(*each, by=by) for each in calls)]


def ending(by, count):
    return [emitted({"count": count}, by), *DONE]


def threw(by):
    return emitted("TypeError", by, "incomplete")


def charged(run):
    return [(args["id"], args["cents"]) for name, args in run.ran if name == "charge"]


@pytest.mark.parametrize(
    ("type", "one", "other"),
    [
        ("number", 25.2, 45.3 - 20.1),
        ("datetime", "2027-01-01T09:00:00Z", "2027-01-01T10:00:00.000+01:00"),
        ("list<number>", [0.3], [0.1 + 0.2]),
    ],
)
def test_arguments_that_the_rules_call_equal_are_one_write(type, one, other):
    guarded = contract(f"""
    tools: {{book: {{effect: write, args: {{value: {type}}}}}}}
    stages: {{s: {{mode: direct, goal: Book., tools: {{book: {{approval: never}}}}}}}}
    """)
    turns = [[call("book", {"value": one})], [call("book", {"value": other})], DONE]
    run = Played(guarded, turns, {"book": lambda value: "ok"})
    assert (len(run.ran), codes(run.result)) == (1, ["duplicate-call"])


def test_a_repeat_in_one_response_is_refused():
    run = Played(shop(pay()), [[charge("a"), charge("a")], DONE], HANDLERS, IDS)
    assert (charged(run), codes(run.result)) == ([("a", 100)], ["duplicate-call"])


def test_a_repeat_in_one_program_voids_it():
    turns = [charging("p1", ("a",)), [charge("a", by="p1")], ending("p1", 1)]
    run = Played(billing(more="repairs: 0"), turns, HANDLERS, IDS)
    assert (charged(run), run.result.status, codes(run.result)[0]) == ([("a", 100)], "rejected", "duplicate-call")


def test_a_repeat_in_a_later_stage_is_refused():
    stages = counting("first", more="handoff: [{to: second}]") + counting("second")
    turns = [[charge("a")], [message({"count": 1})], [charge("a")], [message({"count": 0})]]
    run = Played(shop(stages), turns, HANDLERS, IDS)
    assert (charged(run), run.result.status, codes(run.result)) == ([("a", 100)], "completed", ["duplicate-call"])


def test_repeatable_writes_each_run_under_their_own_key_and_are_made_again_only_once_each():
    twice = [("a",), ("a",)]
    turns = [charging("p1", *twice), [threw("p1")], charging("p2", *twice, ("a",)), ending("p2", 3)]
    run = Played(billing(charge="repeatable: true"), turns, HANDLERS, IDS)
    assert (len(charged(run)), run.result.output, len({write.id for write in run.result.writes})) == (
        3,
        {"count": 3},
        3,
    )


def test_a_corrected_program_gets_the_recorded_results_of_any_number_of_writes():
    each = [(id,) for id in "abcde"]
    turns = [charging("p1", *each), [threw("p1")], charging("p2", *reversed(each)), ending("p2", 5)]
    run = Played(billing("allow: len(calls.charge) < 5"), turns, HANDLERS, IDS, approve=None)
    assert (len(charged(run)), run.result.status) == (5, "completed")
    assert outputs_in(run.requests[-1])[5:] == [{"receipt": f"r-{id}"} for id in "edcba"]


@pytest.mark.parametrize(("rules", "status"), [("", "awaiting_approval"), ("once_per: args.id", "completed")])
def test_another_write_by_a_corrected_program_needs_approval_unless_a_key_tells_them_apart(rules, status):
    turns = [charging("p1", ("a",)), [threw("p1")], charging("p2", ("b",)), ending("p2", 2)]
    assert Played(billing(rules), turns, HANDLERS, IDS, approve=None).result.status == status


@pytest.mark.parametrize(
    "stages", [counting("first", repairs=1), counting("first", more="on_failure: second") + counting("second")]
)
def test_a_reworded_write_needs_approval_after_a_send_back_and_in_a_fallback(stages):
    turns = [[charge("a")], [message({"count": 9})], [charge("A")]]
    run = Played(shop(stages), turns, HANDLERS, IDS, approve=None)
    assert (charged(run), [each.args["id"] for each in run.result.approvals]) == ([("a", 100)], ["A"])


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_a_void_program_starts_no_write(in_one_batch):
    stray, write = call("price", {"id": "z"}, "p1"), charge("a", by="p1")
    turns = [[program("p1"), write, stray]] if in_one_batch else [[program("p1"), stray], [write]]
    run = Played(billing(more="repairs: 0"), [*turns, ending("p1", 0)], HANDLERS, IDS)
    assert (run.ran, run.result.writes, run.result.status) == ([], [], "rejected")


@pytest.mark.parametrize(("count", "status"), [(0, "rejected"), (1, "completed")])
def test_a_fallback_counts_the_failed_stages_writes(count, status):
    stages = counting("first", more="on_failure: second") + counting("second", "max_calls: 1, once_per: args.id")
    turns = [[charge("a")], [message({"count": 9})], [charge("a"), charge("b")], [message({"count": count})]]
    run = Played(shop(stages), turns, HANDLERS, IDS)
    assert (charged(run), run.result.status) == ([("a", 100)], status)
    assert outputs_in(run.requests[-1])[0] == {"receipt": "r-a"}


def test_a_definite_failure_frees_the_key():
    def at_most_50(id, cents):
        return {"receipt": "r"} if cents <= 50 else raises(ptc.ToolError("too much"))()

    turns = [[charge("a", 100)], [charge("a", 50)], [charge("a", 20)], DONE]
    run = Played(shop(pay("approval: never, once_per: args.id, tolerate: 1")), turns, {"charge": at_most_50}, IDS)
    assert ([write.outcome for write in run.result.writes], codes(run.result)) == (
        ["failed", "done"],
        ["duplicate-call"],
    )


def test_after_a_denial_the_key_is_free_but_always_asks_even_in_a_later_stage():
    rules, asked = "once_per: args.id, approval: args.cents > 50", []
    stages = pay(rules, more="handoff: [{to: again}]") + pay(rules).replace("pay:", "again:")
    turns = [[charge("a", 99)], DONE, [charge("a", 10), charge("b", 10)], DONE]
    run = Played(shop(stages), turns, HANDLERS, IDS, approve=lambda each: asked.append(each) or each.args["cents"] < 50)
    assert ([each.args["cents"] for each in asked], charged(run)) == ([99, 10], [("a", 10), ("b", 10)])


def test_a_denials_reason_reaches_the_model():
    run = Played(shop(pay("")), [[charge("a")]], HANDLERS, IDS, approve=None)
    run.guard.deny(run.guard.approvals[0], reason="the card has expired")
    assert "the card has expired" in json.dumps(run.guard.request())


@pytest.mark.parametrize("start", [ptc.run, ptc.Contract.guard])
def test_a_key_across_runs_needs_a_journal(start):
    with pytest.raises(ptc.UsageError, match="needs a journal"):
        start(shop(pay("once_per: {key: args.id, across: runs}")), IDS)


def test_guards_that_share_a_journal_share_their_keys():
    guarded, journal = shop(pay("approval: never, once_per: {key: args.id, across: runs}")), ptc.MemoryJournal()
    first, second = (guarded.guard(IDS, journal=journal) for _ in range(2))
    assert [each.name for each in first.observe(response(charge("a")))] == ["charge"]
    assert list(second.observe(response(charge("a", 5)))) == []
    assert outputs_in(second.request())[0]["tool_error"]["code"] == "duplicate-call"


def test_an_answer_from_before_a_write_is_not_the_runs_answer():
    stages = "  say: {mode: direct, goal: Say., handoff: [{to: then}]}" + counting("then")
    wrote = Played(shop(stages), [[message("Nothing is paid.")], [charge("a")], [message({"count": 1})]], HANDLERS, IDS)
    did_not = Played(shop(stages), [[message("Nothing is paid.")], [message({"count": 0})]], HANDLERS, IDS)
    assert (wrote.result.answer, did_not.result.answer) == (None, "Nothing is paid.")


def test_a_repeatable_write_after_a_repair_is_asked_about_and_then_really_runs():
    turns, asked = [[charge("a")], [message({"count": 2})], [charge("a")], [message({"count": 2})]], []
    guarded = shop(counting("first", repairs=1), charge="repeatable: true")
    run = Played(guarded, turns, HANDLERS, IDS, approve=lambda approval: not asked.append(approval))
    assert (len(charged(run)), len(asked), run.result.status) == (2, 1, "completed")


def test_two_stages_whose_calls_have_one_id_ask_under_two_ids():
    stages = pay("", more="handoff: [{to: again}]") + pay("").replace("pay:", "again:")
    same, asked = charge("a"), []
    Played(
        shop(stages, charge="repeatable: true"),
        [[same], DONE, [same]],
        HANDLERS,
        IDS,
        approve=lambda each: not asked.append(each.id),
    )
    assert len(set(asked)) == 2
