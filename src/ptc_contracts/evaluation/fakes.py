"""What runs in place of a tool: a case's own results, and for a write, a made-up success."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..errors import ToolError, UsageError
from ..expr.values import EvaluationError
from ..harness.fixtures import Fixture, FixtureTable
from ..loop.loop import Call
from ..plan.checked import CheckedPlan, CheckedTool
from ..runner.handlers import Handler
from ..schema.examples import example
from ..util.jsondata import Json
from .cases import Case


class CaseFakes:
    def __init__(self, contract: CheckedPlan, *, real_writes: bool) -> None:
        self._contract = contract
        uses = [use for stage in contract.stages.values() for use in stage.uses.values()]
        self._needing_approval = {use.tool.name for use in uses if use.approval is not False}
        self._writes = {use.tool.name: use.tool for use in uses if use.tool.is_write and not real_writes}
        for name, tool in self._writes.items():
            if tool.spec.is_hosted:
                raise UsageError(
                    f"`{name}` is a write that the API runs itself, so nothing can stand in for it; "
                    "point it at a test system and pass --real-writes, or evaluate a contract without it"
                )

    def handlers(self, case: Case) -> dict[str, Handler]:
        """The fake handlers for one run. They go before the application's own."""
        made_up = {name: _made_up(tool, case) for name, tool in self._writes.items() if name not in case.tools}
        return made_up | {
            name: _from_fixtures(self._contract.tools[name], entries) for name, entries in case.tools.items()
        }

    def approver(self, case: Case, *, approve: bool) -> Callable[[Any], Any]:
        """Nobody is asked. A faked call may always be approved, and a real one only on the user's word."""
        real = self._needing_approval - self._writes.keys() - case.tools.keys()
        if real and case.approve is None and not approve:
            raise UsageError(
                f"`{min(real)}` really runs and needs approval, but an evaluation asks nobody; "
                f'pass --approve, or give the case `{case.id}` "approve": true or false'
            )

        async def evaluation(_: object) -> bool:
            return case.approve is not False

        return evaluation


def _from_fixtures(tool: CheckedTool, fixtures: list[Fixture]) -> Handler:
    table = FixtureTable(fixtures, tool.args.type)

    async def answer(call: Call) -> Any:
        if (fixture := table.take(call.args)) is None:
            raise ToolError("nothing was found for these arguments", code="not-found")
        return fixture.answer()

    return Handler(answer, is_async=True)


def _made_up(tool: CheckedTool, case: Case) -> Handler:
    result = "done" if tool.returns is None else example(tool.returns.schema, tool.returns.schema)
    if not _succeeds(tool, result, {}):
        raise UsageError(
            f"`{tool.name}` is a write, so it is not run, and no fitting result could be made up for it; "
            f'give the case `{case.id}` one: "tools": {{"{tool.name}": [{{"result": …}}]}}'
        )

    async def answer(call: Call) -> Any:
        """A field that is named like an argument gives that argument back."""
        args = call.args
        if tool.spec.kind == "shell":
            return [{"stdout": "", "stderr": "", "exit_code": 0} for _ in args["commands"]]
        echo = {name: args.get(name, value) for name, value in result.items()} if isinstance(result, dict) else result
        return echo if _succeeds(tool, echo, args) else result

    return Handler(answer, is_async=True)


def _succeeds(tool: CheckedTool, result: Any, args: Json) -> bool:
    try:
        if tool.error_when and tool.error_when.test({"result": result, "args": args}):
            return False
    except EvaluationError:
        return False
    return not (tool.returns and tool.returns.problem(result, "result"))
