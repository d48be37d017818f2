"""Running every case on every arm."""

from __future__ import annotations

import asyncio
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct, field

from .. import __version__, events
from ..contract import Contract, new_run_id
from ..errors import UsageError
from ..harness.steps import made_calls
from ..journal.history import happened, latest_result
from ..journal.memory import MemoryJournal
from ..loop.timeline import Update
from ..providers import prices as price_tables
from ..providers import provider_named
from ..providers.base import TransportName
from ..providers.prices import PriceSource
from ..runner import handlers as handling
from ..runner.api import arun
from ..runner.blocking import block_on
from ..runner.functions import loading
from ..util import jsondata
from ..util.threads import Threads
from . import budget, log, report
from .arms import Arm, find
from .cases import Case
from .fakes import CaseFakes
from .report import Record, Report
from .scoring import Scorer
from .verdict import Criteria

Progress = Callable[[int, int, float], None]
"""Takes the runs that are over, all runs, and the dollars spent."""
_MOST_API_ERRORS = 3


class Evaluation(Struct, frozen=True, kw_only=True):
    contract: Contract
    cases: Sequence[Case]
    arms: Sequence[Arm]
    handlers: Any = None
    client: Any = None
    """An SDK's client, or a list of them. Each arm takes those of its providers."""
    transport: TransportName = "http"
    baseline: str | None = None
    """The first arm, unless this names another."""
    require: str | None = None
    criteria: Criteria = Criteria()
    repeats: int = 1
    concurrency: int = 4
    max_cost: float | None = 10.0
    prices: PriceSource = None
    fees: Mapping[str, float] = field(default_factory=dict)
    real_writes: bool = False
    approve: bool = False
    folder: Path | None = None
    resume: bool = False
    on_progress: Progress | None = None

    def run(self) -> Report:
        return block_on(self.arun)

    async def arun(self) -> Report:
        return await _Session(self).run()


class _PlannedRun(Struct, frozen=True):
    arm: Arm
    case: Case
    repeat: int
    key: str


class _CapReached(Exception):
    pass


