"""One scenario, unchanged, on every provider and runtime."""

from pathlib import Path

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import load_scenario, mutate, run_scenario
from ptc_contracts.testing.mutation.mutate import survivors
from ptc_contracts.testing.scenarios.export import scenario_text
from ptc_contracts.testing.scenarios.variants import moved

from support import pay, total

REPAIRED = """
input: {ids: [a, b]}
tools: {price: [{result: {cents: 100}}], charge: [{result: {receipt: r}}]}
model:
  total:
    - program: 'text({cents: 1})'
    - say: It is 1 cent.
    - program: add_up.js
    - say: It is a lot.
    - say: It is 200 cents.
  pay:
    - call: {charge: {id: a, cents: 200}}
    - output: {paid: 1}
expect:
  stages: {total: {output: {cents: 200}, route: program}}
  violations: [covered, adds_up, mention]
  writes: [{tool: charge, args: {cents: 200}}]
  requests: 7
"""
STAGES = total(more="repairs: 2\n    answer: {mention: output.cents}\n    handoff: [{to: pay}]") + pay(
    "approval: never, allow: args.id in input.ids",
    "output: {paid: integer}\n    ensure: {real: output.paid == len(calls.charge) == 1}",
)


@pytest.mark.parametrize(
    "where", [("openai", "hosted"), ("openai", "local"), ("openai-chat", None), ("anthropic", None)], ids=str
)
def test_it_passes_has_the_same_survivors_and_can_be_exported(scenario, where):
    if where[0] == "anthropic":
        pytest.importorskip("anthropic")
    outcome = run_scenario(moved(scenario(REPAIRED, STAGES), *where))
    assert outcome.passed, outcome.report()
    assert outcome.result.stages["total"].answer == "It is 200 cents."
    assert {each.field for each in survivors(mutate(outcome))} == {"calls.charge.args.cents"}

    text = scenario_text(outcome.scenario.contract.checked, outcome.steps, "stage.yaml")
    Path("saved.scenario.yaml").write_text(text, encoding="utf-8")
    again = run_scenario(load_scenario("saved.scenario.yaml"))
    assert (again.passed, again.result.stages) == (True, outcome.result.stages)


def test_a_local_stage_with_no_answer_rules_leaves_its_message_unsaid(scenario):
    text = "input: {ids: [a]}\ntools: {price: [{result: {cents: 100}}]}\nmodel: [{program: add_up.js}, {say: Cheap.}]\n"
    outcome = run_scenario(moved(scenario(text + "expect: {answer: Cheap}"), None, "local"))
    assert (outcome.passed, outcome.result.answer, outcome.result.usage.requests) == (True, None, 1)


def test_a_provider_that_cannot_run_the_contract_is_reported_at_its_key(scenario):
    with pytest.raises(ptc.ContractError) as raised:
        scenario("input: {ids: []}\nprovider: antropic")
    [found] = raised.value.diagnostics
    assert (found.span.text, "`anthropic`" in found.message) == ("antropic", True)
