"""A scenario, once it has been read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field

from ...contract import Contract
from ...harness.stubs import Stub
from ...util.diagnostics import Diagnostic, Finding
from ...util.jsondata import Json
from ..simulator.script import Say, Turn


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    contract: Contract
    input: Any = None
    context: Any = None
    handlers: Sequence[Any] = ()
    fixtures: dict[str, list[Stub]] = field(default_factory=dict)
    approvals: str | list[Json] = "wait"
    script: dict[str, list[Turn]] = field(default_factory=dict)
    expect: Json = field(default_factory=dict)
    mutate: bool = True
    locate: Callable[[Finding], Diagnostic] | None = None
    """Places a finding in the scenario's file."""

    def has_message(self, stage: str) -> bool:
        """Whether the script has a message for a stage."""
        return any(isinstance(turn, Say) for turn in self.script.get(stage, ()))
