import json

import pytest

from ptc_contracts.loop.opening import opening_of
from ptc_contracts.plan.outline import program_outline

from support import contract

EACH_READ = "ensure: {all: 'same(input.ids, calls.look[*].args.id)'}"
EACH_PAID = "ensure: {all: 'same(calls.pay[*].args.id, input.ids)'}"


def stage(tools, more="", runtime="local"):
    text = f"""
    input: {{id: string, ids: list<string>}}
    tools:
      look: {{description: L., effect: read, args: {{id: string}}, returns: {{cents: integer}}}}
      pay: {{description: P., effect: write, args: {{id: string}}, returns: {{receipt: string}}}}
    stages:
      s:
        mode: program
        runtime: {runtime}
        goal: Settle up.
        tools: {tools}
        output: {{total: integer}}
        {more}
    """
    return contract(text).checked.stages["s"]


@pytest.mark.parametrize(
    ("tools", "more", "call"),
    [
        ("[look]", "", "await tools.look({ id: … }); // { cents }"),
        ("{look: {allow: args.id == input.id}}", "", "await tools.look({ id: input.id });"),
        ("{look: {allow: args.id == input.id or args.id in input.ids}}", "", "await tools.look({ id: … });"),
        ("[look]", EACH_READ, "Promise.all(input.ids.map(id => tools.look({ id })));"),
        ("{pay: {allow: args.id in input.ids, in_program: true}}", EACH_PAID, "input.ids.map(id => tools.pay("),
    ],
)
def test_the_outline_fills_in_only_what_the_rules_dictate(tools, more, call):
    outline = program_outline(stage(tools, more))
    assert call in outline
    assert "{ total: … }" in outline


@pytest.mark.parametrize("allow", ["args.id in input.ids", "args.id == input.id"])
def test_the_outline_never_suggests_a_write_that_is_only_allowed(allow):
    outline = program_outline(stage(f"{{pay: {{allow: {allow}, in_program: true}}}}"))
    assert "tools.pay" not in outline
    assert "other calls" in outline


@pytest.mark.parametrize(("runtime", "is_local"), [("local", True), ("hosted", False)])
def test_a_local_stage_shows_its_data_and_then_asks_for_the_program(runtime, is_local):
    given = {"input": {"id": "a", "ids": []}, "stages": {}}
    [message] = opening_of(stage("[look]", runtime=runtime), given, None, [])
    _, data, *rest = message.text.splitlines()
    assert json.loads(data) == given
    assert ("JavaScript program" in "".join(rest)) == is_local
