"""Type-checking. A mistake is reported once; its expression then has a type that fits anywhere."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from ..schema import types
from ..schema.types import BOOLEAN, ERROR, INTEGER, NUMBER, STRING, TEXTS, Origin, Type, join, list_of
from ..util import limits
from ..util.diagnostics import Finding, Mistake, listing, nearest, suggest
from ..util.jsondata import KeyPath
from . import arguments, functions, truth
from .compare import mismatches
from .functions import A_LIST, A_NUMBER, FUNCTIONS, SORTABLE, Expected
from .parse import CONSTANTS, Node, member, parse, too_deep
from .typed import POSITION, SIZE, Typed, origins, steps, tested

_LARGEST_TYPE = 20_000
_HYPHENATED = re.compile(r"\w+(-\w+)+")


class Absent(Struct, frozen=True):
    """Why a name that exists elsewhere has no value here."""

    code: str
    message: str
    help: str | None = None


class Family(Struct, frozen=True):
    """A root whose members are named one at a time, such as `calls.<tool>`. Each has its own entry in the scope.

    A member may itself be a family, as in `chat.calls.<tool>`. The origin of a value is the last two names, so that
    what is known of `calls.x`, such as which arguments are secret, also holds for `chat.calls.x`.
    """

    members: Mapping[str, Type | Family]
    absent: Callable[[str], Absent | None]
    """Why a member is missing, or None if that has been reported elsewhere."""


class Environment(Struct, frozen=True):
    roots: Mapping[str, Type | Family | Absent]
    lets: Mapping[str, str] = field(default_factory=dict)
    lets_path: KeyPath = ()


class Checker:
    def __init__(self, environment: Environment, report: Callable[[Finding], None]) -> None:
        self.environment, self._report = environment, report
        self._lets: dict[str, Typed | None] = {}
        self._variables: dict[str, Typed] = {}
        self._source = ""
        self._path: KeyPath = ()
        self._depth = self._slots = 0

    def check(self, source: str, path: KeyPath, expected: Expected | None = None) -> Typed:
        with self._reading(source, path):
            try:
                tree = parse(source)
                typed = self._check(tree)
            except Mistake as mistake:
                self._report(mistake.at(path))
                return Typed("literal", ERROR, source)
            if expected:
                self._expect(tree, typed, expected)
            return typed

    def test(self, source: str, path: KeyPath) -> Typed:
        """Check an expression that must be true or false."""
        typed = self.check(source, path)
        if not typed.type.loose and not typed.type.is_condition:
            advice = {"boolean": "`… == true`", "list": "`all(…)`, `any(…)` or `len(…) > 0`"}
            help = next((advice[kind] for kind in advice if kind in typed.type.kinds), "a comparison")
            message = f"a rule must be true or false, but this is `{typed.type}`"
            self._report(Finding("type-mismatch", message, path, f"write {help}"))
        return typed

    def let(self, name: str) -> Typed:
        if name not in self._lets:
            self._lets[name] = None
            body = self.check(self.environment.lets[name], (*self.environment.lets_path, name))
            self._lets[name] = replace(body, kind="let", text=name, children=(body,), value=None, depth=body.depth + 1)
        return self._lets[name] or Typed("literal", ERROR, name)

    @contextmanager
    def _reading(self, source: str, path: KeyPath) -> Iterator[None]:
        outer = self._source, self._path, self._variables
        self._source, self._path, self._variables = source, path, {}
        try:
            yield
        finally:
            self._source, self._path, self._variables = outer

    def _check(self, node: Node) -> Typed:
        self._depth += 1
        try:
            typed = _FORMS[node.kind](self, node) if self._depth <= limits.NESTING else None
        finally:
            self._depth -= 1
        if typed is None or typed.depth > limits.NESTING:
            raise too_deep(node.start, node.end)
        return typed

    def _children(self, node: Node) -> list[Typed]:
        return [self._check(child) for child in node.children]

    def _typed(
        self, node: Node, type: Type, children: Sequence[Typed] = (), reads: Iterable[Origin] = (), value: Any = None
    ) -> Typed:
        return Typed(
            node.kind,
            type,
            self._source[node.start : node.end],
            tuple(children),
            node.value if value is None else value,
            frozenset().union(*(child.free for child in children)),
            frozenset(reads).union(*(child.reads for child in children)),
            1 + max((child.depth for child in children), default=0),
        )

    def _fail(self, node: Node, code: str, message: str, help: str | None = None) -> Typed:
        self._report(Mistake(code, message, node.start, node.end, help).at(self._path))
        return Typed("literal", ERROR, self._source[node.start : node.end])

    def _fits(self, mistakes: Iterable[Mistake]) -> bool:
        """Report the mistakes, and say whether there were none."""
        found = [mistake.at(self._path) for mistake in mistakes]
        for finding in found:
            self._report(finding)
        return not found

    def _expect(self, node: Node, typed: Typed, expected: Expected, help: str | None = None) -> bool:
        return self._fits(arguments.unexpected(node, typed, expected, help))

    def _comparable(self, node: Node, a: Type, b: Type) -> None:
        self._fits(mismatches(node, a, b))

    def _test(self, node: Node) -> Typed:
        typed = self._check(node)
        self._fits(truth.as_condition(node, typed))
        return typed

    def _literal(self, node: Node) -> Typed:
        return self._typed(node, types.of_constant(node.value, literal=True))

    def _name(self, node: Node) -> Typed:
        name, environment = node.value, self.environment
        if name in self._variables:
            return replace(self._variables[name], text=self._source[node.start : node.end])
        if name in environment.lets:
            if self._lets.get(name, ...) is None:
                return self._fail(node, "let-cycle", f"`{name}` is defined in terms of itself")
            return self.let(name)
        match environment.roots.get(name):
            case Type() as type:
                return self._root(node, name, type.from_((name,)))
            case Family() as family:
                return self._whole_family(node, name, family)
            case Absent() as absent:
                return self._fail(node, absent.code, absent.message, absent.help)
        known = [key for key, root in environment.roots.items() if not isinstance(root, Absent)]
        known += [each for each in (*self._variables, *environment.lets) if each.isidentifier()]
        close = nearest(name, known)
        help = f"did you mean `{close}`?" if close else f"text needs quotes; the names here are {listing(known)}"
        return self._fail(node, "unknown-name", f"nothing is named `{name}`", help)

    def _root(self, node: Node, slot: str, type: Type) -> Typed:
        return Typed("name", type, self._source[node.start : node.end], value=slot, free=frozenset({slot}))

    def _family(self, node: Node) -> tuple[tuple[str, ...], Family] | None:
        """The family that an expression names, such as `calls` or `chat.calls`, with the names that lead to it."""
        if node.kind == "name":
            root = self.environment.roots.get(node.value)
            return ((node.value,), root) if isinstance(root, Family) else None
        if node.kind == "field" and (outer := self._family(node.children[0])):
            name = node.children[1].value
            inner = outer[1].members.get(name)
            return ((*outer[0], name), inner) if isinstance(inner, Family) else None
        return None

    def _whole_family(self, node: Node, name: str, family: Family) -> Typed:
        help = f"write `{name}.{next(iter(family.members), '<name>')}`"
        return self._fail(node, "type-mismatch", f"`{name}` is not a value by itself", help)

    def _field(self, node: Node) -> Typed:
        base, label = node.children
        name = label.value
        if found := self._family(base):
            names, family = found
            match family.members.get(name):
                case Type() as member_type:
                    return self._root(node, ".".join((*names, name)), member_type.from_((names[-1], name)))
                case Family() as inner:
                    return self._whole_family(node, ".".join((*names, name)), inner)
            self._check_hyphens(node, family.members)
            absent = family.absent(name)
            return self._fail(label, absent.code, absent.message, absent.help) if absent else self._typed(label, ERROR)
        subject = self._check(base)
        if not subject.type.may_be("object"):
            help = f"write `{subject.text}[*].{name}` for each item, or `len(…)`" if subject.type.item else None
            return self._fail(
                label, "unknown-field", f"`{subject.text}` is `{subject.type}`, which has no fields", help
            )
        type = subject.type.field(name)
        if type is None:
            self._check_hyphens(node, subject.type.fields or ())
            help = suggest(name, subject.type.fields or (), "fields")
            return self._fail(label, "unknown-field", f"`{subject.text}` has no field `{name}`", help)
        if subject.type.key and not subject.type.fields:
            self._comparable(label, subject.type.key, types.of_constant(name, literal=True))
            return replace(
                self._typed(node, type, [subject, self._literal(label)], _keys_read(subject.type)), kind="index"
            )
        return self._typed(node, type, [subject], value=name)

    def _check_hyphens(self, node: Node, names: Collection[str]) -> None:
        """`calls.get-sum` parses as a subtraction, and nothing after it can be trusted."""
        base, label = node.children
        written = _HYPHENATED.match(self._source, label.start)
        if written and written[0] in names:
            help = f"write `{member(self._source[base.start : base.end], written[0])}`"
            raise Mistake("unknown-field", f"the `-` in `{written[0]}` is read as a minus", *written.span(), help)

    def _index(self, node: Node) -> Typed:
        subject, index = children = self._children(node)
        whole, reads = subject.type, index.type.all_origins()
        if "object" in whole.kinds or whole.loose:
            if not whole.may_be("list"):
                self._comparable(node.children[1], whole.key or STRING, index.type)
            return self._typed(node, join(whole.any_field(), whole.element()), children, reads | _keys_read(whole))
        if not self._expect(node.children[0], subject, _SEQUENCE):
            return self._typed(node, ERROR, children)
        self._expect(node.children[1], index, A_NUMBER)
        type = whole.element() if whole.item else STRING.from_(*whole.origins)
        if index.kind == "literal" and isinstance(index.value, int):
            reads |= _needed_for_an_item(subject)
            type = functions.part(whole, index.value) if whole.parts else type
        return self._typed(node, type, children, reads)

    def _slice(self, node: Node) -> Typed:
        subject, *bounds = children = self._children(node)
        for written, bound in zip(node.children[1:], bounds, strict=True):
            if bound.type.kinds != {"null"}:
                self._expect(written, bound, A_NUMBER)
        whole = subject.type
        if not self._expect(node.children[0], subject, _SEQUENCE):
            whole = ERROR
        type = whole if whole.loose else list_of(whole.element()) if whole.item else STRING.from_(*whole.origins)
        return self._typed(node, type, children, origins(bounds))

    def _sequence(self, node: Node) -> Typed:
        children = self._children(node)
        parts = [child.type for child in children]
        return self._built(
            node, types.tuple_of(*parts) if node.kind == "tuple" else list_of(types.joined(parts)), children
        )

    def _built(self, node: Node, type: Type, children: Sequence[Typed]) -> Typed:
        """Values can double in size with each `let`; so would the time to check them."""
        size, level = 0, [type]
        while level := [child for each in level for child in each.children()]:
            if (size := size + len(level)) > _LARGEST_TYPE:
                raise Mistake("too-large", "this value has too many parts", node.start, node.end, "pick its fields")
        return self._typed(node, type, children)

    def _not(self, node: Node) -> Typed:
        children = [self._test(node.children[0])]
        return self._typed(node, BOOLEAN, children, tested(children))

    def _logic(self, node: Node) -> Typed:
        *first, last = children = self._children(node)
        if not self._fits(truth.in_logic(node, children)):
            return self._typed(node, ERROR, children)
        early = [types.without_null(c.type) if node.kind == "or" else c.type for c in first]
        # Python gives back an operand. Where the last one is a condition, the whole is meant as one too.
        type = BOOLEAN if last.type.is_condition else types.joined([*early, last.type])
        return self._typed(node, type, children, tested(children if type is BOOLEAN else first))

    def _conditional(self, node: Node) -> Typed:
        then, test, otherwise = children = self._children(node)
        self._fits(truth.as_condition(node.children[1], test))
        return self._typed(node, join(then.type, otherwise.type), children, tested([test]))

    def _binary(self, node: Node) -> Typed:
        left, right = children = self._children(node)
        a, b = left.type, right.type
        if node.value == "+":
            if a.loose and b.loose:
                return self._typed(node, Type((a.kinds | b.kinds) & {"any", "error"}), children, origins(children))
            if a.may_be("list") and b.may_be("list"):
                return self._typed(node, list_of(join(a.element(), b.element())), children)
            if a.may_be(*TEXTS) and b.may_be(*TEXTS):
                return self._typed(node, STRING, children, origins(children))
        help = "use `days_between` or `add_days`" if (a.kinds | b.kinds) & {"date", "datetime"} else None
        if not all(self._expect(*pair, A_NUMBER, help) for pair in zip(node.children, children, strict=True)):
            return self._typed(node, ERROR, children)
        whole = a.kinds | b.kinds <= {"integer", "null"} and node.value not in ("/", "**")
        return self._typed(node, INTEGER if whole else NUMBER, children, origins(children))

    def _compare(self, node: Node) -> Typed:
        left, right = children = self._children(node)
        a, b, reads = left.type, right.type, origins(children)
        if node.value in ("==", "!="):
            self._comparable(node, a, b)
            if {"null"} in (a.kinds, b.kinds):
                reads = tested(children)
        elif node.value in ("in", "not in"):
            if self._expect(node.children[1], right, _CONTAINER) and not b.loose:
                self._comparable(node, a, b.element() if b.item else b.key or STRING)
        elif all(self._expect(*pair, SORTABLE) for pair in zip(node.children, children, strict=True)):
            self._comparable(node, *(each if each.literal else replace(each, choices=None) for each in (a, b)))
        return self._typed(node, BOOLEAN, children, reads)

    def _comprehension(self, node: Node) -> Typed:
        outer = self._variables
        self._variables = dict(outer)
        clauses = [self._clause(clause) for clause in node.children[1:]]
        element = self._check(node.children[0])
        self._variables = outer
        typed = self._typed(node, list_of(element.type), [element, *clauses])
        if len(clauses) > limits.NESTING // 4:
            raise too_deep(node.start, node.end)
        return replace(typed, free=typed.free.difference(*(clause.value for clause in clauses)))

    def _clause(self, node: Node) -> Typed:
        targets, written, *tests = node.children
        source = self._check(written)
        help = "use `keys(…)`, `values(…)` or `items(…)`" if "object" in source.type.kinds else None
        item = source.type.element() if self._expect(written, source, A_LIST, help) else ERROR
        count = len(targets.children)
        if count > 1 and (not item.may_be("list") or (item.parts and len(item.parts) != count)):
            item = self._fail(targets, "type-mismatch", f"cannot unpack `{item}` into {count} names").type
        slots = []
        for position, target in enumerate(targets.children):
            if target.value in self.environment.roots or target.value in CONSTANTS:
                self._fail(target, "invalid-name", f"`{target.value}` already has a meaning", "pick another name")
            self._slots += 1
            slots.append(slot := f"{target.value} {self._slots}")
            variable = self._root(target, slot, item if count == 1 else functions.part(item, position))
            self._variables[target.value] = replace(variable, reads=source.reads)
        conditions = [self._test(test) for test in tests]
        reads = tested(conditions) | steps(source.type, SIZE)
        return self._typed(node, BOOLEAN, [source, *conditions], reads, tuple(slots))

    def _call(self, node: Node) -> Typed:
        written = arguments.arranged(node)
        if isinstance(written, Mistake):
            for child in node.children:
                self._check(child.children[0] if child.kind == "keyword" else child)
            self._fits([written])
            return Typed("literal", ERROR, self._source[node.start : node.end])
        function = FUNCTIONS[node.value]
        children = [self._check(each) for each in written]
        triples = zip(written, children, function.parameters.values(), strict=False)
        fits = self._fits(mistake for triple in triples for mistake in arguments.unexpected(*triple))
        if not fits or not self._fits(arguments.beyond_signature(node, written, children)):
            return self._typed(node, ERROR, children)
        given = [child.type for child in children]
        type = function.result if isinstance(function.result, Type) else function.result(*given)
        reads = steps(given[0], SIZE) if function.rearranges else origins(children)
        if node.value == "last" and len(children) == 1:
            reads = _needed_for_an_item(children[0])
        if node.value == "len" and not given[0].may_be("list", "object"):
            reads = origins(children)
        return replace(self._built(node, type, children), reads=reads.union(*(each.reads for each in children)))


def _needed_for_an_item(values: Typed) -> frozenset[Origin]:
    """The lists that cannot be empty if an item is taken from this one: itself, and those that it loops over."""
    needed = steps(values.type, POSITION)
    while values.kind in ("let", "comprehension"):
        values = values.children[0] if values.kind == "let" else values.children[1].children[0]
        needed |= steps(values.type, POSITION)
    return needed


def _keys_read(mapping: Type) -> frozenset[Origin]:
    """A lookup in a map that a rule has built reads whatever its keys were made from."""
    return mapping.key.all_origins() if mapping.key else frozenset()


_SEQUENCE = Expected("list or string", ("list", *TEXTS))
_CONTAINER = Expected("list, map or string", ("list", "object", *TEXTS))
_FORMS: dict[str, Callable[[Checker, Node], Typed]] = {
    "literal": Checker._literal,
    "name": Checker._name,
    "field": Checker._field,
    "index": Checker._index,
    "slice": Checker._slice,
    "list": Checker._sequence,
    "tuple": Checker._sequence,
    "not": Checker._not,
    "and": Checker._logic,
    "or": Checker._logic,
    "conditional": Checker._conditional,
    "binary": Checker._binary,
    "compare": Checker._compare,
    "comprehension": Checker._comprehension,
    "call": Checker._call,
}
