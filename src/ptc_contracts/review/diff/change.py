"""One difference between two contracts."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Kind = Literal["widens", "breaks", "narrows", "wording"]
KINDS: dict[Kind, str] = {
    "widens": "more may happen, or less is checked",
    "breaks": "callers or handlers may need to change",
    "narrows": "less may happen, or more is checked",
    "wording": "the guard enforces the same",
}


class Change(Struct, frozen=True):
    kind: Kind
    place: str
    message: str
    """Never holds the contract's own text, so it needs no escaping."""
    old: str | None = None
    new: str | None = None

    @property
    def needs_review(self) -> bool:
        return self.kind in ("widens", "breaks")


def verb(old: object, new: object) -> str:
    return "added" if old is None else "removed" if new is None else "changed"
