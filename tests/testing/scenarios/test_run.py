from pathlib import Path

import pytest

from ptc_contracts.testing import run_scenario

from support import codes, pay, total

HONEST = """input: {ids: [a, b]}
tools: {price: [{result: {cents: 100}}]}
model: [{program: add_up.js}, {say: Two dollars.}]
"""


@pytest.mark.parametrize(
    ("expect", "message", "marked"),
    [
        ("status: failed", "ended as `completed`, not `failed`", "failed"),
        ("output: {cents: 201}", "`output.cents` is 200, not 201", "201"),
        ("output: {}", "`output.cents` is 200, not null", "output"),
        ("answer: [Two, euros]", 'does not contain "euros"', "answer"),
        ("violations: [adds_up]", "no violation is `adds_up`", "adds_up"),
        ("stages: {total: {route: pinned}}", 'is "program", not "pinned"', "pinned"),
        ("writes: [{tool: charge}]", "the writes are []", "writes"),
        ("calls: 3", "`calls` is 2, not 3", "3"),
    ],
)
def test_an_unmet_expectation_is_shown_where_it_stands(scenario, expect, message, marked):
    outcome = run_scenario(scenario(f"{HONEST}expect: {{{expect}}}"))
    [found] = map(outcome.scenario.locate, outcome.findings)
    assert (message in found.message, found.span.text, outcome.passed) == (True, marked, False)


def test_a_violation_that_is_not_listed_fails(scenario):
    text = HONEST.replace("[{program", "[{program: null.x}, {program") + "expect: {violations: []}"
    assert "`program-incomplete` was not expected" in run_scenario(scenario(text)).report()


def test_the_first_fixture_that_matches_answers_and_handlers_take_the_rest(scenario):
    Path("prices.py").write_text("async def price(id, context):\n    return {'cents': len(context['tenant'])}")
    text = """
    input: {ids: [a, b, c]}
    context: {tenant: north}
    handlers: prices.py
    tools:
      price:
        - {args: {id: a}, fault: transient, times: 1}
        - {args: {id: a}, result: {cents: 100}}
        - {args: {id: b}, result: {cents: 20}}
        - {args: {id: b}, result: {cents: 999}}
    model: [{program: add_up.js}]
    """
    result = run_scenario(scenario(text)).result
    assert (result.output, result.usage.retries) == ({"cents": 125}, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: [{call: {price: {id: a}}}, {refuse: No.}]", 'nothing answers `price` with {"id": "a"}'),
        ("model: []", "in the stage `pay`, the simulator's script cannot go on"),
    ],
)
def test_a_gap_in_the_scenario_never_passes_as_an_expected_failure(scenario, text, message):
    outcome = run_scenario(scenario(f"input: {{ids: []}}\nexpect: {{status: failed}}\n{text}", pay()))
    assert (outcome.result.status, outcome.passed) == ("failed", False)
    assert message in outcome.report()


def test_a_pinned_stage_needs_no_turns_and_falls_back_on_those_it_has(scenario):
    pinned = total(more="program: add_up.js")
    alone = run_scenario(scenario(HONEST.partition("model")[0] + "expect: {requests: 0}", pinned))
    assert (alone.passed, alone.result.stages["total"].route) == (True, "pinned")
    Path("wrong.js").write_text("text('{\"cents\": 0}')")
    fallen = run_scenario(scenario(HONEST, total(more="program: wrong.js"))).result
    assert (fallen.output, fallen.stages["total"].route, set(codes(fallen))) == (
        {"cents": 200},
        "program",
        {"rule-failed"},
    )


def test_after_a_pinned_program_the_model_only_answers(scenario):
    result = run_scenario(
        scenario(HONEST, total(more="program: add_up.js\n    answer: {ensure: {short: len(answer) < 20}}"))
    ).result
    assert (result.answer, result.usage.requests) == ("Two dollars.", 1)
