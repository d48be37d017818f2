"""Pinning a stage that has unchecked or computed fields. The programs here are model-written."""

import pytest

import ptc_contracts as ptc
from ptc_contracts.journal.memory import MemoryJournal
from ptc_contracts.pin.saving import candidates
from ptc_contracts.testing import Program, Say, Simulator

from support import contract

CONTRACT = """
input: {ids: list<string>}
tools: {get: {effect: read, args: {id: string}, returns: {paid: boolean, cents: integer}}}
stages:
  find:
    mode: program
    goal: List the unpaid invoices.
    tools: {get: {allow: args.id in input.ids}}
    output: {unpaid: list<string>, remark: any, total: integer}
    computed: {total: "sum(calls.get[*].result.cents)"}
    unchecked: [remark]
    ensure:
      all_read: same(calls.get[*].args.id, unique(input.ids))
      right: same(output.unpaid, [c.args.id for c in calls.get if not c.result.paid])
"""
CODE = """const {input} = await tools.stage_input({});
const found = await Promise.all(input.ids.map((id) => tools.get({id})));
const unpaid = input.ids.filter((_, index) => !found[index].paid);
text({unpaid, remark: REMARK});
"""


def objection(remark, source=CONTRACT, before=(), **options):
    journal, handlers = MemoryJournal(), {"get": lambda id: {"paid": id.startswith("p"), "cents": 450}}
    script = [*before, Program(CODE.replace("REMARK", remark)), Say("Done.")]
    client = Simulator(script).client(options.get("provider", "openai"))
    data = {"ids": ["u-1", "u-2", "p-3"]}
    result = ptc.run(contract(source), data, handlers=handlers, client=client, journal=journal, **options)
    assert result.status == "completed", result.violations
    [candidate] = candidates(journal, result.run_id)
    assert candidate.code == script[-2].code
    return candidate.objection


@pytest.mark.parametrize(
    "remark",
    [
        "'2 of the 3 invoices are unpaid.'",
        "'Most are unpaid.'",
        "'Most are ' + 'unpaid.'",
        "`${unpaid.length} of the 3 invoices are unpaid.`",
        "{urgent: true}",
        "['late', 'large']",
        "7",
    ],
)
def test_an_unchecked_field_that_is_typed_in_is_refused(remark):
    assert "unchecked `output.remark`" in objection(remark)


@pytest.mark.parametrize(
    "remark",
    [
        "`${unpaid.length} of the ${input.ids.length} invoices are unpaid.`",
        "unpaid.length ? 'Some are unpaid.' : 'All are paid.'",
        "found.some((each) => each.cents > 100000) ? 'large' : 'small'",
        "{urgent: unpaid.length > 1 ? true : false}",
        "unpaid.slice(0, 1)",
        "null",
    ],
)
def test_an_unchecked_field_that_follows_the_data_is_pinned(remark):
    assert objection(remark) is None


@pytest.mark.parametrize("where", [{}, {"runtime": "local"}, {"provider": "openai-chat"}], ids=str)
def test_the_accepted_program_is_pinned_and_never_a_look(where):
    exploring = CONTRACT.replace("[remark]", "[remark, calls.get]")
    look = Program("text({look: await tools.get({id: 'u-1'})})")
    assert objection("null", exploring, [look], **where) is None
