"""Named types that all lead to each other, as those of a large HTTP API do."""

import random

import pytest

from ptc_contracts.compiler import emit
from ptc_contracts.schema import refs
from ptc_contracts.schema.shape import Shape
from ptc_contracts.schema.shorthand import Shorthand

from support import compiled, contract

COUNT = 300


def dense(rule="output.id == calls.t0[0].result.next.next.id"):
    chance = random.Random(1)
    text = "types:\n  Id: string\n"
    for n in range(COUNT):
        others = ", ".join(f"f{k}?: T{chance.randrange(COUNT)}" for k in range(3))
        text += f"  T{n}: {{id: Id(1..9), next?: T{(n + 1) % COUNT}, all?: list<T{n // 2}>, {others}}}\n"
    text += "tools:\n" + "".join(f"  t{n}: {{effect: read, args: T{n}, returns: T{n}}}\n" for n in range(4))
    stage = f"mode: program\n    goal: g\n    tools: [t0]\n    output: {{id: string}}\n    ensure:\n      r: {rule}"
    return f"{text}stages:\n  s:\n    {stage}\n"


@pytest.fixture(scope="module")
def checked():
    return contract(dense()).checked


def test_they_compile_and_share_one_set_of_definitions(checked):
    assert len({id(tool.returns["$defs"]) for tool in checked.plan.tools.values()}) == 1
    compile(emit.files(checked)[emit.STUBS], "contract_types.py", "exec")


def test_rules_over_them_are_checked():
    found = compiled("ptc: 1\nname: n\n" + dense("output.id == calls.t0[0].result.next.f1.idd")).diagnostics
    assert [(each.code, each.span.text) for each in found] == [("unknown-field", "idd")]


def test_a_stored_schema_has_the_type_that_it_had_when_it_was_compiled(checked):
    def outline(type):
        return sorted(type.kinds), [outline(each) for each in type.children()]

    shape = checked.tools["t3"].returns
    alone = Shape(shape.schema | {"$defs": dict(shape.schema["$defs"])}, from_model=False)
    assert outline(alone.type) == outline(shape.type)


def test_a_deep_value_is_validated_trimmed_and_padded_to_its_end(checked):
    def nested(innermost):
        for _ in range(refs.MOST_OPEN + 8):
            innermost = {"id": "a", "next": innermost}
        return innermost

    tool = checked.tools["t0"]
    assert tool.trimmed(nested({"id": "a", "secret": 1})) == nested({"id": "a"})
    assert not tool.returns.validator.accepts(nested({"id": ""}))
    padded = tool.returns.for_program(nested({"id": "a"}))
    assert repr(padded).count("'all': None") == refs.MOST_OPEN + 9
    assert tool.returns.as_declared(padded) == nested({"id": "a"})


def test_each_schema_holds_just_the_definitions_that_it_leads_to():
    chance = random.Random(2)
    for _ in range(30):
        leads = {
            f"T{n}": {f"T{n}", *(f"T{chance.randrange(12)}" for _ in range(chance.randrange(3)))} for n in range(12)
        }
        shorthand = Shorthand({name: {f"{to}?": to for to in sorted(leads[name])} for name in leads}, pytest.fail)
        for name in leads:
            reached = [name]
            for each in reached:
                reached += leads[each].difference(reached)
            assert shorthand.schema(name, ())["$defs"].keys() == set(reached)
