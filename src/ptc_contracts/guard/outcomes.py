"""What comes of a call that has started: a result, an error, a retry, or a write whose outcome is unknown."""

from __future__ import annotations

from typing import Any

from ..errors import UsageError
from ..events import OWN_CALL, CallFailed, WriteResolved, is_guards_own, tool_error
from ..result import Failure
from ..util.jsondata import show
from .batch import Batch
from .calls import Refused, invalid_result
from .entries import Entry
from .pending import PendingCall
from .state import StageOver

_FIRST_DELAY, _LONGEST_DELAY = 0.2, 10.0
RESULT_LOST = "result-lost"


def returned(batch: Batch, id: str, value: Any) -> None:
    call = batch.find(id)
    if call.entry.write_id and (why := call.entry.use.tool.cut_short(value)):
        raise unknown(batch, call, why)
    try:
        batch.records.judge.settle(call.entry, value)
    except Refused as refused:
        unusable(batch, call.entry, refused)
    batch.finish(call)


def unusable(batch: Batch, entry: Entry, refused: Refused) -> None:
    """A tool's result breaks the contract."""
    batch.records.run.report(refused.code, refused.full)
    if entry.write_id:  # The write has happened, but no rule could count it, so nothing may build on it.
        entry.succeed(None, tool_error(refused.code, refused.public))
        batch.records.counter.settle(entry, "written")
        raise StageOver("rejected", "fallback")
    entry.fail(refused.code, refused.public)


def failed(batch: Batch, event: CallFailed) -> None:
    call = batch.find(event.id)
    entry = call.entry
    nothing_happened = (event.kind in ("declined", "refused") or event.unprocessed) and not call.in_doubt
    if event.kind == "unreadable":
        unusable(batch, entry, invalid_result(entry.tool, event.detail))
    elif event.kind == "transient" and _retry(batch, call, event):
        return
    elif entry.write_id and not nothing_happened:
        raise unknown(batch, call, event.message)
    elif event.kind == "refused":
        batch.take_back(call)
        batch.refuse(call, Refused(event.code, f"`{entry.tool}`: {event.message}"))
        batch.advance()
        return
    else:
        batch.records.judge.fail(entry, event.code, event.message)
    batch.finish(call)


def _retry(batch: Batch, call: PendingCall, event: CallFailed) -> bool:
    records, entry, retry_after = batch.records, call.entry, event.retry_after
    # The guard may have to make one read many times, so each of those times has its own retries.
    spent = call.attempts - 1 if call.for_write else records.ledger.retries.get(entry.key, 0)
    if spent >= records.stage.spec.retries or (entry.write_id and not entry.use.tool.spec.idempotent):
        return False
    if entry.write_id and records.meter.seconds_left < 0:
        return False  # The write's outcome is unknown, which matters more than the budget.
    records.meter.check_time()
    if retry_after is not None and retry_after > records.meter.seconds_left:
        return False
    if not call.for_write:
        records.ledger.retries[entry.key] = spent + 1
    records.run.usage.retries += 1
    call.in_doubt |= entry.write_id is not None and not event.unprocessed
    batch.execute(call, min(_FIRST_DELAY * 2 ** min(spent, 10), _LONGEST_DELAY) if retry_after is None else retry_after)
    return True


def unknown(batch: Batch, call: PendingCall, why: str) -> StageOver:
    """Stop the run until a person says what became of a write."""
    entry, call.in_doubt = call.entry, True
    if call.doubt_report is None:
        call.doubt_report = (
            f"the write {entry.write_id} to `{entry.tool}` with {show(entry.args)} may have happened: {why}"
        )
        batch.records.run.report("write-outcome-unknown", call.doubt_report)
    return StageOver("failed", "resume", Failure(call.doubt_report))


def take_over(batch: Batch, write: Entry) -> None:
    """Make a write with an unknown outcome, from before the stage began again, a running call of this batch."""
    call = PendingCall(write, [f"{OWN_CALL}{write.write_id}"], attempts=1, sent=True, in_doubt=True)
    batch.running[call.id] = call


def interrupted(batch: Batch, unstarted: list[str]) -> None:
    for id in unstarted:
        batch.find(id).sent = False


def resume(batch: Batch) -> None:
    """Start again the calls that were running when the run stopped, where that is safe."""
    batch.claim_again()
    for call in list(batch.running.values()):
        tool = call.entry.use.tool
        if call.entry.write_id and call.sent:
            call.in_doubt = True
            if tool.is_hosted or not tool.spec.idempotent:
                raise unknown(batch, call, "the process stopped while it ran")
        if call.entry.write_id and not call.in_doubt:
            _queue_again(batch, call)
        else:
            batch.execute(call)
    batch.advance()


def _queue_again(batch: Batch, write: PendingCall) -> None:
    """A write that has not happened goes back to the head of the queue, since its facts may have changed."""
    batch.take_back(write)
    batch.queue.appendleft(write)


def resolve(batch: Batch, event: WriteResolved) -> None:
    calls = (*batch.running.values(), *batch.granted.values())
    call = next((each for each in calls if each.in_doubt and each.entry.write_id == event.id), None)
    if call is None:
        raise UsageError(f"no write `{event.id}` has an unknown outcome")
    if event.outcome == "retry":
        _send_again(batch, call)
        return
    if event.outcome == "failed":
        call.entry.fail("tool-error", "the write did not happen")
    elif event.value is None:
        if batch.records.stage.reads("calls", call.entry.tool, "*", "result"):
            raise UsageError(
                f"the rules read the result of `{call.entry.tool}`, so give it: `--resolve "
                f"{event.id}=done:RESULT.json`, or `('done', result)` in Python"
            )
        call.entry.succeed(None, tool_error(RESULT_LOST, "the write was done, but its result was lost"))
    else:
        try:
            batch.records.judge.settle(call.entry, event.value)
        except Refused as refused:
            raise UsageError(refused.full) from None
    batch.finish(call)


def _send_again(batch: Batch, write: PendingCall) -> None:
    write.in_doubt, write.doubt_report = False, None
    if is_guards_own(write.id):  # No call waits for it. The model is told that it is not written, and makes it anew.
        batch.take_back(write)
        batch.records.meter.spend_calls(-1)
        batch.records.counter.uncount(write.entry)
        batch.records.counter.settle(write.entry, "unused")
        batch.records.approvals.keep(write.entry)
        batch.records.ledger.list_earlier_writes()  # The write is no longer one of an earlier attempt.
    elif not write.entry.use.tool.is_hosted:
        _queue_again(batch, write)
    batch.advance()
