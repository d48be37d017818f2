"""A compiled contract, as applications hold it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import ContractError, InputError, UsageError
from .events import RunStarted
from .loop.loop import Loop, Setup
from .plan.checked import CheckedPlan, CheckedStage
from .plan.model import DEFAULT_PROVIDER, Runtime
from .providers import prices as price_tables
from .providers import provider_named, provider_of, stages_by_provider
from .util import jsondata, limits
from .util.diagnostics import Diagnostic, suggest
from .util.files import read_json, read_text
from .util.jsondata import Json
from .util.keywords import checking_keywords

if TYPE_CHECKING:
    from .journal.base import Journal
    from .providers.prices import PriceSource


class Contract:
    """One object serves any number of runs, on any threads."""

    def __init__(self, checked: CheckedPlan, warnings: Sequence[Diagnostic] = (), path: Path | None = None) -> None:
        self.checked, self.path = checked, path and path.absolute()
        self.warnings = tuple(warnings)
        self._retargeted: dict[tuple[str | None, Runtime | None], Contract] = {}

    @property
    def name(self) -> str:
        return self.checked.plan.name

    @property
    def stages(self) -> list[str]:
        return list(self.checked.stages)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the compiled contract."""
        return hashlib.sha256(jsondata.encode(self.checked.plan)).hexdigest()

    @checking_keywords
    def using(self, provider: str | None = None, runtime: Runtime | None = None) -> Contract:
        """The same contract with every stage on another provider or runtime."""
        if provider is None and runtime is None:
            return self
        if (provider, runtime) not in self._retargeted:
            from .compiler.retarget import retargeted

            checked = retargeted(self.checked, provider, runtime)
            self._retargeted[provider, runtime] = Contract(checked, self.warnings, self.path)
        return self._retargeted[provider, runtime]

    def prompt(self, stage: str | None = None) -> str:
        """A stage's instructions. The default is the first stage."""
        return self._stage(stage).spec.prompt

    def tools(self, stage: str | None = None) -> list[Json]:
        """The `tools` list of a stage's requests."""
        chosen = self._stage(stage) if self.stages or stage else None
        provider = provider_of(chosen) if chosen else provider_named(DEFAULT_PROVIDER)
        return [jsondata.plain(each) for each in provider.tool_definitions(self.checked, chosen)]

    @checking_keywords
    def guard(
        self,
        input: Any = None,
        *,
        context: Any = None,
        model: str | None = None,
        provider: str | None = None,
        runtime: Runtime | None = None,
        prices: PriceSource = None,
        client: Any = None,
        journal: Journal | None = None,
    ) -> Loop:
        """A guard for one run, driven by a loop of your own.

        `client` is needed only if the provider runs a write, and `journal` only if a `once_per` holds across runs.
        """
        from .runner.manual import ManualLoop

        contract = self.using(provider, runtime)
        loop = ManualLoop(
            contract.checked, contract.setup(model, prices, runs_pins=False, client=client), client, journal
        )
        loop.send(start_event(input, context))
        return loop

    def setup(self, model: str | None, prices: PriceSource, *, runs_pins: bool = True, client: Any = None) -> Setup:
        asked = [(model or each.spec.model, provider_of(each).address(client)) for each in self.checked.stages.values()]
        table = price_tables.needed(price_tables.load(prices), asked)
        requests = {}
        for name, stage in self.checked.plan.stages.items():
            chosen = model or stage.model
            if not chosen and not (runs_pins and stage.program is not None and not self._needs_answer(name)):
                raise UsageError(
                    f"the stage `{name}` has no model; set `model` in the contract, or pass `model=` (`--model`)"
                )
            if chosen and stage.budget.cost and not price_tables.find(table, chosen):
                raise UsageError(
                    f"the stage `{name}` has a `budget.cost`, but no price is known for `{chosen}`; "
                    "pass `prices` (`--prices FILE`), or budget `tokens` instead"
                )
            requests[name] = {"model": chosen, **self._requests[name]}
        elsewhere = tuple(each.name for each in stages_by_provider(self.checked) if each.uses_other_server(client))
        return Setup(requests, table, runs_pins, elsewhere)

    def _needs_answer(self, name: str) -> bool:
        """Whether the model must write the stage's answer even if its program is pinned."""
        stage = self.checked.stages[name]
        return stage.spec.answer is not None and stage.template is None

    @cached_property
    def _requests(self) -> dict[str, Json]:
        return {name: provider_of(stage).fixed_fields(stage) for name, stage in self.checked.stages.items()}

    def _stage(self, stage: str | None) -> CheckedStage:
        name = stage or next(iter(self.stages), "")
        if name not in self.checked.stages:
            raise UsageError(f"no stage is named `{name}`; {suggest(name, self.stages, 'stages') or 'there are none'}")
        return self.checked.stages[name]


@checking_keywords
def load(path: str | os.PathLike[str]) -> Contract:
    """Compile a YAML contract, or load a compiled `guard.json`."""
    file = Path(path)
    if is_compiled(file):
        from .compiler import stored

        return Contract(stored.load(read_json(file), str(file)), (), file)
    from .compiler.pipeline import compile_file

    compiled = compile_file(file, read_text(file, limits.CONTRACT_BYTES))
    if compiled.contract is None:
        raise ContractError(compiled.diagnostics)
    return Contract(compiled.contract, compiled.diagnostics, file)


def is_compiled(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def require_contract(given: object) -> Contract:
    if not isinstance(given, Contract):
        raise UsageError("the first argument must be a contract; load it with `ptc.load(path)`")
    return given


def start_event(input: Any, context: Any, run_id: str | None = None, source: Path | None = None) -> RunStarted:
    values = []
    for name, value in (("input", input), ("context", context)):
        try:
            values.append(jsondata.plain({} if value is None else value))
        except ValueError as error:
            raise InputError(f"the {name} is not JSON: {error}") from None
    file = str(source).encode(errors="replace").decode() if source else None
    return RunStarted(run_id or new_run_id(), values[0], values[1], file)


def new_run_id() -> str:
    return f"run_{os.urandom(8).hex()}"
