"""`run`, `arun`, `stream` and `resume`. All of them consume the one driver."""

from __future__ import annotations

import getpass
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from typing import Any, Self, TypedDict, Unpack

from .. import events
from ..contract import Contract, start_event
from ..errors import UsageError
from ..journal.base import FINAL, Journal
from ..journal.locate import JournalSource
from ..journal.memory import MemoryJournal
from ..loop.loop import Resolution, Step, resolved
from ..loop.timeline import Timeline, Update
from ..plan.model import Runtime
from ..providers import stages_by_provider
from ..providers.prices import PriceSource
from ..result import Approval, Result
from .blocking import block_on
from .drive import Approve, Host, TransportName, drive
from .holding import holding
from .keys import require_no_shared_keys
from .keywords import check_keywords
from .pool import Authorize
from .recorder import Recorder, last_result


class HostOptions(TypedDict, total=False):
    handlers: Any
    client: Any
    transport: TransportName
    journal: JournalSource | None
    approve: Approve | None
    authorize: Authorize | None
    on_update: Callable[[Update], None] | None


class RunOptions(HostOptions, total=False):
    context: Any
    model: str | None
    provider: str | None
    runtime: Runtime | None
    prices: PriceSource
    run_id: str | None


class ResumeOptions(HostOptions, total=False):
    approved: Iterable[Approval | str]
    denied: Iterable[Approval | str]
    resolved: Mapping[str, Resolution]
    by: str | None
    reason: str | None


class Stream:
    """The updates of a run, for `for` or `async for`. Leaving the loop early stops the run, and it can be resumed."""

    def __init__(
        self, run_id: str, options: HostOptions, begin: Callable[[Journal], Recorder | Result], *, is_new: bool
    ) -> None:
        self.run_id, self._options, self._begin, self._is_new = run_id, options, begin, is_new
        self._result: Result | None = None
        self._timeline = Timeline()
        self._used = False
        self._held: AsyncGenerator[Update, None] | None = None

    @property
    def result(self) -> Result:
        if self._result is None:
            raise UsageError("the run has no result yet; iterate to the end of the stream first")
        return self._result

    async def _steps(self, followed: bool) -> AsyncGenerator[list[Step], None]:
        if self._used:
            raise UsageError("a stream runs once")
        self._used, options = True, self._options
        lent: dict[str, Any] = {key: value for key, value in options.items() if key in Host.__struct_fields__}
        source = options.get("journal") or MemoryJournal()
        async with holding(source, self.run_id, self._begin, create=self._is_new) as recorder:
            if isinstance(recorder, Result):
                self._result = recorder
                return
            for _ in self._timeline.updates(recorder.history if followed else ()):
                pass
            async with aclosing(drive(recorder, Host(**lent))) as steps:
                async for committed in steps:
                    yield committed
            self._result = recorder.loop.result
            if not recorder.loop.finished:
                vars(self._result)["journal"] = source

    async def _batches(self, *, wanted: bool = True) -> AsyncGenerator[list[Update], None]:
        listener = self._options.get("on_update")
        async with aclosing(self._steps(wanted or bool(listener))) as steps:
            async for committed in steps:
                updates = list(self._timeline.updates(committed)) if wanted or listener else []
                if listener:
                    for update in updates:
                        listener(update)
                yield updates

    async def _each(self) -> AsyncGenerator[Update, None]:
        async with aclosing(self._batches()) as batches:
            async for batch in batches:
                for update in batch:
                    yield update

    def __aiter__(self) -> AsyncIterator[Update]:
        return self._held or self._each()

    async def __aenter__(self) -> Self:
        """Leaving the block stops the run and waits until it can be resumed, which a bare `break` cannot."""
        self._held = self._each()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._held:
            await self._held.aclose()

    def __iter__(self) -> Iterator[Update]:
        batches = self._batches()
        try:
            while (batch := block_on(lambda: anext(batches, None))) is not None:
                yield from batch
        finally:
            if not batches.ag_running:  # type: ignore[attr-defined]
                block_on(batches.aclose)

    async def finish(self) -> Result:
        async for _ in self._batches(wanted=False):
            pass
        return self.result


