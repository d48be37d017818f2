"""The approvals of one stage. Each is for exactly the arguments that the person saw, and for one call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..errors import UsageError
from ..events import DENIED, ApprovalAnswered, AskApproval
from ..result import Approval
from ..util.diagnostics import listing
from .entries import Entry, Key
from .pending import PendingCall
from .state import RunState


class Approvals:
    def __init__(self, run: RunState, asked_earlier: dict[str, Entry], granted: Counter[Key]) -> None:
        """`asked_earlier` and `granted` are from before the stage had to begin again, and still hold."""
        self._run, self._asked_earlier, self._granted = run, asked_earlier, granted
        self._waiting: dict[str, PendingCall] = {}

    def waiting(self) -> Iterator[Approval]:
        return (Approval(id, call.entry.tool, call.entry.args) for id, call in self._waiting.items())

    def require(self, call: PendingCall) -> None:
        """Hold a call back until a person agrees, unless one already has."""
        entry = call.entry
        exact = entry.exact_key
        call.approval = "ap_" + entry.name(self._run.id, call.id)[:12]
        call.approved = self._granted[exact] > 0
        if call.approved:
            self._granted[exact] -= 1
            return
        if earlier := next((id for id, each in self._asked_earlier.items() if each.exact_key == exact), None):
            call.approval = earlier
            del self._asked_earlier[earlier]
        else:
            while call.approval in self._run.approval_ids:  # Two stages may give their calls the same id.
                call.approval = "ap_" + entry.name(self._run.id, call.approval)[:12]
            self._run.approval_ids.add(call.approval)
        self._waiting[call.approval] = call
        self._run.decisions.append(AskApproval(Approval(call.approval, entry.tool, entry.args), call.id))

    def cancel(self, call: PendingCall) -> None:
        self._waiting.pop(call.approval or "", None)

    def keep(self, entry: Entry) -> None:
        """An approved call did not run. If the model makes it again, nobody is asked a second time."""
        self._granted[entry.exact_key] += 1

    def answer(self, event: ApprovalAnswered) -> PendingCall | Entry:
        """Give the call that waited, or only its entry if the model has not made it again yet."""
        if call := self._waiting.pop(event.id, None):
            call.approved = event.granted
            return call
        if event.id not in self._asked_earlier:
            waiting = [*self._waiting, *self._asked_earlier]
            raise UsageError(f"no approval `{event.id}` is waiting" + (f"; give {listing(waiting)}" if waiting else ""))
        entry = self._asked_earlier.pop(event.id)
        if event.granted:
            self.keep(entry)
        return entry


def enter_denial(run: RunState, entry: Entry, reason: str | None) -> None:
    """A denial holds for the rest of the run."""
    why = f" ({run.without_context(reason)})" if reason else ""
    entry.fail(DENIED, f"approval was denied{why}; do not try this call again")
    entry.denied, run.denied[entry.key] = True, entry
