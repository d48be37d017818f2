"""Evaluating annotations that are written as text, and looking inside them."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import ModuleType, SimpleNamespace
from typing import Any

from ...util.exceptions import describe

_QUALIFIER = re.compile(r"(?<![\w'\"])(?:(?:[A-Za-z_]\w*|<locals>)\.)+(?=[A-Za-z_])")


class Unresolved(Exception):
    """An annotation cannot be evaluated. The message says why."""


def resolved(annotation: Any, owner: Any) -> Any:
    """An annotation of `owner`, a function or a class, with every name in it evaluated. Raises `Unresolved`."""
    if annotation is inspect.Parameter.empty:
        return Any
    if type(annotation) is type:
        return annotation
    module = sys.modules.get(getattr(owner, "__module__", None) or "")
    names = getattr(owner, "__globals__", None) or getattr(module, "__dict__", {})
    nearby = enclosed_names(owner)
    holder = SimpleNamespace(__annotations__={"it": annotation})
    while True:
        try:
            return typing.get_type_hints(holder, names, nearby, include_extras=True)["it"]
        except NameError as error:
            missing = error.name or ""
            if missing in nearby or not (found := _deferred_import(missing, module)):
                raise Unresolved(f"`{missing}` is not defined at the top level of its module") from None
            nearby |= found
        except Exception as error:
            raise Unresolved(describe(error)) from None


def enclosed_names(owner: Any) -> dict[str, Any]:
    """The names that a nested function has from the function around it, and its type parameters."""
    names = {each.__name__: each for each in getattr(owner, "__type_params__", ())}
    if cells := getattr(owner, "__closure__", None):
        for name, cell in zip(owner.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # The cell is still empty.
                names[name] = cell.cell_contents
    return names


def _deferred_import(name: str, module: ModuleType | None) -> dict[str, Any]:
    """Run the import of one name that a module keeps under `if TYPE_CHECKING:`."""
    if module is None or (statement := _deferred_imports(module).get(name)) is None:
        return {}
    scope = {"__name__": module.__name__, "__package__": module.__package__}
    try:
        exec(statement, scope)
    except Exception as error:
        raise Unresolved(f"`{statement}` fails with {describe(error)}") from None
    return {name: scope[name]}


@lru_cache(maxsize=64)
def _deferred_imports(module: ModuleType) -> dict[str, str]:
    try:
        tree = ast.parse(inspect.getsource(module))
    except (OSError, TypeError, SyntaxError):
        return {}
    statements = {}
    for block in tree.body:
        if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
            for node in (each for each in block.body if isinstance(each, ast.Import | ast.ImportFrom)):
                for alias in list(node.names):
                    node.names = [alias]
                    statements[alias.asname or alias.name.partition(".")[0]] = ast.unparse(node)
    return statements


def is_typed_dict(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, dict) and hasattr(annotation, "__required_keys__")


def fields_of(kind: type) -> dict[str, Any]:
    """The annotations of a `TypedDict`, a dataclass or a named tuple. Raises `Unresolved`."""
    written = ((base, inspect.get_annotations(base)) for base in reversed(kind.__mro__))
    return {name: resolved(each, base) for base, annotations in written for name, each in annotations.items()}


def parts(annotation: Any) -> Iterator[Any]:
    """An annotation and all those inside it, each once. A pydantic model and a `Literal` are not looked into."""
    waiting, seen = [annotation], set()
    for each in waiting:
        if id(each) in seen:
            continue
        seen.add(id(each))
        yield each
        origin = typing.get_origin(each)
        if origin is typing.Annotated:
            waiting.append(each.__origin__)
        elif origin is not None and origin is not typing.Literal:
            waiting += typing.get_args(each)
        elif is_typed_dict(each) or (isinstance(each, type) and dataclasses.is_dataclass(each)):
            with suppress(Unresolved):  # Whoever converts the class reports this.
                waiting += fields_of(each).values()


def shown(annotation: Any) -> str:
    """An annotation as its author would write it."""
    if typing.get_origin(annotation) is typing.Annotated:
        annotation = annotation.__origin__
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return _QUALIFIER.sub("", text)
