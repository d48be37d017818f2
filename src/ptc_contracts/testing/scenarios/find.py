"""Which scenario files a command line means."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import InputError
from .. import is_scenario
from .read import contract_of

_HOW = "a scenario's name ends in `.scenario.yaml`, and `ptcc init` writes an example"
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


def find(paths: Iterable[Path]) -> list[Path]:
    """A path is a scenario, a folder to search, or a contract whose scenarios lie in or under its folder."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"cannot read {path}: there is no such file or folder")
        if path.is_dir():
            files = list(_under(path))
        elif is_scenario(path):
            files = [path]
        else:
            files = [file for file in _under(path.parent) if _may_test(file, path)]
        if not files:
            raise InputError(f"there are no scenarios {'in' if path.is_dir() else 'for'} {path}; {_HOW}")
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def _under(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED)
        yield from (Path(folder, name) for name in sorted(names) if is_scenario(Path(name)))


def _may_test(scenario: Path, contract: Path) -> bool:
    """A scenario that does not say what it tests is kept, so that its mistake is reported."""
    named = contract_of(scenario)
    return named is None or named.resolve() == contract.resolve()
