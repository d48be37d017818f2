"""Calls that the provider ran itself. They are seen only afterwards, so one that was not allowed ends the run."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import CallFailed, HostedCall, Item, RequestFailed
from ..util.jsondata import show
from . import outcomes
from .batch import Batch
from .calls import Refused
from .entries import Entry
from .pending import PendingCall
from .records import StageRecords
from .state import StageOver


class HostedCalls:
    """Owns the record of what the provider ran, and knows whether a request can safely be sent again."""

    def __init__(self, records: StageRecords) -> None:
        self._stage, self._run, self._ledger = records.stage, records.run, records.ledger
        self._judge, self._meter = records.judge, records.meter
        self._unasked: dict[str, Entry] = {}
        tools = (use.tool for use in self._stage.uses.values())
        self._unsafe = next(
            (t.name for t in tools if t.is_write and t.spec.runs_unasked and not t.spec.idempotent), None
        )
        """A write that any request may set off."""
        self.request_may_have_run = False

    def record(self, items: Sequence[Item], batch: Batch) -> None:
        """Enter what ran. This comes before a response is judged, so that `writes` is true whatever the verdict."""
        endings = []
        for item in sorted((each for each in items if isinstance(each, HostedCall)), key=lambda e: e.request is None):
            try:
                self._record(item, batch)
            except StageOver as over:
                endings.append(over)
        if endings:
            raise min(endings, key=lambda over: over.then != "stop")

    def _record(self, item: HostedCall, batch: Batch) -> None:
        entry, counts = self._entry(item), self._run.usage.hosted_calls
        counts[item.call.kind] = counts.get(item.call.kind, 0) + 1
        granted = batch.granted.get(item.request or "")
        if granted and item.request and granted.entry.exact_key == entry.exact_key:
            self._settle(item, item.request, entry, batch)
        else:
            self._enter_unasked(item, entry)

    def _entry(self, item: HostedCall) -> Entry:
        call = item.call
        use = self._stage.use_of(call)
        if use is None or not use.tool.is_hosted:
            raise self._run.breach("tool-not-allowed", f"the provider ran {show(call.tool)}, which this stage lacks")
        try:
            return self._judge.entry(use, call)
        except Refused as refused:
            raise self._run.breach(refused.code, refused.full) from None

    def _settle(self, item: HostedCall, request: str, entry: Entry, batch: Batch) -> None:
        if item.error is None:
            outcomes.returned(batch, request, entry.use.tool.result_from(item.result))
        elif not entry.use.tool.is_write:  # A write's error may have come after its change.
            outcomes.failed(batch, CallFailed(request, "declined", "tool-error", item.error))

    def _enter_unasked(self, item: HostedCall, entry: Entry) -> None:
        run, tool = self._run, entry.use.tool
        repeated = run.writes.last_like(entry) and not (tool.spec.idempotent or tool.spec.repeatable)
        run.usage.calls += 1
        error = item.error or tool.cut_short(item.result)
        if tool.is_write:
            self._ledger.begin_write(entry)
        else:  # The same search may find other things the second time, and the model has seen both.
            self._ledger.begin_read(entry)
            entry.key = tool.name, entry.key[1] + item.call.id.encode()
        if error is None:
            entry.succeed(item.result, "")
        elif not tool.is_write:
            self._judge.fail(entry, "tool-error", error)
        if not tool.spec.runs_unasked:
            raise run.breach(
                "call-not-allowed", f"the provider ran `{tool.name}` with arguments that were not approved"
            )
        if repeated:
            raise run.breach("duplicate-call", f"the provider ran `{tool.name}` again with the same arguments")
        if entry.row is None:
            raise run.failure("write-outcome-unknown", f"`{tool.name}` may have written: {error}", "stop")
        self._unasked[item.call.id] = entry

    def count(self, item: HostedCall, live: str | None) -> bool:
        """Add a call that needed no approval to the evidence, and say if it wrote. `live` is the running program."""
        if (entry := self._unasked.pop(item.call.id, None)) is None:
            use = self._stage.use_of(item.call)
            return bool(use and use.tool.is_write)
        caller = live if item.call.caller_unknown else item.call.program
        if caller != live or (caller is not None) != self._stage.is_program:
            how = "only from the running program" if self._stage.is_program else "only directly"
            raise self._run.breach("wrong-caller", f"`{entry.tool}` may be called {how}")
        self._meter.spend_calls(1)
        self._ledger.enter(entry)
        return entry.use.tool.is_write

    def may_write(self, batch: Batch) -> bool:
        """Whether sending the next request twice could repeat a write."""
        return bool(self._unsafe or _unrepeatable(batch))

    def check_resend(self, batch: Batch, failure: RequestFailed | None) -> None:
        """Stop the run unless its last request can be sent again without repeating a write."""
        if failure:
            self.record(failure.ran, batch)
            for entry in filter(lambda each: each.write_id, self._unasked.values()):
                self._ledger.enter(entry)
            self._unasked.clear()
        if not self.request_may_have_run or (failure and failure.unprocessed):
            self.request_may_have_run = False
            return
        write = _unrepeatable(batch)
        if failure and (write or self._unsafe):
            self._run.report("api-error", failure.message)
        if write:
            raise outcomes.unknown(batch, write, "its request got no response")
        if self._unsafe:
            self.request_may_have_run = False
            message = f"a request got no response, and `{self._unsafe}` may have run; a resume sends it again"
            raise self._run.failure("write-outcome-unknown", message, "resume")


def _unrepeatable(batch: Batch) -> PendingCall | None:
    write = batch.granted_write
    return None if write is None or write.entry.use.tool.spec.idempotent else write
