"""One import, from the source to the files. Nothing is written before `save`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import InputError, UsageError
from ..util import limits
from ..util.files import read_json_values, read_text
from ..util.jsondata import Json
from . import catalogue, lock, samples, sources
from .merge import Choices, Merge
from .toolfile import ToolFile


class Imported(Struct, frozen=True):
    merge: Merge
    text: str | None
    """The file's new text, if it changes."""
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
    file = ToolFile(
        output or Path("tools.yaml"), read_text(output, limits.CONTRACT_BYTES) if output and output.exists() else ""
    )
    earlier = lock.read(lock.path_for(output)) if output else None  # This also refuses a stranger's file of that name.
    results: dict[str, list[Any]] = {}
    with sources.opened(source) as opened:
        if not opened.tools:
            raise InputError("the source lists no tools")
        merge = Merge(catalogue.read(opened.tools), file, earlier if file.tools else None, choices)
        for name, path in sample_files:
            if not (values := read_json_values(path)):
                raise InputError(f"{path} is empty; save a result of `{name}` in it")
            results.setdefault(merge.find(name).id, []).extend(samples.value(each, str(path)) for each in values)
        asked = [(merge.find(name), args) for name, args in calls]
        for tool in (tool for tool, _ in asked if tool.effect == "write"):
            fix = "give a saved result with --sample, or set `effect: read` in the file if it changes nothing"
            raise UsageError(f"`{tool.name}` may be a write, so it is not called; {fix}")
        for tool, args in asked:
            if opened.call is None:
                raise UsageError("--call needs a live server as the source; with a file, use --sample")
            results.setdefault(tool.id, []).append(samples.value(opened.call(tool.name, args), tool.name))
    merge.run(results)
    return Imported(merge, file.text(), not file.tools)


def _write(path: Path, text: str) -> None:
    """In one step, so that a full disk cannot cost the user's edits."""
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode())
        if real.exists():
            draft.chmod(real.stat().st_mode)
        draft.replace(real)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
