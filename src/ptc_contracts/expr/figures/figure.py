"""One figure of a text."""

from __future__ import annotations

from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from .numerals import Reading

Kind = Literal["number", "date", "time", "id", "url", "email"]
Unit = Literal["money", "percent", "none"]


class Day(NamedTuple):
    """A date as far as it is written: `May 20` has no year, and `May 2027` no day."""

    year: int | None
    month: int
    day: int | None

    def as_date(self) -> date | None:
        """In a leap year if it has no year. None if there is no such day."""
        try:
            return date(self.year or 2000, self.month, self.day or 0)
        except ValueError:
            return None


class Clock(NamedTuple):
    minute: int
    """Counted from midnight."""
    second: int | None


class Figure(Struct, frozen=True, eq=False, gc=False):
    kind: Kind
    text: str
    start: int
    names: tuple[str | Day | Clock, ...] = ()
    """What it may stand for, in a form that is equal for all its spellings. `5/6` is one of two days."""
    readings: tuple[Reading, ...] = ()
    """The same for a number, without its sign."""
    unit: Unit = "none"
    parts: tuple[Figure, ...] = ()
    """The figures that it falls into if it is not one: `5/6` may be two numbers."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)