class _Session:
    def __init__(self, given: Evaluation) -> None:
        self._given, contract = given, given.contract.checked
        if len(given.arms) < 2:
            raise UsageError("there is nothing to compare; name two with --routes, --models or --providers")
        if given.repeats < 1 or given.concurrency < 1 or not (given.max_cost is None or given.max_cost > 0):
            raise UsageError("--repeats, --concurrency and --max-cost must be more than zero")
        if len({case.id for case in given.cases}) < max(len(given.cases), 1):
            raise UsageError("there must be cases, each with an id of its own")
        baseline = find(given.arms, given.baseline) if given.baseline else given.arms[0]
        self._arms = [baseline, *(arm for arm in given.arms if arm is not baseline)]
        self._required = find(given.arms, given.require).label if given.require else None
        if self._required == baseline.label:
            raise UsageError(f"`{baseline.label}` is the baseline, so it cannot be required to beat it")
        self._clients = list(given.client) if isinstance(given.client, list | tuple) else [given.client]
        providers = {provider for arm in self._arms for provider in arm.providers}
        for client in self._clients:
            if client is not None and not any(provider.takes_client(client) for provider in providers):
                raise UsageError(f"`client` must be an SDK client for an arm's provider, not {type(client).__name__}")
        self._addresses = {
            provider.name: provider.address(next(filter(provider.takes_client, self._clients), None))
            for provider in providers
        }
        for arm in self._arms:
            arm.contract.setup(arm.model, given.prices)
        self._own_prices = price_tables.load(given.prices)
        self._prices = budget.prices_of(self._arms, self._own_prices, self._addresses)
        budget.check(contract, self._prices, given.fees, given.max_cost)
        self._fakes = CaseFakes(contract, real_writes=given.real_writes)
        self._approvers = {case.id: self._fakes.approver(case, approve=given.approve) for case in given.cases}
        sources = given.handlers if isinstance(given.handlers, list | tuple) else [given.handlers or {}]
        self._handlers = [loading.load(each) if isinstance(each, str | os.PathLike) else each for each in sources]
        self._scorer = Scorer(contract, given.fees)
        self._jobs = list(self._schedule())
        self._api_errors: dict[str, str] = {}
        self._errors_in_a_row: Counter[str] = Counter()
        self._over = 0

    def _schedule(self) -> Iterator[_PlannedRun]:
        """A case's runs are close in time, and the arms take turns to go first, so that drift favours none."""
        arms, digests = self._arms, [case.digest for case in self._given.cases]
        for index, case in enumerate(self._given.cases):
            for repeat in range(1, self._given.repeats + 1):
                first = (index + repeat - 1) % len(arms)
                for arm in (*arms[first:], *arms[:first]):
                    yield _PlannedRun(
                        arm, case, repeat, _digest([arm.label, arm.contract.digest, digests[index], repeat])
                    )

    async def run(self) -> Report:
        given = self._given
        for fixtures in {frozenset(each): each for each in map(self._fakes.handlers, given.cases)}.values():
            async with handling.bound(given.contract.checked, [fixtures, *self._handlers]):
                pass  # Handlers that do not fit are reported before anything is spent.
        # A missing API key is reported now too, even one that only a pin's fallback needs.
        with closing(Threads()) as threads:
            for arm in self._arms:
                for provider in arm.providers:
                    client = next(filter(provider.takes_client, self._clients), None)
                    await provider.transport(given.transport, client, threads).close()
        with log.opened(given.folder, self._conditions(), _now(), resume=given.resume) as self._log:
            self._cap = budget.Cap(self._log, given.max_cost)
            left = [job for job in self._jobs if job.key not in self._log.runs]
            self._advance(len(self._jobs) - len(left))
            waiting = iter(left)
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(min(given.concurrency, len(left))):
                        group.create_task(self._work(waiting))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        if self._api_errors and not any(run.usage.requests for run in self._log.runs.values()):
            raise UsageError(f"no run got an answer from the API: {next(iter(self._api_errors.values()))}")
        return self._report()

    def _conditions(self) -> jsondata.Json:
        given = self._given
        files = [Path(name) for each in self._handlers if isinstance(name := getattr(each, "__file__", None), str)]
        return {
            "contract": given.contract.digest,
            "handlers": _digest([file.read_bytes() for file in files if file.is_file()]),
            **{f"endpoint of {name}": host for name, host in self._hosts().items()},
            "transport": given.transport,
            "prices": _digest(self._own_prices),
            "fees": dict(given.fees),
            "real-writes": given.real_writes,
        }

    def _hosts(self) -> dict[str, str]:
        """Where each provider's requests go."""
        return {
            name: urlsplit(address or "").hostname or provider_named(name).vendor_host or name
            for name, address in sorted(self._addresses.items())
        }

    def _advance(self, count: int) -> None:
        self._over += count
        if self._given.on_progress:
            self._given.on_progress(self._over, len(self._jobs), self._log.spent)

    async def _work(self, waiting: Iterator[_PlannedRun]) -> None:
        for job in waiting:
            if self._cap.reached:
                return
            if self._errors_in_a_row[job.arm.label] < _MOST_API_ERRORS:
                await self._one(job)
            self._advance(1)

    def _follow(self, update: Update) -> None:
        if update.kind == "response":
            used = update.data["usage"]
            self._cap.spend(used["cost"], simulated=used["simulated"])
            if self._cap.reached:
                raise _CapReached

    async def _one(self, job: _PlannedRun) -> None:
        given, arm, case = self._given, job.arm, job.case
        journal, run_id = MemoryJournal(), new_run_id()
        with suppress(_CapReached):
            await arun(
                arm.contract,
                case.input,
                context=case.context,
                model=arm.model,
                prices=given.prices,
                run_id=run_id,
                handlers=[self._fakes.handlers(case), *self._handlers],
                client=[each for each in self._clients if any(p.takes_client(each) for p in arm.providers)],
                transport=given.transport,
                journal=journal,
                approve=self._approvers[case.id],
                on_update=self._follow,
            )
        steps = journal.read(run_id)[2]
        if given.fees:
            self._cap.spend(self._scorer.fees(made_calls(steps, given.contract.checked)))
        if (result := latest_result(steps)) is None:
            return
        # An outage says nothing about a route, so that run is made again on resuming. Overflowing the context does.
        errors = [each.message for each in result.violations if each.code == "api-error"]
        if errors and all(each.kind != "incurable" for each in happened(steps, events.RequestFailed)):
            self._api_errors[arm.label] = errors[-1]
            self._errors_in_a_row[arm.label] += 1
        else:
            self._errors_in_a_row[arm.label] = 0
            self._log.add(self._scorer.score(arm, case, job.repeat, job.key, result, steps))

    def _report(self) -> Report:
        given, made = self._given, self._log.runs
        runs = [made[job.key] for job in self._jobs if job.key in made]
        record = Record(
            contract=given.contract.name,
            contract_sha256=given.contract.digest,
            cases=len(given.cases),
            cases_sha256=_digest([case.digest for case in given.cases]),
            repeats=given.repeats,
            started=self._log.started,
            finished=_now(),
            version=__version__,
            endpoint=", ".join(dict.fromkeys(self._hosts().values())),
            real_writes=given.real_writes,
            prices={model: price for model, price in sorted(self._prices.items()) if price},
            fees=dict(given.fees),
            spent=round(self._log.spent, 8),
            max_cost=given.max_cost,
        )
        expecting = {str(case.id) for case in given.cases if not case.expect.is_empty}
        arms = list(report.compared(self._arms, runs, record, given.criteria, expecting))
        passed, conclusion = report.concluded(arms, given.criteria, self._required)
        return Report(
            simulated=self._log.simulated,
            passed=passed,
            conclusion=conclusion,
            notes=list(self._notes(missing=len(self._jobs) - len(runs))),
            record=record,
            criteria=given.criteria,
            arms=arms,
            runs=runs,
        )

    def _notes(self, *, missing: int) -> Iterator[str]:
        for name, host in self._hosts().items():
            if host != (vendor := provider_named(name).vendor_host or host) and not self._log.simulated:
                yield f"The responses of `{name}` came from {host}, not from {vendor}."
        if missing:
            yield f"{missing:,} of {len(self._jobs):,} runs are missing. {self._cap.reached or ''}".strip()
        for label, error in self._api_errors.items():
            yield f"The API failed for {label}: {error}"
        if unlabelled := sum(case.expect.is_empty for case in self._given.cases):
            yield f"{unlabelled:,} of the cases expect nothing, so they can count against an arm but never for it."


def _digest(value: object) -> str:
    return hashlib.sha256(jsondata.canonical(value)).hexdigest()


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
