"""Answering calls and approvals from a scenario's tables."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterable
from typing import Any

from ...errors import ToolError, TransientError
from ...result import Approval, Decided
from ...runner.handlers import bind
from ...runner.servers import ToolServer
from ...util import jsondata
from ...util.jsondata import Json, canonical, show
from ..patterns import Patterns
from ..simulator.endpoint import Simulator
from ..simulator.script import Call, Script
from . import names
from .scenario import Fixture, Scenario

_FAULTS = {"transient": TransientError, "timeout": TimeoutError, "crash": RuntimeError}


class ToolFixtures:
    """One tool's fixtures. A call takes the first match that is not used up."""

    def __init__(self, fixtures: Iterable[Fixture]) -> None:
        self._rows = list(fixtures)
        self._used = [0] * len(self._rows)
        self._patterns = Patterns((row.args for row in self._rows), canonical)
        self._lock = threading.Lock()

    def take(self, args: Json) -> Fixture | None:
        with self._lock:
            if (number := self._patterns.first(args)) is None:
                return None
            self._used[number] += 1
            if self._used[number] == self._rows[number].times:
                self._patterns.drop_first(args)
            return self._rows[number]


def matches(row: Json, found: Json) -> bool:
    """Whether a write or an approval has what a scenario's row says of it."""
    same_args = bool(Patterns([row.get("args") or {}], canonical).matching(found["args"]))
    return same_args and all(row[key] == found[key] for key in ("tool", "outcome") if key in row)


def _outcome(fixture: Fixture) -> Any:
    if fixture.error is not None:
        raise ToolError(fixture.error, code=fixture.code)
    if fixture.fault:
        raise _FAULTS[fixture.fault]("a fault that the scenario asks for")
    return jsondata.plain(fixture.result)


class ScenarioFakes:
    """All that stands in for the outside world in one run of a scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._plan = scenario, scenario.contract.checked.plan
        self.unanswered: list[str] = []
        """The calls that neither a fixture nor a handler took."""

    def simulator(self, script: Script | None = None) -> Simulator:
        scenario, plan = self._scenario, self._plan
        rows: dict[str, list[Fixture]] = {}
        for name, fixtures in scenario.fixtures.items():
            if plan.tools[name.partition(".")[0]].is_hosted:
                rows.setdefault(names.wire_name(plan, name), []).extend(fixtures)
        hosted = {name: _in_front(ToolFixtures(fixtures), self._nobody(name)) for name, fixtures in rows.items()}
        turns = (turn for turns in scenario.script.values() for turn in turns if isinstance(turn, list))
        called = [call.tool for turn in turns for call in turn if isinstance(call, Call)]
        script = script or {name: scenario.script.get(name, []) for name in plan.stages}
        return Simulator(script, hosted=hosted, aliases=names.aliases(plan, [*scenario.fixtures, *called]))

    def handlers(self) -> list[Any]:
        scenario = self._scenario
        servers = [each for each in scenario.handlers if isinstance(each, ToolServer)]
        python = [each for each in scenario.handlers if not isinstance(each, ToolServer)]
        nobody = {name: self._nobody(name) for name in self._plan.tools}
        functions = {}
        for name, handler in bind(scenario.contract.checked, [*python, nobody]).items():
            if name in scenario.fixtures:
                functions[name] = _in_front(ToolFixtures(scenario.fixtures[name]), handler.function)
            elif not servers or handler.function is not nobody[name]:
                functions[name] = handler.function
        return [functions, *servers]

    def approve(self, approval: Approval) -> Decided | None:
        answer = self._scenario.approvals
        if not isinstance(answer, str):
            asked = {"tool": approval.tool, "args": approval.args}
            answer = next((row["answer"] for row in answer if matches(row, asked)), "wait")
        return None if answer == "wait" else Decided(answer == "approve", "the scenario")

    def _nobody(self, name: str) -> Callable[..., Any]:
        def handler(**args: Any) -> None:
            self.unanswered.append(f"`{name}` with {show(args)}")
            raise ToolError("no fixture or handler answers this call", code="no-fixture")

        return handler


def _in_front(table: ToolFixtures, function: Callable[..., Any]) -> Callable[..., Any]:
    """A handler that tries the fixtures first. It keeps the signature, so it is given what `function` asks for."""

    def handler(**args: Any) -> Any:
        return _outcome(fixture) if (fixture := table.take(args)) else function(**args)

    async def async_handler(**args: Any) -> Any:
        return _outcome(fixture) if (fixture := table.take(args)) else await function(**args)

    return functools.wraps(function)(async_handler if inspect.iscoroutinefunction(function) else handler)
