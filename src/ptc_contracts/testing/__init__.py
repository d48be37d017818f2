"""Testing contracts with no model and no API key. Names are imported on first use: every pytest run loads this."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .mutation.mutate import mutate
    from .scenarios.read import load_scenario
    from .scenarios.run import run_scenario
    from .simulator.conversation import Conversation
    from .simulator.endpoint import Simulator
    from .simulator.script import Call, Program, Refuse, Say, Search

__all__ = [
    "Call",
    "Conversation",
    "Program",
    "Refuse",
    "Say",
    "Search",
    "Simulator",
    "load_scenario",
    "mutate",
    "run_scenario",
]
_HOMES = {
    "Conversation": "simulator.conversation",
    "Simulator": "simulator.endpoint",
    "load_scenario": "scenarios.read",
    "run_scenario": "scenarios.run",
    "mutate": "mutation.mutate",
}


def is_scenario(file: Path) -> bool:
    """Whether a file is named as a scenario. One that starts with a dot is an editor's or a file system's copy."""
    return not file.name.startswith(".") and f".{file.name.lower()}".endswith((".scenario.yaml", ".scenario.yml"))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES.get(name, 'simulator.script')}", __name__), name)
