"""What a change to each key of a contract means. A key without a case here fails the last test."""

import copy
import json

import pytest
import yaml

import ptc_contracts as ptc
from ptc_contracts.review.diff import compare

from support import ROOT

BASE = yaml.safe_load("""
ptc: 1
name: shop
model: gpt-5.6-terra
include: [more.yaml]
input: {ids: list<string>(1..10)}
context: {tenant: string, other: string}
types:
  Price: {cents: integer}
namespaces: {till: Money., stock: Goods.}
tools:
  price:
    effect: read
    description: Look up a price.
    args: {id: string, tenant: string}
    bind: {tenant: context.tenant}
    returns: Price
  charge:
    effect: write
    args: {id: string, cents: integer(1..500)}
    returns: {receipt: string}
  raw:
    effect: read
    parameters: {type: object, properties: {q: {type: string}}}
    output_schema: {type: object, properties: {n: {type: integer}}}
stages:
  total:
    mode: program
    goal: Add up the prices.
    tools:
      price: {allow: args.id in input.ids}
    output: {cents: integer, note: string}
    let:
      amounts: calls.price[*].result.cents
    ensure:
      adds_up: output.cents == sum(amounts)
    answer:
      mention: [output.cents]
      ensure: {short: len(answer) < 500}
    handoff:
      - {when: output.cents > 0, to: pay}
      - {to: sorry}
  pay:
    mode: direct
    goal: Charge.
    tools:
      charge: {}
    on_failure: sorry
  sorry:
    mode: direct
    goal: Apologise.
    output_schema: {type: object, properties: {why: {type: string}}}
""")
FILES = {
    "more.yaml": "tools: {extra: {effect: read}}",
    "other.yaml": "tools: {extra: {effect: write}}",
    "a.js": "text('{}')",
    "b.js": "text('[]')",
}
GONE = ...  # Not `object()`, whose address would be part of the tests' ids.
PRICE, CHARGE, TOTAL, PAY = "tools.price", "tools.charge", "stages.total", "stages.pay"
READ, WRITE = f"{TOTAL}.tools.price", f"{PAY}.tools.charge"
CENTS, ONCE = f"{TOTAL}.computed.cents", f"{WRITE}.once_per"
TEMPLATE, SOURCES = f"{TOTAL}.answer.template", f"{TOTAL}.answer.sources"
TEXT = {"effect": "read", "args": {"input": "string"}}
MCP = {"effect": "read", "kind": "mcp", "options": {"server_label": "docs", "server_url": "https://a.example/mcp"}}


def case(key, path, value, forward, backward, at=None, given=None):
    """Setting `path` to `value` is `forward`, and undoing that is `backward`. `given` is set on both sides."""
    return pytest.param(key, path, value, forward, backward, at or path, given or {}, id=f"{key}={value!r:.30}")


