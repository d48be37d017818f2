"""Diagnostics and their quick fixes."""

import subprocess
import sys

import pytest
from lsprotocol import types as lsp

from ptc_contracts.compiler.pipeline import check

from support import EXAMPLES

RULE = "output.total == sum(orders[*].lines[*].price)"
MAIN = """\
ptc: 1
name: n
include: [lib/tools.yaml]
types: {Row: {id: string}}
stages:
  s: {mode: direct, goal: g, tools: [t]}
"""
TOOLS = "tools:\n  t: {effect: read, returns: Row}\n"


def errors(found):
    return [each for each in found if each.severity == lsp.DiagnosticSeverity.Error]


def test_they_follow_the_unsaved_text(editor, shop):
    editor.save("stage.yaml", shop())
    editor.type(shop("output.total > 0", "output.totl > 0"))
    [found] = errors(editor.diagnostics())
    assert (found.code, editor.text_in(found.range)) == ("unknown-field", "totl")
    assert found.message == "`output` has no field `totl`\nhelp: did you mean `total`?"
    editor.type(shop())
    expected = [each.code for each in check(editor.folder / "stage.yaml").diagnostics]
    assert [each.code for each in editor.diagnostics()] == expected
    assert expected and not errors(editor.diagnostics())
    editor.close("stage.yaml")
    editor.diagnostics(until=lambda found: not found)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/stage.yaml")), ids=lambda file: file.parent.name)
def test_the_examples_are_as_clean_as_on_the_command_line(editor, file):
    editor.type(file.read_text(encoding="utf-8"), str(file))
    assert [each.code for each in editor.diagnostics(str(file))] == [each.code for each in check(file).diagnostics]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_columns_are_counted_in_the_editors_units(start_editor, tmp_path, shop, encoding):
    rule = 'input.user == "订单😀👩‍👩‍👧é" and output.totl > 0'
    with start_editor(tmp_path, encoding) as editor:
        for ending in ("\n", "\r\n"):
            text = shop("output.total > 0", rule, "Look up an order.", '"Look\u2028up 😀"').replace("\n", ending)
            editor.type(text)
            [found] = errors(editor.diagnostics())
            assert editor.text_in(found.range) == "totl"
            assert list(editor.fixes(found).values()) == [text.replace("totl", "total")]
            assert editor.text_in(editor.hover(text.replace("totl", "cou‸nt")).range) == "count"


def test_an_included_file_is_checked_as_part_of_a_contract_that_is_not_open(editor):
    editor.save("stage.yaml", MAIN)
    editor.save("lib/tools.yaml", "include: deep.yaml")
    editor.type(TOOLS, "lib/deep.yaml")
    assert editor.diagnostics("lib/deep.yaml") == []
    editor.type(TOOLS.replace("Row", "Rw"), "lib/deep.yaml")
    [found] = editor.diagnostics("lib/deep.yaml")
    assert editor.fixes(found, "lib/deep.yaml") == {"Change to `Row`": TOOLS}


def test_a_change_in_an_included_file_reaches_the_contract(editor):
    editor.save("lib/tools.yaml", TOOLS.replace("Row", "Rw"))
    editor.type(MAIN)
    [found] = editor.diagnostics("lib/tools.yaml")
    assert editor.text_in(found.range, "lib/tools.yaml") == "Rw"
    editor.type(TOOLS.replace(" t:", " u:"), "lib/tools.yaml")
    assert [each.code for each in editor.diagnostics(until=bool)] == ["unknown-tool"]
    editor.close("lib/tools.yaml")  # The edit is dropped, so the saved text counts again.
    editor.diagnostics(until=lambda found: not found)
    editor.diagnostics("lib/tools.yaml", until=bool)
    editor.save("lib/tools.yaml", TOOLS)
    event = lsp.FileEvent(editor.uri("lib/tools.yaml"), lsp.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([event]))
    editor.diagnostics("lib/tools.yaml", until=lambda found: not found)


def test_other_yaml_is_left_alone(editor):
    text = "include: [a.yaml]\nstages: [build]\ntools: {‸}\n"
    assert editor.complete(text, "ci.yaml") == {}
    assert not editor.outline(text, "ci.yaml")
    editor.type("ptc: 1\nnme: x")
    assert editor.diagnostics() and not editor.has_published("ci.yaml")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("ptc: 1\ninclude: stage.yaml", "include-cycle"),
        ("ptc: 1\ninclude: .", "unreadable-file"),
        ('ptc: 1\ninclude: "stage.yaml\\0"', "unreadable-file"),
        ("ptc: 1\ninclude: " + "x" * 5_000, "unreadable-file"),
        ("ptc: 2", "unsupported-version"),
        ("ptc: 1\nname: \0", "yaml-syntax"),
        ("\ufeffptc: 1\nname: \ud83d\ntypes: {A: B}", "unknown-type"),
        ("ptc: 1\ntypes: " + "[" * 5_000, "too-large"),
        ("ptc: 1\n#" + "x" * 2**23, "unreadable-file"),
    ],
    ids=range(9),
)
def test_bad_input_gets_a_diagnostic_and_breaks_no_request(editor, text, code):
    editor.complete(f"{text}‸")
    editor.outline(text)
    assert code in [each.code for each in editor.diagnostics()]


