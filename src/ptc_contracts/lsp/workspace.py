"""The files that the editor has open, which contracts they belong to, and the compiler's analysis of each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from msgspec import Struct

from ..compiler.includes import saved_text
from ..compiler.pipeline import Analysis, analyse
from ..errors import InputError
from ..util import limits
from ..util.diagnostics import Diagnostic, Span
from . import mending

_MARK = re.compile(r"""^ptc *:|^\s*\{?\s*["']ptc["']\s*:|\$schema=\S*contract\.schema\.json""", re.MULTILINE)
_STAGES = re.compile(r"^stages *:", re.MULTILINE)
_SECTION = re.compile(r"""^["']?(tools|types|namespaces|include)["']? *:""", re.MULTILINE)
_MOST_FOLDERS = 2_000
_KEPT_ANALYSES = 2


def real(path: str | Path) -> str:
    """The one name of a file, however it was reached."""
    return str(path) if "\0" in str(path) else os.path.normcase(os.path.realpath(path))


class Buffer(Struct):
    """A file that is open in the editor."""

    uri: str
    path: Path
    text: str = ""
    version: int | None = None
    is_marked: bool = False
    """Whether it has had a `ptc` key since it was opened. Editors send every YAML file, and most are no contracts."""

    def update(self, text: str, version: int | None) -> None:
        """The compiler takes only `\\n` between lines, no byte order mark, and no half of a surrogate pair."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.text, self.version = text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text), version
        self.is_marked = self.is_marked or bool(_MARK.search(self.text))


class _KeptAnalysis(Struct, frozen=True):
    texts: dict[Path, str | None]
    """Each file that the compiler asked for, with None for one that could not be read."""
    analysis: Analysis


class Project:
    def __init__(self) -> None:
        self.folders: list[Path] = []
        self.buffers: dict[str, Buffer] = {}
        """By real path."""
        self._kept: dict[Path, list[_KeptAnalysis]] = {}
        self._saved_includers: dict[str, list[Path]] = {}

    def forget_disk(self) -> None:
        self._kept.clear()
        self._saved_includers.clear()

    def text(self, path: Path) -> str:
        """What the editor holds, or else the disk. Raises `InputError`."""
        if buffer := self.buffers.get(real(path)):
            if len(buffer.text) > limits.CONTRACT_BYTES:
                raise InputError(f"{path} is larger than the limit of {limits.CONTRACT_BYTES // 2**20} MiB; split it")
            return buffer.text
        with suppress(OSError):  # Reading the file then names the cause.
            if path.exists() and not path.is_file():  # Reading a pipe would stop the server.
                raise InputError(f"cannot read {path}: it is not a file")
        return saved_text(path)

    def analysis(self, contract: Path, changed: Mapping[str, str] | None = None) -> Analysis:
        """`changed` gives other texts for some files, by real path. The compiler runs only if a text is new."""
        texts: dict[Path, str | None] = {}

        def read_file(path: Path) -> str:
            texts[path] = None
            texts[path] = text = self._changed_text(path, changed)
            return text

        kept = self._kept.setdefault(contract, [])
        for each in kept:
            if all(self._text_or_none(path, changed) == text for path, text in each.texts.items()):
                return each.analysis
        try:
            found = analyse(contract, read_file(contract), read_file)
        except InputError as error:
            found = Analysis([Diagnostic("unreadable-file", str(error), Span(str(contract), "", 0, 0))])
        kept[:] = [_KeptAnalysis(texts, found), *kept][:_KEPT_ANALYSES]
        return found

    def mended_analysis(self, contract: Path, changed: Mapping[str, str]) -> Analysis:
        """An analysis that goes on past the lines that are not YAML, in whichever file they are."""
        texts = dict(changed)
        for _ in range(limits.INCLUDE_DEPTH):
            found = self.analysis(contract, texts)
            broken = {each.span.file: each.span.source for each in found.diagnostics if each.code == "yaml-syntax"}
            mended = {real(file): mending.yaml(file, text) for file, text in broken.items() if real(file) not in texts}
            if not any(mended.values()):
                break
            texts |= {file: each.text for file, each in mended.items() if each}
        return found

    def contracts_of(self, path: Path, chain: tuple[str, ...] = ()) -> list[Path]:
        """The contracts that include a file, or else the file itself if it is one. Other YAML belongs to none."""
        name, text = real(path), self._text_or_none(path) or ""
        buffer = self.buffers.get(name)
        is_marked = buffer.is_marked if buffer else bool(_MARK.search(text))
        if name in chain or len(chain) > limits.INCLUDE_DEPTH:
            return []
        may_be_included = not (is_marked and _STAGES.search(text))
        includers = self._includers(path, text) if may_be_included else []
        found = [contract for each in includers for contract in self.contracts_of(each, (*chain, name))]
        return list(dict.fromkeys(found)) or ([path] if is_marked else [])

    def _includers(self, path: Path, text: str) -> list[Path]:
        """Open files come first, since the user most likely works on them."""
        name = real(path)
        if name not in self._saved_includers and _SECTION.search(text):
            near = _yaml_files([path.parent, *self.folders], path.parent.parent)
            self._saved_includers[name] = [each for each in near if self._includes(each, path)]
        saved = [each for each in self._saved_includers.get(name, ()) if real(each) not in self.buffers]
        return [*(each.path for each in self.buffers.values() if self._includes(each.path, path)), *saved]

    def _includes(self, includer: Path, path: Path) -> bool:
        text = self._text_or_none(includer) or ""
        names = _included_names(text) if path.name in text and "include" in text else ()
        return any(real(includer.parent / name) == real(path) for name in names)

    def _changed_text(self, path: Path, changed: Mapping[str, str] | None) -> str:
        return changed[real(path)] if changed and real(path) in changed else self.text(path)

    def _text_or_none(self, path: Path, changed: Mapping[str, str] | None = None) -> str | None:
        try:
            return self._changed_text(path, changed)
        except InputError:
            return None


@lru_cache(maxsize=16)
def _included_names(text: str) -> list[str]:
    mended = mending.yaml("", text)
    pairs = mended.root.pairs() if mended and mended.root.kind == "mapping" else []
    return [each.text for key, value in pairs if key.text == "include" for each in value.children or [value]]


def _yaml_files(trees: list[Path], folder: Path) -> list[Path]:
    """The YAML files anywhere under `trees` and directly in `folder`."""
    found = [*folder.glob("*.y*ml")]
    for tree in dict.fromkeys(trees):
        for place, names in islice(_folders(tree), _MOST_FOLDERS):
            found += [Path(place, name) for name in names if name.lower().endswith((".yaml", ".yml"))]
    return sorted(set(found))


def _folders(tree: Path) -> Iterator[tuple[str, list[str]]]:
    for place, inner, names in os.walk(tree):
        inner[:] = [
            name for name in inner if not name.startswith(".") and name not in ("node_modules", "site-packages")
        ]
        yield place, names
