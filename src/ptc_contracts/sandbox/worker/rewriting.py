"""Turning code as models write it into the body of a function. Every line keeps its number.

The rewritten code calls `$$hooks`, which runtime.js supplies.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

Edit = tuple[int, int, bytes]
"""A range of bytes, and what stands in its place."""

_PARSER = Parser(Language(tree_sitter_typescript.language_typescript()))
_THROW, _NOT_A_LINE_END = re.compile(rb"\bthrow\b"), re.compile(rb"[^\r\n]+")
_TYPE_STATEMENTS = {"ambient_declaration", "function_signature", "interface_declaration", "type_alias_declaration"}
_TYPE_PARTS = {
    *("accessibility_modifier", "asserts_annotation", "implements_clause", "override_modifier", "readonly"),
    *("type_annotation", "type_arguments", "type_parameters", "type_predicate_annotation"),
}
_MAY_BE_MARKED = {"non_null_expression", "optional_parameter", "public_field_definition", "variable_declarator"}
"""Where TypeScript allows a `?` or a `!` of its own."""


def versions(code: bytes) -> Iterator[bytes]:
    """The versions to try, until one compiles. Types are removed only then, as `a < b > (c)` is JavaScript too."""
    root = _PARSER.parse(code).root_node
    edits = [*_statement_edits(root), *_throw_edits(root, code)]
    yield _edited(code, edits)
    yield code  # This parser may have misread the code.
    if root.has_error:  # V8's complaint about the last version is the one reported, so only removals are kept in it.
        edits = [(start, end, text) for start, end, text in edits if start < end]
    yield _edited(code, [*edits, *_type_edits(root)])


def _statement_edits(root: Node) -> Iterator[Edit]:
    statements = []
    for node in root.named_children:
        if node.type == "export_statement" and (declaration := node.child_by_field_name("declaration")):
            yield node.start_byte, declaration.start_byte, b";"
            statements.append(declaration)
        elif node.type == "export_statement" and (default := node.child_by_field_name("value")):
            yield node.start_byte, default.start_byte, b";"
            yield from _wrapped(default, b"$$hooks.result(", b");")
        elif node.type in ("import_statement", "export_statement", "hash_bang_line"):
            yield node.start_byte, node.end_byte, b";"
        elif node.type not in ("comment", "empty_statement"):
            statements.append(node)
    for node in statements:
        if node.type == "expression_statement":
            expression = node.named_children[0]
            if node is statements[-1]:
                yield from _wrapped(expression, b"$$hooks.result((", b"))")
            elif expression.type == "call_expression":
                yield from _wrapped(expression, b"$$hooks.watch(", b")")
    if name := _entry_point(statements):
        yield root.end_byte, root.end_byte, b"\n;$$hooks.result(%b)" % name


def _entry_point(statements: list[Node]) -> bytes | None:
    """The name of the function that the code ends by defining. It is called if the code does nothing else."""
    last = statements[-1] if statements else None
    if last and last.type == "lexical_declaration":
        last = last.named_children[-1]
        value = last.child_by_field_name("value")
        if value is None or value.type not in ("arrow_function", "function_expression"):
            return None
    elif last is None or last.type != "function_declaration":
        return None
    name = last.child_by_field_name("name")
    return name.text if name and name.type == "identifier" else None


def _throw_edits(root: Node, code: bytes) -> Iterator[Edit]:
    """Only an `Error` knows its line, and models also throw strings and objects."""
    for found in _THROW.finditer(code):
        keyword = root.descendant_for_byte_range(*found.span())
        statement = keyword.parent if keyword and keyword.type == "throw" else None
        if statement and statement.type == "throw_statement" and not statement.has_error:
            thrown = next(child for child in statement.named_children if child.type != "comment")
            yield from _wrapped(thrown, b" $$hooks.thrown(%d, (" % (statement.start_point[0] + 1), b"))")


def _type_edits(root: Node) -> Iterator[Edit]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        children = node.children
        if node.type in _TYPE_STATEMENTS:
            yield node.start_byte, node.end_byte, b";"
        elif node.type in _TYPE_PARTS:
            # `constructor(private x)` also assigns `x`. Left in, it is a syntax error rather than a wrong result.
            if node.type.startswith("type_") or not (node.parent and node.parent.type.endswith("_parameter")):
                yield node.start_byte, node.end_byte, b" "
        elif node.type in ("as_expression", "satisfies_expression"):
            yield children[1].start_byte, node.end_byte, b" "
            waiting.append(children[0])
        else:
            if node.type in _MAY_BE_MARKED:
                yield from ((mark.start_byte, mark.end_byte, b"") for mark in children if mark.type in ("?", "!"))
            waiting += children


def _wrapped(node: Node, before: bytes, after: bytes) -> Iterator[Edit]:
    yield node.start_byte, node.start_byte, before
    yield node.end_byte, node.end_byte, after


def _edited(code: bytes, edits: list[Edit]) -> bytes:
    pieces, done = list[bytes](), 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        if start >= done:  # Otherwise it lies within a range that has been removed.
            pieces += code[done:start], text, _NOT_A_LINE_END.sub(b"", code[start:end])
            done = end
    return b"".join([*pieces, code[done:]])
