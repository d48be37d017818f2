"""A checked expression to a function of its scope.

The functions are closures over JSON values. No Python source is generated and no name in an expression is looked
up as an attribute, so an expression cannot reach anything but its data.
Work that a loop does not change is done once, and kept in the scope.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..schema.types import ANY, STRING, Type, join
from ..util import limits
from . import arithmetic, joins
from .bodies import key_set, sequence
from .functions import FUNCTIONS, Expected
from .indexes import Scope, indexer
from .lookup import KeyIndex
from .typed import Typed
from .values import EvaluationError, Keyer, equal_keys, itself, keyer, kind_of, named

Code = Callable[[Scope], Any]
Varying = frozenset[str]

FAULTS = (EvaluationError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError)
"""What evaluation raises when a value is null or, being untyped, of the wrong kind."""
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": arithmetic.add,
    "-": arithmetic.subtract,
    "*": arithmetic.multiply,
    "/": arithmetic.divide,
    "//": arithmetic.floor_divide,
    "%": arithmetic.remainder,
    "**": arithmetic.power,
}
_NUMBER_CLASSES = frozenset({int, float, arithmetic.Exact})
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COSTLY = {"comprehension", "call", "slice", "binary", "list", "compare"}
_SMALL = 8
_MOST_KEYS = 6


def build(node: Typed, varying: Varying = frozenset({"args"})) -> Code:
    if node.kind == "let":
        return _remembered(node.children[0], lambda: build(node.children[0], node.free & varying))
    if node.kind in _COSTLY and not varying <= node.free:
        return _remembered(node, lambda: _FORMS[node.kind](node, node.free & varying))
    return _FORMS[node.kind](node, varying)


def _remembered(node: Typed, make: Callable[[], Code]) -> Code:
    """Reuse a node's last value while its inputs are the very same objects."""
    names = tuple(node.free)
    code: Code | None = None

    def run(scope: Scope) -> Any:
        nonlocal code
        inputs = [scope[name] for name in names]
        last = scope.get(node)
        if last is None or not all(map(operator.is_, inputs, last[0])):
            code = code or make()
            last = scope[node] = (inputs, code(scope))
        return last[1]

    return run


def _wrong(node: Typed, value: Any, expected: str) -> EvaluationError:
    return EvaluationError(f"`{node.text}` is {kind_of(value)}, not {expected}")


def _literal(node: Typed, _: Varying) -> Code:
    value = node.value

    def faulty(scope: Scope) -> Any:
        """The checker leaves a literal in place of a mistake, and a stored contract may be run in spite of one."""
        raise EvaluationError(f"`{node.text}` has a mistake; run `ptcc check` on the contract")

    return faulty if "error" in node.type.kinds else lambda scope: value


def _name(node: Typed, _: Varying) -> Code:
    return operator.itemgetter(node.value)


def _field(node: Typed, varying: Varying) -> Code:
    subject, name = build(node.children[0], varying), node.value

    def run(scope: Scope) -> Any:
        value = subject(scope)
        try:
            return value.get(name)
        except AttributeError:
            raise _wrong(node.children[0], value, "an object") from None

    return run


def _position(value: Any) -> int:
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise EvaluationError(f"{named(value)} is not a position")


def _index(node: Typed, varying: Varying) -> Code:
    whole = node.children[0]
    subject, index = (build(child, varying) for child in node.children)
    key = keyer(whole.type.key or STRING)

    def run(scope: Scope) -> Any:
        value, at = subject(scope), index(scope)
        try:
            return value[key(at) if isinstance(value, dict) else _position(at)]
        except KeyError:
            raise EvaluationError(f"`{whole.text}` has no key {named(at)}") from None
        except IndexError:
            raise EvaluationError(f"`{whole.text}` has no item {at}: its length is {len(value)}") from None
        except TypeError:
            raise _wrong(whole, value, "a list or a map") from None

    return run


