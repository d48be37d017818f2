"""Changing single keys of a YAML file, and leaving every other line as its author wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..compiler.source import YamlNode
from ..errors import InputError
from .writing import heading

_LEVELS = 3


class Part:
    """The lines of one key: its own, those of the keys inside it, and the blank lines and comments after them."""

    def __init__(self, head: str, indent: int, node: YamlNode | None = None) -> None:
        self.head, self.tail, self.indent, self._node = head, "", indent, node
        self.inner: dict[str, Part] = {}
        self.is_inline = False

    @classmethod
    def whole(cls, root: YamlNode) -> Part:
        return _parted(root, 0, len(root.span.source), -2, _LEVELS)

    def __str__(self) -> str:
        return self.head + "".join(map(str, self.inner.values())) + self.tail

    @property
    def step(self) -> int:
        """The indentation of the keys inside."""
        return next((each.indent for each in self.inner.values()), self.indent + 2)

    @property
    def has_comments(self) -> bool:
        if self._node is None:
            return False
        text = str(self).removesuffix(self.tail)
        values = sum(node.text.count("#") for node in _scalars(self._node))
        return text.count("#") > values

    def section(self, key: str, gap: str = "") -> Part:
        """The mapping under a key, which is added if it is missing."""
        if key not in self.inner:
            self.put(key, heading(key, self.step), gap)
        return self.inner[key]

    def put(self, key: str, text: str, gap: str = "", replacing: str | None = None) -> None:
        self._check_editable()
        new, old = Part(text, self.step), self.inner.get(replacing or key)
        if old:
            new.tail = old.tail
            self.inner = {
                key if each is old else name: new if each is old else each for name, each in self.inner.items()
            }
            return
        if last := next(reversed(self.inner.values()), None):
            last.tail = last.tail or gap
        self.inner[key] = new

    def remove(self, key: str) -> None:
        self._check_editable()
        if "#" in (tail := self.inner[key].tail):
            keys = list(self.inner)
            if position := keys.index(key):
                self.inner[keys[position - 1]].tail += tail
            else:
                self.head += tail
        del self.inner[key]

    def _check_editable(self) -> None:
        if self.is_inline and (node := self._node):
            if node.children:
                place = f"{node.span.file}:{node.span.line}"
                raise InputError(f"{place}: this must change; write it with one key a line, and without an alias")
            self.head, self.is_inline = self.head.replace(" {}", "", 1), False


def _scalars(node: YamlNode) -> Iterator[YamlNode]:
    waiting = [node]
    for each in waiting:
        waiting += each.children
        if each.kind == "scalar":
            yield each


def _parted(node: YamlNode, start: int, end: int, indent: int, levels: int) -> Part:
    source = node.span.source
    rows = source[start:end].split("\n")[:-1]
    spare = re.compile(rf"\s*| {{0,{max(indent, 0)}}}#.*|\.\.\.")
    kept = len(rows)
    while kept > 1 and spare.fullmatch(rows[kept - 1]):
        kept -= 1
    tail = "".join(f"{row}\n" for row in rows[kept:])
    end -= len(tail)
    part = Part(source[start:end], indent, node)
    part.tail = tail
    if levels and node.kind == "mapping" and not node.style and node.span.start >= start:
        starts = [source.rfind("\n", 0, key.span.start) + 1 for key, _ in node.pairs()]
        part.head = source[start : starts[0]]
        for (key, value), first, last in zip(node.pairs(), starts, [*starts[1:], end], strict=True):
            part.inner[key.text] = _parted(value, first, last, key.span.start - first, levels - 1)
    else:
        part.is_inline = True
    return part
