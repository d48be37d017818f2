"""Quick fixes: the edit that a diagnostic's help names. It is offered only if the diagnostic then goes away."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from ..compiler.source import BLOCK_HELP, YamlNode
from ..compiler.structure import Document
from ..expr.parse import member
from ..util.diagnostics import Diagnostic, Span
from ..util.jsondata import KeyPath
from .workspace import Project, real

_BAD_EDIT = ("expression-syntax", "type-syntax", "template-syntax", "yaml-comma", "duplicate-key", "unknown-field")
"""The errors that show, within the text that a fix wrote, that the fix is wrong there."""


class Fix(Struct, frozen=True):
    title: str
    start: int
    end: int
    text: str
    """What takes the place of the characters from `start` to `end`, in the diagnostic's file."""


def fixes(project: Project, contract: Path, diagnostic: Diagnostic) -> list[Fix]:
    document = project.analysis(contract).document
    found: dict[str, Fix] = {}
    for fix in _named_in_help(diagnostic, document):
        if fix.title not in found and _works(project, contract, diagnostic, fix):
            found[fix.title] = fix
    return list(found.values())


def _works(project: Project, contract: Path, diagnostic: Diagnostic, fix: Fix) -> bool:
    span = diagnostic.span
    text = span.source[: fix.start] + fix.text + span.source[fix.end :]
    growth = len(text) - len(span.source)
    place = span.start + growth if fix.end <= span.start and fix.start < span.start else span.start
    had_yaml_errors = diagnostic.code == "yaml-syntax"
    for each in project.analysis(contract, {real(span.file): text}).diagnostics:
        if each.span.file != span.file:
            continue
        is_in_edit = fix.start <= each.span.start < fix.start + len(fix.text)
        if each.code == "yaml-syntax" and (not had_yaml_errors or each.span.line == span.line):
            return False
        if (each.message, each.span.start) == (diagnostic.message, place) or (is_in_edit and each.code in _BAD_EDIT):
            return False
    return True


def _named_in_help(diagnostic: Diagnostic, document: Document | None) -> Iterator[Fix]:
    for pattern, propose in _REPLACEMENTS:
        if found := re.search(pattern, diagnostic.help or ""):
            yield from propose(diagnostic, *found.groups())
    path = _path_at(document, diagnostic.span) if document else None
    if document and path is not None:
        yield from _key_edits(diagnostic, document, path)


def _rename(diagnostic: Diagnostic, name: str) -> Iterator[Fix]:
    span, title = diagnostic.span, f"Change to `{name}`"
    margin = int(span.text[:1] in ('"', "'"))
    start, end = span.start + margin, span.end - margin
    if span.source[start:end][:30] not in diagnostic.message:
        return  # The diagnostic stands on a key near the wrong name, as it does for an inherited value.
    if span.source[start - 1 : start] == "." and not name.isidentifier():
        yield from _bracket(diagnostic, name)
    elif diagnostic.code == "unknown-tool" and span.text.startswith("calls."):
        yield Fix(title, start, end, f"calls.{name}")
    else:
        yield Fix(title, start, end, name)


def _bracket(diagnostic: Diagnostic, name: str) -> Iterator[Fix]:
    """The second spelling is for a rule that YAML has in double quotes."""
    written = member("", name)
    for text in (written, written.replace('"', "'")):
        yield Fix(f"Change to `{written}`", diagnostic.span.start - 1, diagnostic.span.end, text)


def _replace(diagnostic: Diagnostic, text: str) -> Iterator[Fix]:
    span = diagnostic.span
    end = span.start + len(span.text.partition("\n")[0]) if diagnostic.code == "yaml-tag" else span.end
    yield Fix(f"Change to `{text}`", span.start, end, text)


def _operator(diagnostic: Diagnostic, word: str) -> Iterator[Fix]:
    """`&&` and `||` are reported at their first character."""
    source, start = diagnostic.span.source, diagnostic.span.start
    end = start + (2 if word != "not" and source[start] == source[start + 1 : start + 2] else 1)
    before = "" if source[start - 1] in " \n([{" else " "
    yield Fix(f"Change to `{word}`", start, end, before + word + ("" if source[end : end + 1].isspace() else " "))


def _equals(diagnostic: Diagnostic) -> Iterator[Fix]:
    source, start = diagnostic.span.source, diagnostic.span.start
    if source[start - 2 : start] in ("==", "!="):
        yield Fix(f"Change to `{source[start - 2 : start]}`", start, start + 1, "")
    elif source[start + 1 : start + 2] not in ("<", ">"):
        yield Fix("Change to `==`", start, start + 1, "==")


def _each_item(diagnostic: Diagnostic) -> Iterator[Fix]:
    dot = diagnostic.span.start - 1
    yield Fix(f"Change to `[*].{diagnostic.span.text}`", dot, dot + 1, "[*].")


def _in_line(title: str, plain: dict[str, str]) -> Callable[[Diagnostic], Iterator[Fix]]:
    """A fix that gives some characters of the diagnostic's line their plain form."""

    def propose(diagnostic: Diagnostic) -> Iterator[Fix]:
        start, end = _lines(diagnostic.span)
        yield Fix(title, start, end, diagnostic.span.source[start:end].translate(str.maketrans(plain)))

    return propose


def _into_block(diagnostic: Diagnostic) -> Iterator[Fix]:
    start, end = _lines(diagnostic.span)
    if found := re.fullmatch(r"( *(?:- +)?)([\w?-]+): +(\S.*)", diagnostic.span.source[start:end]):
        text = f">-\n{' ' * len(found[1])}  {found[3]}"
        yield Fix("Move the value to the next line, after `>-`", start + found.start(3), end, text)


