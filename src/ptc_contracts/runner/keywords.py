"""Checking keyword arguments that are declared as a `TypedDict`, which Python itself does not check."""

from __future__ import annotations

from collections.abc import Collection, Mapping


def check_keywords(given: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := given.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the options are {sorted(known)}")
