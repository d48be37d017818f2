"""What a rule demands, as far as its text shows. The warnings are built on this."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from typing import Any

from msgspec.structs import replace

from ..schema.types import NUMBERS
from .evaluate import FAULTS, build
from .functions import FUNCTIONS
from .typed import SIZE, Typed

_UNKNOWN, _BARE = object(), object()
"""Any value; an object whose lists are empty and whose numbers are zero."""
_LONGEST_KNOWN = 16
"""A longer value is taken as unknown, since a chain of `let`s can double a list at each step."""


def claims(rule: Typed) -> Iterator[Typed]:
    """The smallest tests that follow from a rule: `all(a and b for …)` claims `all(a for …)` and `all(b for …)`.

    Each reads only what decides it. A loop that merely visits a list does not read the list's size.
    """
    for test in rule.conjuncts():
        yield from _split(test)


def _split(test: Typed) -> Iterator[Typed]:
    if test.kind == "and":
        yield from (claim for child in test.children for claim in _split(child))
    elif test.kind == "call" and test.value in ("all", "any") and test.children[0].kind == "comprehension":
        loop = test.children[0]
        element, *clauses = loop.children
        reads = {read for clause in clauses for read in clause.children[0].reads if read[-1] != SIZE}
        reads.update(*(condition.touches() for clause in clauses for condition in clause.children[1:]))
        for part in _split(element):
            yield replace(test, children=(replace(loop, children=(part, *clauses)),), reads=part.reads | reads)
    else:
        yield replace(test, reads=test.touches())


def holds_when_empty(test: Typed, *roots: str) -> bool:
    """Whether a test holds if these roots, such as `calls.x` or `output`, have nothing in them."""
    return _Emptied(frozenset(roots)).value(test) is True


def holds_without_calls(test: Typed, *tools: str) -> bool:
    """Whether a test holds if these tools are never called."""
    return holds_when_empty(test, *(f"{root}.{tool}" for tool in tools for root in ("calls", "errors", "chat.calls")))


class _Emptied:
    """Evaluates as much as is known. A count of zero is taken to meet any upper bound."""

    def __init__(self, roots: frozenset[str]) -> None:
        self._roots = roots
        self._values: dict[Typed, Any] = {}

    def value(self, node: Typed) -> Any:
        if node.kind == "literal":
            return node.value
        if not node.free & self._roots and (node.free or node.kind not in ("list", "tuple", "let")):
            return _UNKNOWN
        if node not in self._values:
            self._values[node] = self._compute(node, [self.value(child) for child in node.children])
        return self._values[node]

    def _compute(self, node: Typed, known: list[Any]) -> Any:
        match node.kind, known:
            case ("name", _) | ("field", [_]) if known in ([], [_BARE]):
                kinds = node.type.kinds
                return [] if "list" in kinds else 0 if kinds & NUMBERS else _BARE if "object" in kinds else _UNKNOWN
            case "let", [value]:
                return value
            case "clause", [source, *tests]:
                return [] if source == [] or any(test is False for test in tests) else _UNKNOWN
            case "comprehension", [_, *clauses]:
                return [] if [] in clauses else _UNKNOWN
            case "conditional", [then, test, otherwise]:
                return (
                    (then if test else otherwise) if test is not _UNKNOWN else then if then == otherwise else _UNKNOWN
                )
            case "and" | "or", _ if node.type.is_condition and any(value is (node.kind == "or") for value in known):
                return node.kind == "or"
        return self._partly(node, known) if _UNKNOWN in known or _BARE in known else _evaluated(node, known)

    def _partly(self, node: Typed, known: list[Any]) -> Any:
        match node.kind, node.value, known:
            case "compare", "in" | "not in", [_, []]:
                return node.value == "not in"
            case "compare", "<" | "<=" | ">" | ">=", _ if self._is_none(node, 0) or self._is_none(node, 1):
                return node.value.startswith("<") == self._is_none(node, 0)
            case ("call", "subset", [[], _]) | ("call", "mentions", [_, []]):
                return True
            case "call", "all" | "any", _ if node.children[0].kind == "comprehension":
                each = self.value(node.children[0].children[0])
                return each if each is (node.value == "all") else _UNKNOWN
            case "binary", "*", _ if 0 in known:
                return 0
            case "slice", _, [[], *_]:
                return []
            case "call", name, [[], *_] if FUNCTIONS[name].rearranges and name != "last":
                return []
        return _UNKNOWN

    def _is_none(self, comparison: Typed, side: int) -> bool:
        node = comparison.children[side]
        return node.kind != "literal" and self.value(node) == 0


def _evaluated(node: Typed, known: list[Any]) -> Any:
    children = (Typed("literal", child.type, "", value=v) for child, v in zip(node.children, known, strict=True))
    try:
        value = build(replace(node, children=tuple(children), free=frozenset()), frozenset())({})
    except FAULTS:
        return _UNKNOWN
    return _UNKNOWN if isinstance(value, Sized) and len(value) > _LONGEST_KNOWN else value