def _lines(span: Span) -> tuple[int, int]:
    """The start of a span's first line and the end of its last."""
    end = span.source.find("\n", max(span.start, span.end - 1))
    return span.start - span.column + 1, len(span.source) if end < 0 else end


_REPLACEMENTS: list[tuple[str, Callable[..., Iterator[Fix]]]] = [
    (r"did you mean `(.+)`\?", _rename),
    (r'^write `.*\["(.+)"\]`$', _bracket),
    (r"^write `(and|or|not)`$", _operator),
    (r"^compare with `==`", _equals),
    (r"^write `.*\[\*\]\.\w+` for each item", _each_item),
    (r"^write `\((\S+\.\.\S+)\)`$", _replace),
    (r"^write `[^`']+: ('.*')`$", _replace),
    (r"^write ('.*') to keep it all", _replace),
    (r"^to negate, write `(.+)`$", _replace),
    (r"^to make it optional, write `(.+?)`", _replace),
    (r"for the character itself, write `(.+)`$", _replace),
    (r"^use straight quotes", _in_line("Use straight quotes", dict(zip("“”„‘’", '"""\'\'', strict=True)))),
    (r"plain space|retype the line", _in_line("Use plain spaces", {"\xa0": " ", "\u3000": " ", "\u200b": ""})),
    (r"not the full-width `：`", _in_line("Use a plain colon", {"：": ": "})),
    (re.escape(BLOCK_HELP), _into_block),
]


def _path_at(document: Document, span: Span) -> KeyPath | None:
    """The deepest path whose key or text holds a span."""
    paths = [
        path
        for path, (key, value) in document.places.items()
        for node in (key, value)
        if node.kind == "scalar" and node.span.start <= span.start <= node.span.end and node.span.file == span.file
    ]
    return max(paths, key=len, default=None)


def _key_edits(diagnostic: Diagnostic, document: Document, path: KeyPath) -> Iterator[Fix]:
    """The fixes that add a key to a mapping or remove one."""
    help, stage = diagnostic.help or "", path[:2]
    if re.fullmatch(r"remove (it|`\w+`)", help) and diagnostic.span == document.places[path][0].span:
        yield from _removed(*document.places[path])
    if found := re.match(r"add `(\w+)`: it takes ((?:`\w+`(?: or )?)+)", help):
        is_top = diagnostic.message.startswith("the file")
        for value in re.findall(r"\w+(?=`)", found[2]):
            yield from _added(document, () if is_top else path, found[1], value)
    if "set `chat: true`" in help:
        yield from _added(document, (), "chat", "true")
    if "set `in_program: true`" in help:
        yield from _added(document, path, "in_program", "true")
    if "`answer: {sources: any}`" in help:
        has_answer = (*stage, "answer") in document.places
        where, key, value = (
            ((*stage, "answer"), "sources", "any") if has_answer else (stage, "answer", "{sources: any}")
        )
        yield from _added(document, where, key, value)
    if (found := re.search(r"`unchecked: \[(.+)\]`", help)) and path[:1] == ("stages",):
        yield from _listed(document, (*stage, "unchecked"), found[1])


def _removed(key: YamlNode, value: YamlNode) -> Iterator[Fix]:
    source, end = key.span.source, max(key.span.end, value.span.end)
    first, last = _lines(Span(key.span.file, source, key.span.start, end))
    if not source[first : key.span.start].strip():
        yield Fix(f"Remove `{key.text}`", first, min(last + 1, len(source)), "")
    else:
        comma = re.compile(r"\s*,\s*").match(source, end)
        start = key.span.start if comma else len(source[: key.span.start].rstrip(", "))
        yield Fix(f"Remove `{key.text}`", start, comma.end() if comma else end, "")


def _added(document: Document, path: KeyPath, key: str, value: str) -> Iterator[Fix]:
    """The key goes at the end of its mapping, or in the whole file at the start."""
    parent, node = document.places[path]
    title, pair = f"Add `{key}: {value}`", f"{key}: {value}"
    if node.is_empty:
        yield Fix(title, node.span.end, node.span.end, f" {{{pair}}}")
    elif node.kind != "mapping" or node.span.start < parent.span.start:
        return  # An alias shares its value with another place.
    elif node.style:
        end = len(node.span.source[: node.span.end - 1].rstrip(", \n"))
        yield Fix(title, end, end, f", {pair}" if node.children else pair)
    elif not path:
        start = node.children[0].span.start
        yield Fix(title, start, start, f"{pair}\n")
    else:
        end = _lines(node.span)[1]
        yield Fix(title, end, end, f"\n{' ' * (node.children[0].span.column - 1)}{pair}")


def _listed(document: Document, path: KeyPath, item: str) -> Iterator[Fix]:
    item = item.strip("'") if re.fullmatch(r"'[\w.]+'", item) else item
    if path not in document.places:
        yield from _added(document, path[:-1], str(path[-1]), f"[{item}]")
        return
    node, title = document.places[path][1], f"Add `{item}` to `{path[-1]}`"
    if node.kind == "sequence" and node.style:
        end = node.children[-1].span.end if node.children else node.span.end - 1
        yield Fix(title, end, end, f", {item}" if node.children else item)
    elif node.kind == "sequence":
        start, end = _lines(node.children[-1].span)
        yield Fix(title, end, end, f"\n{node.span.source[start : node.children[-1].span.start]}{item}")
