"""Arguments that the model may set as it likes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import reduce

from ...expr.claims import claims
from ...expr.parse import member
from ...expr.typed import SIZE, Typed
from ...plan.checked import CheckedStage, CheckedUse
from ...schema.types import NUMBERS, Origin, Type
from ...util.diagnostics import Finding, nearest
from .coverage import paging_example
from .reading import FACT_ROOTS, at_tool, claims_of, is_constant, is_read, parts, spelt, uses_calls, written_by_guard

_CEILINGS = {"maximum", "exclusiveMaximum"}
_EQUALITIES = (("compare", "=="), ("compare", "in"), ("call", "same"), ("call", "subset"))
_PAGE_SIZE = re.compile(r"(?i)limit|per_?page|page_?size|max_?(results|items)")


def unconstrained_read(stage: CheckedStage) -> Iterator[Finding]:
    """An argument that could narrow a read, or point it at something else, where the rules rely on its result."""
    tests = _tests(stage)
    used = {read[1] for test in tests for read in test.touches() if read[0] == "calls"}
    for name, use in _constrainable(stage):
        if use.tool.is_write or not (stage.is_program or name in used):
            continue
        about = [test for test in tests if uses_calls(test, name)]
        reads = _arguments_read(use, about) | _shown_by_result(use, about) | _page_sizes(use, about)
        for origin, is_optional in _unread(use.tool.offered.type, ("args",), reads):
            argument = spelt(origin)
            if is_optional:
                message = f"no rule reads the optional argument `{argument}`, so `{name}` could be narrowed unseen"
            else:
                message = f"no rule reads the argument `{argument}`, so `{name}` could look up something else"
            fix = _fix(stage, use, origin, is_optional)
            help = f"{fix}, or leave the calls to the model with `unchecked: [calls.{name}]`"
            yield at_tool(stage, name, "unconstrained-argument", message, help)


def unconstrained_amount(stage: CheckedStage) -> Iterator[Finding]:
    """A number in a write that neither a rule, nor a bound, nor a person checks."""
    for name, use in _constrainable(stage):
        if not use.tool.is_write or use.approval is True:
            continue
        reads = _arguments_read(use, claims_of([*stage.ensure.values(), *stage.answer_ensure.values()]))
        reads |= use.approval.typed.touches() if use.approval else set()
        schemas = use.tool.offered.schema.get("properties", {})
        for argument, type in (use.tool.offered.type.fields or {}).items():
            bounded = type.choices or (isinstance(schema := schemas.get(argument), dict) and schema.keys() & _CEILINGS)
            if type.kinds & NUMBERS and not bounded and not is_read(("args", argument), reads):
                message = f"no rule reads the argument `{argument}`, so `{name}` could write any number unasked"
                help = "tie it to verified data in `allow`, give its type an upper bound, or require `approval`"
                yield at_tool(stage, name, "unconstrained-argument", message, help)


def _constrainable(stage: CheckedStage) -> list[tuple[str, CheckedUse]]:
    """Only a function's arguments are the contract's own: the other kinds of tool have the API's."""
    return [
        (name, use)
        for name, use in stage.uses.items()
        if use.tool.spec.kind == "function" and name not in stage.unchecked_tools
    ]


def _tests(stage: CheckedStage) -> list[Typed]:
    permits = [claim for use in stage.uses.values() if use.allow for claim in claims(use.allow.typed)]
    return [*claims_of([*stage.ensure.values(), *stage.answer_ensure.values()]), *permits, *written_by_guard(stage)]


def _arguments_read(use: CheckedUse, tests: list[Typed]) -> set[Origin]:
    """What is read of a tool's arguments, by its own `allow` or through `calls`. Each origin starts with `args`."""
    own = ("calls", use.tool.name, "*", "args")
    reads = {read[3:] for test in tests for read in test.touches() if read[:4] == own}
    return reads | use.allow.typed.touches() if use.allow else reads


def _shown_by_result(use: CheckedUse, tests: list[Typed]) -> set[Origin]:
    """The required arguments that a result repeats, where a test holds that field against other facts.

    `calls.get_order[0].result.id == input.order` settles the argument `id`, or `order_id`.
    """
    tool, fields = use.tool.name, set()
    for node in (node for test in tests for node in test.nodes()):
        if (node.kind, node.value) in _EQUALITIES:
            sides = [child.type.all_origins() for child in node.children]
            for ours, theirs in (sides, sides[::-1]):
                if any(read[0] in (*FACT_ROOTS, "args") and read[:2] != ("calls", tool) for read in theirs):
                    fields |= {
                        read[4] for read in ours if len(read) == 5 and read[:4] == ("calls", tool, "*", "result")
                    }
    required = use.tool.offered.schema.get("required", ())
    return {("args", name) for name in required if name in fields or (name.endswith(("_id", "Id")) and "id" in fields)}


def _page_sizes(use: CheckedUse, tests: list[Typed]) -> set[Origin]:
    """The size of a page does not matter where `every_page` follows cursors to the end."""
    if not any(
        (node.kind, node.value) == ("call", "every_page") and not node.children[0].type.element().kinds & NUMBERS
        for test in tests
        for node in test.nodes()
    ):
        return set()
    return {("args", name) for name in use.tool.offered.type.fields or () if _PAGE_SIZE.fullmatch(name)}


def _unread(type: Type, origin: Origin, reads: set[Origin]) -> Iterator[tuple[Origin, bool]]:
    """The outermost arguments that no rule reads, each with whether it may be absent or null."""
    for step, child in parts(type):
        inner = (*origin, step)
        is_optional = "null" in child.kinds and len(child.kinds) > 1
        if step != "*" and not is_read(inner, reads):
            if not is_constant(child) and child.kinds != {"null"}:
                yield inner, is_optional
        elif not (is_optional and (*inner, SIZE) in reads):  # An argument that is compared with null is read whole.
            yield from _unread(child, inner, reads)


def _fix(stage: CheckedStage, use: CheckedUse, origin: Origin, is_optional: bool) -> str:
    if (paging := paging_example(use)) and origin[1:] == (paging[0],):
        return f"check it in `ensure`, as in `{paging[1]}`"
    argument = reduce(lambda base, step: f"{base}[*]" if step == "*" else member(base, step), origin)
    field = nearest(origin[-1], stage.contract.input.type.fields or ())
    wanted = "null" if is_optional else member("input", field) if field else "input.<name>"
    test = f"all(v == {wanted} for v in {argument})" if "*" in origin else f"{argument} == {wanted}"
    return f"constrain it in `allow`, as in `{test}`"