CASES = [
    case("ptc", "ptc", 1, None, None),
    case("name", "name", "store", "wording", "wording"),
    case("description", "description", "Sells.", "wording", "wording"),
    case("model", "model", "gpt-5.6-luna", "widens", "widens", f"{TOTAL}.model"),
    case("request", "request", {"reasoning": {"effort": "low"}}, "widens", "widens", f"{TOTAL}.request.reasoning"),
    case("input", "input.ids", "list<string>(1..99)", "widens", "breaks"),
    case("input", "input.user", "string", "breaks", "breaks"),
    case("input", "input.user?", "string", "widens", "breaks", "input.user"),
    case(
        "input_schema",
        "input_schema.properties.ids.maxItems",
        5,
        "breaks",
        "widens",
        "input.ids",
        {"input": GONE, "input_schema": {"properties": {"ids": {"type": "array", "items": {"type": "string"}}}}},
    ),
    case("context", "context.region", "string", "breaks", "breaks"),
    case("include", "include", ["other.yaml"], "widens", "widens", "tools.extra.effect"),
    case("types", "types.Price.cents", "integer(0..)", "breaks", "widens", f"{PRICE}.returns.cents"),
    case("types", "types.Unused", "string", None, None),
    case("namespaces", "namespaces.till", "Cash.", "wording", "wording"),
    case("tools", "tools.refund", {"effect": "write"}, "widens", "narrows"),
    case(
        "stages",
        "stages.last",
        {"mode": "direct", "goal": "End."},
        "widens",
        "breaks narrows",
        given={"+stages.sorry.on_failure": "last"},
    ),
    case("tool.description", f"{PRICE}.description", "A price.", "wording", "wording"),
    case("tool.description", f"{PRICE}.description", "Look up\n a price.", None, None),
    case("tool.effect", "tools.raw.effect", "write", "widens", "widens"),
    case("tool.args", f"{CHARGE}.args.cents", "integer(1..9000)", "widens", "narrows"),
    case("tool.args", f"{CHARGE}.args.force?", "boolean", "breaks", "breaks", f"{CHARGE}.args.force"),
    case("tool.args", f"{CHARGE}.args.id", 'string "the item"', "wording", "wording"),
    case("tool.parameters", "tools.raw.parameters.required", ["q"], "narrows", "breaks", "tools.raw.args.q"),
    case("tool.returns", f"{CHARGE}.returns.receipt", "integer", "breaks", "breaks"),
    case("tool.returns", f"{CHARGE}.returns.card?", "string", "widens", "breaks", f"{CHARGE}.returns.card"),
    case("tool.returns", f"{CHARGE}.returns", GONE, "breaks", "breaks"),
    case("tool.output_schema", "tools.raw.output_schema.required", ["n"], "breaks", "widens", "tools.raw.returns.n"),
    case(
        "tool.output_schema",
        "tools.raw.output_schema",
        {"type": "string"},
        None,
        None,
        "tools.raw.returns",
        {"tools.raw": {"effect": "read", "returns": "string"}, "+tools.raw.returns": GONE},
    ),
    case("tool.bind", f"{PRICE}.bind", GONE, "widens", "narrows", f"{PRICE}.bind.tenant"),
    case("tool.bind", f"{PRICE}.bind.tenant", "context.other", "widens", "widens"),
    case("tool.error_when", f"{PRICE}.error_when", "result.cents < 0", "narrows", "widens"),
    case(
        "tool.error_when", f"{PRICE}.error_when", "result.cents < 0", "widens", "widens", given={f"{READ}.tolerate": 3}
    ),
    case("tool.error_when", f"{CHARGE}.error_when", "result.receipt == ''", "widens", "widens"),
    case("tool.timeout", f"{PRICE}.timeout", "1m", "widens", "narrows"),
    case("tool.timeout", f"{PRICE}.timeout", "30000ms", None, None),
    case("tool.idempotent", f"{CHARGE}.idempotent", True, "widens", "narrows"),
    case("tool.repeatable", f"{PRICE}.repeatable", True, "widens", "narrows"),
    case("tool.kind", "tools.raw.kind", "function", None, None),
    case("tool.kind", "tools.extra2.kind", "custom", "widens", "widens", given={"tools.extra2": TEXT}),
    case(
        "tool.options",
        "tools.docs.options.server_url",
        "https://b.example",
        "widens",
        "widens",
        given={"tools.docs": MCP},
    ),
    case("tool.options", "tools.docs.options.authorization", "${T}", "widens", "widens", given={"tools.docs": MCP}),
    case("tool.upstream", "tools.raw.upstream", "delete_all", "widens", "widens"),
    case("tool.namespace", f"{PRICE}.namespace", "stock", "widens", "widens"),
    case("tool.defer", f"{PRICE}.defer", True, "wording", "wording"),
    case("chat", "chat", True, "breaks", "breaks"),
    case("chat", "chat", False, None, None),
    case("chat.budget", "chat", {"budget": {"turns": 200}}, None, None, given={"chat": True}),
    case("chat.budget.turns", "chat.budget.turns", 201, "widens", "narrows", given={"chat": {}}),
    case("chat.budget.tokens", "chat.budget.tokens", 9000, "narrows", "widens", given={"chat": {}}),
    case("chat.budget.cost", "chat.budget.cost", "$2", "narrows", "widens", given={"chat": {}}),
    case("tool.rate", f"{PRICE}.rate", "10/s", "narrows", "widens"),
    case("tool.rate", f"{PRICE}.rate", "600/m", None, None, given={f"{PRICE}.rate": "10/s"}),
    case("provider", "provider", "anthropic", "widens", "widens", f"{PAY}.provider"),
    case("runtime", "runtime", "local", "widens", "widens", f"{TOTAL}.runtime"),
    case("stage.provider", f"{PAY}.provider", "anthropic", "widens", "widens"),
    case("stage.runtime", f"{TOTAL}.runtime", "local", "widens", "widens"),
    case("stage.runtime", f"{TOTAL}.runtime", "local", "widens breaks", "widens", given={f"{TOTAL}.answer": GONE}),
    case("stage.computed", f"{TOTAL}.computed.cents", "sum(amounts)", "narrows", "widens"),
    case("stage.computed", CENTS, "len(amounts)", "widens", "widens", given={CENTS: "sum(amounts)"}),
    case("stage.computed", CENTS, "sum(calls.price[*].result.cents)", None, None, given={CENTS: "sum(amounts)"}),
    case("stage.unchecked", f"{TOTAL}.unchecked", ["calls.price"], "widens", "narrows"),
    case("answer.template", TEMPLATE, "{output.cents} in all", "narrows", "widens"),
    case(
        "answer.template", TEMPLATE, "In all: {output.cents}", "wording", "wording", given={TEMPLATE: "{output.cents}"}
    ),
    case("answer.template", TEMPLATE, "{output.cents / 100}", "widens", "widens", given={TEMPLATE: "{output.cents}"}),
    case("answer.sources", SOURCES, "any", "widens", "narrows"),
    case("answer.sources", SOURCES, ["input"], "widens", "widens"),
    case("answer.sources", SOURCES, ["input", "amounts"], "widens", "narrows", given={SOURCES: ["input"]}),
    case("use.once_per.key", ONCE, {"key": "args.id"}, None, None, given={ONCE: "args.id"}),
    case("use.once_per.across", f"{ONCE}.across", "runs", "narrows", "widens", given={f"{ONCE}.key": "args.id"}),
    case(
        "use.once_per.for",
        f"{ONCE}.for",
        "30d",
        "widens",
        "narrows",
        given={ONCE: {"key": "args.id", "across": "runs"}},
    ),
    case("use.tolerate", f"{READ}.tolerate", 0, None, None),
    case("use.tolerate", f"{PAY}.tools.price.tolerate", 2, "narrows", "widens", given={f"{PAY}.tools.price": {}}),
    case("stage.mode", f"{TOTAL}.mode", "direct", "widens", "widens narrows"),
    case("stage.goal", f"{PAY}.goal", "Charge it all.", "wording", "wording"),
    case("stage.model", f"{PAY}.model", "gpt-5.6-sol", "widens", "widens"),
    case("stage.model", f"{PAY}.model", "gpt-5.6-terra", None, None),
    case("stage.request", f"{PAY}.request.max_output_tokens", 500, "narrows", "widens"),
    case("stage.tools", f"{PAY}.tools.price", {}, "widens", "narrows"),
    case("stage.tools", f"{PAY}.tools", ["charge"], None, None),
    case("stage.tool_search", f"{TOTAL}.tool_search", "client", "wording", "wording", given={f"{PRICE}.defer": True}),
    case("stage.concurrency", f"{TOTAL}.concurrency", 9, "widens", "narrows"),
    case("stage.retries", f"{TOTAL}.retries", 2, "widens", "narrows"),
    case("stage.repairs", f"{TOTAL}.repairs", 0, "narrows", "widens"),
    case("stage.budget", f"{TOTAL}.budget", {"calls": 1000}, None, None),
    case("stage.output", f"{TOTAL}.output.note", GONE, "breaks", "breaks"),
    case("stage.output", f"{TOTAL}.output.note", "string(..80)", "narrows", "breaks"),
    case("stage.output", f"{PAY}.output", {"ok": "boolean"}, "breaks", "breaks"),
    case(
        "stage.output_schema",
        "stages.sorry.output_schema.required",
        ["why"],
        "narrows",
        "breaks",
        "stages.sorry.output.why",
    ),
    case("stage.let", f"{TOTAL}.let.amounts", "[output.cents]", "widens", "widens", f"{TOTAL}.ensure.adds_up"),
    case("stage.let", f"{TOTAL}.let.unused", "1 + 1", None, None),
    case("stage.ensure", f"{TOTAL}.ensure.positive", "output.cents >= 0", "narrows", "widens"),
    case("stage.ensure", f"{TOTAL}.ensure.adds_up", "output.cents <= sum(amounts)", "widens", "widens"),
    case("stage.unchecked", f"{TOTAL}.unchecked", ["note"], "widens", "narrows"),
    case("stage.answer", f"{TOTAL}.answer", GONE, "widens", "narrows", f"{TOTAL}.answer.mention"),
    case("stage.answer", "stages.sorry.answer", {"mention": ["input.ids"]}, "narrows wording", "widens breaks"),
    case("stage.handoff", f"{PAY}.handoff", [{"to": "sorry"}], "widens", "breaks", f"{PAY}.handoff[0]"),
    case("stage.on_failure", f"{TOTAL}.on_failure", "sorry", "widens", "narrows"),
    case("stage.program", f"{TOTAL}.program", "a.js", "widens", "widens"),
    case("stage.program", f"{TOTAL}.program", "b.js", "widens", "widens", given={f"{TOTAL}.program": "a.js"}),
    case("use.allow", f"{READ}.allow", GONE, "widens", "narrows"),
    case("use.allow", f"{READ}.allow", "args.id not in input.ids", "widens", "widens"),
    case("use.allow", f"{READ}.allow", "args.id != '' and args.id in input.ids", "narrows", "widens"),
    case("use.once_per", f"{WRITE}.once_per", "args.id", "narrows", "widens"),
    case("use.once_per", f"{WRITE}.once_per", "args.cents", "widens", "widens", given={f"{WRITE}.once_per": "args.id"}),
    case("use.max_calls", f"{WRITE}.max_calls", 0, "narrows", "widens"),
    case("use.approval", f"{WRITE}.approval", "never", "widens", "narrows"),
    case("use.approval", f"{WRITE}.approval", "args.cents > 100", "widens", "narrows"),
    case("use.approval", f"{WRITE}.approval", "always", None, None),
    case("use.approval", f"{READ}.approval", "args.id == 'gold'", "narrows", "widens"),
    case("use.tolerate", f"{READ}.tolerate", 2, "widens", "narrows"),
    case("use.tolerate", f"{READ}.tolerate", "5%", "widens", "widens", given={f"{READ}.tolerate": 2}),
    case("use.in_program", f"{READ}.in_program", True, "widens", "narrows"),
    case("budget.calls", f"{TOTAL}.budget.calls", 1001, "widens", "narrows"),
    case("budget.programs", f"{TOTAL}.budget.programs", 1, "narrows", "widens"),
    case("budget.requests", f"{TOTAL}.budget.requests", 51, "widens", "narrows"),
    case("budget.time", f"{TOTAL}.budget.time", "1h", "widens", "narrows"),
    case("budget.tokens", f"{TOTAL}.budget.tokens", 9000, "narrows", "widens"),
    case("budget.cost", f"{TOTAL}.budget.cost", "$0.50", "narrows", "widens"),
    case("answer.mention", f"{TOTAL}.answer.mention", ["input.ids", "output.cents"], "narrows", "widens"),
    case("answer.ensure", f"{TOTAL}.answer.ensure.short", "len(answer) < 9000", "widens", "widens"),
    case("handoff.when", f"{TOTAL}.handoff.0.when", "output.cents >= 0", "widens", "widens", f"{TOTAL}.handoff[0]"),
    case("handoff.when", f"{TOTAL}.handoff.0.when", "(0<output.cents)", None, None),
    case("handoff.to", f"{TOTAL}.handoff.1.to", "pay", "widens", "widens", f"{TOTAL}.handoff[1]"),
    case("request.store", f"{PAY}.request.store", True, "widens", "narrows"),
    case("request.store", f"{PAY}.request.store", False, None, None),
    case("request.parallel_tool_calls", f"{PAY}.request.parallel_tool_calls", False, "widens", "widens"),
    case("request.text", f"{PAY}.request.text", {"verbosity": "low"}, "widens", "widens"),
    case("request.metadata", f"{PAY}.request.metadata", {"team": "a"}, "wording", "wording"),
]