def _slice(node: Typed, varying: Varying) -> Code:
    subject, low, high = (build(child, varying) for child in node.children)

    def bound(child: Typed, value: Any) -> int | None:
        return None if child.kind == "literal" and value is None else _position(value)

    _, first, last = node.children
    return lambda scope: subject(scope)[bound(first, low(scope)) : bound(last, high(scope))]


def _sequence(node: Typed, varying: Varying) -> Code:
    parts = [build(child, varying) for child in node.children]
    return lambda scope: [part(scope) for part in parts]


def _not(node: Typed, varying: Varying) -> Code:
    operand = build(node.children[0], varying)
    return lambda scope: not operand(scope)


def _logic(node: Typed, varying: Varying) -> Code:
    *first, last = (build(child, varying) for child in node.children)
    decisive, is_condition = node.kind == "or", node.type.is_condition

    def run(scope: Scope) -> Any:
        for operand in first:
            if bool(value := operand(scope)) is decisive:
                return decisive if is_condition else value
        return last(scope)

    return run


def _conditional(node: Typed, varying: Varying) -> Code:
    then, test, otherwise = (build(child, varying) for child in node.children)
    return lambda scope: then(scope) if test(scope) else otherwise(scope)


def _binary(node: Typed, varying: Varying) -> Code:
    left, right = (build(child, varying) for child in node.children)
    apply, adds = _ARITHMETIC[node.value], node.value == "+"

    def run(scope: Scope) -> Any:
        a, b = left(scope), right(scope)
        if type(a) in _NUMBER_CLASSES and type(b) in _NUMBER_CLASSES:
            return apply(a, b)
        if adds and isinstance(a, (str, list, tuple)) and isinstance(b, str if type(a) is str else list | tuple):
            if len(a) + len(b) > limits.RESULT_CHARACTERS:
                raise EvaluationError(f"`{node.text}` is too long")
            return f"{a}{b}" if type(a) is str else [*a, *b]
        raise EvaluationError(f"`{node.text}` cannot combine {kind_of(a)} and {kind_of(b)}")

    return run


def _compare(node: Typed, varying: Varying) -> Code:
    left, right = (build(child, varying) for child in node.children)
    a, b = (child.type for child in node.children)
    if node.value in ("in", "not in"):
        contains, wanted = _membership(node.children[1], a, varying), node.value == "in"
        return lambda scope: contains(scope, left(scope), right(scope)) is wanted
    if node.value in _ORDERS:
        order = _ordering(node, join(a, b))
        return lambda scope: order(left(scope), right(scope))
    wanted = node.value == "=="
    if any(map(_is_counts, node.children)):
        left, right = _without_zeros(left), _without_zeros(right)
    key = keyer(join(a, b))
    if key is itself or {"null"} in (a.kinds, b.kinds):
        return lambda scope: (left(scope) == right(scope)) is wanted
    return lambda scope: equal_keys(key(left(scope)), key(right(scope))) is wanted


def _is_counts(node: Typed) -> bool:
    return _is_counts(node.children[0]) if node.kind == "let" else (node.kind, node.value) == ("call", "counts")


def _without_zeros(code: Code) -> Code:
    """`counts` gives 0 for any other key, so a map that says 0 there agrees with it."""

    def run(scope: Scope) -> Any:
        value = code(scope)
        return {k: n for k, n in value.items() if n != 0 or n is False} if isinstance(value, dict) else value

    return run


def _ordering(node: Typed, type: Type) -> Callable[[Any, Any], bool]:
    key, holds = keyer(type, ordered=True), _ORDERS[node.value]

    def order(a: Any, b: Any) -> bool:
        try:
            return bool(holds(key(a), key(b)))
        except TypeError:
            raise EvaluationError(f"`{node.text}` cannot order {kind_of(a)} and {kind_of(b)}") from None

    return order


