"""Answering calls and approvals from a scenario's tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...errors import ToolError
from ...harness.fixtures import Fixture, FixtureTable
from ...harness.patterns import Patterns
from ...loop.loop import Call as ReleasedCall
from ...plan.checked import CheckedPlan
from ...result import Approval, Decided
from ...runner.handlers import Handler, bind
from ...runner.servers import ToolServer
from ...schema.types import ANY
from ...util.jsondata import Json, show
from ..simulator.conversation import Conversation
from ..simulator.endpoint import Simulator
from ..simulator.refusals import script_error
from ..simulator.script import Call, Move, Script, next_move
from . import names
from .scenario import Scenario

APPROVER = "the scenario"


def matches(contract: CheckedPlan, row: Json, found: Json) -> bool:
    """Whether a write or an approval has what a scenario's row says of it."""
    if any(row[key] != found[key] for key in ("tool", "outcome") if key in row):
        return False
    return bool(Patterns([row.get("args") or {}], contract.tools[row["tool"]].args.type).matching(found["args"]))


class ScenarioFakes:
    """All that stands in for the outside world in one run of a scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._plan = scenario, scenario.contract.checked.plan
        self.unanswered: list[str] = []
        """The calls that neither a fixture nor a handler took."""

    def simulator(self, script: Script | None = None) -> Simulator:
        scenario, plan = self._scenario, self._plan
        by_wire_name: dict[str, list[Fixture]] = {}
        for name, fixtures in scenario.fixtures.items():
            if plan.tools[name.partition(".")[0]].is_hosted:
                by_wire_name.setdefault(names.wire_name(plan, name), []).extend(fixtures)
        hosted = {name: self._hosted(name, FixtureTable(each, ANY)) for name, each in by_wire_name.items()}
        moves = (move for moves in scenario.script.values() for move in moves if isinstance(move, list))
        called = [call.tool for move in moves for call in move if isinstance(call, Call)]
        if script is None:
            script = self._in_chat if plan.chat else {name: scenario.script.get(name, []) for name in plan.stages}
        return Simulator(script, hosted=hosted, aliases=names.aliases(plan, [*scenario.fixtures, *called]))

    def _in_chat(self, conversation: Conversation) -> Move:
        scenario, number = self._scenario, len(conversation.chat)
        if not conversation.chat:  # Someone's own loop, whose one conversation spans the chat.
            in_a_row = [move for entry in scenario.chat for moves in entry.script.values() for move in moves]
            return next_move(in_a_row, conversation)
        script = scenario.script if scenario.turn else scenario.script_for(number - 1)
        if not script:
            raise script_error(f"it has no moves for message {number} of the chat")
        return next_move(script.get(conversation.stage or "", []), conversation)

    def handlers(self) -> list[Any]:
        scenario = self._scenario
        servers = [each for each in scenario.handlers if isinstance(each, ToolServer)]
        python = [each for each in scenario.handlers if not isinstance(each, ToolServer)]
        nobody = {name: self._nobody(name) for name in self._plan.tools}
        functions = {}
        for name, handler in bind(scenario.contract.checked, [*python, nobody]).items():
            is_real = handler.function is not nobody[name]
            if name in scenario.fixtures:
                table = FixtureTable(scenario.fixtures[name], scenario.contract.checked.tools[name].args.type)
                functions[name] = _fixtures_first(table, handler, is_real=is_real)
            elif is_real or not servers:
                functions[name] = handler
        return [functions, *servers]

    def approve(self, approval: Approval) -> Decided | None:
        return self.decide(self._scenario.approvals, approval)

    def decide(self, answers: str | list[Json], approval: Approval) -> Decided | None:
        """None if the approval is to wait."""
        row: Json = {"answer": answers}
        if not isinstance(answers, str):
            asked, checked = {"tool": approval.tool, "args": approval.args}, self._scenario.contract.checked
            row = next((each for each in answers if matches(checked, each, asked)), {"answer": "wait"})
        return None if row["answer"] == "wait" else Decided(row["answer"] == "approve", APPROVER, row.get("reason"))

    def _hosted(self, name: str, table: FixtureTable) -> Callable[..., Any]:
        return lambda **args: fixture.answer() if (fixture := table.take(args)) else self._nobody(name)(**args)

    def _nobody(self, name: str) -> Callable[..., Any]:
        def handler(**args: Any) -> None:
            self.unanswered.append(f"`{name}` with {show(args)}")
            raise ToolError("no fixture or handler answers this call", code="no-fixture")

        return handler


def _fixtures_first(table: FixtureTable, handler: Handler, *, is_real: bool) -> Handler:
    """A tool that only fixtures answer is not held to its `rate`."""

    def run(call: ReleasedCall) -> Any:
        return fixture.answer() if (fixture := table.take(call.args)) else handler.run(call)

    async def run_async(call: ReleasedCall) -> Any:
        return fixture.answer() if (fixture := table.take(call.args)) else await handler.run(call)

    return Handler(run_async if handler.is_async else run, handler.is_async, handler.pace if is_real else None)
