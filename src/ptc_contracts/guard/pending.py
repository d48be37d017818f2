"""A call between the moment that it is allowed and its outcome."""

from __future__ import annotations

from msgspec import Struct

from .entries import Entry


class PendingCall(Struct, eq=False, gc=False):
    entry: Entry
    ids: list[str]
    """The calls that wait for this one's outcome. Identical reads share one; the first id names it."""
    approved: bool = True
    approval: str | None = None
    """The id of its approval, once one has been asked for or used."""
    counted: bool = True
    """Whether it counts toward the budget, which a retry and the guard's own read do not."""
    claiming: bool = False
    """It waits for the journal's word on its `once_per` key."""
    dropped: bool = False
    """It was refused or denied while it waited, and has been answered."""
    attempts: int = 0
    sent: bool = False
    """Its last attempt may have reached the handler."""
    in_doubt: bool = False
    """An attempt at this write may have taken effect."""
    doubt_report: str | None = None
    """The report of its unknown outcome, once that has been made."""
    for_write: PendingCall | None = None
    """Set on a read that the guard makes again, to the write that rests on it."""

    @property
    def id(self) -> str:
        return self.ids[0]
