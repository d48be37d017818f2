from pathlib import Path

import pytest
from msgspec.structs import replace

from ptc_contracts.testing import load_scenario, mutate, run_scenario
from ptc_contracts.testing.mutation.mutate import survivors
from ptc_contracts.testing.scenarios.variants import variant

from support import EXAMPLES, pay, total

PRICES = "input: {ids: [a, b]}\ntools: {price: [{result: {cents: 100}}]}\n"
TIED = "approval: never, allow: args.id in input.ids and args.cents == 1"


def survived(scenario):
    outcome = run_scenario(scenario)
    assert outcome.result.stages
    return {(each.kind, each.field) for each in survivors(mutate(outcome))}


@pytest.mark.parametrize(
    ("file", "rule", "expected"),
    [
        ("build_status/scenarios/honest", "every_repo_checked", ("skip", "calls.get_build_status")),
        ("build_status/scenarios/honest", "total_is_right", ("change", "output.total, output.passed")),
        ("expense_audit/scenarios/findings", "findings_are_right", ("swap", "output.findings[*].problem")),
        ("inventory/scenarios/enough", "verdict_follows", ("change", "output.sufficient")),
        ("refunds/scenarios/declined", "declined_is_real", ("skip", "calls.issue_refund")),
    ],
)
def test_removing_a_rule_from_an_example_lets_a_mutant_survive(file, rule, expected):
    scenario = load_scenario(EXAMPLES / f"{file}.scenario.yaml")
    weaker = variant(
        scenario.contract, lambda _, stage: {"ensure": {n: r for n, r in stage.ensure.items() if n != rule}}
    )
    assert expected in survived(replace(scenario, contract=weaker))


def test_a_pinned_program_is_mutated_too(scenario):
    stages = total(more="program: add_up.js")
    assert survived(scenario(PRICES, stages)) == set()
    assert survived(scenario(PRICES, stages.replace("output.cents ==", "output.cents <="))) == {
        ("change", "output.cents")
    }
    uncovered = "\n".join(line for line in stages.splitlines() if "covered" not in line)
    assert survived(scenario(PRICES, uncovered)) == {("skip", "calls.price")}


@pytest.mark.parametrize(
    ("type", "value", "kinds"),
    [
        ("list<string>", "[a, b]", {"drop", "duplicate", "invent", "change"}),
        ("list<date>", "[]", {"invent"}),
        ("date", "2027-01-31", {"change"}),
        ("string /A-[0-9]+/", "A-104", {"change"}),
        ("integer(0..1)", "1", {"change"}),
        ("enum<a | b> | null", "a", {"change", "drop"}),
        ("enum<a | b> | null", "null", {"change"}),
        ("string | null", "null", {"change"}),
        ("map<integer>", "{a: 1, b: 5}", {"change", "drop", "invent", "swap"}),
    ],
)
def test_every_type_of_field_is_lied_about_unless_it_is_unchecked(scenario, type, value, kinds):
    text, output = f"input: {{ids: []}}\nmodel: [{{output: {{x: {value}}}}}]", f"output:\n      x: {type}"
    assert {kind for kind, _ in survived(scenario(text, pay(more=output)))} == kinds
    assert survived(scenario(text, pay(more=f"{output}\n    unchecked: [x]"))) == set()


def test_an_answer_that_no_rule_covers_can_be_cut(scenario):
    text = PRICES + "model: [{program: add_up.js}, {say: 200 cents in all.}]"
    assert survived(scenario(text)) == {("cut", "answer")}
    assert survived(scenario(text, total(more="answer: {sources: any}"))) == {("cut", "answer"), ("change", "answer")}
    assert survived(scenario(text, total(more="answer: {mention: output.cents}"))) == set()


def test_no_handler_runs_for_a_mutant(scenario):
    Path("charging.py").write_text("def charge(id, cents):\n    open('log', 'a').write(id)\n    return {'receipt': id}")
    text = "input: {ids: [a]}\nhandlers: charging.py\nmodel: [{call: {charge: {id: a, cents: 1}}}, {output: {paid: 1}}]"
    stages = pay(TIED, more="output: {paid: integer}\n    ensure: {real: output.paid == len(calls.charge)}")
    assert (survived(scenario(text, stages)), Path("log").read_text()) == (set(), "a")


def test_the_number_of_mutants_does_not_grow_with_the_rows(scenario):
    def count(rows):
        text = f"input: {{ids: []}}\nmodel: [{{output: {{x: {list(range(0, 100 * rows, 100))}}}}}]"
        return len(mutate(run_scenario(scenario(text, pay(more="output: {x: list<integer>}")))))

    assert count(10) == count(300)


def test_a_repeated_row_that_the_program_counts_once_gives_no_false_survivor(scenario):
    Path("once.js").write_text("""const {input} = await tools.stage_input({}), ids = [...new Set(input.ids)];
        await Promise.all(ids.map(id => tools.price({id}))); text({cents: 200, ids})""")
    stages = total(more="  named: same(output.ids, unique(input.ids))\n    program: once.js")
    stages = stages.replace("{cents: integer}", "{cents: integer, ids: list<string>}")
    assert survived(scenario(PRICES.replace("[a, b]", "[a, b, a]"), stages)) == set()


def test_a_write_that_only_the_answer_reports_must_be_required(scenario):
    text = "input: {ids: [a]}\ntools: {charge: [{result: {receipt: r}}]}\n"
    text += "model: [{call: {charge: {id: a, cents: 1}}}, {say: Paid a.}]"
    stages = pay(TIED, more="answer: {mention: input.ids}")
    assert survived(scenario(text, stages)) == {("skip", "calls.charge")}
    assert survived(scenario(text, stages + "    ensure: {paid: 'calls.charge[*].args.id == input.ids'}")) == set()


def test_an_output_that_is_only_read_out_may_hold_an_unchecked_figure(scenario):
    Path("remark.js").write_text(Path("add_up.js").read_text().replace("{cents:", "{remark: 'See 48213.', cents:"))
    stages = total(more="unchecked: [remark]").replace("{cents: integer}", "{cents: integer, remark: string}")
    assert survived(scenario(PRICES + "model: [{program: remark.js}]", stages)) == set()
