"""One import, from the source to the files. Nothing is written before `save`."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import InputError, UsageError
from ..plan.model import Tool
from ..util import limits
from ..util.files import read_json_values, read_text
from ..util.jsondata import Json
from . import lock, samples, shared, sources
from .choices import Choices
from .merge import Merge
from .toolfile import ToolFile


class Imported(Struct, frozen=True):
    merge: Merge
    text: str | None
    """The file's new text, if it changes."""
    tools: dict[str, Tool]
    """The tools in the new text."""
    is_first: bool

    def save(self, output: Path) -> None:
        if self.text is not None:
            _write(output, self.text)
        _write(lock.path_for(output), self.merge.lock.text())


def imported(
    source: str,
    output: Path | None,
    choices: Choices,
    sample_files: Sequence[tuple[str, Path]] = (),
    calls: Sequence[tuple[str, Json]] = (),
) -> Imported:
    if output and output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a plain file; name one such as tools.yaml, or leave -o out to print")
    text = read_text(output, limits.CONTRACT_BYTES) if output and output.exists() else ""
    last = lock.read(lock.path_for(output)) if output else None  # This also refuses a stranger's file of that name.
    last = last if text.strip() else None  # Deleting the file is the way to start again.
    results: dict[str, list[Any]] = {}
    with sources.opened(source) as opened:
        catalogue = opened.catalogue
        if not catalogue.tools and not catalogue.refused:
            raise InputError("the source lists no tools")
        if catalogue.shared is not None:
            prefix = last.prefix if last and choices.prefix is None else choices.prefix or ""
            shared.spell(catalogue, catalogue.shared, prefix)
        file = ToolFile(output or Path("tools.yaml"), text, {*catalogue.types, *(last.types if last else ())})
        merge = Merge(catalogue, file, last if file.tools else None, choices)
        for name, path in sample_files:
            if not (values := read_json_values(path)):
                raise InputError(f"{path} is empty; save a result of `{name}` in it")
            results.setdefault(merge.selection.find(name).id, []).extend(
                samples.value(each, str(path)) for each in values
            )
        asked = [(merge.selection.find(name), args) for name, args in calls]
        for tool in (tool for tool, _ in asked if tool.effect == "write"):
            fix = "give a saved result with --sample, or set `effect: read` in the file if it changes nothing"
            raise UsageError(f"`{tool.name}` may be a write, so it is not called; {fix}")
        for tool, args in asked:
            if opened.call is None:
                raise UsageError("--call needs a live server as the source; with any other, use --sample")
            results.setdefault(tool.id, []).append(samples.value(opened.call(tool.name, args), tool.name))
    merge.run(results)
    new_text, tools = file.finished() or (None, {})
    return Imported(merge, new_text, tools, is_first=not file.tools)


def _write(path: Path, text: str) -> None:
    """In one step, so that a full disk cannot cost the user's edits. The encoding and the line endings stay."""
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        old = real.read_bytes() if real.exists() else b""
        encoding = json.detect_encoding(old)
        draft.write_text(text, encoding, newline="\r\n" if "\r\n" in old.decode(encoding) else "\n")
        if real.exists():
            draft.chmod(real.stat().st_mode)
        draft.replace(real)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