def _membership(container: Typed, item: Type, varying: Varying) -> Callable[[Scope, Any, Any], bool]:
    key, map_key = keyer(join(item, container.type.element())), keyer(container.type.key or STRING)
    keys = indexer(
        lambda _, values: key_set(key, values),
        varies=bool(container.free & varying),
        extend=lambda _, index, added: index.extend(map(key, added)),
    )

    def contains(scope: Scope, value: Any, values: Any) -> bool:
        if isinstance(values, (list, tuple)):
            wanted = key(value)
            if len(values) > _SMALL:
                return wanted in keys(scope, values)
            return wanted in values if key is itself else any(equal_keys(wanted, key(each)) for each in values)
        if isinstance(values, dict):
            return map_key(value) in values
        if isinstance(values, str) and isinstance(value, str):
            return value in values
        raise EvaluationError(f"cannot look for {kind_of(value)} in `{container.text}`, which is {kind_of(values)}")

    return contains


def _comprehension(node: Typed, varying: Varying) -> Code:
    items = generator(node, varying)
    return lambda scope: list(items(scope))


def generator(node: Typed, varying: Varying, decisive: bool | None = None) -> Callable[[Scope], Iterator[Any]]:
    """The items of a comprehension, one at a time. With `decisive`, only the items with that truth value matter."""
    element, *clauses = node.children
    needed = joins.conditions(clauses)
    if decisive is not None:
        needed += joins.deciding(element, decisive)
    return _loop(element, clauses, needed, varying)


def _loop(
    element: Typed, clauses: Sequence[Typed], needed: list[Typed], varying: Varying
) -> Callable[[Scope], Iterator[Any]]:
    clause, *others = clauses
    inside = varying.union(clause.value)
    candidates = _candidates(clause, joins.find_join(clauses, needed, varying), varying)
    bind = _binder(clause.value)
    tests = [build(test, inside) for test in clause.children[1:]]
    inner = _loop(element, others, needed, inside) if others else build(element, inside)

    def run(scope: Scope) -> Iterator[Any]:
        for item in candidates(scope):
            bind(scope, item)
            for test in tests:
                if not test(scope):
                    break
            else:
                if others:
                    yield from inner(scope)
                else:
                    yield inner(scope)

    def run_plain(scope: Scope) -> Iterator[Any]:
        """The commonest loop has one variable and no condition, and is worth a shorter path."""
        slot = clause.value[0]
        for item in candidates(scope):
            scope[slot] = item
            yield inner(scope)

    return run if tests or others or len(clause.value) > 1 else run_plain


def _binder(slots: tuple[str, ...]) -> Callable[[Scope, Any], None]:
    if len(slots) > 1:
        return lambda scope, item: scope.update(zip(slots, sequence(item), strict=True))
    slot = slots[0]
    return lambda scope, item: scope.__setitem__(slot, item)


class _JoinTable(Struct):
    keys: KeyIndex
    owners: list[int]
    """For each key, the position of the item that it belongs to."""
    items: int = 0
    """How many items have been entered."""
    has_fault: bool = False
    """An item's key cannot be evaluated. Only a plain scan shows whether that fault is ever reached."""


