import pytest

from ptc_contracts.util.diagnostics import ERRORS, WARNINGS

from support import compiled

BASE = """\
ptc: 1
name: shop
input:
  ids: list<string>
  since: date
tools:
  lookup:
    description: Look one up.
    effect: read
    args: {id: string}
    returns:
      state: enum<open | closed>
      cents: integer
      at: datetime
  close:
    effect: write
    args: {id: string}
stages:
  first:
    mode: program
    goal: Add up.
    tools:
      lookup:
        allow: args.id in input.ids
    retries: 1
    output:
      cents: integer
    ensure:
      covered: same(calls.lookup[*].args.id, input.ids)
      adds_up: output.cents == sum(calls.lookup[*].result.cents)
    handoff:
      - when: output.cents > 0
        to: second
  second:
    mode: direct
    goal: Close.
    tools: [close]
    ensure:
      closed: len(calls.close) == 1
"""
ALLOW, WHEN, RETRIES, READ = "args.id in input.ids", "output.cents > 0", "retries: 1", "effect: read"
ARGS, STATE = "args: {id: string}", "calls.lookup[0].result.state"
LAST = "closed: len(calls.close) == 1"
GUESSING = "{mode: direct, goal: Guess., output: {cents: integer}, unchecked: [cents]}"

# What to replace, with what, the one code expected, the text underlined, and a part of the help.
CASES = [
    ("goal: Close.", "goal: Close: now", "yaml-syntax", ":", ">-"),
    ("    goal: Close.", "\tgoal: Close.", "yaml-syntax", "\t", "tabs"),
    (ALLOW, "! args.id", "yaml-tag", "! args.id", "not args.id"),
    (f"\n        allow: {ALLOW}", " {allow: same(a, b)}", "yaml-comma", "same(a, b)", "allow: 'same(a, b)'"),
    ("Look one up.", "Look up issue #12 fast", "yaml-comment", "Look up issue #12 fast", "'Look up issue #12 fast'"),
    (ALLOW, 'args.id == "a #1"', "yaml-comment", 'args.id == "a #1"', "keep it all"),
    (ARGS, "parameters: {description: Who, e.g.: bob}", "yaml-comma", "Who, e.g.: bob", "'Who, e.g.: bob'"),
    (ARGS, "parameters: {title: Who, say: bob, type: object}", "yaml-comma", None, None),
    ("  close:", "  t: {effect: read, description: Who, e.g.: bob}\n  close:", "yaml-comma", "Who, e.g.: bob", None),
    ("open | closed>", "open | #closed>", "yaml-comment", "enum<open | #closed>", "keep it all"),
    ("since: date", "since: /a #b/", "yaml-comment", "/a #b/", "keep it all"),
    ("since: date", r"since: /[\w-.]+/", "invalid-pattern", None, r"[\w.-]"),
    ("since: date", "since: date(2020..2021)", "invalid-type", "2020..2021", "in a rule"),
    ("since: date", "since: integer(1..5.000)", "invalid-type", "1..5.000", "digits alone"),
    ("since: date", "since？: date", "invalid-name", "since？", "`since?`"),
    ("since: date", "since ?: date", "invalid-name", "since ?", "`since?`"),
    ("since: date", "since: date?", "type-syntax", "?", "on the name"),
    ("goal: Close.", "goal：Close.", "yaml-syntax", None, "full-width"),
    ("goal: Close.", "goal:\xa0Close.", "yaml-syntax", None, "no-break"),
    ("ptc: 1", "```yaml\nptc: 1", "yaml-syntax", "`", "fence"),
    ("since: date", "since: ｄａｔｅ", "unknown-type", "ｄａｔｅ", "did you mean `date`"),
    ("goal: Close.", "goal: null", "missing-key", "second", "add `goal`"),
    (RETRIES, "budget: {calls: 5.000}", "invalid-value", "5.000", "digits alone"),
    (RETRIES, "budget: 5", "invalid-value", "5", "a mapping"),
    ("args: {id: string}\nstages", "parameters: {maxProperties: 5.000}\nstages", "invalid-schema", "5.000", None),
    (ALLOW, f"\n          - {ALLOW}", "invalid-value", "allow", "`and`"),
    ("[close]", "{close: {approval: no}}", "unknown-name", "no", "`always`, `never`"),
    ("[close]", "{close: {approval: Always}}", "unknown-name", "Always", "`always`, `never`"),
    (ALLOW, "", "empty-value", "allow", "remove the key"),
    (ALLOW, "not " * 80 + "true", "too-large", None, "split"),
    (RETRIES, f"{RETRIES}\n    retries: 2", "duplicate-key", "retries", "line 25"),
    (ALLOW, f"{ALLOW}\n        max_cals: 2", "unknown-key", "max_cals", "`max_calls`"),
    (READ, "efect: read", "unknown-key", "efect", "`effect`"),
    (RETRIES, "budget:\n      tools: [lookup]", "misplaced-key", "tools", "`stages.<name>`"),
    ("        allow:", "      allow:", "misplaced-key", "allow", "indentation"),
    (f"    {READ}\n", "", "missing-key", "lookup", "`read` or `write`"),
    (READ, "effect: raed", "invalid-value", "raed", "`read`"),
    (RETRIES, "retries: -1", "invalid-value", "-1", "from 0 up"),
    (READ, f"{READ}\n    timeout: soon", "invalid-value", "soon", "`ms`"),
    (READ, f"{READ}\n    parameters: {{type: object}}", "conflicting-keys", "parameters", "keep one"),
    ("name: shop", "name: shop\nrequest: {tools: []}", "conflicting-keys", "tools", "declare"),
    ("ptc: 1", "ptc: 2", "unsupported-version", "2", "upgrade"),
    ("name: shop", "name: shop\ninclude: [nowhere.yaml]", "unreadable-file", "nowhere.yaml", "relative"),
    ("  close:", "  größe:\n    effect: read\n  close:", "invalid-name", "größe", "ASCII"),
    ("list<string>", "list<string", "type-syntax", "g", "list<string>"),
    ("list<string>", "list<strng>", "unknown-type", "strng", "`string`"),
    ("list<string>", "list<string>(3..1)", "invalid-type", "3..1", "(1..3)"),
    ("args: {id: string}\nstages", "parameters: {type: objct}\nstages", "invalid-schema", "objct", None),
    ("args: {id: string}\nstages", "parameters: {requried: [a]}\nstages", "unknown-key", "requried", "`required`"),
    (ALLOW, "matches(args.id, '(?=a)')", "invalid-pattern", "'(?=a)'", "lookaround"),
    (ALLOW, "true && false", "expression-syntax", "&", "`and`"),
    (ALLOW, "args.id.lower() == 'a'", "expression-syntax", "(", "no methods"),
    (ALLOW, "arg.id in input.ids", "unknown-name", "arg", "`args`"),
    (ALLOW, "output.cents > 0", "unknown-name", "output", "once the calls are over"),
    (WHEN, "output.cetns > 0", "unknown-field", "cetns", "`cents`"),
    (WHEN, ">-\n          true and\n          output.cetns > 0", "unknown-field", "cetns", "`cents`"),
    (WHEN, "'\"é\" == \"é\" and ''a'' == output.cetns'", "unknown-field", "cetns", "`cents`"),
    (WHEN, "len(calls.lookup.result) > 0", "unknown-field", "result", "[*].result"),
    (WHEN, "lenn(input.ids) > 0", "unknown-function", "lenn", "`len`"),
    (WHEN, "eval('1') > 0", "unknown-function", "eval", None),
    (WHEN, "same(input.ids)", "wrong-arguments", "same", "same(left, right)"),
    (WHEN, 'output.cents == "0"', "type-mismatch", 'output.cents == "0"', "number(text)"),
    (WHEN, "output.cents", "type-mismatch", "output.cents", "comparison"),
    (WHEN, "[true for x in input.ids]", "type-mismatch", "[true for x in input.ids]", "all("),
    (WHEN, "calls.lookup[0].result.at > input.since", "type-mismatch", None, "date("),
    (WHEN, "input.since > '2027-13-01'", "type-mismatch", "'2027-13-01'", None),
    (WHEN, f"{STATE} == 'opne'", "not-in-enum", "'opne'", "`open`"),
    (WHEN, f"{STATE} in ['open', 'shut']", "not-in-enum", "'shut'", "`closed`"),
    (RETRIES, "let: {a: b, b: a}", "let-cycle", "a", None),
    ("[close]", "[close, clos]", "unknown-tool", "clos", "`close`"),
    (WHEN, "len(calls.close) > 0", "unknown-tool", "close", "own calls"),
    ("to: second", "to: secnd", "unknown-stage", "secnd", "`second`"),
    (READ, f"{READ}\n    namespace: shop", "unknown-namespace", "shop", "namespaces"),
    (WHEN, "stages.first.cents > 0", "stage-not-run", "first", "`output`"),
    ("[close]", "[close]\n    handoff: [{to: first}]", "stage-cycle", "first", "once"),
    ("      - when", "      - to: second\n      - when", "unreachable-handoff", "second", "move"),
    ("      lookup:\n", "      close: {in_program: true}\n      lookup:\n", "missing-returns", "close", "guess"),
    (READ, "effect: write", "write-in-program", "lookup", "in_program"),
    ("integer\n    ensure", "integer\n      n?: integer\n    ensure", "ungrounded-output", "n?", "unchecked"),
    ("sum(calls.lookup[*].result.cents)", "output.cents", "ungrounded-output", "cents", "`calls`"),
    ("same(calls.lookup[*].args.id, input.ids)", "true", "unchecked-coverage", "lookup", "same("),
    ("args: {id: string}", "args: {id: string, limit?: integer}", "unconstrained-argument", "lookup", "args.limit"),
    (ALLOW, f"{ALLOW}\n        tolerate: 5%", "unreported-errors", "tolerate", "errors.lookup"),
    ("cents: integer", "cents: integer\n      tags: map<string>", "not-strict", "returns", "still enforces"),
    ("len(calls.close) == 1", "true", "unchecked-write", "close", "calls.close"),
    ("tools: [close]", "tools: {close: {approval: never}}", "missing-once-per", "close", "once_per: args.id"),
    ("[*].args.id, input", "[*].args.id + errors.lookup[*].args.id, input", "unreachable-error-rule", "lookup", None),
    (LAST, f"{LAST}\n  third: {GUESSING}", "unreachable-stage", "third", "handoff"),
    ("to: second", f"to: second\n    on_failure: third\n  third: {GUESSING}", "weak-fallback", "third", None),
    (RETRIES, "answer: {template: 'Owed: {output.cent:,}'}", "unknown-field", "cent", "`cents`"),
    (RETRIES, "answer: {template: 'Owed: {output.cents'}", "template-syntax", "{", "{{"),
    (RETRIES, "answer: {template: 'Owed: output.cents}'}", "template-syntax", "}", "}}"),
    (RETRIES, "answer: {template: 'Owed: { }'}", "template-syntax", "{ }", None),
    (RETRIES, "answer: {template: '{output.cents:.2q}'}", "template-syntax", "output.cents:.2q", ",.2f"),
    (RETRIES, "answer: {template: '{output.cents:.2d}'}", "template-syntax", None, None),
    (RETRIES, "answer: {template: '{output.cents:99999999}'}", "template-syntax", None, None),
    (RETRIES, "answer: {template: '{input.ids:.2f}'}", "type-mismatch", "input.ids:.2f", "number("),
    (RETRIES, "answer: {template: '{output.cents / 2:d}'}", "type-mismatch", None, ".0f"),
    (RETRIES, "answer: {template: '{output.cents:%Y}'}", "type-mismatch", None, "date("),
    (RETRIES, "answer: {template: '{calls.lookup}'}", "type-mismatch", "calls.lookup", "pick a field"),
    (RETRIES, "answer: {template: '{answer}'}", "unknown-name", "answer", None),
    (RETRIES, "answer: {sources: [input, output.cent]}", "unknown-field", "cent", "`cents`"),
    (RETRIES, "computed: {cent: len(calls.lookup)}", "unknown-field", "cent", "`cents`"),
    (RETRIES, "computed: {cents: input.ids}", "type-mismatch", "input.ids", None),
    (RETRIES, "computed: {cents: output.cents + 1}", "let-cycle", "output.cents + 1", None),
    (RETRIES, "unchecked: [calls.lookups]", "unknown-tool", "calls.lookups", "`lookup`"),
]  # fmt: skip