def test_a_buffer_with_no_file(editor, shop):
    assert "Order" in editor.complete(shop("returns: Order", "returns: Ordr‸"), "untitled:Untitled-1")
    assert [each.code for each in editor.diagnostics("untitled:Untitled-1")] == ["unknown-type"]


@pytest.mark.parametrize(
    ("old", "wrong", "right"),
    [
        ("returns: Order", "retrns: Order", None),
        ("list<Line>", "list<Lne>", None),
        ("{user: string}", "{user: str}", None),
        ("mode: direct", "mode: direkt", None),
        ("to: pay", "to: paay", None),
        ("      get-rate:\n", "      get-rat:\n", None),
        ("len(orders)", "lenn(orders)", None),
        ("len(orders)", "len(ordres)", None),
        ("{output.total:.2f}", "{output.totl:.2f}", None),
        ("note?: string", "note ?: string", None),
        ("orders[*].lines", "orders.lines", None),
        ("goal: Refund.", "goal:\xa0Refund.", None),
        ("goal: Refund.", "goal：Refund.", None),
        ("    effect: write\n", "    effect: write\n    defr: true\n", "    effect: write\n    defer: true\n"),
        (RULE, 'orders[0].status == "opn"', 'orders[0].status == "open"'),
        (RULE, "orders[0].status == “open”", 'orders[0].status == "open"'),
        (RULE, "len(calls.get-rate) > 0", 'len(calls["get-rate"]) > 0'),
        (RULE, "len(calls.get_rate) > 0", 'len(calls["get-rate"]) > 0'),
        (RULE, '"len(calls.get-rate) > 0"', "\"len(calls['get-rate']) > 0\""),
        (RULE, "output.total > 0&&output.count > 0", "output.total > 0 and output.count > 0"),
        (RULE, "output.total > 0 || !(output.count > 0)", "output.total > 0 or !(output.count > 0)"),
        (RULE, "output.total = 1", "output.total == 1"),
        (RULE, "output.total === 1", "output.total == 1"),
        (RULE, "!orders", "not orders"),
        (RULE, "[output.total] == [1]", ">-\n        [output.total] == [1]"),
        (RULE, 'input.user == "a #1"', "'input.user == \"a #1\"'"),
        ("{rate: number}", "{rate: number(5..1)}", "{rate: number(1..5)}"),
        ("Orders and refunds.", "Orders, and refunds", "'Orders, and refunds'"),
        ("The total is", "The } total is", "The }} total is"),
        ("allow: small", "allow: small\n        in_program: true", None),
        ("      get-rate:\n", "      refund:\n", "      refund: {in_program: true}\n"),
        ("      get-rate:\n", "      refund: {max_calls: 1}\n", "      refund: {max_calls: 1, in_program: true}\n"),
    ],
)
def test_a_quick_fix_does_what_the_help_says(editor, shop, old, wrong, right):
    editor.type(shop(old, wrong))
    offered = [text for each in errors(editor.diagnostics()) for text in editor.fixes(each).values()]
    assert offered == [shop(old, right or old)]


def test_fixes_that_add_a_key(editor, shop):
    editor.type(shop("    mode: direct\n", ""))
    [found] = errors(editor.diagnostics())
    assert editor.fixes(found) == {
        f"Add `mode: {mode}`": shop("    mode: direct\n", "") + f"    mode: {mode}\n" for mode in ("program", "direct")
    }
    text = shop("chat: true\n", "", "input.user", "chat.message")
    editor.type(text)
    assert list(editor.fixes(errors(editor.diagnostics())[0]).values()) == [f"chat: true\n{text}"]


@pytest.mark.parametrize("listed", ["", "    unchecked: [count]\n", "    unchecked:\n      - count # why\n"])
def test_a_warning_can_be_accepted(editor, shop, listed):
    editor.type(shop(RULE, "true", "    computed:\n", f"{listed}    computed:\n", "output.total > 0", "true"))
    [found] = [each for each in editor.diagnostics() if each.code == "ungrounded-output"]
    [text] = editor.fixes(found).values()
    editor.type(text)
    assert not errors(editor.diagnostics())
    assert "ungrounded-output" not in [each.code for each in editor.diagnostics()]


@pytest.mark.parametrize("rule", ["len(calls) > 0", "output.total", "zzzzzz > 0", "len(1, 2) > 0"])
def test_advice_that_names_no_edit_is_no_fix(editor, shop, rule):
    editor.type(shop(RULE, rule))
    assert [editor.fixes(each) for each in errors(editor.diagnostics())] == [{}]


def test_it_ends_cleanly_while_a_check_is_due(start_editor, tmp_path, shop):
    with start_editor(tmp_path) as editor:
        editor.type(shop())
    assert editor.client.stopped and not editor.complaints


def test_without_pygls_the_command_names_the_extra():
    program = (
        "import sys; sys.modules['lsprotocol'] = None; from ptc_contracts.cli import main; sys.exit(main(['lsp']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (2, "")
    assert "its `lsp` extra" in done.stderr and "Traceback" not in done.stderr
