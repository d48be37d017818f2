"""Values that would pass a truth test whatever the data is, and so are slips there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..util.diagnostics import Mistake
from .parse import GENERATOR, Node
from .typed import Typed

_ONE_OF = 'compare it with something; to accept one of several values, write `x in ["a", "b"]`'
_EVERY = "write `all(…)` or `any(…)`; to test for an empty list, write `len(…) > 0`"


def as_condition(node: Node, typed: Typed) -> Iterator[Mistake]:
    """The slips in a value that `not`, `if`, `and` or `or` takes as true or false."""
    if "error" in typed.type.kinds:
        return
    if typed.kind in ("and", "or") and not typed.type.is_condition:
        yield from as_condition(node.children[-1], typed.children[-1])
    elif typed.kind == "conditional":
        yield from as_condition(node.children[0], typed.children[0])
        yield from as_condition(node.children[2], typed.children[2])
    elif typed.type.item and typed.type.item.kinds - {"null"} == {"boolean"}:
        yield _mistake(node, "a list of conditions counts as true even if none of them holds", _EVERY)
    elif node.kind == "comprehension" and node.value == GENERATOR:
        yield _mistake(node, "a generator is not a condition", _EVERY)
    else:
        yield from _constant(node, typed)


def in_logic(node: Node, operands: Sequence[Typed]) -> Iterator[Mistake]:
    """The slips among the operands of `and` or `or`. A default, as in `note or "none"`, is not one."""
    pairs = list(zip(node.children, operands, strict=True))
    if operands[-1].type.is_condition or operands[-2].type.is_condition:
        yield from (mistake for pair in pairs for mistake in as_condition(*pair))
    else:
        is_default = node.kind == "or" and operands[-1].type.may_be("list")
        yield from (mistake for pair in pairs[:-1] for mistake in (_constant if is_default else as_condition)(*pair))


def _constant(node: Node, typed: Typed) -> Iterator[Mistake]:
    if typed.kind in ("literal", "list", "tuple") and not typed.type.may_be("boolean"):
        yield _mistake(node, f"this `{typed.type}` is used as a condition, and its outcome never changes", _ONE_OF)


def _mistake(node: Node, message: str, help: str) -> Mistake:
    return Mistake("type-mismatch", message, node.start, node.end, help)
