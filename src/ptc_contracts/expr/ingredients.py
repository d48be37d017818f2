"""The data that an expression's value is made of, apart from the data that only filters, selects or is counted."""

from __future__ import annotations

from collections.abc import Sequence

from ..schema.types import Origin
from .typed import Typed


def ingredients(expression: Typed) -> set[Origin]:
    """The origins of what the value passes on, and of what its text and numbers are worked out from."""
    found = set(expression.type.all_origins())
    seen, waiting = set(), [expression]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            parts = _parts(node)
            if node.kind in ("binary", "call") and not node.type.all_origins():  # The node makes a new value.
                found.update(*(part.type.all_origins() for part in parts))
            waiting += parts
    return found


def _parts(node: Typed) -> Sequence[Typed]:
    """The children whose values can end up in the node's own."""
    children = node.children
    if node.type.kinds == {"boolean"} or (node.kind, node.value) == ("call", "len"):
        return ()
    if node.kind in ("index", "slice"):
        return children[:1]
    if node.kind == "conditional" or (node.kind, node.value) == ("call", "get"):
        return children[::2]  # The second child is the test, or the key.
    if node.kind == "comprehension":
        return [children[0], *(clause.children[0] for clause in children[1:])]
    return children