def diagnose(*replacements):
    text = BASE
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    return compiled(text).diagnostics


def test_the_base_is_clean():
    assert diagnose() == []


@pytest.mark.parametrize(("old", "new", "code", "underlined", "help"), CASES, ids=[case[2] for case in CASES])
def test_one_mistake_gives_one_diagnostic(old, new, code, underlined, help):
    [found] = diagnose((old, new))
    assert found.code == code
    assert underlined in (found.span.text, None)
    assert help is None or help in found.help


def test_every_code_has_a_case():
    kinds = {"unsupported-kind", "escapes-guard", "secret-in-contract"}  # In test_kinds.py.
    with_files = {"include-cycle", "duplicate-name"}
    answers = {"context-shown", "unchecked-answer", "no-answer"}
    assert {case[2] for case in CASES} | with_files | kinds | answers == ERRORS.keys() | WARNINGS.keys()


def test_mistakes_of_every_phase_come_in_one_pass():
    found = diagnose(
        ("since: date", "since: dat"), (RETRIES, "retrys: 1"), (WHEN, "output.c > 0"), ("[close]", "[close, x]")
    )
    assert [each.code for each in found] == ["unknown-type", "unknown-key", "unknown-field", "unknown-tool"]


def test_a_mistake_in_a_let_is_reported_once_however_often_it_is_used():
    found = diagnose((RETRIES, "let: {n: len(input.idz)}"), (WHEN, "n > 0 and n < 9"), (ALLOW, "n > 0"))
    assert [each.span.text for each in found] == ["idz"]


