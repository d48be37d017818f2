"""Comparing rules. Layout, the names of loop variables and `let`s, and the side of an `==` make no difference."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping

from ...expr.rule import Rule
from ...expr.typed import Typed
from .change import Change, verb

_MIRRORED = {">": "<", ">=": "<="}
_SYMMETRIC = {("compare", "=="), ("compare", "!="), ("call", "same")}


class Meanings:
    """Fingerprints for the rules of one stage. Equal ones mean the same; unequal ones may or may not."""

    def __init__(self, lets: Mapping[str, str]) -> None:
        self.lets = lets
        self._of_let: dict[str, bytes] = {}

    def whole(self, rule: Rule) -> bytes:
        return self._of(rule.typed, ())

    def terms(self, rule: Rule, joiner: str) -> frozenset[bytes]:
        """The operands of a chain of `and` or of `or`."""
        if rule.typed.type.kinds != {"boolean"}:  # Alone it must be a boolean, while as an operand it need not be.
            return frozenset({b"alone" + self.whole(rule)})
        return frozenset(
            self._of(node, ()) for node in _walk(rule.typed, {joiner, "let"}) if node.kind not in (joiner, "let")
        )

    def _of(self, node: Typed, variables: tuple[str, ...]) -> bytes:
        if node.kind == "let":
            if node.text not in self._of_let:
                self._of_let[node.text] = self._of(node.children[0], ())
            return self._of_let[node.text]
        value = node.value
        if node.kind == "comprehension":
            value = None  # With or without brackets, it is the same list.
            variables += tuple(slot for clause in node.children[1:] for slot in clause.value)
        elif node.kind == "clause":
            value = len(value)
        elif node.kind == "name" and value in variables:
            value = variables.index(value)
        parts = [self._of(child, variables) for child in node.children]
        if node.kind == "compare" and value in _MIRRORED:
            value, parts = _MIRRORED[value], parts[::-1]
        elif node.kind in ("compare", "call") and (node.kind, value) in _SYMMETRIC:
            parts.sort()
        return hashlib.sha256(repr((node.kind, value, parts)).encode()).digest()


def _walk(root: Typed, through: set[str] | None = None) -> Iterator[Typed]:
    """Each node once, however many times a `let` brings it in."""
    waiting, seen = [root], {id(root)}
    for node in waiting:
        yield node
        for child in node.children if through is None or node.kind in through else ():
            if id(child) not in seen:
                seen.add(id(child))
                waiting.append(child)


class Rules:
    """Compares the rules of a stage, or of a tool, with those of its next version."""

    def __init__(self, old_lets: Mapping[str, str], new_lets: Mapping[str, str]) -> None:
        self._old, self._new = Meanings(old_lets), Meanings(new_lets)

    def same(self, old: Rule | None, new: Rule | None) -> bool:
        return (old and self._old.whole(old)) == (new and self._new.whole(new))

    def shown(self, old: Rule | None, new: Rule | None) -> tuple[str | None, str | None]:
        """Both rules as written, each with the `let`s that it uses and that differ."""
        return _written(old, self._old, self._new), _written(new, self._new, self._old)

    def value(self, place: str, old: Rule | None, new: Rule | None) -> Iterator[Change]:
        """An expression that restricts something by being there, such as `once_per`."""
        if not self.same(old, new):
            yield Change("narrows" if old is None else "widens", place, verb(old, new), *self.shown(old, new))

    def condition(self, place: str, old: Rule | None, new: Rule | None, joiner: str = "and") -> Iterator[Change]:
        """A condition that gets stricter with each further operand of `joiner`."""
        before = self._old.terms(old, joiner) if old else frozenset()
        after = self._new.terms(new, joiner) if new else frozenset()
        if before < after:
            yield Change("narrows", place, "has a further condition" if old else "added", *self.shown(old, new))
        elif before != after:
            message = "has lost a condition" if new and after < before else verb(old, new)
            yield Change("widens", place, message, *self.shown(old, new))

    def named(self, place: str, old: Mapping[str, Rule], new: Mapping[str, Rule]) -> Iterator[Change]:
        """Rules that must all hold. A condition may move from one to another."""
        before = {name: self._old.terms(rule, "and") for name, rule in old.items()}
        after = {name: self._new.terms(rule, "and") for name, rule in new.items()}
        required, requires = frozenset().union(*before.values()), frozenset().union(*after.values())
        for name in {**old, **new}:
            a, b, at = old.get(name), new.get(name), f"{place}.{name}"
            if before.get(name) == after.get(name):
                continue
            if a and not before[name] <= requires:
                yield from self.condition(at, a, b)
            elif b and not after[name] <= required:
                yield Change("narrows", at, "has a further condition" if a else "added", *self.shown(a, b))
            else:
                yield Change("wording", at, f"{verb(a, b)}, but the same conditions must hold", *self.shown(a, b))

    def listed(self, place: str, old: list[Rule], new: list[Rule]) -> Iterator[Change]:
        before = {self._old.whole(rule): rule for rule in old}
        after = {self._new.whole(rule): rule for rule in new}
        for meaning in {**before, **after}:
            yield from self.value(place, before.get(meaning), after.get(meaning))


def _written(rule: Rule | None, own: Meanings, other: Meanings) -> str | None:
    if rule is None:
        return None
    used = dict.fromkeys(node.text for node in _walk(rule.typed) if node.kind == "let")
    lets = [f"where {name} = {own.lets[name].strip()}" for name in used if own.lets[name] != other.lets.get(name)]
    return "\n".join([rule.source.strip(), *lets])
