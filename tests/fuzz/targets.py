"""What each fuzzer feeds its text to. A target returns for any text; an exception is a fault."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import ptc_contracts as ptc
from ptc_contracts.compiler import emit, stored
from ptc_contracts.compiler.pipeline import compile_file
from ptc_contracts.errors import InputError
from ptc_contracts.expr.check import Checker, Environment
from ptc_contracts.expr.claims import claims, holds_when_empty
from ptc_contracts.expr.grounding import Sources
from ptc_contracts.expr.rule import Rule
from ptc_contracts.expr.values import EvaluationError
from ptc_contracts.plan import template as templates
from ptc_contracts.providers.openai.profile import DIALECT
from ptc_contracts.schema.shape import Shape
from ptc_contracts.schema.shorthand import Shorthand
from ptc_contracts.util.jsondata import dumps, plain

CONTRACTS = sorted((Path(__file__).parents[2] / "examples").glob("*/stage.yaml"))
ROW = {"id": "string", "n": "number", "ok": "boolean", "at": "datetime", "day?": "date", "tags": "list<string>"}
NAMED = {"Row": ROW, "Tree": {"kids": "list<Tree>"}}
ROWS = [{"id": f"r{n}", "n": n / 4, "ok": n < 3, "at": "2027-01-01T00:00:00Z", "tags": ["a"] * n} for n in range(10)]
DATA = {
    "rows": ("list<Row>", ROWS),
    "x": ("any", {"a": [1, None]}),
    "m": ("map<integer>", {"a": 1}),
    "s": ("string", "a"),
}
ROOTS = {name: Shape(Shorthand(NAMED, print).schema(t, ()), from_model=False).type for name, (t, _) in DATA.items()}
PASTED = """
input_schema: {$ref: "#/definitions/a", definitions: {a: {$id: "#a", properties: {b: {$ref: "#a", nullable: true}}}}}
tools:
  t:
    effect: read
    parameters:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      properties:
        a: {type: [string, "null"], enum: [a, 1], format: date, description: text}
        b: {items: [{const: 1}], additionalItems: false, minimum: 1, exclusiveMinimum: true}
        c: {oneOf: [{type: object, properties: {d: {type: integer}}, required: [d]}, {type: array, items: {}}]}
      dependencies: {a: [b]}
      patternProperties: {^x: {allOf: [{pattern: a+}]}}
    output_schema: {type: array, items: {$ref: "#"}}
"""
WATCHED = """
ptc: 1
name: watched
tools:
  f: {effect: read, defer: true, args: {n: integer}, returns: {n: integer}}
  c: {kind: custom, effect: read}
  s: {kind: shell, effect: write}
  p: {kind: apply_patch, effect: write}
  m: {kind: mcp, effect: read, options: {server_url: x}}
stages:
  one:
    mode: %s
    goal: Go.
    tools: {f: , c: , s: {in_program: true}, p: {in_program: true}, m: }
    output: {n: integer}
    ensure: {n: 'output.n == calls.f[0].result.n'}
"""
TALKING = """
ptc: 1
name: talking
tools:
  f: {effect: write, args: {n: integer}, returns: {n: integer}}
stages:
  one: {mode: direct, goal: Go., tools: {f: {approval: never}}}
