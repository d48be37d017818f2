"""State across `fork`. A child has copies of its parent's locks and connections, and none of its other threads."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Protocol
from weakref import WeakSet


class Inherited(Protocol):
    def after_fork(self) -> None:
        """Called in the child, to replace whatever belongs to the parent."""


_inherited: WeakSet[Inherited] = WeakSet()


def reset_in_child(value: Inherited) -> None:
    _inherited.add(value)


def on_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, on the systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


def _reset_all() -> None:
    for value in list(_inherited):
        value.after_fork()


on_fork(after_in_child=_reset_all)