def _candidates(clause: Typed, found: joins.Join | None, varying: Varying) -> Code:
    """The items that a clause must try. Its conditions are still tested on each, so an index only saves time."""
    source = _argument(clause.children[0], Expected("a list", classes=(list, tuple)), varying)
    if found is None:
        return source
    bind = _binder(clause.value)
    keys, probes = found.keys[:_MOST_KEYS], found.probes[:_MOST_KEYS]
    keyers = [keyer(join(key.type, probe.type)) for key, probe in zip(keys, probes, strict=True)]
    rows, probe = _rows(clause, found, keys), [build(each, varying) for each in probes]

    def extend(scope: Scope, table: _JoinTable, items: Sequence[Any]) -> None:
        row_keys = []
        try:
            for position, item in enumerate(items, table.items):
                bind(scope, item)
                for row in rows(scope):
                    row_keys.append(tuple([key(value) for key, value in zip(keyers, row, strict=True)]))
                    table.owners.append(position)
            table.keys.extend(row_keys)
        except FAULTS:
            table.has_fault = True
        table.items += len(items)

    def make(scope: Scope, items: Sequence[Any]) -> _JoinTable:
        table = _JoinTable(KeyIndex(()), [])
        extend(scope, table, items)
        return table

    inputs = [*found.filters, *keys, *(each.children[0] for each in found.inner)]
    watched = frozenset().union(*(each.free for each in inputs)) - joins.bound([clause, *found.inner])
    index = indexer(make, watched, varies=bool(clause.children[0].free & varying), extend=extend)

    def run(scope: Scope) -> Any:
        items = source(scope)
        table = index(scope, items) if len(items) > _SMALL else None
        if table is None or table.has_fault:
            return items
        try:
            wanted = tuple([key(part(scope)) for key, part in zip(keyers, probe, strict=True)])
            matching = table.keys.positions(wanted)
        except FAULTS:
            return items
        # One at a time, since `any` stops at the first. An item with several matching keys comes once.
        return (items[position] for position, _ in groupby(matching, table.owners.__getitem__))

    return run


def _rows(clause: Typed, found: joins.Join, keys: list[Typed]) -> Callable[[Scope], Iterable[list[Any]]]:
    """The values that the item now bound to a clause can be found under."""
    own = frozenset(clause.value)
    row = Typed("tuple", ANY, clause.text, tuple(keys), free=frozenset().union(*(key.free for key in keys)))
    deeper = [test for test in found.filters if test.free & joins.bound(found.inner)]
    tests = [build(test, own) for test in found.filters if test not in deeper]
    if not found.inner:
        values = build(row, own)
        return lambda scope: (values(scope),) if all(test(scope) for test in tests) else ()
    *outer, last = (replace(each, children=each.children[:1]) for each in found.inner)
    loop = _loop(row, [*outer, replace(last, children=(*last.children, *deeper))], [], own)
    return lambda scope: loop(scope) if all(test(scope) for test in tests) else ()


def _argument(node: Typed, expected: Expected, varying: Varying) -> Code:
    code, classes = build(node, varying), expected.classes

    def run(scope: Scope) -> Any:
        value = code(scope)
        if not isinstance(value, classes) or (type(value) is bool and bool not in classes):
            raise _wrong(node, value, expected.name)
        return value

    return run if classes else code


def _call(node: Typed, varying: Varying) -> Code:
    function, first = FUNCTIONS[node.value], node.children[0]
    body = function.body
    if node.value in ("all", "any", "sum") and first.kind == "comprehension":
        tests = generator(first, varying, decisive=node.value != "all")
        return lambda scope: body(tests(scope))
    pairs = zip(node.children, function.parameters.values(), strict=False)
    arguments = [_argument(child, expected, varying) for child, expected in pairs]
    key = call_keyer(node)
    if function.index:
        position, make = function.index
        varies = bool(node.children[position].free & varying)
        plain, index = arguments[position], indexer(lambda _, value: make(key, value), varies=varies)
        arguments[position] = lambda scope: index(scope, plain(scope))
    if function.keyed:
        arguments.insert(0, lambda scope: key)
    return lambda scope: body(*[argument(scope) for argument in arguments])


def call_keyer(node: Typed) -> Keyer:
    function = FUNCTIONS[node.value]
    given = (child.type for child in node.children)
    return keyer(function.keyed(*given), ordered=function.ordered) if function.keyed else itself


_FORMS: dict[str, Callable[[Typed, Varying], Code]] = {
    "literal": _literal,
    "name": _name,
    "field": _field,
    "index": _index,
    "slice": _slice,
    "list": _sequence,
    "tuple": _sequence,
    "not": _not,
    "and": _logic,
    "or": _logic,
    "conditional": _conditional,
    "binary": _binary,
    "compare": _compare,
    "comprehension": _comprehension,
    "call": _call,
}
