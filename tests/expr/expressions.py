"""Expressions over a few named values, outside any contract."""

from ptc_contracts.expr.check import Checker, Environment
from ptc_contracts.expr.rule import Rule
from ptc_contracts.schema.shorthand import Shorthand
from ptc_contracts.schema.type_reader import type_of_schema

ROW = {"id": "integer", "n": "integer", "tag?": "string", "ok": "boolean", "price": "number", "ids": "list<integer>"}
PAGE = {"cursor?": "string", "next?": "string", "at?": "integer", "total": "integer"}


def type_of(shape):
    return type_of_schema(Shorthand({"Row": ROW, "Page": PAGE}, print).schema(shape, ()))


def rule(source, **shapes):
    findings = []
    roots = {name: type_of(shape) for name, shape in shapes.items()}
    typed = Checker(Environment(roots), findings.append).check(source, ())
    assert findings == []
    return Rule(typed, source)


def value(source, shape="any", x=None):
    return rule(source, x=shape).value({"x": x})
