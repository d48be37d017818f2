"""The direct arm is held to the rules of the program stage that it is derived from."""

import pytest

import ptc_contracts as ptc
from ptc_contracts.evaluation import derive

from support import EXAMPLES, HANDLERS, IDS, Played, call, codes, contract, message, raises, shop, total


def direct(source):
    [arm] = derive(source, ["direct"])
    return arm


def played(arm, said, handlers=HANDLERS):
    turns = [[call("price", {"id": "a"}), call("price", {"id": "b"})], [message(said)], [message(said)]]
    return Played(arm.contract, turns, handlers, IDS).result


NOT_CHATS = [file for file in sorted(EXAMPLES.glob("*/stage.yaml")) if "\nchat:" not in file.read_text()]


@pytest.mark.parametrize("file", NOT_CHATS, ids=lambda file: file.parent.name)
def test_every_example_has_a_direct_route_with_a_prompt_of_its_own(file):
    original = ptc.load(file)
    arm = direct(original)
    for name, stage in original.checked.plan.stages.items():
        derived = arm.contract.checked.plan.stages[name]
        assert "JavaScript" not in arm.contract.prompt(name)
        assert {"type": "programmatic_tool_calling"} not in arm.contract.tools(name)
        assert (derived.budget, derived.tools.keys()) == (stage.budget, stage.tools.keys())
        assert derived.ensure.keys() >= stage.ensure.keys()


@pytest.mark.parametrize(
    ("cents", "text", "broken"),
    [(200, "200 cents.", None), (1, "1 cent.", "adds_up"), (200, "Done.", "mention"), (200, "200" + "!" * 20, "short")],
)
def test_output_and_answer_share_one_message_and_keep_their_rules(cents, text, broken):
    arm = direct(shop(total(more="answer: {mention: output.cents, ensure: {short: len(answer) < 20}}")))
    result = played(arm, {"cents": cents, "final_message": text})
    assert {each.rule for each in result.violations} == ({broken} if broken else set())
    if not broken:
        assert arm.packed["total"].unpack(result.output) == ({"cents": 200}, text)
        assert result.usage.requests == 2


@pytest.mark.parametrize(
    ("rules", "status"), [("", "rejected"), ("tolerate: 2", "completed"), ("tolerate: 50%", "rejected")]
)
def test_failed_reads_are_tolerated_no_further_than_in_a_program(rules, status):
    failing = HANDLERS | {"price": raises(ptc.ToolError("down"))}
    assert played(direct(shop(total(rules))), {"cents": 0, "final_message": "0"}, failing).status == status


@pytest.mark.parametrize(
    ("shape", "rule", "value"),
    [
        ("list<integer>", "0 < (output)[0] < 2", [1]),
        ("{n: integer}", "output.n == 1", {"n": 1}),
        ("map<integer>", "len(output) == 1", {"a": 1}),
    ],
)
def test_an_output_that_is_used_whole_keeps_its_meaning_in_later_stages_too(shape, rule, value):
    arm = direct(
        contract(f"""
        stages:
          a: {{mode: program, goal: Go., output: {shape}, ensure: {{r: "{rule}"}}, handoff: [{{to: b}}]}}
          b: {{mode: direct, goal: Go., ensure: {{r: "len(stages['a']) == 1"}}}}
        """)
    )
    result = Played(arm.contract, [[message({"value": value, "final_message": "Hi."})], [message("Bye.")]]).result
    assert (result.status, codes(result)) == ("completed", [])
    assert arm.packed["a"].unpack(result.stages["a"].output) == (value, "Hi.")


def test_the_program_route_drops_the_pin_and_the_contract_is_untouched():
    original = shop(total())
    arms = derive(original, models=["Luna"], pins={"total": "text(1)"})
    assert {arm.label: arm.contract.checked.plan.stages["total"].program for arm in arms} == {
        "direct:gpt-5.6-luna": None,
        "program:gpt-5.6-luna": None,
        "pinned:gpt-5.6-luna": "text(1)",
    }
    assert arms[1].contract.digest == original.digest


@pytest.mark.parametrize(
    ("text", "broken"), [("200 cents, 100 each.", []), ("200 cents, and 7,431 owed.", ["grounded"])]
)
def test_the_figures_of_the_message_need_a_source(text, broken):
    result = played(direct(shop(total())), {"cents": 200, "final_message": text})
    assert sorted({each.rule for each in result.violations}) == broken


def test_computed_fields_and_a_template_stay_the_guards_work():
    stages = total(
        more="""computed: {cents: "sum(calls.price[*].result.cents)"}
    answer: {template: "{output.cents} cents."}"""
    )
    arm = direct(shop(stages))
    result = played(arm, {})
    assert (arm.packed, result.output, result.answer) == ({}, {"cents": 200}, "200 cents.")


def test_a_template_follows_an_earlier_output_that_has_moved():
    arm = direct(
        contract("""
        stages:
          a: {mode: program, goal: Go., output: list<integer>, ensure: {r: "output == [1]"}, handoff: [{to: b}]}
          b: {mode: direct, goal: Go., answer: {template: "{{stages.a}} is {stages.a:d}."}}
        """)
    )
    assert arm.contract.checked.plan.stages["b"].answer.template == "{{stages.a}} is {stages.a.value:d}."
