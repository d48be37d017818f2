"""The fields of an output that the guard computes: whether each fits, and the order to compute them in."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from graphlib import CycleError, TopologicalSorter

from ..expr.compare import conflict
from ..expr.rule import Rule
from ..expr.typed import Typed
from ..schema.shape import Shape
from ..util.diagnostics import Finding, suggest
from ..util.jsondata import KeyPath


def in_order(
    rules: Mapping[str, Rule], output: Shape | None, path: KeyPath, report: Callable[[Finding], None]
) -> dict[str, Rule]:
    """Each field comes after those that its expression reads."""
    if rules and output and "error" in output.type.kinds:
        return {}
    fields = output.schema.get("properties", {}) if output and not output.wrapped else {}
    for name, rule in rules.items():
        if not output or name not in fields:
            help = suggest(name, fields, "fields") or "declare it, with its type, in a mapping under `output`"
            report(Finding("unknown-field", f"the output has no field `{name}`", (*path, name), help, on_key=True))
        elif (declared := output.type.field(name)) and (found := conflict(declared, rule.typed.type)):
            message = f"`{name}` is `{declared}`, but this is `{rule.typed.type}`"
            is_inner = found.code != "type-mismatch" or str(declared) == str(rule.typed.type)
            report(Finding(found.code, found.message if is_inner else message, (*path, name), found.help))
    needs = {name: sorted(_fields_read(rule.typed, rules)) for name, rule in rules.items()}
    try:
        return {name: rules[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        name = error.args[1][0]
        report(Finding("let-cycle", f"`{name}` is computed from itself", (*path, name), "read other fields by name"))
        return dict(rules)


def _fields_read(expression: Typed, fields: Collection[str]) -> set[str]:
    """Those of the output's `fields` that an expression reads. Reading the whole output reads them all."""
    read, seen, waiting = set(), set(), [expression]
    for node in waiting:
        if "output" not in node.free or node in seen:
            continue
        seen.add(node)
        if node.kind == "name":
            return set(fields)
        if node.kind == "field" and node.children[0].kind == "name":
            read.add(node.value)
        else:
            waiting += node.children
    return read.intersection(fields)