def test_a_hyphenated_name_gets_one_error_that_shows_the_spelling():
    text = BASE.replace("  lookup:", "  look-up:").replace("calls.lookup", 'calls["look-up"]', 1)
    [found] = compiled(text.replace("calls.lookup", "calls.look-up")).diagnostics
    assert (found.span.text, found.help) == ("look-up", 'write `calls["look-up"]`')


def test_a_fallback_cannot_read_the_stage_that_failed():
    found = diagnose((RETRIES, "on_failure: second"), ("[close]", "{close: {allow: stages.first.cents > 0}}"))
    assert [each.code for each in found] == ["stage-not-run"]


def test_counting_rows_does_not_ground_their_fields():
    rows = ("      cents: integer\n    ensure:", "      cents: integer\n      rows: list<Row>\n    ensure:")
    rule = ("      covered:", "      real: same(output.rows[*].id, input.ids) and len(output.rows) > 0\n      covered:")
    [found] = diagnose(rows, rule, ("tools:", "types: {Row: {id: string, note: string}}\ntools:"))
    assert "`rows[*].note`" in found.message


def test_an_unchecked_field_is_not_warned_of():
    field = (
        "      cents: integer\n    ensure",
        "      cents: integer\n      note: string\n    unchecked: [note]\n    ensure",
    )
    assert diagnose(field) == []


def test_rendering_underlines_by_display_width():
    [found] = diagnose((WHEN, "len('中文') > output.cetns"))
    assert found.render().splitlines() == [
        "error[unknown-field]: `output` has no field `cetns`",
        "  --> stage.yaml:32:34",
        "   |",
        "32 |       - when: len('中文') > output.cetns",
        "   |                                    ^^^^^",
        "   = help: did you mean `cents`?",
    ]
