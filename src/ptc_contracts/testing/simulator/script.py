"""What a scripted model can do in one turn, and a model made from a list of turns."""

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
    """Call a tool directly. A list of calls is one turn. Text in place of `args` is sent as it is."""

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


Turn = Program | Call | Sequence[Call] | Search | Say | Refuse
Model = Callable[[Conversation], Turn | Reply]
"""It may also give a whole `Reply`, such as an API error, or raise `ConnectionError` to drop the connection."""
Script = Model | Sequence[Turn] | Mapping[str, Model | Sequence[Turn]]


def model_of(script: Script) -> Model:
    if callable(script):
        return script
    if not isinstance(script, Mapping):
        return _ListedScript(script).next_turn
    stages = {name: model_of(each) for name, each in script.items()}
    in_a_row = [turn for turns in script.values() if not callable(turns) for turn in turns]

    def by_stage(conversation: Conversation) -> Turn | Reply:
        if conversation.stage is None:  # Someone else's prompt, whose one conversation spans the stages.
            return next_turn(in_a_row, conversation)
        if conversation.stage not in stages:
            others = f", only for {listing(stages)}" if stages else ""
            raise script_error(f"it has no moves for the stage `{conversation.stage}`{others}")
        return stages[conversation.stage](conversation)

    return by_stage


class _ListedScript:
    """A list of turns. In a chat it goes on from one message to the next.

    A chat's history does not show how many turns each message took, so that is remembered here, by the user's messages.
    """

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = list(turns)
        self._given: dict[tuple[tuple[str, ...], str | None, int], Turn] = {}
        """By the user's messages, the stage and the turn's number. The same request always gets the same turn."""
        self._taken: dict[tuple[tuple[str, ...], str | None], list[int]] = {}
        """The positions in the list that each stage has taken for each message."""
        self._lock = threading.Lock()

    def next_turn(self, conversation: Conversation) -> Turn:
        if not conversation.chat:
            return next_turn(self._turns, conversation)
        with self._lock:
            key = tuple(conversation.chat), conversation.stage, conversation.turn
            if key not in self._given:
                self._given[key] = self._go_on(conversation)
            return self._given[key]

    def _go_on(self, conversation: Conversation) -> Turn:
        turns, chat = self._turns, tuple(conversation.chat)
        # Later messages count too: a turn that waited for an approval goes on after them.
        related = (each for (other, _), each in self._taken.items() if other[: len(chat)] == chat[: len(other)])
        start = max((each[-1] + 1 for each in related if each), default=0)
        taken = self._taken.setdefault((chat, conversation.stage), [])
        if not taken and start and conversation.runtime and isinstance(turns[start - 1], Program):
            while start < len(turns) and isinstance(turns[start], Say):  # That local program needed no message.
                start += 1
        if not taken and start == len(turns):
            raise script_error(f"it has no move left for message {len(chat)} of the chat")
        turn = next_turn([*(turns[index] for index in taken), *turns[start:]], conversation)
        last = next((index for index in range(start, len(turns)) if turns[index] is turn), start - 1)
        taken += range(start, last + 1)
        return turn


def next_turn(turns: Sequence[Turn], conversation: Conversation) -> Turn:
    """A model whose script is over repeats itself. If it has no message, it reads out what it was last given."""
    if conversation.provider != "openai" or conversation.runtime == "local":  # Nothing is deferred there.
        turns = [turn for turn in turns if not isinstance(turn, Search)]
    starts = [index for index, turn in enumerate(turns) if isinstance(turn, Program)]
    if conversation.answer_only:
        return _next_message(turns, starts, conversation)
    if conversation.runtime == "local" and conversation.stage and conversation.programs and starts:
        return _after_local_program(turns, starts, conversation)
    if conversation.turn < len(turns):
        return turns[conversation.turn]
    is_forced = conversation.settings.get("tool_choice") == {"type": "programmatic_tool_calling"}
    if starts and is_forced and not conversation.has_new_output:
        return turns[starts[-1]]
    if said := _messages(turns[starts[-1] if starts else 0 :]):
        return said[-1]
    if conversation.output is not None:
        return _read_out(conversation.output)
    raise script_error(f"it has no move {conversation.turn + 1}; end it with a message")


def _messages(turns: Sequence[Turn]) -> list[Say | Refuse]:
    return [turn for turn in turns if isinstance(turn, Say | Refuse)]


def _read_out(output: str) -> Say:
    return Say(output or "The program emitted nothing.")


def _following(turns: Sequence[Turn], starts: list[int], programs: int) -> Sequence[Turn]:
    """The turns after the script's first so many programs."""
    taken = starts[:programs]
    return turns[taken[-1] + 1 :] if taken else turns


def _next_message(turns: Sequence[Turn], starts: list[int], conversation: Conversation) -> Turn:
    if said := _messages(_following(turns, starts, conversation.programs)):
        given = conversation.messages_since_program
        if given and conversation.programs and conversation.runtime == "hosted":
            given -= 1  # The guard dropped the message unread, because it came before the computed fields.
        return said[min(given, len(said) - 1)]
    return _read_out("\n".join(conversation.messages) if conversation.output is None else conversation.output)


def _after_local_program(turns: Sequence[Turn], starts: list[int], conversation: Conversation) -> Turn:
    """The guard wants another program. A hosted model speaks before it learns that; this one leaves its message out."""
    left = [turn for turn in _following(turns, starts, conversation.programs) if not isinstance(turn, Say)]
    taken = conversation.turns_since_program
    return left[taken] if taken < len(left) else turns[starts[-1]]