@pytest.fixture
def edited(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def load(edits):
        data = copy.deepcopy(BASE)
        for path, value in edits:
            *steps, last = path.split(".")
            parent = data
            for step in steps:
                parent = parent[int(step)] if isinstance(parent, list) else parent.setdefault(step, {})
            if value is GONE:
                del parent[last]
            else:
                parent[last] = copy.deepcopy(value)
        (tmp_path / "stage.yaml").write_text(yaml.safe_dump(data, sort_keys=False))
        return ptc.load(tmp_path / "stage.yaml").checked

    return load


@pytest.mark.parametrize(("key", "path", "value", "forward", "backward", "at", "given"), CASES)
def test_a_change_to_a_key_and_its_undoing(edited, key, path, value, forward, backward, at, given):
    """An entry of `given` that starts with `+` is set on the new side alone."""
    old = edited([pair for pair in given.items() if pair[0][0] != "+"])
    new = edited([*((name.lstrip("+"), each) for name, each in given.items()), (path, value)])
    for changes, expected in ((compare(old, new), forward), (compare(new, old), backward)):
        assert {change.kind for change in changes} == set((expected or "").split())
        assert not expected or at in {change.place for change in changes}


def test_another_entry_stage_widens(edited):
    first = {"mode": "direct", "goal": "Greet.", "handoff": [{"to": "total"}]}
    changes = compare(edited([]), edited([("stages", {"greet": first} | BASE["stages"])]))
    assert ("widens", "total", "greet") in [(each.kind, each.old, each.new) for each in changes]


def keys_of(schema, prefix=""):
    if isinstance(schema, dict):
        for name, part in schema.get("properties", {}).items():
            yield prefix + name
            yield from keys_of(part, f"{prefix}{name}.")
        for name, part in schema.get("$defs", {}).items():
            yield from keys_of(part, f"{name}.")


def test_every_key_of_the_contract_format_has_a_case():
    keys = set(keys_of(json.loads((ROOT / "grammar/contract.schema.json").read_text(encoding="utf-8"))))
    assert keys == {each.values[0] for each in CASES}, "say in diff/plans.py what a change to a new key means"
