"""A scenario, once it has been read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from ...contract import Contract
from ...util.diagnostics import Diagnostic, Finding
from ...util.jsondata import Json
from ..simulator.script import Turn


class Fixture(Struct, frozen=True):
    args: Json = field(default_factory=dict)
    result: Any = None
    error: str | None = None
    code: str = "tool-error"
    fault: Literal["transient", "timeout", "crash"] | None = None
    times: int | None = None


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    contract: Contract
    input: Any = None
    context: Any = None
    handlers: Sequence[Any] = ()
    fixtures: dict[str, list[Fixture]] = field(default_factory=dict)
    approvals: str | list[Json] = "wait"
    script: dict[str, list[Turn]] = field(default_factory=dict)
    expect: Json = field(default_factory=dict)
    mutate: bool = True
    locate: Callable[[Finding], Diagnostic] | None = None
    """Places a finding in the scenario's file."""
