"""What an answer may take its figures from."""

import pytest
from answers.shop import after_calls, after_program

from support import Played, codes, contract, message

OUTPUT = """
output: {cents: integer, guess: integer, rows: list<integer>}
unchecked: [guess, rows]
ensure: {few: output.cents < 5000}
"""
EMITTED = {"cents": 2470, "guess": 613, "rows": [318]}


def named(played):
    return [each.message.partition("source: ")[2] for each in played.result.violations]


@pytest.mark.parametrize(
    "answer", ["$24.70 for the 2 orders A-1 and A-2.", "Kept for 90 days; call 555-0100.", "It is under 5,000."]
)
def test_the_input_the_output_and_the_contracts_text_are_sources(answer):
    result = after_program(OUTPUT, EMITTED, answer).result
    assert (result.status, result.answer) == ("completed", answer)


@pytest.mark.parametrize("figure", ["613", "318", "1650", "t-4242", "A-9"])
def test_unchecked_fields_a_programs_results_and_the_context_are_none(figure):
    played = after_program(OUTPUT, EMITTED, f"Dear Quentin, it is {figure}.")
    assert (played.result.status, played.result.answer, codes(played.result)) == (
        "rejected",
        None,
        ["answer-ungrounded"],
    )
    assert named(played) == [f'"{figure}"']


def test_in_a_direct_stage_results_are_sources_and_arguments_are_not():
    assert after_calls("", "A-1 costs $16.50, and is at door 77.").result.status == "completed"
    assert named(after_calls("", "It is case 9931.", reason="case 9931")) == ['"9931"']


def test_only_the_unchecked_part_of_a_list_is_no_source():
    keys = """
    output_schema:
      properties: {rows: {type: array, items: {properties: {n: {type: integer}, remark: {type: string}}}}}
    unchecked: ['rows[*].remark']
    """
    assert named(after_program(keys, {"rows": [{"n": 31, "remark": "about 47"}]}, "31 and 47")) == ['"47"']


def test_a_computed_field_does_not_turn_a_guess_into_a_source():
    keys = """
    output: {guess: integer, id: string, copy: integer, double: integer, cents: integer}
    unchecked: [guess, id]
    computed:
      copy: output.guess
      double: 2 * output.copy
      cents: sum(c.result.cents for c in calls.get_order if c.args.id == output.id)
    answer: {mention: output.cents}
    """
    played = after_program(keys, {"guess": 613, "id": "A-2"}, "Wait.", "820, and not 613 or 1226.")
    assert named(played) == ['"613", "1226"']


@pytest.mark.parametrize("sources", ["calls.get_order[*].result", "[output.guess, 'calls.get_order[*].result']"])
def test_listed_sources_replace_the_default(sources):
    played = after_program(f"{OUTPUT}answer:\n  sources: {sources}", EMITTED, "Door 77, kept for 90 days.")
    assert named(played) == ['"90"']


def test_any_turns_the_check_off_and_asks_for_no_answer():
    assert after_program(OUTPUT + "answer: {sources: any}", EMITTED, "It is 31337.").result.answer == "It is 31337."
    assert after_calls("output: {n: integer}\nanswer: {sources: any}", {"n": 5}).result.answer is None


def test_a_message_that_is_only_the_output_is_not_grounded():
    assert after_calls("output: {n: integer}\nunchecked: [n]", {"n": 31337}).result.output == {"n": 31337}


def test_the_compiler_says_where_the_check_is_off():
    stage = "stages:\n  s:\n    mode: direct\n    goal: Go.\n    tools: [web]\n"
    text = "tools: {web: {kind: web_search, effect: read}}\n" + stage
    found = contract(text)
    assert [(each.code, each.span.text) for each in found.warnings] == [("unchecked-answer", "web")]
    assert not found.checked.stages["s"].is_grounded
    assert contract(text + "    answer: {sources: any}").warnings == ()
    assert contract(text + "    answer: {sources: [input]}").checked.stages["s"].is_grounded


@pytest.mark.parametrize(("results", "status"), [([{"text": "Returns take 30 days."}], "completed"), ([], "rejected")])
def test_a_file_search_is_a_source_only_for_what_it_found(results, status):
    found = contract("""
    tools: {docs: {kind: file_search, effect: read, options: {vector_store_ids: [vs_1]}}}
    stages: {s: {mode: direct, goal: Go., tools: [docs], repairs: 0}}
    """)
    search = {"type": "file_search_call", "id": "fs_1", "status": "completed", "queries": ["x"], "results": results}
    assert Played(found, [[search, message("You have 30 days.")]]).result.status == status


@pytest.mark.parametrize(
    "output", ["Dear Quentin, here it is", {"note": "Dear Quentin, this is too long"}, {"note": ["Dear Quentin"]}]
)
def test_a_violation_does_not_quote_a_rejected_output(output):
    [violation] = after_program("output: {note: string(..9)}", output).result.violations
    assert "Quentin" not in violation.message
