"""Expression text to a tree. Projections and mapping displays are rewritten here as comprehensions and calls."""

from __future__ import annotations

import math
import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer
from msgspec import Struct

from ..util import grammars, limits
from ..util.diagnostics import Mistake
from ..util.jsondata import dumps

CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
GENERATOR = "generator"
"""The value of a comprehension that is written without square brackets."""
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_HINTS = {
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "=": "compare with `==` or `!=`",
    "?": "write `x if condition else y`",
    "#": "a rule cannot hold a comment; put it on a line of its own above the rule",
    "}": "there are no sets; write a list, such as `[a, b]`",
    "(": "there are no methods; call a function, such as `lower(x)`",
    **dict.fromkeys("\"'", "this string has no closing quote"),
    **dict.fromkeys("“”„‘’", "use straight quotes"),
}


class Node(Struct, frozen=True, eq=False):
    kind: str
    start: int
    end: int
    children: tuple[Node, ...] = ()
    value: Any = None
    depth: int = 0
    size: int = 1


def _node(kind: str, written: list[Any], value: Any = None, children: list[Node] | None = None) -> Node:
    """A node that spans the tokens and nodes in `written`."""
    first, last = written[0], written[-1]
    start = first.start if isinstance(first, Node) else first.start_pos
    end = last.end if isinstance(last, Node) else last.end_pos
    inner = tuple(each for each in written if isinstance(each, Node)) if children is None else tuple(children)
    depth = 1 + max((child.depth for child in inner), default=0)
    if depth > limits.NESTING:
        raise too_deep(start, end)
    size = 1 + sum(child.size for child in inner)
    if size > 2 * limits.EXPRESSION_CHARACTERS:  # The middle of `a < b < c` counts twice, and that can compound.
        raise Mistake("too-large", "this expression has too many parts", start, end, "name its parts under `let`")
    return Node(kind, start, end, inner, value, depth, size)


def member(base: str, name: str) -> str:
    """How a rule spells a field."""
    return f"{base}.{name}" if name.isidentifier() else f"{base}[{dumps(name)}]"


def too_deep(start: int, end: int) -> Mistake:
    message = f"this expression nests deeper than the limit of {limits.NESTING} levels"
    return Mistake("too-large", message, start, end, "split it into several rules, or use `sum([a, b, …])` or `in`")


def _escaped(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) == 5 else _ESCAPES.get(code, match[0])


class _Tree(Transformer[Token, Node]):
    def name(self, written: list[Any]) -> Node:
        name = str(written[0])
        return _node("literal", written, CONSTANTS[name]) if name in CONSTANTS else _node("name", written, name)

    def number(self, written: list[Any]) -> Node:
        token = written[0]
        whole = token.replace("_", "").isdigit()
        if not math.isfinite(float(token)):
            raise Mistake("too-large", "this number is out of range", token.start_pos, token.end_pos)
        return _node("literal", written, int(token.lstrip("0_") or 0) if whole else float(token))

    def string(self, written: list[Any]) -> Node:
        token = written[0]
        text = token[2:-1] if token[0] == "r" else re.sub(r"(?i)\\(u(?!d[89a-f])[0-9a-f]{4}|.)", _escaped, token[1:-1])
        return _node("literal", written, text)

    def enclosed(self, written: list[Any]) -> Node:
        inner = written[1]
        return _node(inner.kind, written, None if written[0] == "[" else inner.value, inner.children)

    def tuple(self, written: list[Any]) -> Node:
        return _node("tuple", written)

    def comprehension(self, written: list[Any]) -> Node:
        return _node("comprehension", written, GENERATOR)

    def targets(self, written: list[Any]) -> Node:
        return _node("targets", written, None, [_node("name", [t], str(t)) for t in written if t.type == "NAME"])

    def clause(self, written: list[Any]) -> Node:
        return _node("clause", written)

    def conditional(self, written: list[Any]) -> Node:
        return _node("conditional", written)

    def disjunction(self, written: list[Any]) -> Node:
        return _node("or", written)

    def conjunction(self, written: list[Any]) -> Node:
        return _node("and", written)

    def negation(self, written: list[Any]) -> Node:
        return _node("not", written)

    def comparator(self, written: list[Any]) -> str:
        words = " ".join(written)
        return {"is": "==", "is not": "!="}.get(words, words)

    def comparison(self, written: list[Any]) -> Node:
        links = [_node("compare", written[i - 1 : i + 2], written[i]) for i in range(1, len(written), 2)]
        return links[0] if len(links) == 1 else _node("and", links)

    def binary(self, written: list[Any]) -> Node:
        return _node("binary", written, str(written[1]))

    def signed(self, written: list[Any]) -> Node:
        sign, operand = written
        if sign == "-" and operand.kind == "literal" and type(operand.value) in (int, float):
            return _node("literal", written, -operand.value, [])
        return _node("binary", written, str(sign), [_node("literal", [sign], 0), operand])

    def field(self, written: list[Any]) -> Node:
        return _node("field", written, None, [_node("literal", written[1:], str(written[1]))])

    def index(self, written: list[Any]) -> Node:
        named = written[1].kind == "literal" and isinstance(written[1].value, str)
        return _node("field" if named else "index", written)

    def slice(self, written: list[Any]) -> Node:
        bounds = [bound or _node("literal", written[:1]) for bound in (written[1], written[3])]
        return _node("slice", written, None, bounds)

    def each(self, written: list[Any]) -> Node:
        return _node("each", written)

    def postfix(self, written: list[Any]) -> Node:
        """`a[*].b[*].c` is `[y.c for x in a for y in x.b]`."""
        subject, *trailers = written
        clauses = []
        for trailer in trailers:
            if trailer.kind == "each":
                variable = _node("name", [subject, trailer], f"[*]{trailer.start}", [])
                clauses.append(_node("clause", [subject, trailer], None, [_node("targets", [variable]), subject]))
                subject = variable
            else:
                subject = _node(trailer.kind, [subject, trailer], None, [subject, *trailer.children])
        return _node("comprehension", [subject], None, [subject, *clauses]) if clauses else subject

    def pair(self, written: list[Any]) -> Node:
        return _node("tuple", written)

    def mapping(self, written: list[Any]) -> Node:
        return _node("call", written, "dict", [_node("list", written)])

    def mapping_comprehension(self, written: list[Any]) -> Node:
        return _node("call", written, "dict", [_node("comprehension", written)])

    def keyword(self, written: list[Any]) -> Node:
        return _node("keyword", written, str(written[0]))

    def call(self, written: list[Any]) -> Node:
        return _node("call", written, str(written[0]))

    def list(self, written: list[Any]) -> Node:
        return _node("list", written)


@cache
def _parser() -> Lark:
    # The contextual lexer would compile a pattern for each state of the parser, at every start.
    return grammars.parser("expressions", _Tree(), keep_all_tokens=True, lexer="basic")


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    try:
        tree: Node = grammars.parse(_parser(), text, "expression-syntax", "expression")
    except Mistake as mistake:
        if "unexpected" in mistake.message:
            mistake.help = _HINTS.get(text[mistake.start : mistake.end])
        raise
    return tree
