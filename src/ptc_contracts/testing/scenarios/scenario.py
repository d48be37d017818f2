"""A scenario, once it has been read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field

from ...contract import Contract
from ...events import TurnRecorded
from ...harness.fixtures import Fixture
from ...util.diagnostics import Diagnostic, Finding
from ...util.jsondata import Json
from ..simulator.script import Move, Say


class ChatEntry(Struct, frozen=True, kw_only=True):
    """A message of the user's, or a person's decision on the approvals that one has left waiting."""

    message: int
    """Which of the user's messages this is, or decides on. The first is 0."""
    user: str | None = None
    decision: str | list[Json] = "wait"
    reason: str | None = None
    script: dict[str, list[Move]] = field(default_factory=dict)
    expect: Json = field(default_factory=dict)


class LoneTurn(Struct, frozen=True):
    """One message of a chat, to be played by itself after the records of the other turns."""

    message: str
    log: Sequence[TurnRecorded]


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    contract: Contract
    input: Any = None
    context: Any = None
    handlers: Sequence[Any] = ()
    fixtures: dict[str, list[Fixture]] = field(default_factory=dict)
    approvals: str | list[Json] = "wait"
    script: dict[str, list[Move]] = field(default_factory=dict)
    """For a chat, the moves of all its entries."""
    expect: Json = field(default_factory=dict)
    chat: Sequence[ChatEntry] = ()
    turn: LoneTurn | None = None
    mutate: bool = True
    locate: Callable[[Finding], Diagnostic] | None = None
    """Places a finding in the scenario's file."""

    def script_for(self, message: int) -> dict[str, list[Move]]:
        """The model's moves for one message of the chat, with those that follow its approvals."""
        script: dict[str, list[Move]] = {}
        for entry in self.chat:
            for stage, moves in entry.script.items() if entry.message == message else ():
                script.setdefault(stage, []).extend(moves)
        return script

    def has_message(self, stage: str) -> bool:
        """Whether the script has a message for a stage."""
        return any(isinstance(move, Say) for move in self.script.get(stage, ()))
