"""An evaluation's folder. Each finished run and each sum spent is appended at once, so that it can be resumed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock
import msgspec
from msgspec import Struct

from ..errors import InputError, UsageError
from ..util import jsondata
from ..util.diagnostics import listing
from ..util.files import private
from ..util.jsondata import Json
from .scoring import ScoredRun

NAME = "runs.jsonl"
REPORTS = ("report.json", "report.html")


class _LogLine(Struct, omit_defaults=True, forbid_unknown_fields=True):
    started: str = ""
    conditions: Json | None = None
    spent: float = 0.0
    simulated: bool = False
    run: ScoredRun | None = None


class Log:
    def __init__(self, file: BinaryIO | None, started: str) -> None:
        self._file, self.started = file, started
        self.runs: dict[str, ScoredRun] = {}
        self.spent = 0.0
        self.simulated = False

    def spend(self, dollars: float, *, simulated: bool = False) -> None:
        if dollars or simulated > self.simulated:
            self.write(_LogLine(spent=dollars, simulated=simulated))

    def add(self, run: ScoredRun) -> None:
        self.write(_LogLine(run=run))

    def write(self, entry: _LogLine) -> None:
        self.read(entry)
        if self._file:
            try:
                self._file.write(jsondata.encode(entry) + b"\n")
                self._file.flush()
            except OSError as error:
                raise InputError(f"cannot write {self._file.name}: {error.strerror}") from None

    def read(self, entry: _LogLine) -> None:
        self.spent += entry.spent
        self.simulated |= entry.simulated
        self.started = entry.started or self.started
        if entry.run:
            self.runs[entry.run.key] = entry.run


@contextmanager
def opened(folder: Path | None, conditions: Json, now: str, *, resume: bool) -> Iterator[Log]:
    """`conditions` must be the same when an evaluation is resumed. With no folder, nothing is kept."""
    if folder is None:
        yield Log(None, now)
        return
    path = folder / NAME
    if resume and not path.is_file():
        raise InputError(f"{folder} holds no evaluation to resume")
    if not path.exists() and (taken := next((each for each in REPORTS if (folder / each).exists()), None)):
        raise UsageError(f"{folder / taken} is not from an evaluation, and would be replaced; choose another folder")
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
            file = stack.enter_context(open(path, "a+b", opener=private))
        except filelock.Timeout:
            raise UsageError(f"another process is running the evaluation in {folder}") from None
        except OSError as error:
            raise InputError(
                f"cannot write {error.filename or folder}: {error.strerror}; choose a folder with -o"
            ) from None
        entries = _entries(file, path)
        if len(entries) > 1 and not resume:
            raise UsageError(f"{folder} already holds an evaluation; go on with --resume, or choose another folder")
        log = Log(file, now)
        if len(entries) > 1:
            before = entries[0].conditions or {}
            if changed := [name for name in conditions if before.get(name, conditions[name]) != conditions[name]]:
                raise UsageError(
                    f"the evaluation in {folder} cannot be resumed, as {listing(changed)} changed; start a new one"
                )
            for entry in entries:
                log.read(entry)
        else:
            file.truncate(0)
            log.write(_LogLine(started=now, conditions=conditions))
        yield log


def _entries(file: BinaryIO, path: Path) -> list[_LogLine]:
    file.seek(0)
    data = file.read()
    whole = data[: data.rfind(b"\n") + 1]
    try:
        entries = msgspec.json.Decoder(_LogLine).decode_lines(whole)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not an evaluation's log ({error}); choose another folder") from None
    if data and not (entries and entries[0].conditions):
        raise InputError(f"{path} is not an evaluation's log; choose another folder")
    file.truncate(len(whole))  # A process that was killed may have left half a line.
    return entries


def save(path: Path, content: str) -> None:
    """Write one of the reports."""
    try:
        with open(path, "w", encoding="utf-8", opener=private) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; --resume writes it again without new runs") from None
