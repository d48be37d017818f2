"""Finding the equality joins in a comprehension, so that they run on a hash index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..schema.types import BOOLEAN
from .typed import Typed


class Join(Struct, frozen=True):
    """The items of one clause that can matter: those that pass `filters` and whose `keys` equal the `probes`.

    The keys may lie in lists inside the item. `inner` holds the clauses that reach them, and one match is enough.
    """

    inner: list[Typed]
    filters: list[Typed]
    keys: list[Typed]
    probes: list[Typed]


def implied(test: Typed, outcome: bool) -> Iterator[Typed]:
    """Tests that hold whenever `test` has this outcome."""
    if test.kind == ("and" if outcome else "or"):
        for child in test.children:
            yield from implied(child, outcome)
    elif test.kind == "not":
        yield from implied(test.children[0], not outcome)
    elif test.kind == "conditional":
        yield from deciding(test, outcome)
    elif outcome:
        yield test
    elif test.kind == "compare" and test.value in ("!=", "not in"):
        yield replace(test, value="==" if test.value == "!=" else "in")
    else:
        yield replace(test, kind="not", type=BOOLEAN, children=(test,))


def deciding(value: Typed, outcome: bool) -> Iterator[Typed]:
    """Tests that hold whenever a test has this outcome or, for true, whenever a number is not zero."""
    if value.kind == "conditional":
        then, test, otherwise = value.children
        for taken, other, holds in ((then, otherwise, True), (otherwise, then, False)):
            if other.kind == "literal" and other.value == (not outcome):
                yield from implied(test, holds)
                yield from deciding(taken, outcome)
    elif value.type.is_condition:
        yield from implied(value, outcome)


def conditions(clauses: Sequence[Typed]) -> list[Typed]:
    return [each for clause in clauses for test in clause.children[1:] for each in implied(test, True)]


def find_join(clauses: Sequence[Typed], needed: Sequence[Typed], varying: frozenset[str]) -> Join | None:
    """A join for the first of `clauses`.

    An item matters only if all of `needed` hold. `varying` names what changes from one run of the clause to the next.
    """
    first, *later = clauses
    tests = list(needed)
    for test in tests:
        if test.free & varying:
            tests += _searched(test, later)
    inner: list[Typed] = []
    for clause in later:
        source = clause.children[0]
        unbound = bound(later) - bound(inner)
        if not source.free.isdisjoint((inner or [first])[-1].value) and not source.free & (varying | unbound):
            inner.append(clause)
    own = bound([first, *inner])
    usable = [test for test in tests if test.free & own and not test.free & (bound(later) - own)]
    pairs = [
        (key, probe)
        for test in usable
        if test.kind == "compare" and test.value == "==" and test.free & varying
        for a, b in sides(*test.children)
        for key, probe in ((a, b), (b, a))
        if key.free & own and not (key.free & varying or probe.free & own)
    ]
    if not pairs:
        return None
    while inner and all(key.free.isdisjoint(inner[-1].value) for key, _ in pairs):
        unused = frozenset(inner.pop().value)
        usable = [test for test in usable if not test.free & unused]
    filters = [test for test in usable if not test.free & varying]
    return Join(inner, filters, [key for key, _ in pairs], [probe for _, probe in pairs])


def bound(clauses: Sequence[Typed]) -> frozenset[str]:
    return frozenset().union(*(clause.value for clause in clauses))


def _searched(test: Typed, clauses: list[Typed]) -> list[Typed]:
    """`x in xs` and `any(…)` are loops too. Add their clauses, and return what must hold in them."""
    if test.kind == "compare" and test.value == "in" and test.children[1].type.kinds - {"null"} == {"list"}:
        wanted, source = test.children
        slot = f"in {id(test)}"
        item = Typed("name", source.type.element(), source.text, value=slot, free=frozenset({slot}))
        clauses.append(Typed("clause", BOOLEAN, source.text, (source,), (slot,), source.free))
        return [replace(test, value="==", children=(wanted, item), free=wanted.free | item.free)]
    if test.kind == "call" and test.value == "any" and test.children[0].kind == "comprehension":
        element, *more = test.children[0].children
        clauses += more
        return [*conditions(more), *deciding(element, True)]
    return []


def sides(a: Typed, b: Typed) -> Iterator[tuple[Typed, Typed]]:
    """The pairs that must be equal for `a == b`: the two themselves, or the parts of two tuples."""
    if a.kind == b.kind == "tuple" and len(a.children) == len(b.children):
        for pair in zip(a.children, b.children, strict=True):
            yield from sides(*pair)
    else:
        yield a, b
