"""Importing the application's code, and finding its functions by name."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...util.diagnostics import suggest
from ...util.exceptions import describe


def load(source: str | os.PathLike[str], role: str = "handlers") -> Any:
    """Import a Python file, or a module by name. `tools.py#billing` gives the module's attribute `billing`."""
    place, attribute = split(os.fspath(source))
    module = _imported(place, role)
    if attribute and not hasattr(module, attribute):
        names = [name for name in dir(module) if not name.startswith("_")]
        raise InputError(f"{place} has no `{attribute}`; {suggest(attribute, names, 'names') or 'it is empty'}")
    return getattr(module, attribute) if attribute else module


def split(source: str) -> tuple[str, str | None]:
    """The file or module, and the name after its `#`."""
    place, mark, attribute = source.rpartition("#")
    return (place, attribute) if mark and attribute.isidentifier() else (source, None)


def _imported(source: str, role: str) -> Any:
    path = Path(source)
    is_file = path.suffix.lower() == ".py" or len(path.parts) > 1
    if is_file and not path.is_file():
        raise InputError(f"cannot read the {role} {path}: there is no such file")
    folder = str(path.resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)  # As for a script, the modules beside it can be imported.
    try:
        name = f"ptc_handlers_{path.stem}"
        loader = SourceFileLoader(name, str(path.absolute()))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader) if is_file else None
        if spec is None:
            return importlib.import_module(source)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        # Cached bytecode would miss an edit that was made in the same second and left the size as it was.
        exec(compile(path.read_bytes(), spec.origin or source, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(folder)]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        fix = ""
        if is_file and isinstance(error, ImportError) and "relative import" in str(error):
            fix = f"; it is part of a package, so give its module's name, as in `{Path(folder).name}.{path.stem}`"
        raise InputError(f"cannot import the {role} {source}{place}: {describe(error)}{fix}") from None
    return module


def sources(given: Any) -> list[Any]:
    """What the application gave as `handlers`, as a flat list of mappings, modules, objects and servers."""
    if isinstance(given, str | os.PathLike):
        given = load(given)
    if not isinstance(given, list | tuple):
        return [given]
    named = ({name: each} if callable(each) and (name := name_of(each)) else each for each in given)
    return [found for each in named for found in sources(each)]


def name_of(function: object) -> str | None:
    """A partial goes by the name of its function."""
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", None)


def find(name: str, among: list[Any]) -> Callable[..., Any] | None:
    for source in among:
        if isinstance(source, Mapping):
            found: object = source.get(name)
        else:
            found = getattr(source, name, None) or getattr(source, name.replace("-", "_"), None)
        if callable(found):
            return found
    return None
