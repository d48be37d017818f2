"""A contract as it was at a Git commit, with the includes and pinned programs of that commit."""

from __future__ import annotations

import errno
import io
import subprocess
from pathlib import Path
from typing import Any

from ...compiler import stored
from ...compiler.pipeline import compile_file
from ...contract import is_compiled
from ...errors import ContractError, InputError, UsageError
from ...plan.checked import CheckedPlan
from ...util.files import read_json


def load_at(ref: str, file: Path) -> CheckedPlan | None:
    """None if the commit does not have the file."""
    folder = file.parent
    prefix = _git(folder, "rev-parse", "--show-prefix").decode(errors="surrogateescape").removesuffix("\n")
    try:
        commit = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    except InputError:
        raise InputError(f"Git knows no commit `{ref}`; in a shallow clone, fetch it first") from None
    root = f"{commit[:10]}:"

    class Committed(type(Path())):  # type: ignore[misc]
        """The compiler finds other files from this one, and opens them the same way. None of them is on disk."""

        def open(self, *_: Any) -> io.BytesIO:
            if self.parts[0] != root:
                raise OSError(errno.EXDEV, "it lies outside the repository")
            return io.BytesIO(_blob(folder, commit, "/".join(self.parts[1:])))

    path = Committed(root, prefix, file.name)
    try:
        path.open()
    except FileNotFoundError:
        return None
    except OSError:
        pass  # Reading it gives the message.
    if is_compiled(path):
        return stored.load(read_json(path), str(path))
    compiled = compile_file(path)
    if compiled.contract is None:
        raise ContractError(compiled.diagnostics)
    return compiled.contract


def _blob(folder: Path, commit: str, name: str) -> bytes:
    query = f"{commit}:{name}\0".encode(errors="surrogateescape")
    head, _, content = _git(folder, "cat-file", "--batch", "--follow-symlinks", "-z", input=query).partition(b"\n")
    match head.split():
        case [_, b"blob", size] if size.isdigit():
            return content[: int(size)]
        case [b"symlink", _]:
            raise OSError(errno.EXDEV, "it lies outside the repository")
    raise OSError(errno.ENOENT, "that commit has no such file (submodules are not read)")


def _git(folder: Path, *words: str, input: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", "-C", str(folder), *words], input=input, capture_output=True, check=False)
    except OSError as error:
        raise UsageError(f"cannot run `git`: {error.strerror}; install it, or compare two files") from None
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InputError(f"cannot read the history of {folder}: {why}")
    return done.stdout
