"""Testing contracts with no model and no API key. Names are imported on first use: every pytest run loads this."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .simulator.conversation import Conversation
    from .simulator.endpoint import Simulator
    from .simulator.script import Call, Program, Refuse, Say, Search

__all__ = ["Call", "Conversation", "Program", "Refuse", "Say", "Search", "Simulator"]
_HOMES = {"Conversation": "simulator.conversation", "Simulator": "simulator.endpoint"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES.get(name, 'simulator.script')}", __name__), name)
