from pathlib import Path

import pytest

from ptc_contracts import ContractError, InputError
from ptc_contracts.testing import Call, Program, Say
from ptc_contracts.testing.scenarios.find import find

from support import pay

INPUT = "input: {ids: [a]}\n"


@pytest.mark.parametrize(
    ("text", "code", "marked", "help"),
    [
        ("expected: {status: failed}", "unknown-key", "expected", "`expect`"),
        ("expect: {status: passed}", "invalid-value", "passed", "`completed`"),
        ("status: failed", "misplaced-key", "status", "under `expect`"),
        ("contract: absent.yaml", "unreadable-file", "absent.yaml", "relative"),
        ("handlers: absent.py", "unreadable-file", "absent.py", "relative"),
        ("context: absent.json", "unreadable-file", "absent.json", "relative"),
        ("context: {tenant: 7}", "invalid-value", "context", "quotes"),
        ("model: [{program: absent.js}]", "unreadable-file", "absent.js", "relative"),
        ("model: {totl: []}", "unknown-stage", "totl", "`total`"),
        ("model: [{say: Hi, program: add_up.js}]", "conflicting-keys", "program", "`- `"),
        ("model: [{cut_off: true}]", "missing-key", "{cut_off: true}", None),
        ("model: [Hello]", "invalid-value", "Hello", "`- say: Done.`"),
        ("model: [{call: {price: 3}}]", "invalid-value", "call", "tool_name"),
        ("model:\n- say: Order #12 is late", "yaml-comment", "Order #12 is late", "keep it all"),
        ("model: [{say: Yes, it is late}]", "yaml-comma", "Yes, it is late", "write"),
        ("tools: {prize: [{result: 1}]}", "unknown-tool", "prize", "`price`"),
        ("tools: {price: [{args: {idd: a}, result: 1}]}", "unknown-field", "idd", "`id`"),
        ("tools: {price: [{result: 1, error: no}]}", "conflicting-keys", "error", "`- `"),
        ("tools: {price: {cents: 1}}", "invalid-value", "price", "result"),
        ("approvals: yes", "invalid-value", "yes", "`approve`"),
        ("approvals: [{tool: chrge, answer: deny}]", "unknown-tool", "chrge", "`charge`"),
        ("expect: {stages: {pay: {}}}", "unknown-stage", "pay", "`total`"),
    ],
)
def test_a_mistake_is_reported_at_its_place(scenario, text, code, marked, help):
    with pytest.raises(ContractError) as caught:
        scenario(INPUT + text)
    [found] = caught.value.diagnostics
    assert (found.code, found.span.text) == (code, marked)
    assert help is None or help in found.help


def test_a_direct_stage_takes_calls_and_no_program(scenario):
    read = scenario(INPUT + "model: [{call: [{price: {id: no}}, {price: '{'}]}, {output: {n: 1}}]", pay())
    assert read.script == {"pay": [[Call("price", {"id": "no"}), Call("price", "{")], Say({"n": 1})]}
    with pytest.raises(ContractError, match="is direct"):
        scenario(INPUT + "model: [{program: add_up.js}]", pay())


def test_a_program_is_a_file_or_its_own_text(scenario):
    read = scenario(INPUT + "model: [{program: add_up.js}, {program: text(1) // a.js}]")
    assert read.script["total"] == [Program(Path("add_up.js").read_text()), Program("text(1) // a.js")]


def test_a_contract_stands_for_its_own_scenarios(scenario):
    scenario(INPUT)
    Path("more").mkdir()
    Path("other.yaml").write_text("")
    for name, text in {"b": INPUT, "c": "contract: ../other.yaml", "broken": "[", "._b": ""}.items():
        Path(f"more/{name}.scenario.yaml").write_text(text)
    assert [file.name.partition(".")[0] for file in find([Path("stage.yaml")])] == ["a", "b", "broken"]
    assert len(find([Path(), Path("more")])) == 4
    Path("empty").mkdir()
    with pytest.raises(InputError, match="no scenarios in empty"):
        find([Path("empty")])
