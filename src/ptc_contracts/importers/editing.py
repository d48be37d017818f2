"""Changing single keys of a YAML file, and leaving every other line as its author wrote it."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct, field

from ..compiler.source import YamlNode
from ..errors import InputError
from .writing import heading, pair

Keys = tuple[str, ...]
_LEVELS = 3
"""A section, a tool or a type, and one of its keys. What lies deeper is replaced whole."""


class _Block(Struct):
    """The lines of one key."""

    head: str
    """The entry's own line, or all its lines if the keys inside cannot be edited one by one."""
    indent: int
    node: YamlNode | None = None
    """The entry's value, if that was in the file."""
    inner: dict[str, _Block] = field(default_factory=dict)
    tail: str = ""
    """The blank lines and the comments that follow it."""

    def text(self) -> str:
        return self.head + "".join(each.text() for each in self.inner.values()) + self.tail

    @property
    def inner_indent(self) -> int:
        return next((each.indent for each in self.inner.values()), self.indent + 2)


class YamlEditor:
    def __init__(self, root: YamlNode) -> None:
        self._top = _block(root, 0, len(root.span.source), -2, _LEVELS)
        self.has_changed = False

    def text(self) -> str:
        return self._top.text()

    def has_comments(self, keys: Keys) -> bool:
        """Whether replacing or removing a key would lose a comment."""
        block: _Block | None = self._top
        for key in keys:
            block = block and block.inner.get(key)
        if not block or not block.node:
            return False
        return block.text().removesuffix(block.tail).count("#") > _hashes_in_values(block.node)

    def put(self, keys: Keys, value: Any, *, replacing: str | None = None, compact: bool = False) -> None:
        """Set a key, in the place of the key `replacing` or else at the end of its mapping."""
        parent, key = self._editable(keys[:-1]), keys[-1]
        new = _Block(pair(key, value, parent.inner_indent, compact=compact), parent.inner_indent)
        if old := parent.inner.get(replacing or key):
            new.tail = old.tail
            parent.inner = dict((key, new) if each is old else (name, each) for name, each in parent.inner.items())
        else:
            _append(parent, keys, new)

    def remove(self, keys: Keys) -> None:
        """The comments after the key stay."""
        parent = self._editable(keys[:-1])
        old = parent.inner[keys[-1]]
        parent.inner[keys[-1]] = _Block("", old.indent, tail=old.tail if "#" in old.tail else "")

    def remove_if_empty(self, section: str) -> None:
        block = self._top.inner.get(section)
        if block and block.inner and not any(each.head for each in block.inner.values()):
            block.head = "".join(row for row in block.head.splitlines(keepends=True) if row.lstrip().startswith("#"))

    def _editable(self, keys: Keys) -> _Block:
        """The mapping at a path, which is added if it is missing."""
        self.has_changed = True
        block = self._top
        for depth in range(len(keys) + 1):
            if block.node and not block.inner:
                if block.node.children:
                    place = f"{block.node.span.file}:{block.node.span.line}"
                    raise InputError(f"{place}: this must change; write it with one key a line, and without an alias")
                block.head, block.node = block.head.replace(" {}", "", 1), None
            if depth < len(keys):
                key, indent = keys[depth], block.inner_indent
                if key not in block.inner or not block.inner[key].head:
                    _append(block, keys[: depth + 1], _Block(heading(key, indent), indent))
                block = block.inner[key]
        return block


def _append(parent: _Block, keys: Keys, new: _Block) -> None:
    """A blank line parts one section from the next, and one tool from the next."""
    if removed := parent.inner.get(keys[-1]):
        new.tail = removed.tail
    elif keys[:-1] in ((), ("tools",)) and (last := next((b for b in reversed(parent.inner.values()) if b.head), None)):
        last.tail = last.tail or "\n"
    parent.inner[keys[-1]] = new


def _hashes_in_values(node: YamlNode) -> int:
    return node.text.count("#") + sum(map(_hashes_in_values, node.children))


def _block(node: YamlNode, start: int, end: int, indent: int, levels: int) -> _Block:
    source = node.span.source
    rows = source[start:end].split("\n")[:-1]
    follows = re.compile(rf"\s*| {{0,{max(indent, 0)}}}#.*|\.\.\.")
    tail = ""
    while len(rows) > 1 and follows.fullmatch(rows[-1]):
        tail = f"{rows.pop()}\n{tail}"
    end -= len(tail)
    is_alias = node.span.start < start
    if not levels or node.kind != "mapping" or node.style or is_alias:
        return _Block(source[start:end], indent, node, tail=tail)
    starts = [source.rfind("\n", 0, key.span.start) + 1 for key, _ in node.pairs()]
    inner = {
        key.text: _block(value, first, last, key.span.start - first, levels - 1)
        for (key, value), first, last in zip(node.pairs(), starts, [*starts[1:], end], strict=True)
    }
    return _Block(source[start : starts[0]], indent, node, inner, tail)
