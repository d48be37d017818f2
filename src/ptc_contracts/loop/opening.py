"""The messages that a stage's conversation begins with."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import ChatTurn, TurnRecorded
from ..plan.checked import CheckedStage
from ..plan.outline import program_outline
from ..providers.base import Message
from ..util.jsondata import Json, dumps

_LARGEST_INLINE_DATA = 2_000


def opening_of(stage: CheckedStage, given: Json, turn: ChatTurn | None, log: Sequence[TurnRecorded]) -> list[Message]:
    """In a chat, what changes from turn to turn comes last, so that a provider can cache the rest."""
    data = _data_message(stage, given)
    if turn is None and stage.runs_locally:
        # If the data is the last thing that a weak model reads, it sends the data back as its program.
        ask = f"Now write the whole JavaScript program, and nothing else. Its goal: {stage.spec.goal}"
        return [Message("user", f"{data.text}\n\n{program_outline(stage)}\n\n{ask}")]
    if turn is None:
        return [data]
    history = []
    for record in log[: turn.records]:
        history += [Message("user", text) for text in (record.message, record.note) if text is not None]
        if record.answer:
            history.append(Message("assistant", record.answer_for_model or record.answer))
    request = Message("user", turn.message)
    return [*history, data, request] if stage.earlier else [data, *history, request]


def _data_message(stage: CheckedStage, given: Json) -> Message:
    data = dumps(given)
    if stage.is_program and len(data) > _LARGEST_INLINE_DATA:
        return Message("user", "The stage's data is too large to show here. The program gets it from `stage_input()`.")
    return Message("user", f"The stage's data, as JSON:\n{data}")
