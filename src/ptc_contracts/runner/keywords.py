"""Checking keyword arguments that are declared as a `TypedDict`, which Python itself does not check."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..errors import UsageError
from ..util.diagnostics import suggest


class UnknownOption(UsageError, TypeError):
    """It is also a `TypeError`, which is what Python raises for a keyword that a function does not take."""


def check_keywords(given: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := given.keys() - known:
        name = min(unknown)
        raise UnknownOption(f"there is no option {name!r}; {suggest(name, sorted(known), 'options')}")
