"""`contract.guard()`: a loop whose requests and calls the application makes itself."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..events import Event
from ..journal.base import Journal
from ..loop.loop import Loop, Setup
from ..plan.checked import CheckedPlan
from ..providers.base import RawResponse
from . import keys

if TYPE_CHECKING:
    from .programs import BlockingProgramRunner


class ManualLoop(Loop):
    """It does at once, on the caller's thread, the work that the application cannot: keys and local programs."""

    def __init__(self, contract: CheckedPlan, setup: Setup, client: Any, journal: Journal | None) -> None:
        super().__init__(contract, setup, time.monotonic)
        _check_retries(contract, client)
        if journal is None:
            keys.require_no_shared_keys(contract, "pass `journal=ptc.open_journal(…)`")
        elif not isinstance(journal, Journal):
            raise UsageError("the `journal` of a guard must be open already; pass `ptc.open_journal(place)`")
        self._journal = journal
        self._programs: BlockingProgramRunner | None = None
        self._busy = False

    def send(self, event: Event, response: RawResponse | None = None) -> None:
        super().send(event, response)
        if self._busy:  # The loop below has sent this event, and goes on by itself.
            return
        self._busy = True
        try:
            while self.computing or (self._journal and (self.claims or self.settlements)):
                if self.computing:
                    self._advance_program()
                elif self._journal:
                    keys.settle_and_claim(self, self._journal)
        finally:
            self._busy = False
        if self._programs and (self.asking or self.finished):
            self._programs.close()

    def _advance_program(self) -> None:
        from .programs import BlockingProgramRunner  # Only the local runtime needs the sandbox.

        self._programs = self._programs or BlockingProgramRunner()
        self.send(self._programs.advance(self))


def _check_retries(contract: CheckedPlan, client: Any) -> None:
    """An SDK that retries would send a request again unseen, and the provider would run its write a second time."""
    tools = (use.tool for stage in contract.stages.values() for use in stage.uses.values())
    write = next((tool.name for tool in tools if tool.is_write and tool.is_hosted and not tool.spec.idempotent), None)
    if write and getattr(client, "max_retries", None) != 0:
        raise UsageError(
            f"the provider runs the write `{write}`, so a request must never be sent twice; make your client with "
            "`max_retries=0`, and pass it to `contract.guard(…, client=client)`"
        )
