"""Optional dependencies."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import UsageError


class MissingExtra(UsageError, ImportError):
    """A feature's packages are not installed."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        hint = f"install ptc-contracts with its `{extra}` extra: `pip install '.[{extra}]'` in a clone"
        raise MissingExtra(f"`{error.name}` is not installed; {hint}") from None
