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
    """Write this JavaScript. When it ends, the model takes its next turn in the same response."""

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
    choice = conversation.request.get("tool_choice")
    if choice == "none":
        turns = [turn for turn in turns if isinstance(turn, Say | Refuse)]
    if conversation.turn < len(turns):
        return turns[conversation.turn]
    start = max((index for index, turn in enumerate(turns) if isinstance(turn, Program)), default=None)
    if start is not None and choice == {"type": "programmatic_tool_calling"} and not conversation.has_new_output:
        return turns[start]
    said = [turn for turn in turns[start:] if isinstance(turn, Say | Refuse)]
    if said:
        return said[-1]
    if conversation.output is not None:
        return Say(conversation.output or "The program emitted nothing.")
    if choice == "none":
        return Say("\n".join(conversation.messages))
    raise script_error(f"it has no turn {conversation.turn + 1}; end it with a message")
