"""Carrying out the guard's decisions about `once_per` keys that hold across runs."""

from __future__ import annotations

from collections.abc import Iterable

from ..errors import UsageError
from ..events import KeyClaimed, SettleKey
from ..journal.base import Journal
from ..loop.loop import Loop
from ..plan.checked import CheckedPlan


def require_no_shared_keys(contract: CheckedPlan, fix: str) -> None:
    """For an entry point with no journal, which could not keep a key from one run to the next."""
    for stage in contract.stages.values():
        for name, use in stage.uses.items():
            if use.spec.once_across_runs:
                raise UsageError(
                    f"`once_per` of `{name}` holds across runs, so it needs a journal that they share; {fix}"
                )


def settle(settlements: Iterable[SettleKey], journal: Journal) -> None:
    for each in settlements:
        journal.settle_key(each.key, each.holder, each.outcome)


def settle_and_claim(loop: Loop, journal: Journal) -> None:
    """The steps that called for this must be committed first, so that a resume can find every key that is held."""
    settle(loop.settlements, journal)
    loop.settlements.clear()
    for wanted in list(loop.claims.values()):
        if wanted.call in loop.claims:  # An earlier answer may have voided the call's program.
            claim = journal.claim_key(wanted.key, loop.run_id, wanted.holder, wanted.keep_for)
            loop.send(KeyClaimed(wanted.call, claim.taken_by, claim.after_denial))
