"""The names inside an expression or a template's hole, from a second run of the checker on that expression alone."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..expr.check import Checker, Environment, Family
from ..expr.functions import FUNCTIONS, signature
from ..expr.parse import Node, member, parse
from ..expr.rule import Rule
from ..expr.typed import Typed
from ..plan import template
from ..plan.checked import CheckedStage
from ..schema import types
from ..schema.types import Type
from ..util.diagnostics import Mistake, Span
from ..util.jsondata import KeyPath
from . import mending
from .cursor import Cursor, word_at
from .declarations import declaration
from .names import Candidates, Name, described, key_at, written_at

_OPERAND = f" {mending.PLACEHOLDER} "
_INSERTIONS = (*")]}", _OPERAND, f" else{_OPERAND}", f" in{_OPERAND}", f":{_OPERAND}", " and ", f"{_OPERAND})", "))")
_KEYWORDS = ("true", "false", "null", "not", "and", "or", "in", "for", "if", "else")
_ROOTS = {
    "input": "The run's input.",
    "context": "Values from the host. The model never sees them.",
    "args": "The arguments of the call that is being judged.",
    "result": "What the call returned.",
    "calls": "This stage's calls that succeeded, by tool. Each has `args` and `result`.",
    "errors": "This stage's calls that failed or were denied, by tool. Each has `args` and `error`.",
    "output": "This stage's output.",
    "answer": "The stage's answer.",
    "stages": "The outputs of the stages that have always passed before this one.",
    "chat": "The chat so far.",
    "chat.message": "The user's message that started this turn.",
    "chat.messages": "All of the user's messages, with this turn's last.",
    "chat.calls": "The calls that succeeded in the whole chat, by tool.",
}


class _Visit(Struct, frozen=True):
    type: Type
    variables: dict[str, Typed]


class _WatchedChecker(Checker):
    """Keeps the type of each part of one expression, and the loop variables that the part can read."""

    def __init__(self, environment: Environment, source: str) -> None:
        super().__init__(environment, lambda finding: None)
        self.visits: dict[Node, _Visit] = {}
        self.check(source, ())

    def _check(self, node: Node) -> Typed:
        typed = super()._check(node)
        if self._path == ():  # A `let` has a path of its own.
            self.visits[node] = _Visit(typed.type, dict(self._variables))
        return typed

    def family(self, node: Node) -> tuple[tuple[str, ...], Family] | None:
        return self._family(node)


def in_expression(cursor: Cursor) -> Candidates | None:
    return _in_part(cursor, 0, len(cursor.node.text))


def in_template(cursor: Cursor) -> Candidates | None:
    """A hole that is still open reaches to the end of the cursor's word."""
    text, start = cursor.node.text, 0
    while start <= cursor.index:
        holes, mistake = _holes(text[start:])
        for first, last in holes:
            if first <= cursor.index - start <= last:
                return _in_part(cursor, start + first, start + last)
        if mistake is None:
            break
        start += mistake + 1
        if text[start - 1] == "{" and start <= cursor.index and "{" not in text[start : cursor.index]:
            return None if text[start] == "}" else _in_part(cursor, start, word_at(text, cursor.index)[1])
    return None


def _holes(text: str) -> tuple[list[tuple[int, int]], int | None]:
    """The start and end of each hole's expression, and the place of the brace at which reading stopped."""
    holes: list[tuple[int, int]] = []
    mistakes: list[Mistake] = []

    def note(source: str, start: int) -> Rule:
        holes.append((start, start + len(source)))
        return Rule(Typed("literal", types.ERROR, source), source)

    template.parse(text, note, mistakes.append)
    starts = {start for start, _ in holes}
    return holes, next((each.start for each in mistakes if each.start not in starts), None)


