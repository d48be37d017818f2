import json

import pytest
from answers.shop import after_calls, after_program

from support import codes

OWED = {"owed": 2470, "remark": "Fine."}


def keys(template, more=""):
    output = "output: {owed: integer, remark: string}\nunchecked: [remark]"
    return f"{output}\nanswer:\n  template: {json.dumps(template)}\n{more}"


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        ("${output.owed / 100:,.2f} is owed on {len(input.ids)} invoices.", "$24.70 is owed on 2 invoices."),
        ("{{{output.owed}}} {{output}}", "{2470} {output}"),
        ('{ {"a}": 1, "b:": 2}["b:"] } {input.ids[0:1]}', "2 A-1"),
        ("{calls.get_order[*].result.cents:,}", "1,650, 820"),
        ("{output.owed:>6}|{input.ids[0]:*<5}|{7:03d}|{7:+}", "  2470|A-1**|007|+7"),
        ("{45.30 - 20.10} {2.90 * 0.05:.2f} {2.5:.0f} {-0.001:.2f}", "25.2 0.15 3 0.00"),
        ('{datetime("2027-01-05T09:07:00+01:00"):%-H:%M on %a}', "9:07 on Tue"),
        ("{output.owed > 0}, {output.remark}", "true, Fine."),
    ],
)
def test_the_guard_writes_the_answer_with_no_further_request(template, answer):
    played = after_program(keys(template), OWED)
    assert (played.result.answer, len(played.requests)) == (answer, 2)


def test_the_models_words_are_dropped():
    assert after_program(keys("{output.owed}"), OWED, "You owe $9,999.").result.answer == "2470"
    assert after_calls("answer: {template: 'Read {len(calls.get_order)}.'}", "I read 50.").result.answer == "Read 2."


def test_a_value_is_not_read_as_a_template():
    assert (
        after_program(keys("{output.remark}"), OWED | {"remark": "{context.tenant}"}).result.answer
        == "{context.tenant}"
    )


@pytest.mark.parametrize(("owed", "found"), [(5, []), (123456, ["rule-failed"])])
def test_rules_judge_the_filled_template(owed, found):
    rules = "  mention: output.owed\n  ensure: {short: len(answer) < 4}"
    assert codes(after_program(keys("{output.owed}", rules), OWED | {"owed": owed}, "A long message.").result) == found


def test_a_direct_stages_own_rules_read_the_filled_template_too():
    rules = "answer: {template: All read.}\nensure: {says_so: 'mentions(answer, \"read\")'}"
    assert after_calls(rules, "Done.").result.answer == "All read."


def test_a_hole_with_no_value_sends_the_output_back():
    result = after_program(keys("{100 / output.owed}"), OWED | {"owed": 0}).result
    assert (result.status, codes(result)) == ("rejected", ["answer-incomplete"])


@pytest.mark.parametrize("hole", ["output.remark", "upper(output.remark)", '"> " + output.remark', "[output.remark]"])
def test_an_unchecked_field_cannot_carry_a_figure_into_the_answer(hole):
    result = after_program(keys(f"{{{hole}}}"), OWED | {"remark": "Sales rose 41%."}).result
    assert (result.answer, codes(result)) == (None, ["answer-ungrounded"])
    assert after_program(keys(f"{{{hole}}}"), OWED | {"remark": "It is $24.70."}).result.status == "completed"


@pytest.mark.parametrize("hole", ["output.guess", "output.guess / 100", "max([output.guess, 1])", "output.copy"])
def test_an_unchecked_number_needs_a_source_too(hole):
    def played(guess, more=""):
        output = "output: {owed: integer, guess: integer, copy: integer}\ncomputed: {copy: output.guess + 0}"
        answer = f"answer: {{template: 'You get ${{{hole}}}.', {more}}}"
        return after_program(f"{output}\nunchecked: [guess]\n{answer}", {"owed": 2470, "guess": guess}).result

    assert (played(4321).answer, codes(played(4321))) == (None, ["answer-ungrounded"])
    assert played(2470).status == played(4321, "sources: [output.guess]").status == "completed"


@pytest.mark.parametrize("hole", ["len(output.notes)", "output.count"])
def test_the_length_of_an_unchecked_list_needs_no_source(hole):
    output = "output: {notes: list<string>, count: integer}\ncomputed: {count: len(output.notes)}\nunchecked: [notes]"
    played = after_program(f"{output}\nanswer: {{template: '{{{hole}}} notes'}}", {"notes": ["a"] * 17})
    assert played.result.answer == "17 notes"
