"""The file that is imported into: what it says now, and changing it one key at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..compiler import source
from ..compiler.build import build
from ..compiler.includes import contract_format
from ..compiler.structure import Document
from ..errors import ContractError, InputError
from ..plan.model import Tool
from ..util import limits
from ..util.jsondata import Json
from .editing import YamlEditor
from .entries import OPAQUE, RAW, Field, type_names

_NEW = """\
# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools: {}
"""


class ToolFile:
    """A tool's own types come and go with it. The `shared` ones are the source's, and are merged one by one."""

    def __init__(self, path: Path, text: str, shared: Collection[str]) -> None:
        self._path, self.shared = path, shared
        text = text if text.endswith("\n") or not text else f"{text}\n"
        root = source.parse(str(path), text)
        root = source.parse(str(path), text + _NEW) if root.is_empty else root
        document = _document(root)
        data = document.data
        self._editor = YamlEditor(root)
        self.written: Json = data.get("tools") or {}
        self.types: Json = dict(data.get("types") or {})
        self._namespaces = set(data.get("namespaces") or ())
        signatures = [tool.get(key) for tool in self.written.values() for key in RAW]
        others = [value for key, value in data.items() if key != "tools"]
        self._uses = Counter(type_names([signatures, others]))
        self._defined_elsewhere = self._uses.keys() - self.types.keys()
        data["types"] = self.types | dict.fromkeys(shared, OPAQUE)
        self.tools = build(document, path, lambda _: None).tools
        """The tools as they were read. A type may be another file's, so mistakes are left to the compiler."""

    def has_comments(self, name: str, key: str | None = None) -> bool:
        """Whether replacing a key, or a whole tool, would lose a comment."""
        own = self.reached([self.written[name].get(each) for each in RAW if key in (each, None)], self.types)
        paths = [("tools", name, self._spelling(name, key)) if key else ("tools", name)]
        return any(map(self._editor.has_comments, paths + [("types", each) for each in own if each not in self.shared]))

    def add(self, name: str, fields: Iterable[Field]) -> None:
        for each in fields:
            self._put(name, each, None)

    def release(self, name: str, key: str) -> None:
        """Remove the types of a key that is about to be replaced, so that the new ones can have their names."""
        if key in RAW:
            self._forget(self.written[name].get(key))

    def set(self, name: str, key: str, field: Field | None) -> None:
        old = self._spelling(name, key)
        if field:
            self._put(name, field, old)
        elif old in self.written[name]:
            self._editor.remove(("tools", name, old))

    def remove(self, name: str) -> None:
        self._forget([self.written[name].get(key) for key in RAW])
        self._editor.remove(("tools", name))

    def describe(self, namespace: str, description: str) -> None:
        if namespace not in self._namespaces:
            self._namespaces.add(namespace)
            self._editor.put(("namespaces", namespace), description)

    def type_has_comments(self, *keys: str) -> bool:
        """`keys` are a type's name, and perhaps one of its fields."""
        return self._editor.has_comments(("types", *keys))

    def set_type(self, name: str, written: Any) -> None:
        self._replace_uses(self.types.get(name), written)
        self.types[name] = written
        self._editor.put(("types", name), written)

    def set_field(self, name: str, old: Json, new: Json) -> None:
        """Replace one field of a type. `old` and `new` each hold that field, or nothing."""
        self._replace_uses(old, new)
        self.types[name] = {key: value for key, value in self.types[name].items() if key not in old} | new
        for key, written in new.items():
            self._editor.put(("types", name, key), written, replacing=next(iter(old), None))
        for key in () if new else old:
            self._editor.remove(("types", name, key))

    def remove_unused(self, names: Iterable[str]) -> None:
        """Remove those of these types that nothing needs but each other."""
        doomed = {name: self.types[name] for name in names}
        inner = Counter(type_names(doomed))
        for name in doomed.keys() - self.reached([each for each in doomed if self._uses[each] > inner[each]], doomed):
            self._remove_type(name)

    def missing_types(self, available: Mapping[str, Any]) -> list[str]:
        """The available types that the file has come to need. The user may have moved others to another file."""
        defined = self.types.keys() | self._defined_elsewhere
        absent = {name: written for name, written in available.items() if name not in defined}
        needed = {*self.reached([name for name in absent if self._uses[name]], absent)}
        return [name for name in absent if name in needed]

    @staticmethod
    def reached(written: Any, types: Mapping[str, Any]) -> list[str]:
        """Those of `types` that some shorthand names, directly or through each other."""
        found: dict[str, None] = {}
        waiting = type_names(written)
        for name in waiting:
            if name in types and name not in found:
                found[name] = None
                waiting += type_names(types[name])
        return [*found]

    def finished(self) -> tuple[str, dict[str, Tool]] | None:
        """The new text and its tools, once the text is known to be readable. None if nothing has changed."""
        if not self._editor.has_changed:
            return None
        for section in ("tools", "types"):
            self._editor.remove_if_empty(section)
        text = self._editor.text()
        if len(text.encode()) > limits.CONTRACT_BYTES:
            raise InputError(f"{self._path} would be larger than a contract may be; choose some tools with --only")
        try:
            document = _document(source.parse(str(self._path), text))
        except ContractError as error:
            raise InputError(f"{self._path} is left as it is, since the import would break it: {error}") from None
        return text, build(document, self._path, lambda _: None).tools

    def _put(self, name: str, field: Field, replacing: str | None) -> None:
        self._editor.put(("tools", name, field.key), field.value, replacing=replacing, compact=field.is_raw)
        if field.key in RAW:
            self._uses.update(type_names(field.value))
        for each, written in field.types.items():
            self.set_type(each, written)

    def _forget(self, written: Any) -> None:
        """Some shorthand is gone, and with it each type of its own that nothing else uses."""
        for name in type_names(written):
            self._uses[name] -= 1
            if not self._uses[name] and name in self.types and name not in self.shared:
                self._remove_type(name)

    def _remove_type(self, name: str) -> None:
        self._editor.remove(("types", name))
        self._forget(self.types.pop(name))

    def _replace_uses(self, old: Any, new: Any) -> None:
        self._uses.subtract(type_names(old))
        self._uses.update(type_names(new))

    def _spelling(self, name: str, key: str) -> str:
        return RAW[key] if RAW.get(key) in self.written[name] else key


def _document(root: source.YamlNode) -> Document:
    document = Document(root, contract_format())
    if document.diagnostics:
        raise ContractError(document.diagnostics)
    return document