def _in_part(cursor: Cursor, start: int, end: int) -> Candidates | None:
    environment, source, index = _environment(cursor), cursor.node.text[start:end], cursor.index - start
    if environment is None:
        return None
    mended = mending.phrase(source, index, parse, _INSERTIONS)
    mended = mended or mending.phrase(source[: word_at(source, index)[1]], index, parse, _INSERTIONS)
    if mended is None:
        return None
    found = _Expression(cursor, environment, *mended).choices()
    shift = cursor.index - mended[1]
    return found and replace(found, start=found.start + shift, end=found.end + shift)


def _environment(cursor: Cursor) -> Environment | None:
    path, stage = cursor.path, cursor.stage
    if stage is None:
        tool = cursor.contract and path[0] == "tools" and cursor.contract.tools.get(str(path[1]))
        return tool.environments.get(path) if tool else None
    if path[2:3] == ("let",):
        return let_environment(stage, str(path[-1]))
    # A lone `mention` is the first of a list, and `once_per` may have its expression under `key`.
    return next(filter(None, map(stage.environments.get, (path, (*path, 0), path[:-1]))), None)


def let_environment(stage: CheckedStage, name: str) -> Environment:
    """In a `let`, `args` is the arguments of the tools whose rules use it, or of any tool while none does."""
    users = [
        use.tool
        for use in stage.uses.values()
        for rule in (use.allow, use.once_per, use.approval)
        if isinstance(rule, Rule) and any(node.kind == "let" and node.text == name for node in rule.typed.nodes())
    ]
    tools = users or [use.tool for use in stage.uses.values()]
    args = types.joined(tool.args.type.from_(("calls", tool.name, "*", "args")) for tool in tools)
    environment = stage.environments["stages", stage.name, "let"]
    return replace(environment, roots={**environment.roots, "args": args})


def let_name(cursor: Cursor, checker: Checker, name: str) -> Name:
    path = (*checker.environment.lets_path, name)
    return _defined(cursor, Name(name, "variable", described(checker.let(name).type)), path)


def _defined(cursor: Cursor, name: Name, path: KeyPath | None) -> Name:
    if path is None:
        return name
    return replace(name, quoted=written_at(cursor.document, path), definition=key_at(cursor.document, path))


