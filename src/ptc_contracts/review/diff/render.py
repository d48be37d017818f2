"""Changes as text and as Markdown. The contract's own words appear only as code, with nothing invisible."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from ...util.display import printable
from ...util.markdown import fenced, inline_code
from .change import KINDS, Change

_MOST_LINES = 40
_WIDEST = 500


def summary(changes: Sequence[Change]) -> str:
    counts = Counter(change.kind for change in changes)
    return ", ".join(f"{kind}: {count}" for kind, count in counts.items()) or "no change in meaning"


def text(title: str, changes: Sequence[Change]) -> Iterator[str]:
    for kind, group in groupby(changes, lambda change: change.kind):
        yield f"{kind} ({KINDS[kind]})"
        for change in group:
            yield f"  {_visible(change.place)}: {change.message}"
            yield from (f"      {line}" for line in _excerpt(change))
        yield ""
    yield f"{_visible(title)}: {summary(changes)}"


def markdown(title: str, changes: Sequence[Change]) -> Iterator[str]:
    yield f"### {inline_code(_visible(title))}"
    yield ""
    needs_review = any(change.needs_review for change in changes)
    yield f"**Needs review** ({summary(changes)})" if needs_review else f"Nothing widens or breaks ({summary(changes)})"
    for kind, group in groupby(changes, lambda change: change.kind):
        yield from ("", f"#### {kind.capitalize()}: {KINDS[kind]}", "")
        for change in group:
            yield f"- {inline_code(_visible(change.place))}: {change.message}"
            if lines := _excerpt(change):
                yield from (f"  {line}" for line in fenced("\n".join(lines), "diff").split("\n"))
    yield ""


def _excerpt(change: Change) -> list[str]:
    old, new = ([] if each is None else each.strip("\n").split("\n") for each in (change.old, change.new))
    # Past the two file names, and the first hunk's position.
    found = list(islice(difflib.unified_diff(old, new, n=2, lineterm=""), 3, None))
    lines = ["…" if line[0] == "@" else f"{line[0]} {_visible(line[1:])}" for line in found[:_MOST_LINES]]
    lines = [line if len(line) <= _WIDEST else f"{line[:_WIDEST]}… (cut; --format json has it all)" for line in lines]
    more = len(found) - _MOST_LINES
    return [*lines, f"… {more} more lines; --format json has them all"] if more > 0 else lines


def _visible(text: str) -> str:
    return printable(text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))
