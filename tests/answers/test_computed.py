"""Computed fields, and stages in which the model explores."""

import pytest
from answers.shop import after_calls, after_program, play, shop

import ptc_contracts as ptc
from ptc_contracts.compiler import stubs

from support import call, codes, emitted, program

KEYS = """
output: {ids: list<string>, mean: number, notes: list<string>(1..), cents: integer}
let:
  orders: "{c.args.id: c.result for c in calls.get_order}"
computed:
  mean: output.cents / len(output.notes)
  notes: "[orders[id].note for id in output.ids]"
  cents: sum(orders[id].cents for id in output.ids)
"""
WHOLE = {"ids": ["A-2"], "mean": 820, "notes": ["no damage found"], "cents": 820}
EXPLORING = "output: {n: integer}\nunchecked: [n, calls.get_order]\nbudget: {programs: 2}\nanswer: {template: Done.}"


def test_the_guard_fills_in_fields_in_the_order_that_they_need():
    assert after_program(KEYS, {"ids": ["A-2"]}, "Done.").result.output == WHOLE
    assert after_calls(KEYS, {"ids": ["A-2"]}).result.output == WHOLE


def test_the_models_own_value_is_ignored():
    assert after_calls(KEYS, {"ids": ["A-2"], "notes": ["damage found"], "cents": "many"}).result.output == WHOLE


def test_the_model_is_not_asked_for_them_and_the_host_is_told_their_types():
    played = after_calls(KEYS, {"ids": ["A-2"]})
    assert list(played.requests[0]["text"]["format"]["schema"]["properties"]) == ["ids"]
    assert "type Output = { ids: string[] };" in played.requests[0]["instructions"]
    assert "    notes: list[str]\n    cents: int" in stubs.render(shop(KEYS).checked)


@pytest.mark.parametrize(
    ("output", "code"), [({"ids": ["A-9"]}, "rule-failed"), ({"ids": []}, "rule-failed"), ([], "output-shape")]
)
def test_a_selection_that_gives_no_value_is_sent_back(output, code):
    assert codes(after_program(KEYS, output).result) == [code]


def test_a_computed_value_must_fit_its_type():
    keys = "output: {n: integer}\ncomputed: {n: len(calls.get_order) / 4}"
    assert codes(after_program(keys, {}).result) == ["output-shape"]


def test_rules_see_the_computed_fields():
    assert codes(after_calls(KEYS + "ensure: {small: output.cents < 1000}", {"ids": ["A-1"]}).result) == ["rule-failed"]


@pytest.mark.parametrize(
    "value",
    [
        "[context.tenant]",
        "calls.get_order[*].args.tenant",
        '[context.tenant + "!"]',
        'split(upper(context.tenant), "-")',
        "[each for each in [lower(context.tenant)]]",
    ],
)
def test_a_computed_field_cannot_show_the_model_the_context(value):
    with pytest.raises(ptc.ContractError, match="context-shown"):
        shop(f"output: {{who: list<string>}}\ncomputed:\n  who: '{value}'\nanswer: {{mention: input.ids}}")


@pytest.mark.parametrize(
    "value",
    [
        '[c.args.id + "!" for c in calls.get_order if c.args.tenant == context.tenant]',
        '[get({"t": "gold"}, context.tenant, "none")]',
        '["ours" if context.tenant == "t" else "theirs"]',
        "[string(sum(calls.get_order[*].result.cents))]",
    ],
)
def test_a_computed_field_may_filter_or_look_up_by_the_context(value):
    assert shop(f"output: {{who: list<string>}}\ncomputed:\n  who: '{value}'\nanswer: {{mention: input.ids}}").stages


def looks(name):
    return [program(name), call("get_order", {"id": "A-1"}, name)], [emitted({"look": [1]}, name)]


def test_a_look_is_no_violation():
    result = play(EXPLORING, *looks("p1"), [program("p2"), emitted({"n": 1}, "p2")]).result
    assert (result.status, result.output, result.violations) == ("completed", {"n": 1}, [])


def test_looks_count_towards_the_budget_of_programs():
    assert codes(play(EXPLORING, *looks("p1"), *looks("p2"), *looks("p3")).result) == ["budget-exceeded"]


def test_a_look_is_a_wrong_output_where_no_call_is_left_to_the_model():
    assert codes(play("output: {n: integer}", *looks("p1")).result) == ["output-shape"]
