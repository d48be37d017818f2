"""What a scripted model can do in one turn, and a model made from a list of turns."""

from __future__ import annotations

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
        return lambda conversation: _next_turn(script, conversation)
    stages = {name: model_of(each) for name, each in script.items()}
    in_a_row = [turn for turns in script.values() if not callable(turns) for turn in turns]

    def by_stage(conversation: Conversation) -> Turn | Reply:
        if conversation.stage is None:  # Someone else's prompt, whose one conversation spans the stages.
            return _next_turn(in_a_row, conversation)
        if conversation.stage not in stages:
            others = f", only for {listing(stages)}" if stages else ""
            raise script_error(f"it has no turns for the stage `{conversation.stage}`{others}")
        return stages[conversation.stage](conversation)

    return by_stage


def _next_turn(turns: Sequence[Turn], conversation: Conversation) -> Turn:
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
    raise script_error(f"it has no turn {conversation.turn + 1}; end it with a message")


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
