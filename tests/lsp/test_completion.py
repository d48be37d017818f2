import json

import pytest

from support import ROOT

RULE = "output.total == sum(orders[*].lines[*].price)"
TEMPLATE = "The total is {output.total:.2f}."
ORDER = ["status", "note", "lines"]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        ("all(c.result.‸ for c in calls.get_order)", ORDER),
        ("all(c.result.st‸ for c in calls.get_order", ORDER),
        ("all(c.result.‸ == for c in calls.get_order)", ORDER),
        ("all(c.args.id > and c.result.‸ for c in calls.get_order) and", ORDER),
        ("all(true for c in calls.get_order if c.result.‸", ORDER),
        ("[c.result.‸ for c in calls.get_order]", ORDER),
        ("[c.result.‸ for c in calls.get_order] == []", ORDER),
        ("[1 for c in calls.get_order[0:1] if c.result.‸", ORDER),
        ("{c.args.id: c.result.‸ for c in calls.get_order}", ORDER),
        ('"all(c.result.‸ for c in calls.get_order)"', ORDER),
        ("'nope == ''a'' and orders[0].‸", ORDER),
        (">-\n        all(c.result.‸\n            for c in calls.get_order)", ORDER),
        ("1 if orders[0].‸", ORDER),
        ("orders[*].‸", ORDER),
        ("orders[*].li‸nes[*].price", ORDER),
        ("sum(orders[*].lines[*].‸", ["sku", "price"]),
        ("any(l.‸ for o in orders for l in o.lines)", ["sku", "price"]),
        ("any(b.‸ for a, b in items({o.status: o for o in orders}))", ORDER),
        ("calls.‸", ["get_order", "get-rate"]),
        ('calls["‸"]', ["get_order", "get-rate"]),
        ("errors.get_order[0].error.‸", ["code", "message"]),
        ("chat.‸", ["message", "messages", "calls"]),
        ("chat.calls.‸", ["get_order", "get-rate", "refund"]),
        ("chat.calls.refund[0].args.‸", ["amount", "order"]),
        ('orders[0].status == "‸"', ["open", "paid"]),
        ('orders[0].status in ["open", "p‸', ["open", "paid"]),
        ('"‸" in orders[*].status', ["open", "paid"]),
        ('orders[0].note == "‸"', []),
        ("output.total.‸", []),
        ("true # output.‸", []),
    ],
)
def test_in_a_rule(editor, shop, rule, names):
    assert list(editor.complete(shop(RULE, rule))) == names


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("len(orders)", "output.‸", ["total", "count"]),
        ("args.id == input.user", "args.‸", ["tenant", "id"]),
        ("context.tenant}", "context.‸}", ["tenant"]),
        ('result.note == "gone"', "result.‸", ORDER),
        ("output.total > 0", "output.‸", ["total", "count"]),
        ("once_per: args.order", "once_per: {key: args.‸, across: runs}", ["amount", "order"]),
        ("args.amount <= stages.look.total", "args.‸", ["amount", "order"]),
        ("stages.look.total", "stages.‸", ["look"]),
        (f"template: {TEMPLATE}", "mention: output.‸", ["total", "count"]),
        (f"template: {TEMPLATE}", "mention:\n        - input.user\n        - output.‸", ["total", "count"]),
        (f"template: {TEMPLATE}", "sources: [input, output.‸]", ["total", "count"]),
        (f"template: {TEMPLATE}", "sources: input.‸", ["user"]),
    ],
)
def test_wherever_an_expression_can_stand(editor, shop, old, new, names):
    assert list(editor.complete(shop(old, new))) == names


@pytest.mark.parametrize(
    "template",
    [
        "It is {orders[0].‸}.",
        "It is {orders[0].‸:>8} for {input.user}.",
        "It is {orders[0].‸",
        "It is {orders[0].‸ for {input.user}.",
        "It is {len(orders[0].‸ orders",
        "{} and } and {{x}} and {orders[0].‸}",
        '"{orders[0].n‸}\\n{input.user}\\n"',
        "|\n        Status: {input.user}\n        {orders[0].s‸} s s",
    ],
)
def test_in_a_template(editor, shop, template):
    assert list(editor.complete(shop(TEMPLATE, template))) == ORDER


@pytest.mark.parametrize("template", ["It is output.‸ {input.user}", "{{output.‸}}", "{output.total:.‸}"])
def test_not_in_a_templates_own_text(editor, shop, template):
    assert editor.complete(shop(TEMPLATE, f'"{template}"')) == {}


def test_only_the_names_that_have_a_value_there(editor, shop):
    in_loop = editor.complete(shop(RULE, "all(‸ for o in orders)"))
    assert {"o", "orders", "output", "calls", "chat", "len", "same"} <= in_loop.keys()
    assert in_loop.keys().isdisjoint({"args", "result", "answer", "small"})
    assert in_loop["o"].detail.startswith("{status: enum<open | paid>, note: string | null")
    empty = editor.complete(shop("args.id == input.user", "‸"))
    assert "args" in empty and "output" not in empty
    assert {"always", "never", "args"} <= editor.complete(shop("allow: small", "approval: ‸")).keys()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("goal: Refund.", "goal: [oops"),
        ("goal: Add up the orders.", 'goal: "Add up'),
        ("goal: Add up the orders.", "goal: Add: up"),
        ("    effect: write", "\teffect: write"),
        ("name: shop", "name shop"),
        ("goal: Add up the orders.", "goal: [>-" + "\n      Do this: add. Then: stop." * 30),
        ("effect: write", "effect: wrong\n    nonsense: 1"),
        ("Line: {sku: string, price: number}", "Line: {sku: strng, price: number"),
    ],
)
def test_while_another_line_is_wrong(editor, shop, old, new):
    assert list(editor.complete(shop(RULE, "len(orders[0].‸", old, new))) == ORDER