class _Expression:
    def __init__(self, cursor: Cursor, environment: Environment, source: str, index: int) -> None:
        self._cursor, self._source, self._index = cursor, source, index
        self._checker = _WatchedChecker(environment, source)
        self._word = word_at(source, index)

    def choices(self) -> Candidates | None:
        *outer, node = self._around()
        if outer and outer[-1].kind == "field" and node is outer[-1].children[1]:
            return self._at_label(outer[-1].children[0], node)
        if node.kind == "literal" and isinstance(node.value, str):
            return self._in_string(node, outer)
        if node.kind == "literal" and type(node.value) in (int, float):
            return None
        visits = self._checker.visits
        variables = next((visits[each].variables for each in (node, *reversed(outer)) if each in visits), {})
        if outer and outer[-1].kind == "targets":  # The user is choosing a name, so only that name is known.
            element = visits.get(outer[-3].children[0])
            own = element and element.variables.get(node.value)
            return Candidates([Name(node.value, "variable", described(own.type))] if own else [], *self._word)
        names = [*self._variables(variables, outer), *self._in_scope(), *_FUNCTIONS_AND_KEYWORDS]
        is_call = node.kind == "call" and self._source.startswith(node.value, self._word[0])
        return Candidates(sorted(names, key=lambda name: is_call and name.kind != "function"), *self._word)

    def _around(self) -> list[Node]:
        """The parts of the tree that hold the cursor's word, outermost first."""
        start, end = self._word
        chain = [parse(self._source)]
        for node in chain:
            inner = [each for each in node.children if each.start <= start and end <= each.end and _is_written(each)]
            # `a[*].b` is a comprehension whose element spans all of it, so the narrowest part is the right one.
            chain += sorted(inner, key=lambda each: (not _spells(each, start, end), each.end - each.start))[:1]
        return chain

    def _at_label(self, base: Node, label: Node) -> Candidates:
        if family := self._checker.family(base):
            names = list(self._members(*family))
        else:
            type = self._checker.visits[base].type if base in self._checker.visits else types.ANY
            names = [self._field(name, type.field(name) or types.ANY) for name in type.fields or ()]
        if self._source[label.start] in "\"'":
            return Candidates(names, label.start + 1, label.end - 1)
        return Candidates([each if each.text.isidentifier() else self._bracketed(each) for each in names], *self._word)

    def _bracketed(self, name: Name) -> Name:
        written = member("", name.text)
        inserted = written.replace('"', "'") if self._cursor.node.style == '"' else written
        return replace(name, inserted=inserted, replaces_dot=True)

    def _field(self, name: str, type: Type) -> Name:
        return _defined(self._cursor, Name(name, "field", described(type)), self._declaration(type))

    def _declaration(self, type: Type) -> KeyPath | None:
        document = self._cursor.document
        return declaration(document, type, self._cursor.path) if document else None

    def _members(self, names: tuple[str, ...], family: Family) -> Iterator[Name]:
        for name, type in family.members.items():
            detail = described(type) if isinstance(type, Type) else ""
            if names[-1] == "chat":
                yield Name(name, "field", detail, _ROOTS.get(f"chat.{name}", ""))
            elif names[-1] == "stages":
                yield _defined(self._cursor, Name(name, "stage", detail), ("stages", name))
            else:
                yield _defined(self._cursor, Name(name, "tool", detail), ("tools", name))

    def _in_string(self, string: Node, outer: list[Node]) -> Candidates | None:
        """The values of the enum that the string is compared with."""
        comparison = next((each for each in reversed(outer) if each.kind not in ("list", "tuple")), None)
        if comparison is None or comparison.kind != "compare":
            return None
        sides = [self._checker.visits[each].type for each in comparison.children if each in self._checker.visits]
        declared = [type for side in sides for type in (side, side.element()) if not type.literal]
        values = {value for type in declared for value in type.choices or () if isinstance(value, str)}
        return Candidates([Name(value, "value") for value in sorted(values)], string.start + 1, string.end - 1)

    def _variables(self, variables: dict[str, Typed], outer: list[Node]) -> Iterator[Name]:
        clauses = [clause for each in outer if each.kind == "comprehension" for clause in each.children[1:]]
        targets = {target.value: target for clause in clauses for target in clause.children[0].children}
        for name, typed in variables.items():
            if name.isidentifier():
                yield Name(name, "variable", described(typed.type), definition=self._place(targets.get(name)))

    def _place(self, node: Node | None) -> Span | None:
        """None if mending has moved the node."""
        shift = self._cursor.index - self._index
        span = node and self._cursor.node.part(node.start + shift, node.end + shift)
        return span if node and span and span.text == node.value else None

    def _in_scope(self) -> Iterator[Name]:
        environment = self._checker.environment
        for name in environment.lets:
            yield let_name(self._cursor, self._checker, name)
        for name, root in environment.roots.items():
            if isinstance(root, Family):
                yield Name(name, "variable", doc=_ROOTS.get(name, ""))
            elif isinstance(root, Type):
                place = self._declaration(root.from_((name,)))
                definition = key_at(self._cursor.document, place) if place else None
                yield Name(name, "variable", described(root), _ROOTS.get(name, ""), definition=definition)


def _is_written(node: Node) -> bool:
    """The parser makes up a variable for each `[*]`."""
    return not (node.kind == "name" and node.value.startswith("[*]"))


def _spells(node: Node, start: int, end: int) -> bool:
    """Whether a name or a literal inside a node holds this word."""
    if not (node.start <= start and end <= node.end and _is_written(node)):
        return False
    return any(_spells(each, start, end) for each in node.children) if node.children else True


_FUNCTIONS_AND_KEYWORDS = [
    *(Name(name, "function", signature(name), function.doc) for name, function in FUNCTIONS.items()),
    *(Name(word, "keyword") for word in _KEYWORDS),
]