"""


def expression(text):
    findings = []
    typed = Checker(Environment(ROOTS), findings.append).check(text, ())
    if not findings:
        Rule(typed, text).objection({name: value for name, (_, value) in DATA.items()})
        for claim in claims(typed):
            holds_when_empty(claim, "rows")


def template(text):
    findings = []

    def check(source, start):
        return Rule(Checker(Environment(ROOTS), findings.append).check(source, ()), source)

    parts = templates.parse(text, check, findings.append)
    for hole in () if findings else (part for part in parts if isinstance(part, templates.Hole)):
        with suppress(EvaluationError):
            hole.text(hole.rule.value({name: value for name, (_, value) in DATA.items()}))


def figures(text):
    Sources(ROWS).ungrounded(text)
    assert Sources(text).ungrounded(text) == []


def shorthand(text):
    findings = []
    schema = Shorthand(NAMED, findings.append).schema(text, ())
    if not findings:
        _use(Shape(schema, from_model=True))


def contract(text):
    compiled = compile_file(Path("/nowhere/stage.yaml"), text)
    for each in compiled.diagnostics:
        each.render()
    if compiled.contract:
        _emit(stored.load(json.loads(_emit(compiled.contract)["guard.json"]), "guard.json"))


def guard(text):
    try:
        data = plain(json.loads(text))
    except (ValueError, RecursionError):
        return
    with suppress(InputError):
        _emit(stored.load(data, "guard.json"))


def transcript(text):
    try:
        records = plain(json.loads(text))
    except (ValueError, RecursionError):
        return
    for mode in ("program", "direct") if isinstance(records, list) else ():
        with suppress(InputError):
            dumps(ptc.verify(_watching(mode), records))


def messages(text):
    """A transcript of Chat Completions or Anthropic Messages, also as a chat."""
    try:
        records = plain(json.loads(text))
    except (ValueError, RecursionError):
        return
    for is_chat in (False, True) if isinstance(records, list | dict) else ():
        with suppress(InputError):
            dumps(ptc.verify(_talking(is_chat), records))


@cache
def _talking(is_chat):
    return ptc.Contract(compile_file(Path("stage.yaml"), TALKING + ("chat: true" if is_chat else "")).contract)


def _conversations():
    user, said = {"role": "user", "content": "Go."}, {"type": "text", "text": "It is 1."}
    function = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"n": 1}'}}
    use = {"type": "tool_use", "id": "a", "name": "f", "input": {"n": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": '{"n": 1}', "is_error": False}
    answer = {"role": "assistant", "content": [said]}
    chat = [
        user,
        {"role": "assistant", "content": None, "refusal": None, "tool_calls": [function]},
        {"role": "tool", "tool_call_id": "a", "content": '{"n": 1}'},
    ]
    anthropic = [user, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    yield [{"role": "system", "content": "Help."}, *chat, answer, user, answer]
    yield {"system": "Help.", "messages": [*anthropic, answer, user, answer]}

    first = {"model": "m", "messages": [user]}
    used = {"prompt_tokens": 1, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 0}}
    pieces = [{"tool_calls": [function | {"index": 0}]}, {"content": "", "reasoning_details": [{"text": "Hm."}]}]
    chunks = [{"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": each}]} for each in pieces]
    yield [
        {"request": first, "events": [*chunks, {"choices": [{"finish_reason": "tool_calls"}], "usage": used}]},
        {"request": {"messages": chat}, "response": {"choices": [{"message": answer}], "usage": used}},
    ]
    used = {"input_tokens": 1, "output_tokens": 1, "cache_read_input_tokens": 0, "service_tier": "standard"}
    events = [
        {"type": "message_start", "message": {"model": "claude-opus-5-5", "content": [], "usage": used}},
        {"type": "content_block_start", "index": 0, "content_block": use},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"n": 1}'}},
        {"type": "content_block_start", "index": 1, "content_block": said | {"partial_json": 0}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": used},
    ]
    yield [
        {"request": first | {"model": 0}, "events": events},
        {"request": {"messages": anthropic}, "response": answer | {"type": "message", "stop_reason": "end_turn"}},
    ]


@cache
def _watching(mode):
    return ptc.Contract(
        compile_file(Path("stage.yaml"), (WATCHED % mode).replace("true}", f"{mode == 'program'}}}")).contract
    )


def _transcripts():
    by = {"caller": {"type": "program", "caller_id": "p"}}
    asked = {"server_label": "m", "name": "m", "arguments": "{}"}
    printed = [{"stdout": "", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": '{"n": 1}'}]}
    for caller, first, last in (
        (
            by,
            [{"type": "program", "call_id": "p", "code": ""}],
            [{"type": "program_output", "call_id": "p", "result": '{"n": 1}', "status": "completed"}],
        ),
        ({}, [{"type": "tool_search_call", "execution": "server", "arguments": {}}], []),
    ):
        calls = [
            {"type": "function_call", "call_id": "a", "name": "f", "arguments": '{"n": 1}', **caller},
            {"type": "custom_tool_call", "call_id": "b", "name": "c", "input": "x", **caller},
            {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}, **caller},
            {"type": "apply_patch_call", "call_id": "d", "operation": {"type": "delete_file", "path": "a"}, **caller},
            {"type": "mcp_approval_request", "id": "e", **asked},
        ]
        replies = [
            {"type": "function_call_output", "call_id": "a", "output": '{"n": 1}', **caller},
            {"type": "custom_tool_call_output", "call_id": "b", "output": [{"text": "y"}], **caller},
            {"type": "shell_call_output", "call_id": "c", "output": printed, **caller},
            {"type": "apply_patch_call_output", "call_id": "d", "status": "completed", "output": "ok", **caller},
            {"type": "mcp_approval_response", "approval_request_id": "e", "approve": True},
        ]
        end = [
            {"type": "mcp_call", "id": "g", "approval_request_id": "e", "output": "z", "error": None, **asked},
            *last,
            said,
        ]
        used = {"input_tokens": 1, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 0}}
        done = {"type": "response.completed", "response": {"output": end, "model": "gpt-5.6", "usage": used}}
        yield [*first, *calls, *replies, *end]
        yield [
            {"request": {"model": "m", "input": "Go."}, "response": {"status": "completed", "output": first + calls}},
            {"request": {"input": first + calls + replies}, "response": {"error": {"code": "x"}}, "http_status": 429},
            {"request": {"previous_response_id": "r", "input": replies}, "events": [done]},
        ]


def _emit(checked):
    for shape in (checked.input, *checked.outputs.values(), *(tool.args for tool in checked.tools.values())):
        _use(shape)
    return emit.files(checked)


def _use(shape):
    dumps(shape.wire(DIALECT).schema)
    for value in (None, {}, {"a": "a", "b": [1, {}], "c": {"d": 1}}, ROWS):
        shape.problem(shape.as_declared(value), "value")


def seeds(target):
    if target is expression:
        return [
            "all(any(t == r.id and q.n == r.n for q in rows for t in q.tags) for r in rows) or not x.a[0]",
            "same(rows[*].tags[*], keys(counts(rows[*].at))) and sum(r.n if r.ok else 0 for r in rows[1:-1]) >= 2 ** 3",
            "mentions(s, [round(1.5, 2), max(rows[*].at, default=null)]) and {k: v for k, v in items(m)} == m",
            "matches(join(split(s, ','), '-'), r'[a-z]+') if days_between(date(rows[0].at), '2027-01-01') else false",
            "get(group((r.day, r) for r in rows), add_days('2027-01-01', 1), []) != sorted(zip(x.a, x.a))",
        ]
    if target is shorthand:
        return [
            'list<Row | null>(1..5) "rows"',
            r'map<enum<a | "b c">> | string(..3) /\d[/]+/',
            "(Tree | number(-.5..))",
        ]
    if target is template:
        return [
            "{len(rows):,d} rows, {{a}}: {rows[*].id} cost {sum(rows[*].n):>8,.2f} or {rows[1].n:.0%} {s:<4s}",
            "{rows[0].at:%-d %B %Y %H:%M} {rows[0].day} {x.a} {'}' if rows[0].ok else join(rows[1:3][*].id, ':')}",
        ]
    if target is figures:
        return [
            "1. r1 costs $1,250.50 (12.5%), so 3 x 4 = 12 and the total is -1.2k on 2027-01-01T09:30:00Z.",
            "On 3 May 2027 at 9:30 pm, mail a@b.example about #AB-12 at https://b.example/x?y=1: 1 234,5 EUR, 1/2, 1e3",
        ]
    if target is messages:
        return [json.dumps(each) for each in _conversations()]
    if target is transcript:
        return [json.dumps(each) for each in _transcripts()]
    texts = [file.read_text(encoding="utf-8") for file in CONTRACTS] + [PASTED]
    if target is contract:
        return texts
    plans = (compile_file(file, text).contract.plan for file, text in zip([*CONTRACTS, Path("x")], texts, strict=True))
    return [dumps(plan) for plan in plans]


TARGETS = {
    target.__name__: target
    for target in (expression, template, figures, shorthand, contract, guard, transcript, messages)
}
