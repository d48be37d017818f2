"""Making a misspelt keyword argument a `PtcError` that names the nearest option."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

from ..errors import UsageError
from .diagnostics import suggest

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class UnknownOption(UsageError, TypeError):
    """Also a `TypeError`, which is what Python raises for a keyword that a function does not take."""


def check_keywords(given: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := given.keys() - known:
        name = min(unknown)
        raise UnknownOption(f"there is no option {name!r}; {suggest(name, sorted(known), 'options')}")


def checking_keywords(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """A decorator for a public function whose signature lists its options."""
    code = function.__code__
    known = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self"}

    @wraps(function)
    def checked(*args: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        check_keywords(keywords, known)
        return function(*args, **keywords)

    return checked
