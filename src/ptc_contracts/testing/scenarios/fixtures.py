"""Answering calls and approvals from a scenario's tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...errors import ToolError
from ...harness.patterns import Patterns
from ...harness.stubs import Stub, StubTable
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
from ..simulator.script import Call, Script, Turn, next_turn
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
        stubs: dict[str, list[Stub]] = {}
        for name, fixtures in scenario.fixtures.items():
            if plan.tools[name.partition(".")[0]].is_hosted:
                stubs.setdefault(names.wire_name(plan, name), []).extend(fixtures)
        hosted = {name: self._hosted(name, StubTable(each, ANY)) for name, each in stubs.items()}
        turns = (turn for turns in scenario.script.values() for turn in turns if isinstance(turn, list))
        called = [call.tool for turn in turns for call in turn if isinstance(call, Call)]
        if script is None:
            script = self._in_chat if plan.chat else {name: scenario.script.get(name, []) for name in plan.stages}
        return Simulator(script, hosted=hosted, aliases=names.aliases(plan, [*scenario.fixtures, *called]))

    def _in_chat(self, conversation: Conversation) -> Turn:
        scenario, number = self._scenario, len(conversation.chat)
        if not conversation.chat:  # Someone's own loop, whose one conversation spans the chat.
            in_a_row = [turn for entry in scenario.chat for turns in entry.script.values() for turn in turns]
            return next_turn(in_a_row, conversation)
        script = scenario.script if scenario.turn else scenario.script_for(number - 1)
        if not script:
            raise script_error(f"it has no moves for message {number} of the chat")
        return next_turn(script.get(conversation.stage or "", []), conversation)

    def handlers(self) -> list[Any]:
        scenario = self._scenario
        servers = [each for each in scenario.handlers if isinstance(each, ToolServer)]
        python = [each for each in scenario.handlers if not isinstance(each, ToolServer)]
        nobody = {name: self._nobody(name) for name in self._plan.tools}
        functions = {}
        for name, handler in bind(scenario.contract.checked, [*python, nobody]).items():
            is_real = handler.function is not nobody[name]
            if name in scenario.fixtures:
                table = StubTable(scenario.fixtures[name], scenario.contract.checked.tools[name].args.type)
                functions[name] = _stubs_first(table, handler, is_real=is_real)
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

    def _hosted(self, name: str, table: StubTable) -> Callable[..., Any]:
        return lambda **args: stub.answer() if (stub := table.take(args)) else self._nobody(name)(**args)

    def _nobody(self, name: str) -> Callable[..., Any]:
        def handler(**args: Any) -> None:
            self.unanswered.append(f"`{name}` with {show(args)}")
            raise ToolError("no fixture or handler answers this call", code="no-fixture")

        return handler


def _stubs_first(table: StubTable, handler: Handler, *, is_real: bool) -> Handler:
    """A tool that only stubs answer is not held to its `rate`."""

    def run(call: ReleasedCall) -> Any:
        return stub.answer() if (stub := table.take(call.args)) else handler.run(call)

    async def run_async(call: ReleasedCall) -> Any:
        return stub.answer() if (stub := table.take(call.args)) else await handler.run(call)

    return Handler(run_async if handler.is_async else run, handler.is_async, handler.pace if is_real else None)
