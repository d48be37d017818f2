"""Where in a contract the cursor is: under which keys, and at which character of a key or a value."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from ..compiler.includes import contract_format
from ..compiler.source import YamlNode
from ..compiler.structure import Document
from ..plan.checked import CheckedPlan, CheckedStage
from ..util.jsondata import Json, KeyPath
from . import mending
from .workspace import Project, real

_WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0eff]*")


def word_at(text: str, index: int) -> tuple[int, int]:
    """The start and the end of the name that touches an index. They are equal if none does."""
    before, after = _WORD.match(text[max(index - 500, 0) : index][::-1]), _WORD.match(text, index)
    assert before and after
    return index - before.end(), after.end()


class Cursor(Struct, frozen=True):
    document: Document | None
    contract: CheckedPlan | None
    path: KeyPath
    """The path of the value, or for a key that of its mapping."""
    role: str
    schema: Json
    """What the contract format says of that path."""
    node: YamlNode
    """The key or the value."""
    index: int
    """The cursor's place in the node's text."""
    mapping: YamlNode | None
    """For a key, its mapping."""
    is_typing: bool
    has_placeholder: bool
    has_colon: bool
    """Whether the user has typed a colon after the name."""

    @property
    def stage(self) -> CheckedStage | None:
        is_inside = self.contract and len(self.path) > 1 and self.path[0] == "stages"
        return self.contract.stages.get(str(self.path[1])) if self.contract and is_inside else None

    @property
    def may_be_key(self) -> bool:
        """The first key of a mapping looks like a value until its colon is typed."""
        span = self.node.span
        before = span.source[span.start - span.column + 1 : span.start]
        is_alone = self.node.is_plain and before.strip() in ("", "-") and re.fullmatch(r"[\w?-]+", self.node.text)
        return self.mapping is not None or bool(is_alone)


def find(project: Project, path: Path, offset: int, *, is_typing: bool = False) -> Cursor | None:
    """With `is_typing`, a placeholder stands in for the name if the cursor touches none."""
    text, contracts = project.text(path), project.contracts_of(path)
    start, end = word_at(text, offset)
    has_placeholder = start == end
    if not contracts or (has_placeholder and (not is_typing or text[offset - 1 : offset] == ":")):
        return None
    has_colon = bool(re.compile(r"""[\w?"'-]* *:""").match(text, offset))
    if has_placeholder:
        text = text[:offset] + mending.PLACEHOLDER + text[offset:]
    mended = mending.yaml(str(path), text, offset)
    if mended is None:
        return None
    analysis = project.mended_analysis(contracts[0], {real(path): mended.text})
    keys, part, node, mapping = _descend(mended.root, mended.cursor, analysis.document)
    if node.kind != "scalar" or not node.span.start <= mended.cursor <= node.span.end:
        return None
    index = _index_in(node, mended.cursor)
    if index is None:
        return None
    role, schema = contract_format().resolve(part)
    document, contract = analysis.document, analysis.contract
    return Cursor(document, contract, keys, role, schema, node, index, mapping, is_typing, has_placeholder, has_colon)


def _descend(node: YamlNode, offset: int, document: Document | None) -> tuple[KeyPath, Json, YamlNode, YamlNode | None]:
    """The last node that starts before an offset, with its path, its part of the format and, for a key, its mapping."""
    path: KeyPath = ()
    part = contract_format().schema
    while True:
        role, schema = contract_format().resolve(part)
        if role == "expression" and document and path in document.places:
            node = _as_read(node, document.places[path][1])
        # An alias has the place of its anchor, so the children need not be in the order of their places.
        started = [(child.span.start, -n) for n, child in enumerate(node.children) if child.span.start <= offset]
        if not started:
            return path, part, node, None
        number = -max(started)[1]
        if node.kind == "sequence":
            path, part = (*path, number), schema.get("items", {})
        elif number % 2 == 0:
            return path, part, node.children[number], node
        else:
            key = node.children[number - 1].text
            path, part = (*path, key), schema.get("properties", {}).get(key, schema.get("additionalProperties") or {})
        node = node.children[number]


def _as_read(written: YamlNode, read: YamlNode) -> YamlNode:
    """The compiler reads an expression in brackets as text. `{word}` is no expression, but the start of a mapping."""
    is_lone_key = written.kind == "mapping" and all(value.is_empty for _, value in written.pairs())
    return read if read.span.start == written.span.start and not is_lone_key else written


def _index_in(node: YamlNode, offset: int) -> int | None:
    """Quoting and folding move a word, but it still has as many repeats after it in the text as in the file."""
    source = node.span.source
    start, end = word_at(source, offset)
    word, rest = source[start:end], source[end : node.span.end]
    if node.style == '"':
        rest = re.sub(r"\\.", " ", rest)
    before, *after = node.text.rsplit(word, rest.count(word) + 1)
    return len(before) + offset - start if len(after) > rest.count(word) else None