@pytest.mark.parametrize("written", ["‸", "Or‸", "list<‸", "list<map<‸>>(1..3)", "null | ‸", "{a: string, b: ‸"])
def test_in_a_type(editor, shop, written):
    found = editor.complete(shop("returns: Order", f"returns: {written}"))
    assert {"Order", "Line", "string", "datetime", "list"} <= found.keys()


@pytest.mark.parametrize("written", ["enum<a | ‸", "enum<‸>", 'string "the ‸"', "string /a‸/", "string(‸"])
def test_not_where_a_type_has_no_name(editor, shop, written):
    assert editor.complete(shop("returns: Order", f"returns: {written}")) == {}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("to: pay", "to: ‸", ["pay"]),
        ("goal: Refund.", "on_failure: l‸", ["look"]),
        ("      get-rate:\n", "      ‸\n", ["get-rate", "refund"]),
        ("goal: Refund.\n    tools:", "tools: [refund, ‸]\n    request:", ["get_order", "get-rate", "refund"]),
        ("namespace: sales", "namespace: ‸", ["sales"]),
        ("mode: direct", "mode: ‸", ["program", "direct"]),
        ("effect: write", "idempotent: ‸", ["true", "false"]),
        ("chat: true", "chat: ‸", ["true", "false"]),
        ("count: len(orders)", "‸", ["total", "count"]),
        ("{tenant: context.tenant}", "{‸}", ["tenant", "id"]),
        ("goal: Add up the orders.", "unchecked: [‸]", ["total", "count", "calls.get_order", "calls.get-rate"]),
        ("- when: output.total > 0", "- ‸", ["when"]),
        ("goal: Refund.", "goal: Refund ‸", []),
    ],
)
def test_names_and_values_in_the_yaml(editor, shop, old, new, names):
    assert list(editor.complete(shop(old, new))) == names


def mappings(schema, part, lines=(), indent=""):
    """For each mapping of the format, the text that leads into it and its keys."""
    role = part.get("$ref", "").rpartition("/")[2]
    part = schema["$defs"].get(role, {}) | part
    if "properties" in part:
        yield "\n".join([*lines, f"{indent}‸"]), part["properties"]
    inner = dict(part.get("properties", {}))
    if isinstance(part.get("additionalProperties"), dict) and role != "type":
        inner["x"] = part["additionalProperties"]
    for key, each in inner.items():
        yield from mappings(schema, each, [*lines, f"{indent}{key}:"], indent + "  ")
    if "items" in part:
        yield from mappings(schema, part["items"], [*lines, f"{indent}-"], indent + "  ")


def test_every_key_of_the_format_is_offered_and_explained(editor):
    schema = json.loads((ROOT / "grammar/contract.schema.json").read_text(encoding="utf-8"))
    found = list(mappings(schema, schema))
    assert len(found) > 10
    for text, keys in found:
        offered = editor.complete(f"# yaml-language-server: $schema=contract.schema.json\n{text}\n")
        for key, part in keys.items():
            assert offered[key].text_edit.new_text == f"{key}: ", text
            assert part["description"] in offered[key].documentation.value


def test_keys_that_are_there_are_not_offered_again(editor, shop):
    found = editor.complete(shop("    goal: Refund.\n", "    goal: Refund.\n    en‸\n"))
    assert "ensure" in found and found.keys().isdisjoint({"goal", "mode", "tools"})


@pytest.mark.parametrize(
    ("old", "new", "label", "result"),
    [
        (RULE, "output.to‸x > 1", "total", "output.total > 1"),
        (RULE, "len(calls.‸) > 1", "get-rate", 'len(calls["get-rate"]) > 1'),
        (RULE, '"len(calls.g‸) > 1"', "get-rate", "\"len(calls['get-rate']) > 1\""),
        (RULE, 'len(calls["get-‸"])', "get-rate", 'len(calls["get-rate"])'),
        (RULE, '"😀订单" == orders[0].‸ or x', "note", '"😀订单" == orders[0].note or x'),
        (RULE, 'orders[0].status == "o‸"', "open", 'orders[0].status == "open"'),
        ("goal: Refund.", "go‸: Refund.", "goal", "goal: Refund."),
        ("goal: Refund.", "go‸", "goal", "goal: "),
        ("      get-rate:\n", "      get-r‸\n", "get-rate", "      get-rate: \n"),
    ],
)
def test_what_accepting_an_item_writes(editor, shop, old, new, label, result):
    assert editor.edited(editor.complete(shop(old, new))[label].text_edit) == shop(old, result)


def test_from_an_included_file_that_is_unsaved_and_broken(editor):
    editor.save("tools.yaml", "tools: {}")
    editor.type("tools:\n  t:\n    description: a: b\n    effect: read\n    returns: {new: string}\n", "tools.yaml")
    text = "ptc: 1\ninclude: tools.yaml\nstages:\n  s:\n    tools: [t]\n    ensure:\n      r: calls.t[0].result.‸"
    assert list(editor.complete(text)) == ["new"]
    assert list(editor.complete("ptc: 1\ninclude: ‸")) == ["tools.yaml"]


def test_at_every_keystroke_of_a_contract(editor, shop):
    """No request fails, however unfinished the text."""
    text = shop()
    offers = sum(bool(editor.complete(f"{text[:end]}‸")) for end in range(7, len(text), 5))
    assert offers > 100
