"""A contract with the files that it includes, as one document."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ..errors import ContractError, InputError
from ..util import limits
from ..util.diagnostics import Diagnostic, Finding, nearest
from ..util.files import read_text
from ..util.jsondata import KeyPath
from . import source
from .formats import Format
from .structure import Document

LANGUAGE = 1
_MERGED = ("types", "tools", "namespaces")
_IGNORED = ("ptc", "name", "description", "include")
FileReader = Callable[[Path], str]
"""Gives a file's text, or raises `InputError`."""


@cache
def contract_format() -> Format:
    return Format("contract")


def saved_text(path: Path) -> str:
    return read_text(path, limits.CONTRACT_BYTES)


def read(path: Path, text: str, read_file: FileReader = saved_text) -> Document:
    """`read_file` gives the included files. Raises `ContractError` if the contract's own text is not YAML."""
    document = _one(path, text)
    _Includer(document, path, read_file).include(document, [path])
    return document


def _one(path: Path, text: str) -> Document:
    root = source.parse(str(path), text)
    _check_it_is_a_contract(root)
    document = Document(root, contract_format())
    version = document.places.get(("ptc",))
    if version and version[1].text.isdecimal() and float(version[1].text) > LANGUAGE:
        message = f"this contract has format {version[1].text}, and this release reads format {LANGUAGE}"
        raise ContractError(
            [document.locate(Finding("unsupported-version", message, ("ptc",), "upgrade ptc-contracts"))]
        )
    return document


def _check_it_is_a_contract(root: source.YamlNode) -> None:
    """A file of another kind gets one error, not one for each of its keys."""
    keys = {key.text for key, _ in root.pairs()} if root.kind == "mapping" else set()
    known = contract_format().schema["properties"]
    if keys >= {"format", "context", "stages"} and "ptc" not in keys:
        message, help = "this is a compiled contract", "give the YAML file that it was compiled from"
    elif keys and "ptc" not in keys and root.span.file.endswith(".scenario.yaml"):
        message, help = "this is a scenario, not a contract", "run it with `ptcc test`"
    elif keys and not any(key in known for key in keys) and not any(nearest(key, known) for key in sorted(keys)[:20]):
        message, help = "this file has none of a contract's keys", "`ptcc init` writes a starter"
    else:
        return
    raise ContractError([Diagnostic("invalid-value", message, root.children[0].span, help)])


class _Includer:
    def __init__(self, whole: Document, path: Path, read_file: FileReader) -> None:
        self._whole, self._read_file = whole, read_file
        self._seen = {os.path.realpath(path)}

    def include(self, document: Document, chain: list[Path]) -> None:
        named = document.data.get("include") or []
        for index, name in enumerate([named] if isinstance(named, str) else named):
            if name is not None and (finding := self._one(chain[-1].parent / name, chain, ("include", index))):
                self._whole.add(document.locate(finding))

    def _one(self, path: Path, chain: list[Path], place: KeyPath) -> Finding | None:
        try:
            text = self._read_file(path)
            real = os.path.realpath(path)
            if real in map(os.path.realpath, chain):
                ring = " → ".join(each.name for each in (*chain, path))
                return Finding("include-cycle", f"files include each other: {ring}", place, "remove this entry")
            if len(chain) > limits.INCLUDE_DEPTH:
                raise InputError(f"includes nest deeper than the limit of {limits.INCLUDE_DEPTH} files")
            if real not in self._seen:
                self._seen.add(real)
                included = _one(path, text)
                self.include(included, [*chain, path])
                self._merge(included)
        except ContractError as error:
            if len(self._whole.diagnostics) > limits.ERRORS:
                raise
            self._whole.add(*error.diagnostics)
            self._whole.damaged.add(())
        except InputError as error:
            self._whole.damaged.add(())
            return Finding("unreadable-file", str(error), place, "the path is relative to the file that names it")
        return None

    def _merge(self, included: Document) -> None:
        whole = self._whole
        whole.add(*included.diagnostics)
        whole.damaged |= included.damaged
        taken = set()
        for section, entries in included.data.items():
            if section not in _MERGED + _IGNORED:
                help = "an included file holds `types`, `tools` and `namespaces`; move this to the contract"
                finding = Finding("misplaced-key", f"`{section}` cannot be included", (section,), help, on_key=True)
                whole.add(included.locate(finding))
            for name, entry in (entries or {}).items() if section in _MERGED else ():
                merged = whole.data[section] = whole.data.get(section) or {}
                if name in merged:
                    first = whole.locate(Finding("", "", (section, name), on_key=True)).span
                    help = f"it is also defined at {first.file}:{first.line}; rename one, or move its keys here"
                    finding = Finding(
                        "duplicate-name", f"`{name}` is defined twice", (section, name), help, on_key=True
                    )
                    whole.add(included.locate(finding))
                else:
                    merged[name] = entry
                    taken.add((section, name))
        whole.places |= {path: place for path, place in included.places.items() if path[:2] in taken}
