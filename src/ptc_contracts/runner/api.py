"""`run`, `arun`, `stream` and `resume`. All of them consume the one driver."""

from __future__ import annotations

import getpass
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import Any, Unpack

from .. import events
from ..contract import Contract, require_contract, start_event
from ..errors import UsageError
from ..journal.base import FINAL, Journal
from ..journal.locate import JournalSource
from ..loop.loop import Resolution, Setup, resolved
from ..loop.steps import Step, unsettled
from ..plan.model import Runtime
from ..providers import stages_by_provider
from ..providers.prices import PriceSource
from ..result import Approval, Result
from ..util.diagnostics import listing
from ..util.keywords import check_keywords
from .blocking import block_on
from .chatlog import ChatLog, records_for_resume, taking_turn
from .holding import holding, in_journal_thread
from .keys import require_no_shared_keys, settle
from .recorder import Recorder, last_result
from .stream import HostOptions, Stream


class ModelOptions(HostOptions, total=False):
    context: Any
    model: str | None
    provider: str | None
    runtime: Runtime | None
    prices: PriceSource


class RunOptions(ModelOptions, total=False):
    run_id: str | None


class ResumeOptions(HostOptions, total=False):
    approved: Iterable[Approval | str]
    denied: Iterable[Approval | str]
    resolved: Mapping[str, Resolution]
    by: str | None
    reason: str | None


def prepared(contract: Contract, options: ModelOptions) -> tuple[Contract, Setup]:
    """The contract on the provider and runtime that the options name, with what its runs are given."""
    contract = require_contract(contract).using(options.get("provider"), options.get("runtime"))
    if options.get("journal") is None:
        require_no_shared_keys(contract.checked, "pass `journal=`, such as a file's path, or `ptc.MemoryJournal()`")
    setup = contract.setup(options.get("model"), options.get("prices"), client=options.get("client"))
    if not contract.checked.has_pins:
        for provider in stages_by_provider(contract.checked):
            provider.preload()
    return contract, setup


def _start(contract: Contract, input: Any, options: RunOptions) -> Stream:
    check_keywords(options, RunOptions.__optional_keys__)
    contract, setup = prepared(contract, options)
    start = start_event(input, options.get("context"), options.get("run_id"), contract.path)

    def begin(journal: Journal) -> Recorder:
        return Recorder.begin(journal, contract, setup, start)

    return Stream(start.run_id, options, lambda source: holding(source, start.run_id, begin, create=True))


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

    return await Stream(run_id, options, lambda source: _held_for_resume(source, run_id, options)).finish()


@asynccontextmanager
async def _held_for_resume(
    source: JournalSource, run_id: str, options: ResumeOptions
) -> AsyncIterator[Recorder | Result]:
    async with holding(source, run_id, lambda journal: (journal, journal.read(run_id)), create=False) as held:
        journal, (info, header, history) = held
        start, answers = history[0].event, _new_answers(history, options)
        if not isinstance(start, events.RunStarted):
            turns = await in_journal_thread(journal, lambda: ChatLog(journal, run_id).waiting())
            waiting = listing([turn.run_id for turn in turns]) or "none"
            raise UsageError(f"`{run_id}` is a chat; resume one of its turns, by its run's id. Waiting now: {waiting}")
        if info.state in FINAL:
            if answers:
                raise UsageError(
                    f"the run `{run_id}` has ended as {info.state}, so `{answers[0].id}` cannot be answered"
                )
            await in_journal_thread(journal, lambda: settle(unsettled(history), journal))
            yield last_result(history)
            return

        def restore(log: ChatLog | None) -> Recorder:
            records = records_for_resume(log, run_id) if log else ()
            recorder = Recorder.restore(journal, run_id, header, history, records)
            for event in (events.Resumed(len(records) if log else None), *answers):
                if not recorder.loop.finished:
                    recorder.loop.send(event)
            if log:
                log.mark_running(run_id)
            return recorder

        async with taking_turn(journal, start.chat.chat_id) if start.chat else nullcontext() as log:
            yield await in_journal_thread(journal, lambda: restore(log))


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
