"""Computed fields, templates and calls that the model may choose."""

import pytest

from ptc_contracts.testing import mutate, run_scenario
from ptc_contracts.testing.scenarios.variants import moved

CONTRACT = """
input: {question: string}
tools: {search: {effect: read, args: {query: string}, returns: {lines: "list<Line>"}}}
types: {Line: {id: string, text: string}}
stages:
  s:
    mode: program
    goal: Find the cause.
    tools: [search]
    output: {line_id: string, quote: string}
    computed:
      quote: "[line.text for line in calls.search[*].result.lines[*] if line.id == output.line_id][0]"
    unchecked: [UNCHECKED]
    answer: ANSWER
"""
SCENARIO = """
input: {question: Why is it slow?}
tools: {search: [{result: {lines: [{id: L1, text: pool is full}, {id: L2, text: all is well}]}}]}
model:
  LOOK
  - program: 'await tools.search({query: "pool"}); text({line_id: "L1"})'
  - say: The log says "pool is full".
"""
LOOK = """- program: 'text({look: await tools.search({query: "slow"})})'"""
TEMPLATE = '{template: "The log says {output.quote}."}'


def mutants(scenario, unchecked, answer=TEMPLATE, look="", runtime=None):
    contract = CONTRACT.replace("UNCHECKED", unchecked).replace("ANSWER", answer)
    outcome = run_scenario(moved(scenario(SCENARIO.replace("LOOK", look), contract=contract), None, runtime))
    assert (outcome.passed, outcome.result.violations) == (True, [])
    return mutate(outcome)


@pytest.mark.parametrize("runtime", ["hosted", "local"])
def test_what_the_model_may_choose_and_what_the_guard_writes_get_no_mutants(scenario, runtime):
    assert mutants(scenario, "line_id, calls.search", look=LOOK, runtime=runtime) == []


def test_without_unchecked_the_choices_are_lied_about_but_never_the_computed_field(scenario):
    found = mutants(scenario, "")
    assert {each.field for each in found if each.survived} == {"output.line_id", "calls.search.args.query"}
    assert "output.quote" not in {each.field for each in found}


def test_an_invented_figure_is_tried_unless_any_source_is_allowed(scenario):
    def invented(answer):
        return [each.survived for each in mutants(scenario, "line_id, calls.search", answer) if each.kind == "invent"]

    assert invented("{mention: output.quote}") == [False]
    assert invented("{mention: output.quote, sources: any}") == []
