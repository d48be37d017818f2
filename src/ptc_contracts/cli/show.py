"""`ptcc show`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import get_args

from ..journal.base import Journal, State
from ..journal.history import latest_result, start_of
from ..journal.locate import opened
from ..loop.steps import Step
from ..loop.timeline import QUIET, ROUTINE, Timeline, Update
from ..util import jsondata
from ..util.display import entry
from . import options as shared
from .render import usage_line
from .show_chat import ShownTurn, notes_for_list, turns_of

_MOST_ROUTINE = 12
_MOST_RUNS = 50
_MESSAGE_COLUMN = 24


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run_id", nargs="?", metavar="RUN_ID", help="draw this run or chat; without it, list the runs")
    parser.add_argument("--all", action="store_true", help="show every run, or all that happened in one")
    parser.add_argument("--state", choices=get_args(State), help="list only the runs in this state")
    shared.add_journal(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    with opened(options.journal, create=False) as journal:
        if options.json:
            print(jsondata.pretty(_as_data(journal, options)), end="")
        else:
            lines = _run(journal, options) if options.run_id else _runs(journal, options)
            print(*map(_printed, lines), sep="\n")
    return 0


def _printed(line: str) -> str:
    """A timeline's lines are indented, and their messages go on under their own column."""
    return entry(line, _MESSAGE_COLUMN - 2 if line.startswith(" ") else 0)


def _as_data(journal: Journal, options: Namespace) -> object:
    if not options.run_id:
        return journal.runs(state=options.state)
    info, header, steps = journal.read(options.run_id)
    if info.state != "chat":
        return {"run": info, "contract_hash": header.plan_hash, "timeline": list(Timeline().updates(steps))}
    turns = [
        {name: getattr(turn, name) for name in ("run_id", "state", "message", "answer")}
        | {"timeline": list(Timeline().updates(turn.steps)) if turn.run else None}
        for turn in turns_of(journal, info.run_id)
    ]
    return {"run": info, "contract_hash": header.plan_hash, "turns": turns}


def _when(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(" ", "seconds")


def _runs(journal: Journal, options: Namespace) -> Iterator[str]:
    limit = None if options.all else _MOST_RUNS + 1
    runs = journal.runs(state=options.state, limit=limit)
    width = max((len(run.run_id) for run in runs), default=3)
    yield f"{'RUN':{width}}  {'STARTED':25}  {'STATE':17}  CONTRACT"
    notes = notes_for_list(journal, limit)
    for run in runs[: limit and _MOST_RUNS]:
        note = f" ({notes[run.run_id]})" if run.run_id in notes else ""
        yield f"{run.run_id:{width}}  {_when(run.started)}  {run.state:17}  {run.contract}{note}"
    if len(runs) == limit:
        yield "… and older runs (--all shows them)"


def _run(journal: Journal, options: Namespace) -> Iterator[str]:
    info, header, steps = journal.read(options.run_id)
    yield f"{info.run_id}: {info.state}, {info.contract} ({header.plan_hash[:12]}), started {_when(info.started)}"
    if info.state == "chat":
        yield from _chat(turns_of(journal, info.run_id), options)
        return
    if place := start_of(steps).chat:
        yield f"a turn of the chat {place.chat_id}"
        yield _said("user", place.message)
    yield from _timeline(steps, options)


def _chat(turns: list[ShownTurn], options: Namespace) -> Iterator[str]:
    for number, turn in enumerate(turns, 1):
        yield ""
        yield f"turn {number}, {turn.run_id}: {turn.state}, " + (_when(turn.run.started) if turn.run else "pruned")
        yield _said("user", turn.message or "")
        yield from _timeline(turn.steps, options, answer_follows=turn.answer)
        if turn.answer is not None:
            yield _said("assistant", turn.answer)


def _said(role: str, text: str) -> str:
    return f"{role}: {text.strip()}"


def _timeline(steps: list[Step], options: Namespace, answer_follows: str | None = None) -> Iterator[str]:
    updates = (each for each in Timeline().updates(steps) if each.kind != "started")
    told = [each for each in updates if options.all or not _is_quiet(each, answer_follows)]
    for routine, group in groupby(told, lambda update: update.kind in ROUTINE):
        shown, hidden = list(group), []
        if routine and not options.all:
            shown, hidden = shown[:_MOST_ROUTINE], shown[_MOST_ROUTINE:]
        yield from (_line(update, steps[0].at) for update in shown)
        if hidden:
            counts = ", ".join(f"{count} × {kind}" for kind, count in Counter(each.kind for each in hidden).items())
            yield f"{'':{_MESSAGE_COLUMN}}… {counts} (--all shows them)"
    if result := latest_result(steps):
        yield usage_line(result.usage)


def _is_quiet(update: Update, answer_follows: str | None) -> bool:
    return update.kind in QUIET or (update.kind == "answer" and update.message == answer_follows)


def _line(update: Update, started: float) -> str:
    return f"{update.at - started:9.2f}s  {update.kind:11} {update.message.strip()}".rstrip()
