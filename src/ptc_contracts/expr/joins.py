"""Finding the equality joins in a comprehension, so that they run on a hash index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..schema.types import BOOLEAN
from .typed import Typed


class Join(Struct, frozen=True):
    """The items of one clause that can matter: those that pass `filters` and whose `keys` equal the `probes`."""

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
    elif outcome:
        yield test
    elif test.kind == "compare" and test.value == "!=":
        yield replace(test, value="==")
    else:
        yield replace(test, kind="not", type=BOOLEAN, children=(test,))


def find_join(clauses: Sequence[Typed], needed: Sequence[Typed], varying: frozenset[str]) -> Join | None:
    """A join for the first of `clauses`.

    An item matters only if all of `needed` hold. `varying` names what changes from one run of the clause to the next.
    """
    own = frozenset(clauses[0].value)
    later = frozenset().union(*(clause.value for clause in clauses[1:]))
    filters, pairs = [], []
    for test in needed:
        if test.free & later or not test.free & own:
            continue
        if not test.free & varying:
            filters.append(test)
        elif test.kind == "compare" and test.value == "==":
            pairs += [(k, p) for k, p in (test.children, test.children[::-1]) if not (k.free & varying or p.free & own)]
    # Fractions that are equal can have different keys, so they join only where nothing else does.
    pairs = [(key, probe) for key, probe in pairs if "number" not in key.type.kinds | probe.type.kinds] or pairs
    return Join(filters, [key for key, _ in pairs], [probe for _, probe in pairs]) if pairs else None
