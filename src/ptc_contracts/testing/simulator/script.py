"""What a scripted model can do as one move, and a model made from a list of moves."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct, field

from ...util.diagnostics import listing
from ...util.jsondata import Json
from ..server import Reply
from .conversation import Conversation
from .refusals import script_error


class Program(Struct, frozen=True):
    """Write this JavaScript. On the local runtime, that is a call to `run_program`."""

    code: str


class Call(Struct, frozen=True):
    """Call a tool directly. A list of calls is one move. Text in place of `args` is sent as it is."""

    tool: str
    args: Json | str = field(default_factory=dict)


class Search(Struct, frozen=True):
    """Load deferred tools, namespaces or MCP servers by name."""

    names: Sequence[str]


class Say(Struct, frozen=True):
    """End with a message. Anything but text is sent as JSON, for structured output."""

    text: Any
    citations: Sequence[Json] = ()
    """Each has a `url` and a `title`, or a `file_id` and a `filename`."""
    cut_off: bool = False


class Refuse(Struct, frozen=True):
    text: str


Move = Program | Call | Sequence[Call] | Search | Say | Refuse
Model = Callable[[Conversation], Move | Reply]
"""A model may also give a whole `Reply`, such as an API error, or raise `ConnectionError` to drop the connection."""
Script = Model | Sequence[Move] | Mapping[str, Model | Sequence[Move]]


def model_of(script: Script) -> Model:
    if callable(script):
        return script
    if not isinstance(script, Mapping):
        return _ListedScript(script).next_move
    stages = {name: model_of(each) for name, each in script.items()}
    in_a_row = [move for moves in script.values() if not callable(moves) for move in moves]

    def by_stage(conversation: Conversation) -> Move | Reply:
        if conversation.stage is None:  # Someone else's prompt, whose one conversation spans the stages.
            return next_move(in_a_row, conversation)
        if conversation.stage not in stages:
            others = f", only for {listing(stages)}" if stages else ""
            raise script_error(f"it has no moves for the stage `{conversation.stage}`{others}")
        return stages[conversation.stage](conversation)

    return by_stage


class _ListedScript:
    """A list of moves. In a chat it goes on from one message to the next.

    A chat's history does not show how many moves each message took, so that is remembered here, by the user's messages.
    """

    def __init__(self, moves: Sequence[Move]) -> None:
        self._moves = list(moves)
        self._given: dict[tuple[tuple[str, ...], str | None, int], Move] = {}
        """By the user's messages, the stage and the move's number. The same request always gets the same move."""
        self._taken: dict[tuple[tuple[str, ...], str | None], list[int]] = {}
        """The positions in the list that each stage has taken for each message."""
        self._lock = threading.Lock()

    def next_move(self, conversation: Conversation) -> Move:
        if not conversation.chat:
            return next_move(self._moves, conversation)
        with self._lock:
            key = tuple(conversation.chat), conversation.stage, conversation.turn
            if key not in self._given:
                self._given[key] = self._go_on(conversation)
            return self._given[key]

    def _go_on(self, conversation: Conversation) -> Move:
        moves, chat = self._moves, tuple(conversation.chat)
        # Later messages count too: a turn that waited for an approval goes on after them.
        related = (each for (other, _), each in self._taken.items() if other[: len(chat)] == chat[: len(other)])
        start = max((each[-1] + 1 for each in related if each), default=0)
        taken = self._taken.setdefault((chat, conversation.stage), [])
        if not taken and start and conversation.runtime and isinstance(moves[start - 1], Program):
            while start < len(moves) and isinstance(moves[start], Say):  # That local program needed no message.
                start += 1
        if not taken and start == len(moves):
            raise script_error(f"it has no move left for message {len(chat)} of the chat")
        move = next_move([*(moves[index] for index in taken), *moves[start:]], conversation)
        last = next((index for index in range(start, len(moves)) if moves[index] is move), start - 1)
        taken += range(start, last + 1)
        return move


def next_move(moves: Sequence[Move], conversation: Conversation) -> Move:
    """A model whose script is over repeats itself. If it has no message, it reads out what it was last given."""
    if conversation.provider != "openai" or conversation.runtime == "local":  # Nothing is deferred there.
        moves = [move for move in moves if not isinstance(move, Search)]
    starts = [index for index, move in enumerate(moves) if isinstance(move, Program)]
    if conversation.answer_only:
        return _next_message(moves, starts, conversation)
    if conversation.runtime == "local" and conversation.stage and conversation.programs and starts:
        return _after_local_program(moves, starts, conversation)
    if conversation.turn < len(moves):
        return moves[conversation.turn]
    is_forced = conversation.settings.get("tool_choice") == {"type": "programmatic_tool_calling"}
    if starts and is_forced and not conversation.has_new_output:
        return moves[starts[-1]]
    if said := _messages(moves[starts[-1] if starts else 0 :]):
        return said[-1]
    if conversation.output is not None:
        return _read_out(conversation.output)
    raise script_error(f"it has no move {conversation.turn + 1}; end it with a message")


def _messages(moves: Sequence[Move]) -> list[Say | Refuse]:
    return [move for move in moves if isinstance(move, Say | Refuse)]


def _read_out(output: str) -> Say:
    return Say(output or "The program emitted nothing.")


def _following(moves: Sequence[Move], starts: list[int], programs: int) -> Sequence[Move]:
    """The moves after the script's first so many programs."""
    taken = starts[:programs]
    return moves[taken[-1] + 1 :] if taken else moves


def _next_message(moves: Sequence[Move], starts: list[int], conversation: Conversation) -> Move:
    if said := _messages(_following(moves, starts, conversation.programs)):
        given = conversation.messages_since_program
        if given and conversation.programs and conversation.runtime == "hosted":
            given -= 1  # The guard dropped the message unread, because it came before the computed fields.
        return said[min(given, len(said) - 1)]
    return _read_out("\n".join(conversation.messages) if conversation.output is None else conversation.output)


def _after_local_program(moves: Sequence[Move], starts: list[int], conversation: Conversation) -> Move:
    """The guard wants another program. A hosted model speaks before it learns that; this one leaves its message out."""
    left = [move for move in _following(moves, starts, conversation.programs) if not isinstance(move, Say)]
    taken = conversation.moves_since_program
    return left[taken] if taken < len(left) else moves[starts[-1]]
