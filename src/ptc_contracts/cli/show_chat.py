"""A chat's turns, gathered for `ptcc show`."""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct

from ..errors import JournalError
from ..events import TurnRecorded
from ..journal.base import Journal, NoSuchRun, RunInfo
from ..journal.history import happened, latest_result, start_of
from ..loop.steps import Step
from ..util.diagnostics import plural


class ShownTurn(Struct):
    run_id: str
    state: str
    message: str | None
    answer: str | None
    run: RunInfo | None = None
    steps: list[Step] = []
    """A turn whose run has been pruned has no `run` and no steps."""


def _by_turn(journal: Journal, chat_id: str) -> dict[str, list[TurnRecorded]]:
    records: dict[str, list[TurnRecorded]] = {}
    for record in happened(journal.read(chat_id)[2], TurnRecorded):
        records.setdefault(record.run_id, []).append(record)
    return records


def turns_of(journal: Journal, chat_id: str) -> list[ShownTurn]:
    """The chat's log may be behind a turn that is being driven or has crashed, so the turn's own run comes first."""
    turns = []
    for run_id, records in _by_turn(journal, chat_id).items():
        message = next((record.message for record in records if record.message is not None), None)
        answer = next((record.answer for record in records if record.answer is not None), None)
        turn = ShownTurn(run_id, records[-1].state, message, answer)
        with suppress(NoSuchRun):
            turn.run, _, turn.steps = journal.read(run_id)
            place, result = start_of(turn.steps).chat, latest_result(turn.steps)
            turn.state, turn.message = turn.run.state, place.message if place else message
            turn.answer = answer or (result.answer if result else None)
        if turn.message is not None:  # A turn with no message could not start.
            turns.append(turn)
    return turns


def _could_not_start(records: list[TurnRecorded]) -> bool:
    """A turn's message is recorded when it first stops. One without an API key, say, stops before it has a run."""
    return records[-1].state != "running" and all(record.message is None for record in records)


def notes_for_list(journal: Journal, most_chats: int | None) -> dict[str, str]:
    """By id, what the list of runs adds about each of the latest chats and their turns."""
    notes = {}
    for info in journal.runs(state="chat", limit=most_chats):
        with suppress(JournalError):  # One chat that cannot be read must not hide the list.
            turns = _by_turn(journal, info.run_id)
            started = [records for records in turns.values() if not _could_not_start(records)]
            notes[info.run_id] = plural(len(started), "turn")
            notes |= dict.fromkeys(turns, f"a turn of {info.run_id}")
    return notes
