"""The lines that tell a run in a report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from .. import events
from ..harness.steps import items_of
from ..loop.steps import Step
from ..loop.timeline import ROUTINE, Timeline
from ..util.jsondata import show

_MOST_CALL_LINES = 60
_LONGEST_LINE = 4_000
_UNSAID = ("started", "request", "output", "answer", "decision")


class Line(Struct, frozen=True):
    kind: str
    text: str


def trace(steps: Sequence[Step]) -> list[Line]:
    """The timeline, with what the model said even if it was rejected. Only calls that went well are ever left out."""
    lines: list[Line] = []
    routine = skipped = 0
    for kind, text in _lines(steps):
        if kind in ROUTINE:
            routine += 1
        if kind in ROUTINE and routine > _MOST_CALL_LINES:
            if skipped:
                lines.pop()  # The line that counts the skipped ones is written anew.
            skipped += 1
            lines.append(Line("…", f"{skipped:,} more lines of calls and results"))
        else:
            lines.append(Line(kind, text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"))
            skipped = 0
            if kind == "stage":
                routine = 0
    return lines


def _lines(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    timeline = Timeline()
    for step in steps:
        said = list(_said(step.event))
        for update in timeline.updates([step]):
            if update.kind not in ("response", "program", "output"):
                yield from said
                said = []
            if update.kind == "result" and "result" in update.data:
                yield update.kind, f"{update.data['tool']} → {show(update.data['result'], 600)}"
            elif update.kind not in _UNSAID:
                yield update.kind, update.message
        yield from said


def _said(event: events.Event) -> Iterator[tuple[str, str]]:
    for item in items_of(event):
        if isinstance(item, events.ProgramOutput | events.Answer):
            yield "said" if isinstance(item, events.Answer) else "emitted", item.text
