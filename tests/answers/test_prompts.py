import re

import pytest
from answers.shop import shop

from support import compiled, contract


def prompt(keys, mode="program"):
    return shop(keys, mode).checked.stages["review"].spec.prompt


def test_exactly_the_functions_that_the_rules_spell_out_are_defined():
    text = prompt("""
    output: {n: number}
    let: {by_id: "{c.args.id: c for c in calls.get_order}", unused: 'upper("a")'}
    ensure: {right: 'output.n == mean(values(by_id)[*].result.cents)'}
    answer: {template: "{lower(input.ids[0])}"}
    """)
    assert re.findall(r"^- `(\w+)\(", text, re.MULTILINE) == ["mean", "values"]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("output.n == round(len(input.ids) / 3, 2)", ["Round as on paper", "compute exactly"]),
        ("output.n == floor(len(input.ids) * 1.15)", ["compute exactly", "const floor"]),
        ("input.ids == sorted(input.ids)", ["localeCompare"]),
        ("output.n == len(input.ids) + max(1, 2)", []),
    ],
)
def test_advice_on_arithmetic_and_order_comes_only_where_a_rule_needs_it(rule, advice):
    text = prompt(f"output: {{n: number}}\nensure:\n  right: {rule}")
    assert [
        each for each in ("Round as on paper", "compute exactly", "const floor", "localeCompare") if each in text
    ] == advice


def test_a_template_is_shown_only_where_a_rule_reads_the_answer():
    keys = "output: {n: number}\nanswer:\n  template: It is {output.n}.\n"
    assert "It is {output.n}." not in prompt(keys)
    text = prompt(keys + "  ensure: {short: len(answer) < 50}")
    assert "It is {output.n}." in text and "len(answer) < 50" in text


def test_looking_is_offered_only_to_a_program_that_may_explore():
    keys = "output: {n: number}\nunchecked: [calls.get_order]"
    assert "look:" in prompt(keys)
    assert "look:" not in prompt(keys, "direct") + prompt("output: {n: number}")


def test_on_the_local_runtime_the_prompt_declares_the_tools():
    text = prompt("runtime: local\noutput: {n: number}")
    assert "tools.get_order(args: { id: string; reason?: string }): Promise<{ cents: integer; note: string }>;" in text
    assert "// Orders are kept for 90 days." in text
    assert "tenant" not in text and "round trip" not in text


def test_a_type_that_differs_between_arguments_and_results_gets_two_names():
    text = (
        contract("""
    runtime: local
    types: {Node: {name?: string, below: list<Node>}}
    tools: {find-all: {effect: read, args: {root: Node}, returns: list<Node>}}
    stages: {s: {mode: program, goal: Go., tools: [find-all], output: {n: integer}}}
    """)
        .checked.stages["s"]
        .spec.prompt
    )
    assert 'tools["find-all"](args: { root: Node_1 }): Promise<{ result: Node[] }>;' in text
    assert "type Node_1 = { name?: string;" in text and "type Node = { name: string | null;" in text


@pytest.mark.parametrize(
    ("name", "tool", "code"),
    [
        ("run_program", "{effect: read, returns: string}", "invalid-name"),
        ("t", "{effect: read, kind: custom}", "unsupported-kind"),
    ],
)
def test_what_a_local_program_cannot_call(name, tool, code):
    stage = f"{{mode: program, goal: Go., tools: [{name}], output: {{n: integer}}}}"
    found = compiled(f"ptc: 1\nname: x\nruntime: local\ntools: {{{name}: {tool}}}\nstages: {{s: {stage}}}")
    assert [each.code for each in found.diagnostics if each.severity == "error"] == [code]
