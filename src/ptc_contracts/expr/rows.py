"""Which of a tool's calls a rule relies on, so that the guard need read only those again before a write.

A row is one item of `calls.<tool>`. Only its `result` can become outdated, never its `args`. Wherever the shape of a
rule is not recognised here, the rule is taken to rely on every row.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..schema.types import join
from . import joins
from .evaluate import FAULTS, build
from .indexes import Scope, indexer
from .lookup import KeyIndex
from .rule import Rule
from .typed import Typed
from .values import keyer

RowSelector = Callable[[Scope], Sequence[Any]]
Equality = tuple[Typed, Typed]


def rows_used(rule: Rule, name: str) -> RowSelector:
    """A function that gives the rows of `scope[name]` whose result can decide the rule's value in that scope.

    It may give more rows, never fewer. Which rows they are can depend on the results of other tools.
    """
    search = _RowSearch(name)
    search.visit(rule.typed)
    if search.needs_all:
        return operator.itemgetter(name)

    def select(scope: Scope) -> Sequence[Any]:
        try:
            return list({id(row): row for selector in search.selectors for row in selector(scope)}.values())
        except FAULTS:
            return list(scope[name])

    return select


class _RowSearch:
    """Visits each place where a rule uses the rows, and keeps a selector for those that matter there."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: set[Typed] = set()
        self.selectors: list[RowSelector] = []
        self.needs_all = False

    def visit(self, node: Typed) -> None:
        if self._name not in node.free or node in self._seen:
            return
        self._seen.add(node)
        first, *others = [_unnamed(child) for child in node.children] or [node]
        match node.kind, node.value:
            case "name", _:
                self.needs_all = True
            case "call", "len" if self._is_rows(first):
                pass
            case "comprehension", _:
                self._visit_loop(node, [])
            case "call", "all" | "any" | "sum" if first.kind == "comprehension":
                self._visit_loop(first, _equalities(joins.deciding(first.children[0], node.value != "all")))
            case "call", "last" if self._follows_rows(first):
                self._visit_position(first, -1, others)
            case "index", _ if self._follows_rows(first) and others[0].kind == "literal":
                self._visit_position(first, others[0].value, others)
            case ("index", _) | ("call", "get") if _is_built_map(first):
                self._visit_lookup(first, others[0], others)
            case "compare", "in" | "not in" if _is_built_map(others[0]):
                self._visit_lookup(others[0], first, [first])
            case "compare", "in" | "not in" if others[0].kind == "comprehension":
                self._visit_loop(others[0], list(joins.sides(others[0].children[0], node.children[0])))
                self.visit(first)
            case _:
                self._visit_all(node.children)

    def _visit_all(self, nodes: Sequence[Typed]) -> None:
        for node in nodes:
            self.visit(node)

    def _is_rows(self, node: Typed) -> bool:
        return node.kind == "name" and node.value == self._name

    def _follows_rows(self, node: Typed) -> bool:
        """Whether a list has one item for each row, as `calls.x[*].result` has."""
        if node.kind != "comprehension" or len(node.children) > 2:
            return self._is_rows(node)
        source, *conditions = node.children[1].children
        return not conditions and self._is_rows(_unnamed(source))

    def _visit_position(self, rows: Typed, position: Any, others: Sequence[Typed]) -> None:
        name = self._name
        self.selectors.append(lambda scope: [scope[name][position]])
        self._visit_all([*rows.children[:1], *others])

    def _visit_lookup(self, mapping: Typed, key: Typed, others: Sequence[Typed]) -> None:
        loop = _unnamed(mapping.children[0])
        self._visit_loop(loop, list(joins.sides(loop.children[0].children[0], key)))
        self._visit_all(others)

    def _visit_loop(self, loop: Typed, equalities: list[Equality]) -> None:
        """`equalities` hold for each item that matters to whatever uses the loop."""
        element, *clauses = loop.children
        equalities = equalities + _equalities(joins.conditions(clauses))
        self.visit(element)
        for clause in clauses:
            source, filters = _before_filters(clause.children[0])
            if not self._is_rows(source) or len(clause.value) > 1:
                self._visit_all(clause.children)
                continue
            self._visit_all([*filters, *clause.children[1:]])
            if filters or not _uses_only_args(loop, clause.value[0]):
                self._select_by_key(clause.value[0], equalities)

    def _select_by_key(self, variable: str, equalities: list[Equality]) -> None:
        """Select the rows whose arguments equal something that is known before the loop starts."""
        pairs = [
            (key, probe)
            for a, b in equalities
            for key, probe in ((a, b), (b, a))
            if key.free == {variable} and _uses_only_args(key, variable)
            if self._name not in probe.free and not any(map(_is_loop_variable, probe.free))
        ]
        if not pairs:
            self.needs_all = True
            return
        name, keyers = self._name, [keyer(join(key.type, probe.type)) for key, probe in pairs]
        keys, probes = (
            [build(node, frozenset({"args", variable})) for node in side] for side in zip(*pairs, strict=True)
        )

        def key_in(scope: Scope, codes: list[Callable[[Scope], Any]]) -> tuple[Any, ...]:
            return tuple([key(code(scope)) for key, code in zip(keyers, codes, strict=True)])

        def keys_of(rows: Sequence[Any]) -> list[tuple[Any, ...]]:
            return [key_in({variable: row}, keys) for row in rows]

        index = indexer(
            lambda _, rows: KeyIndex(keys_of(rows)),
            varies=False,
            extend=lambda _, known, added: known.extend(keys_of(added)),
        )
        self.selectors.append(
            lambda scope: [scope[name][at] for at in index(scope, scope[name]).positions(key_in(scope, probes))]
        )


def _unnamed(node: Typed) -> Typed:
    """The expression behind a `let` name."""
    return _unnamed(node.children[0]) if node.kind == "let" else node


def _is_built_map(node: Typed) -> bool:
    """Whether this is a map that a loop builds from `(key, value)` pairs."""
    if node.kind != "call" or node.value not in ("dict", "group"):
        return False
    loop = _unnamed(node.children[0])
    return loop.kind == "comprehension" and loop.children[0].kind == "tuple"


def _before_filters(values: Typed) -> tuple[Typed, list[Typed]]:
    """For `[x for x in xs if test]`, `xs` and the tests. For any other list, the list itself and no tests."""
    values = _unnamed(values)
    if values.kind == "comprehension" and len(values.children) == 2:
        element, clause = values.children
        if element.kind == "name" and clause.value == (element.value,):
            source, filters = _before_filters(clause.children[0])
            return source, [*filters, *clause.children[1:]]
    return values, []


def _equalities(tests: Iterable[Typed]) -> list[Equality]:
    return [
        pair for test in tests if (test.kind, test.value) == ("compare", "==") for pair in joins.sides(*test.children)
    ]


def _uses_only_args(node: Typed, variable: str) -> bool:
    """Whether a loop's variable appears only as `variable.args`."""
    if node.kind == "name":
        return bool(node.value != variable)
    if (node.kind, node.value) == ("field", "args") and node.children[0].kind == "name":
        return True
    return all(_uses_only_args(child, variable) for child in node.children if variable in child.free)


def _is_loop_variable(slot: str) -> bool:
    """The checker gives each loop variable a slot such as `c 3`, which no root's name can be."""
    return " " in slot
