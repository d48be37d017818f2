"""What each fuzzer feeds its text to. A target returns for any text; an exception is a fault."""

import json
from contextlib import suppress
from pathlib import Path

from ptc_contracts.compiler import emit, stored
from ptc_contracts.compiler.pipeline import compile_file
from ptc_contracts.errors import InputError
from ptc_contracts.expr.check import Checker, Environment
from ptc_contracts.expr.claims import claims, holds_when_empty
from ptc_contracts.expr.rule import Rule
from ptc_contracts.jsondata import dumps, plain
from ptc_contracts.schema.shape import Shape
from ptc_contracts.schema.shorthand import Shorthand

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


def expression(text):
    findings = []
    typed = Checker(Environment(ROOTS), findings.append).check(text, ())
    if not findings:
        Rule(typed, text).objection({name: value for name, (_, value) in DATA.items()})
        for claim in claims(typed):
            holds_when_empty(claim, "rows")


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


def _emit(checked):
    for shape in (checked.input, *checked.outputs.values(), *(tool.args for tool in checked.tools.values())):
        _use(shape)
    return emit.files(checked)


def _use(shape):
    dumps(shape.wire.schema)
    for value in (None, {}, {"a": "a", "b": [1, {}], "c": {"d": 1}}, ROWS):
        shape.problem(shape.from_wire(value), "value")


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
    texts = [file.read_text(encoding="utf-8") for file in CONTRACTS] + [PASTED]
    if target is contract:
        return texts
    plans = (compile_file(file, text).contract.plan for file, text in zip([*CONTRACTS, Path("x")], texts, strict=True))
    return [dumps(plan) for plan in plans]


TARGETS = {target.__name__: target for target in (expression, shorthand, contract, guard)}
