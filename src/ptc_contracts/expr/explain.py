"""Why a test came out false: both sides, what is missing and extra, or the first item that fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from .bodies import difference, key_set, sources
from .evaluate import FAULTS, build, call_keyer, generator
from .indexes import Scope
from .mentions import Text
from .paging import paging_fault
from .typed import Typed
from .values import plain, shown, without_prose

_MOST_FACTS = 8


class Fact(Struct, frozen=True):
    text: str
    about: tuple[Typed, ...]
    """The expressions whose values the text gives away."""


def explain(test: Typed, scope: Scope) -> list[Fact]:
    facts: list[Fact] = []
    with suppress(*FAULTS):  # The facts so far still stand.
        facts.extend(islice(_because(test, scope, False), _MOST_FACTS))
    return list({fact.text: fact for fact in facts}.values())


def quoted(node: Typed) -> str:
    text = " ".join(node.text.split())
    return f"`{text if len(text) <= 100 else text[:99] + '…'}`"


def _value(node: Typed, scope: Scope) -> Any:
    return build(node)(scope)


def _described(node: Typed, value: Any, width: int = 200) -> str:
    """A value of this expression, without the words that the model wrote for its answer or output."""
    roots = {origin[0] for origin in node.touches()}
    if roots & {"answer", "output"}:
        value = without_prose(value, every_text="answer" in roots)
    return shown(value, width)


def _because(node: Typed, scope: Scope, outcome: bool) -> Iterator[Fact]:
    if node.kind in ("let", "not"):
        yield from _because(node.children[0], scope, outcome != (node.kind == "not"))
    elif node.kind in ("and", "or"):
        for child in node.children:
            if bool(_value(child, scope)) is outcome:
                yield from _because(child, scope, outcome)
                if outcome is (node.kind == "or"):
                    break
    elif node.kind == "conditional":
        then, test, otherwise = node.children
        yield from _sides([test], scope)
        yield from _because(then if _value(test, scope) else otherwise, scope, outcome)
    elif node.kind == "call" and node.free:
        yield from _call(node, scope, outcome)
    elif node.free:
        yield from _sides(node.children if node.kind == "compare" else [node], scope)
    else:
        yield Fact(f"{quoted(node)} is always {shown(outcome)}", (node,))


def _sides(nodes: list[Typed] | tuple[Typed, ...], scope: Scope) -> Iterator[Fact]:
    for node in nodes:
        if node.free:
            yield Fact(f"{quoted(node)} is {_described(node, _value(node, scope))}", (node,))


def _call(node: Typed, scope: Scope, outcome: bool) -> Iterator[Fact]:
    first = node.children[0]
    if node.value == ("any" if outcome else "all") and first.kind == "comprehension":
        yield from _example(first, scope, outcome)
    elif node.value in ("all", "any"):
        yield Fact(f"{quoted(node)} is {shown(outcome)}", (node,))
    elif node.value in ("same", "subset", "mentions") and not outcome:
        yield from _differences(node, scope)
    elif node.value == "grounded" and not outcome:
        text, values = (_value(child, scope) for child in node.children)
        yield Fact(f"{quoted(first)} has no source for {shown(sources(values).ungrounded(text))}", node.children)
    elif node.value == "every_page" and not outcome:
        fault = paging_fault(call_keyer(node), *(_value(child, scope) for child in node.children))
        yield Fact(str(fault), node.children)
    else:
        yield from _sides(node.children, scope)


def _example(comprehension: Typed, scope: Scope, outcome: bool) -> Iterator[Fact]:
    """The search stops at the deciding item, which leaves the loop's variables bound to it."""
    element, *clauses = comprehension.children
    if outcome in generator(comprehension, frozenset({"args"}), outcome)(scope):
        for clause in clauses:
            for slot in clause.value:
                if (name := slot.split()[0]).isidentifier():
                    source = clause.children[0]
                    yield Fact(f"`{name}` is {_described(source, scope[slot])}", (source, comprehension))
        for fact in _because(element, scope, outcome):
            yield Fact(fact.text, (*fact.about, element))


def _differences(node: Typed, scope: Scope) -> Iterator[Fact]:
    left, right = node.children
    a, b, key = _value(left, scope), _value(right, scope), call_keyer(node)
    if node.value == "mentions":
        absent = Text(a).missing(plain(b))
        yield Fact(f"{quoted(left)} does not mention {_described(right, absent)}", node.children)
        return
    missing: list[Any] = []
    if node.value == "subset":
        known = key_set(key, b)
        extra = [value for value in a if key(value) not in known]
    else:
        extra, missing = difference(key, a, b)
    for values, side in ((extra, left), (missing, right)):
        if values:
            yield Fact(f"only in {quoted(side)}: {_described(side, values, 400)}", node.children)
