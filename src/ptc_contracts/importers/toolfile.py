"""The file that is imported into: what it says now, and changing it one key at a time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..compiler import source
from ..compiler.build import build
from ..compiler.includes import contract_format
from ..compiler.structure import Document
from ..errors import ContractError, InputError
from ..util import limits
from ..util.jsondata import Json, leaves
from .editing import Part
from .entries import RAW, Field
from .writing import pair

_NEW = """\
# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools: {}
"""


class ToolFile:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        text = text if text.endswith("\n") or not text else f"{text}\n"
        root = source.parse(str(path), text)
        root = source.parse(str(path), text + _NEW) if root.is_empty else root
        document = _document(root)
        self._whole = Part.whole(root)
        self.written: Json = document.data.get("tools") or {}
        self.tools = build(document, path, lambda _: None).tools
        """As they were read. A type may be another file's, so mistakes are left to the compiler."""
        self.types: Json = dict(document.data.get("types") or {})
        self._uses = self._mentions(document.data)
        self._namespaces = set(document.data.get("namespaces") or ())
        self._changed = False

    def has_comments(self, name: str, key: str | None = None) -> bool:
        """Whether replacing a key, or a whole tool, would lose a comment."""
        paths = [("tools", name, self._spelling(name, key)) if key else ("tools", name)]
        paths += [("types", each) for each in self.own_types(name, [key] if key else RAW)]
        return any(part.has_comments for path in paths if (part := self._part(path)))

    def own_types(self, name: str, keys: Iterable[str]) -> list[str]:
        """The named types that nothing in the file uses but these keys of a tool."""
        mentions = self._mentions([self.written[name].get(key) for key in keys if key in RAW])
        own: list[str] = []
        while more := [each for each, count in mentions.items() if count == self._uses[each] and each not in own]:
            own += more
            mentions += self._mentions([self.types[each] for each in more])
        return own

    def add(self, name: str, fields: Iterable[Field]) -> None:
        tool = self._whole.section("tools", "\n").section(name, "\n")
        for each in fields:
            tool.put(each.key, each.text(tool.step))
            self._define(each.types)
        self._changed = True

    def release(self, name: str, key: str) -> None:
        """Remove the types of a key that is about to be replaced, so that the new ones can have their names."""
        self._undefine(self.own_types(name, [key]))

    def set(self, name: str, key: str, field: Field | None) -> None:
        tool, old = self._whole.section("tools").section(name), self._spelling(name, key)
        if field:
            tool.put(field.key, field.text(tool.step), replacing=old)
            self._define(field.types)
        elif old in self.written[name]:
            tool.remove(old)
        self._changed = True

    def remove(self, name: str) -> None:
        self._undefine(self.own_types(name, RAW))
        self._whole.inner["tools"].remove(name)
        self._changed = True

    def describe(self, namespace: str, description: str) -> None:
        if namespace not in self._namespaces:
            self._namespaces.add(namespace)
            section = self._whole.section("namespaces", "\n")
            section.put(namespace, pair(namespace, description, section.step))

    def text(self) -> str | None:
        """The new text, once it is known to be readable. None if nothing has changed."""
        if not self._changed:
            return None
        for key in ("tools", "types"):
            if (section := self._whole.inner.get(key)) and not section.inner and not section.is_inline:
                self._whole.remove(key)
        text = str(self._whole)
        if len(text.encode()) > limits.CONTRACT_BYTES:
            raise InputError(f"{self._path} would be larger than a contract may be; choose some tools with --only")
        try:
            _document(source.parse(str(self._path), text))
        except ContractError as error:
            raise InputError(f"{self._path} is left as it is, since the import would break it: {error}") from None
        return text

    def _define(self, types: Json) -> None:
        for name, written in types.items():
            section = self._whole.section("types", "\n")
            section.put(name, pair(name, written, section.step))
        self.types |= types

    def _undefine(self, names: list[str]) -> None:
        for name in names:
            self._whole.inner["types"].remove(name)
            del self.types[name]

    def _spelling(self, name: str, key: str) -> str:
        return RAW[key] if RAW.get(key) in self.written[name] else key

    def _part(self, path: tuple[str, ...]) -> Part | None:
        part: Part | None = self._whole
        for key in path:
            part = part and part.inner.get(key)
        return part

    def _mentions(self, value: Any) -> Counter[str]:
        texts = (text for _, text in leaves(value) if isinstance(text, str)) if self.types else ()
        return Counter(word for text in texts for word in re.findall(r"\w+", text) if word in self.types)


def _document(root: source.YamlNode) -> Document:
    document = Document(root, contract_format())
    if document.diagnostics:
        raise ContractError(document.diagnostics)
    return document
