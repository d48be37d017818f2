"""What a client writes to the journal and reads from it, so that it need not pass through Temporal."""

from __future__ import annotations

from collections.abc import Mapping

from ... import events
from ...contract import Contract
from ...errors import UsageError
from ...journal.base import FINAL, Header, Journal, RunInfo, State
from ...journal.history import happened
from ...loop.loop import Setup
from ...loop.steps import Step
from ...result import Result
from ...runner.recorder import Recorder, last_result


def begin(journal: Journal, contract: Contract, setup: Setup, start: events.RunStarted) -> None:
    with journal.lock(start.run_id):
        Recorder.begin(journal, contract, setup, start).commit()


def read(journal: Journal, run_id: str) -> tuple[RunInfo, Header, list[Step]]:
    """A chat's turn is refused: it cannot be restored without the chat's log and lock."""
    info, header, history = journal.read(run_id)
    if header.plan.chat:
        raise UsageError(
            f"`{run_id}` belongs to a chat, which Temporal does not drive; use `ptc.chat` and `ptc.resume`"
        )
    return info, header, history


def resolve(journal: Journal, run_id: str, done: Mapping[str, events.WriteResolved]) -> None:
    """Record the results of writes that were done, and leave what follows from them to a worker."""
    with journal.lock(run_id):
        _, header, history = read(journal, run_id)
        settled = {each.id for each in happened(history, events.WriteResolved) if each.outcome == "done"}
        if done.keys() <= settled:
            return
        recorder = Recorder.restore(journal, run_id, header, history)
        loop = recorder.loop
        loop.send(events.Resumed())
        for write in done.keys() - settled:
            loop.send(done[write])
        if not loop.done:
            loop.send(events.Interrupted([call.id for call in loop.pending()]))
        recorder.commit()


def look(journal: Journal, run_id: str) -> tuple[State, Result | None]:
    """A run that is under way has no result. This takes no lock, so it is never in a worker's way."""
    info, header, history = read(journal, run_id)
    if info.state == "running":
        return info.state, None
    if info.state in FINAL:
        return info.state, last_result(history)
    return info.state, Recorder.restore(journal, run_id, header, history).loop.result
