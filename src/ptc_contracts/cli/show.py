"""`ptcc show`."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import get_args

from ..journal.base import Journal, State
from ..journal.history import latest_result
from ..journal.locate import opened
from ..loop.timeline import QUIET, ROUTINE, Timeline, Update
from ..util import jsondata
from ..util.diagnostics import printable
from . import options as shared
from .render import usage_line

_MOST_ROUTINE = 12
_MOST_RUNS = 50


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run_id", nargs="?", metavar="RUN_ID", help="draw this run; without it, list the runs")
    parser.add_argument("--all", action="store_true", help="show every run, or all that happened in one")
    parser.add_argument("--state", choices=get_args(State), help="list only the runs in this state")
    shared.add_journal(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    with opened(options.journal, create=False) as journal:
        lines = _run(journal, options) if options.run_id else _runs(journal, options)
        print(*map(printable, lines), sep="\n")
    return 0


def _when(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(" ", "seconds")


def _runs(journal: Journal, options: Namespace) -> Iterator[str]:
    limit = None if options.all or options.json else _MOST_RUNS + 1
    runs = journal.runs(state=options.state, limit=limit)
    if options.json:
        yield jsondata.pretty(runs).rstrip()
        return
    width = max((len(run.run_id) for run in runs), default=3)
    yield f"{'RUN':{width}}  {'STARTED':25}  {'STATE':17}  CONTRACT"
    for run in runs[: limit and _MOST_RUNS]:
        yield f"{run.run_id:{width}}  {_when(run.started)}  {run.state:17}  {run.contract}"
    if len(runs) == limit:
        yield "… and older runs (--all shows them)"


def _run(journal: Journal, options: Namespace) -> Iterator[str]:
    info, header, steps = journal.read(options.run_id)
    updates = list(Timeline().updates(steps))
    if options.json:
        yield jsondata.pretty({"run": info, "contract_hash": header.plan_hash, "timeline": updates}).rstrip()
        return
    yield f"{info.run_id}: {info.state}, {info.contract} ({header.plan_hash[:12]}), started {_when(info.started)}"
    told = [update for update in updates[1:] if options.all or update.kind not in QUIET]
    for routine, group in groupby(told, lambda update: update.kind in ROUTINE):
        shown, hidden = list(group), []
        if routine and not options.all:
            shown, hidden = shown[:_MOST_ROUTINE], shown[_MOST_ROUTINE:]
        yield from (_line(update, steps[0].at) for update in shown)
        if hidden:
            counts = ", ".join(f"{count} × {kind}" for kind, count in Counter(each.kind for each in hidden).items())
            yield f"{'':24}… {counts} (--all shows them)"
    if result := latest_result(steps):
        yield usage_line(result.usage)


def _line(update: Update, started: float) -> str:
    message = textwrap.indent(update.message.strip(), " " * 24).lstrip()
    return f"{update.at - started:9.2f}s  {update.kind:11} {message}".rstrip()
