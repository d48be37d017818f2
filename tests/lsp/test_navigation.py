"""Hover, go to definition and the outline."""

import pytest
from lsprotocol import types as lsp


def at(shop, marked, *others):
    return shop(marked.replace("‸", ""), marked, *others)


@pytest.mark.parametrize(
    ("marked", "word", "shown"),
    [
        ("lines[*].pr‸ice)", "price", "price: number"),
        ("sum(ord‸ers[*]", "orders", "orders: list<{status: enum<open | paid>"),
        ("‸sum(", "sum", "sum(values)"),
        ("result.no‸te ==", "note", 'note?: string "what the customer wrote"'),
        ("calls.get_‸order[*]", "get_order", "description: Look up an order."),
        ("{output.to‸tal:.2f}", "total", "total: number"),
        ("len(‸orders)", "orders", "orders: calls.get_order[*].result"),
        ("      sm‸all: args", "small", "small: boolean"),
        ("args.amo‸unt", "amount", "amount: number"),
        ("== inp‸ut.user", "input", "input: {user: string}"),
        ("list<Li‸ne>", "Line", "Line: {sku: string, price: number}"),
        ("li‸st<Line>", "list", "list<T>"),
        ("    comp‸uted:", "computed", "the guard fills in"),
        ("mode: dir‸ect", "direct", "Whether the tools are called"),
        ("      get-‸rate:", "get-rate", "returns: {rate: number}"),
    ],
)
def test_hover(editor, shop, marked, word, shown):
    for others in ((), ("goal: Refund.", "goal: [oops"), ("mode: program", "mode: progrm")):
        found = editor.hover(at(shop, marked, *others))
        assert shown in found.contents.value
        assert editor.text_in(found.range) == word


def test_hover_on_a_loop_variable_and_on_the_chat(editor, shop):
    for rule in ("all(‸l.price > 0 for l in orders[0].lines)", "all(l.price > 0 for ‸l in orders[0].lines)"):
        assert "l: {sku: string, price: number}" in editor.hover(shop("output.total > 0", rule)).contents.value
    assert "messages: list<string>" in editor.hover(shop("output.total > 0", "chat.mess‸ages")).contents.value


@pytest.mark.parametrize("marked", ["Add u‸p the", "The to‸tal is", "output.total =‸= sum", 'note == "go‸ne"'])
def test_no_hover_where_there_is_no_name(editor, shop, marked):
    assert editor.hover(at(shop, marked)) is None


def test_a_description_stays_text(editor, shop):
    text = at(shop, "calls.get_‸order[*]", "Look up an order.", "|\n      ```\n      ![x](y)")
    assert "````yaml\nget_order:\n  description: |\n    ```\n" in editor.hover(text).contents.value


@pytest.mark.parametrize(
    ("marked", "line"),
    [
        ("returns: Or‸der", "  Order:"),
        ("list<‸Line>", "  Line: {sku: string, price: number}"),
        ("      get_or‸der:", "  get_order:"),
        ("calls.get_‸order[*]", "  get_order:"),
        ("to: pa‸y", "  pay:"),
        ("stages.lo‸ok", "  look:"),
        ("len(orders‸)", "      orders: calls.get_order[*].result"),
        ("allow: sm‸all", "      small: args.amount <= stages.look.total"),
        ("lines[*].pr‸ice)", "  Line: {sku: string, price: number}"),
        ("stages.look.to‸tal", "    output: {total: number, count: integer}"),
        ("args.amo‸unt", "      properties: {amount: {type: number}, order: {type: string}}"),
        ("namespace: sa‸les", "namespaces: {sales: Orders and refunds.}"),
    ],
)
def test_definition(editor, shop, marked, line):
    found = editor.definition(at(shop, marked))
    assert editor.texts["stage.yaml"].split("\n")[found.range.start.line] == line
    assert editor.text_in(found.range) in marked.replace("‸", "")


def test_definition_of_a_loop_variable(editor, shop):
    found = editor.definition(shop("output.total > 0", "all(it‸em.price > 0 for item in orders[0].lines)"))
    assert found.range.start.character == len("      - when: all(item.price > 0 for ")


def test_definition_across_files(editor):
    editor.save("lib/my tools.yaml", "# 😀\ntools:\n  订: {effect: read, returns: Row}\n")
    contract = "ptc: 1\ninclude: [lib/my tools.yaml]\ntypes: {Row: string}\nstages: {s: {tools: [订]}}"
    found = editor.definition(contract.replace("[订", "[‸订"))
    assert found.uri == editor.uri("lib/my tools.yaml")
    assert editor.text_in(found.range, "lib/my tools.yaml") == "订"
    back = editor.definition("tools:\n  订: {effect: read, returns: R‸ow}\n", "lib/my tools.yaml")
    assert (back.uri, editor.text_in(back.range)) == (editor.uri("stage.yaml"), "Row")


def names(symbols):
    return {each.name: names(each.children) for each in symbols}


@pytest.mark.parametrize("goal", ["goal: Refund.", "goal: [oops"])
def test_outline(editor, shop, goal):
    symbols = editor.outline(shop("goal: Refund.", goal))
    found = names(symbols)
    assert list(found) == ["input", "context", "types", "namespaces", "tools", "stages"]
    assert list(found["tools"]) == ["get_order", "get-rate", "refund"]
    assert found["stages"]["pay"] == {"tools": {"refund": {}}, "let": {"small": {}}}
    look = symbols[-1].children[0]
    assert (look.kind, look.detail, editor.text_in(look.selection_range)) == (lsp.SymbolKind.Class, "program", "look")
    assert editor.text_in(look.range).rstrip().endswith("to: pay")


def test_each_symbol_lies_within_its_parent_even_with_aliases(editor):
    waiting = list(editor.outline("ptc: 1\ntypes:\n  A: &a {x: string}\n  B:\n    y: string\n    z: *a\n  C: *a\n"))
    for each in waiting:
        for inner in (each.selection_range, *(child.range for child in each.children)):
            assert each.range.start <= inner.start <= inner.end <= each.range.end
        waiting += each.children
    assert [each.name for each in waiting] == ["types", "A", "B", "C", "x", "y", "z"]
