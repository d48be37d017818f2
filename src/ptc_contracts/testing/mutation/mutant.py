"""One lie, and what became of it."""

from __future__ import annotations

from msgspec import Struct


class Mutant(Struct, frozen=True):
    stage: str
    kind: str
    """`change`, `drop`, `duplicate`, `invent`, `swap`, `skip`, `no-calls`, `argument`, `fail`, `fallback` or `cut`."""
    field: str
    """What needs a rule if the mutant survived, such as `output.total`, `calls.refund.args.amount` or `answer`."""
    lie: str
    survived: bool
