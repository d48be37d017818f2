"""The prices of an evaluation, and its spending cap."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..errors import UsageError
from ..plan.checked import CheckedPlan
from ..providers import prices as price_tables
from ..providers.prices import Price, Prices
from ..util.diagnostics import suggest
from .arms import Arm
from .log import Log


def prices_of(arms: Sequence[Arm], own: Prices, addresses: Mapping[str, str | None]) -> dict[str, Price | None]:
    """The price of each model that an arm asks for. `addresses` says where each provider is reached."""
    found: dict[str, Price | None] = {}
    for arm in arms:
        for stage in arm.contract.checked.plan.stages.values():
            model = arm.model or stage.model
            if model and (model not in found or found[model]):  # A price that is unknown on one arm stays unknown.
                found[model] = price_tables.find(own, model, addresses[stage.provider])
    return found


def check(
    contract: CheckedPlan, prices: Mapping[str, Price | None], fees: Mapping[str, float], cap: float | None
) -> None:
    """A cost that is left out could turn a verdict, so all must be known before the first request."""
    for model, price in prices.items():
        if cap is not None and price is None:
            raise UsageError(
                f"no price is known for `{model}`, so the spending cap cannot be kept; "
                "check the name, give its price with --prices FILE, or pass --max-cost none"
            )
    used = {name: use.tool.spec for stage in contract.stages.values() for name, use in stage.uses.items()}
    known = {*used, *(tool.kind for tool in used.values())}
    for name, fee in fees.items():
        if name not in known:
            raise UsageError(
                f"no tool or kind of tool in use is named `{name}`; {suggest(name, known, 'names') or 'there are none'}"
            )
        if not 0 <= fee < math.inf:
            raise UsageError(f"the fee of `{name}` must be zero or more dollars")
    for name, tool in used.items():
        if tool.runs_unasked and name not in fees and tool.kind not in fees:
            raise UsageError(
                f"the API may charge for `{name}`; give the dollars for a call as --fee {name}=0.01, or =0"
            )


class Cap:
    def __init__(self, log: Log, most: float | None) -> None:
        self._log, self._most = log, most
        self._unpriced = False

    def spend(self, dollars: float | None, *, simulated: bool = False) -> None:
        self._unpriced |= dollars is None
        self._log.spend(dollars or 0.0, simulated=simulated)

    @property
    def reached(self) -> str | None:
        """Why nothing more may be spent."""
        if self._most is None:
            return None
        if self._unpriced:
            return "A response did not report its cost, so the spending cap could not be kept."
        return f"The spending cap of ${self._most:g} was reached." if self._log.spent >= self._most else None