def _start(contract: Contract, input: Any, options: RunOptions) -> Stream:
    check_keywords(options, RunOptions.__optional_keys__)
    if not isinstance(contract, Contract):
        raise UsageError("the first argument must be a contract; load it with `ptc.load(path)`")
    contract = contract.using(options.get("provider"), options.get("runtime"))
    if options.get("journal") is None:
        require_no_shared_keys(contract.checked, "pass `journal=`, such as a file's path, or `ptc.MemoryJournal()`")
    setup = contract.setup(options.get("model"), options.get("prices"), client=options.get("client"))
    if not contract.checked.has_pins:
        for provider in stages_by_provider(contract.checked):
            provider.preload()
    start = start_event(input, options.get("context"), options.get("run_id"), contract.path)
    return Stream(start.run_id, options, lambda journal: Recorder.begin(journal, contract, setup, start), is_new=True)


def stream(contract: Contract, input: Any = None, **options: Unpack[RunOptions]) -> Stream:
    """Run a contract and follow its progress. Responses are streamed unless `transport` says otherwise."""
    return _start(contract, input, {"transport": "stream", **options})


async def arun(contract: Contract, input: Any = None, **options: Unpack[RunOptions]) -> Result:
    return await _start(contract, input, options).finish()


def run(contract: Contract, input: Any = None, **options: Unpack[RunOptions]) -> Result:
    """Run a contract to its end, or until it needs an approval that nobody gives."""
    return block_on(_start(contract, input, options).finish)


async def aresume(run: Result | str, **options: Unpack[ResumeOptions]) -> Result:
    check_keywords(options, ResumeOptions.__optional_keys__)
    run_id = run if isinstance(run, str) else run.run_id
    options["journal"] = options.get("journal") or (None if isinstance(run, str) else vars(run).get("journal"))
    if options["journal"] is None:
        answered = any(options.get(key) for key in ("approved", "denied", "resolved"))
        if isinstance(run, Result) and not run.approvals and not answered:
            return run
        raise UsageError(
            "resuming needs the `journal` that the run used; a `contract.guard()` has none, and goes on through its "
            "own `approve`, `deny`, `resolve` and `resume`"
        )

    def restore(journal: Journal) -> Recorder | Result:
        info, header, history = journal.read(run_id)
        answers = _new_answers(history, options)
        if info.state in FINAL:
            if answers:
                raise UsageError(
                    f"the run `{run_id}` has ended as {info.state}, so `{answers[0].id}` cannot be answered"
                )
            return last_result(history)
        recorder = Recorder.restore(journal, run_id, header, history)
        for event in (events.Resumed(), *answers):
            if not recorder.loop.finished:
                recorder.loop.send(event)
        return recorder

    return await Stream(run_id, options, restore, is_new=False).finish()


def resume(run: Result | str, **options: Unpack[ResumeOptions]) -> Result:
    """Go on with a run after an approval, an API error or a crash. A finished run gives its result again."""
    return block_on(lambda: aresume(run, **options))


def current_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name.
        return "an unnamed user"


def _new_answers(history: list[Step], options: ResumeOptions) -> list[events.WriteResolved | events.ApprovalAnswered]:
    """An answer that is already on record is left out, so that a command can safely be given twice."""
    by = options.get("by") or current_user()
    settled = {
        step.event.id: step.event.granted if isinstance(step.event, events.ApprovalAnswered) else step.event.outcome
        for step in history
        if isinstance(step.event, events.ApprovalAnswered | events.WriteResolved)
    }
    answers: list[events.WriteResolved | events.ApprovalAnswered] = []
    for write, resolution in options.get("resolved", {}).items():
        answer = resolved(write, resolution, by)
        if answer.outcome == "retry" or settled.get(write) != answer.outcome:
            answers.append(answer)
    for granted, given in ((False, options.get("denied", ())), (True, options.get("approved", ()))):
        for each in [given] if isinstance(given, str | Approval) else given:
            id = each if isinstance(each, str) else each.id
            if id not in settled:
                answers.append(events.ApprovalAnswered(id, granted, by, None if granted else options.get("reason")))
            elif settled[id] != granted:
                raise UsageError(f"`{id}` cannot be both approved and denied")
            settled[id] = granted
    return answers
