"""Sorting the figures of a text into those that a source holds, those that follow from them, and the rest."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property
from typing import Any

from ..figures.figure import Figure
from ..figures.numerals import CURRENCY_SIGNS, normal
from ..figures.scan import figures
from . import layout
from .arithmetic import Shown
from .known import CODE, Known
from .lookup import Lookup, whole_number
from .totals import Totals

MOST_NAMED = 12
_LONGEST_NAMED = 80
_ROUNDS = 3
"""A total may rest on subtotals, and those on products."""


class Sources:
    """JSON values that a text may take its figures from. A tuple is several values, and its length is no source."""

    def __init__(self, values: Any) -> None:
        self._values = values

    @cached_property
    def _known(self) -> Known:
        return Known(self._values)

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self._known)

    def ungrounded(self, text: str) -> list[str]:
        """The first few figures of the text that have no source, as they are written."""
        text = normal(text)
        found, codes = figures(text), [code for code in re.findall(CODE, text) if code.isalpha()]
        if not found and not codes:
            return []
        lookup = Lookup(text, found, self._known, self._totals)
        check = _TextCheck(text, found, lookup)
        names = [*map(check.name, check.ungrounded()), *filter(lookup.is_altered_code, codes)]
        return list(dict.fromkeys(names))[:MOST_NAMED]


class _TextCheck:
    def __init__(self, text: str, found: list[Figure], lookup: Lookup) -> None:
        self._text, self._lookup = text, lookup
        numbering = layout.numbering(text)
        self._figures = [figure for figure in found if figure.kind != "number" or figure.start not in numbering]

    def ungrounded(self) -> list[Figure]:
        grounded: list[Figure] = []
        unexplained: list[Figure] = []
        for figure in self._figures:
            if self._lookup.has_source(figure):
                grounded.append(figure)
            elif figure.parts and all(map(self._lookup.has_source, figure.parts)):
                grounded += figure.parts
            elif not self._lookup.is_in_long_number(figure):
                unexplained.append(figure)
        counts = self._counts(grounded) if unexplained else set()
        for _ in range(_ROUNDS):
            if not unexplained:
                break
            shown = Shown(self._text, sorted(grounded, key=lambda figure: figure.start))
            derived = {figure for figure in unexplained if whole_number(figure) in counts or shown.give(figure)}
            repeated = {(figure.readings, figure.names, figure.unit) for figure in derived}
            derived = {figure for figure in unexplained if (figure.readings, figure.names, figure.unit) in repeated}
            if not derived:
                break
            grounded += derived
            unexplained = [figure for figure in unexplained if figure not in derived]
        return unexplained

    def name(self, figure: Figure) -> str:
        """The figure as it is written, with its currency sign or percent sign."""
        start, end = figure.start, figure.end
        if figure.unit == "money" and start and self._text[start - 1] in CURRENCY_SIGNS:
            start -= 1
        elif self._text[end : end + 1] == "%":
            end += 1
        written = self._text[start:end]
        return written if len(written) <= _LONGEST_NAMED else written[: _LONGEST_NAMED - 1] + "…"

    def _counts(self, grounded: list[Figure]) -> set[int]:
        """How many things the text lists: items, rows, and ids in a line or in all."""
        breaks = [match.start() for match in re.finditer(r"\n|\. ", self._text)]
        ids = {(bisect_left(breaks, figure.start), figure.names) for figure in grounded if figure.kind == "id"}
        in_all = len({names for _, names in ids})
        return {*layout.item_counts(self._text), *Counter(line for line, _ in ids).values(), in_all} - {0}
