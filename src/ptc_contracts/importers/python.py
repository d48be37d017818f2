"""Tools from Python code: which functions a source offers. This is the only importer that runs the user's code."""

from __future__ import annotations

import importlib.util
import inspect
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import InputError
from ..runner.functions import loading
from ..runner.functions.hints import enclosed_names
from ..runner.functions.signatures import layers_of
from .catalogue import Catalogue


def is_python(source: str) -> bool:
    """Whether a source is a Python file or a module's name. No code is run to find out."""
    place, _ = loading.split(source)
    if place.lower().endswith(".py") and "://" not in place:
        return not _starts_a_server(Path(place)) if _is_file(place) else " " not in place
    names = place.split(".")
    return all(map(str.isidentifier, names)) and not _is_file(place) and not shutil.which(place) and _is_module(names)


def _is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except OSError:  # A command can be longer than a file's name may be.
        return False


def _starts_a_server(path: Path) -> bool:
    """An executable script is a command, like any other executable file."""
    return bool(shutil.which(path.resolve())) and path.read_bytes().startswith(b"#!")


def _is_module(names: list[str]) -> bool:
    spec = PathFinder.find_spec(names[0], [str(Path.cwd())])
    try:
        spec = spec or importlib.util.find_spec(names[0])
    except ValueError:  # The module is imported already, and has no spec.
        return False
    for name in names[1:]:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(name, list(folders)) if folders else None
    return spec is not None


def read(source: str) -> Catalogue:
    from .python_tools import catalogue_of  # This imports pydantic, which no other source needs.

    functions = dict(_functions(loading.load(source, "tools")))
    if not functions:
        fix = "list functions from elsewhere in `__all__`, or name an object or a class, as in `tools.py#service`"
        raise InputError(f"{source} defines no public function; {fix}")
    return catalogue_of(functions)


def _functions(found: Any) -> Iterator[tuple[str, Callable[..., Any]]]:
    if isinstance(found, ModuleType):
        members = _of_module(found)
    elif isinstance(found, Mapping):
        members = {str(name): each for name, each in found.items()}
    elif isinstance(found, list | tuple):
        members = {loading.name_of(each) or "": each for each in found}
    elif inspect.isroutine(found) or isinstance(found, partial):
        members = {loading.name_of(found) or "": found}
    else:
        members = _methods(found)
    for name, member in members.items():
        if _is_sdk_tool(member):
            yield member.name, member.__wrapped__
        elif name and callable(member) and not isinstance(member, type) and not _is_type_alias(member):
            yield name, member


def _is_sdk_tool(member: object) -> bool:
    """Whether it is what the Agents SDK's `function_tool` makes of a function."""
    return type(member).__name__ == "FunctionTool" and hasattr(member, "__wrapped__")


def _is_type_alias(member: object) -> bool:
    return type(member).__module__ in ("typing", "typing_extensions") or hasattr(type(member), "__origin__")


def _of_module(module: ModuleType) -> dict[str, Any]:
    """What `__all__` lists, or else the public functions that were written in the module, less its own decorators."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name, None) for name in module.__all__}
    public = {name: each for name, each in vars(module).items() if not name.startswith("_")}
    own = {name: each for name, each in public.items() if _is_written_in(module, each)}
    inner = (layer for each in own.values() for layer in layers_of(each) if inspect.isfunction(layer))
    places = (each.__code__.co_qualname for each in inner)
    makers = {place.partition(".")[0] for place in places if ".<locals>." in place}
    return {name: each for name, each in own.items() if name not in makers}


def _is_written_in(module: ModuleType, member: Any) -> bool:
    try:
        if isinstance(member, partial):
            return True
        function = layers_of(member)[-1] if callable(member) or _is_sdk_tool(member) else None
        if isinstance(member, type) or not inspect.isfunction(function):
            return False
    except Exception:  # A lazy proxy, such as a web framework's `request`, raises as soon as it is looked at.
        return False
    # A decorator from elsewhere that lacks `functools.wraps` still holds the function that it was given.
    held = enclosed_names(function).values()
    homes = [each.__module__ or "" for each in (function, *held) if inspect.isfunction(each)]
    return any(f"{home}.".startswith(f"{module.__name__}.") for home in homes)


def _methods(owner: Any) -> dict[str, Any]:
    """The public methods of an object or a class. No property is read, and no instance is made."""
    kind = owner if isinstance(owner, type) else type(owner)
    classes = [each for each in kind.__mro__ if not each.__module__.startswith(("pydantic", "builtins"))]
    members = {}
    for name in dict.fromkeys(name for each in reversed(classes) for name in vars(each) if not name.startswith("_")):
        written = inspect.getattr_static(kind, name)
        if isinstance(written, staticmethod | classmethod):
            members[name] = getattr(owner, name)
        elif callable(written) and hasattr(written, "__get__"):
            members[name] = partial(written, None) if owner is kind else getattr(owner, name)
    return members
