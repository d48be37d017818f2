"""What runs in place of a tool: a case's own results, and for a write, a made-up success."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from ..checked import CheckedPlan, CheckedTool
from ..errors import ToolError, UsageError
from ..expr.values import EvaluationError, keyer
from ..jsondata import Json
from ..schema import refs
from ..schema.validate import Schema
from ..testing.patterns import Patterns
from .cases import Canned, Case

_TEXTS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "email": "stub@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uri": "https://example.com/",
}


class Stubs:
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

    def handlers(self, case: Case) -> dict[str, Callable[..., Any]]:
        """They go before the application's own."""
        made_up = {name: _made_up(tool, case) for name, tool in self._writes.items() if name not in case.tools}
        return made_up | {name: _canned(self._contract.tools[name], entries) for name, entries in case.tools.items()}

    def approver(self, case: Case, *, approve: bool) -> Callable[[Any], Any]:
        """Nobody is asked. A stub may always be approved, but a tool that really runs only on the user's word."""
        real = self._needing_approval - self._writes.keys() - case.tools.keys()
        if real and case.approve is None and not approve:
            raise UsageError(
                f"`{min(real)}` really runs and needs approval, but an evaluation asks nobody; "
                f'pass --approve, or give the case `{case.id}` "approve": true or false'
            )

        async def evaluation(_: object) -> bool:
            return case.approve is not False

        return evaluation


def _canned(tool: CheckedTool, entries: list[Canned]) -> Callable[..., Any]:
    patterns = Patterns([entry.args for entry in entries], keyer(tool.args.type))

    async def stub(**args: Any) -> Any:
        if (first := patterns.first(args)) is None:
            raise ToolError("nothing was found for these arguments", code="not-found")
        if (entry := entries[first]).error is not None:
            raise ToolError(entry.error)
        return entry.result

    return stub


def _made_up(tool: CheckedTool, case: Case) -> Callable[..., Any]:
    result = "done" if tool.returns is None else _example(tool.returns.schema, tool.returns.schema, ())
    if not _succeeds(tool, result, {}):
        raise UsageError(
            f"`{tool.name}` is a write, so it is not run, and no fitting result could be made up for it; "
            f'give the case `{case.id}` one: "tools": {{"{tool.name}": [{{"result": …}}]}}'
        )

    async def stub(**args: Any) -> Any:
        """A field that is named like an argument gives that argument back."""
        if tool.spec.kind == "shell":
            return [{"stdout": "", "stderr": "", "exit_code": 0} for _ in args["commands"]]
        echo = {name: args.get(name, value) for name, value in result.items()} if isinstance(result, dict) else result
        return echo if _succeeds(tool, echo, args) else result

    return stub


def _succeeds(tool: CheckedTool, result: Any, args: Json) -> bool:
    try:
        if tool.error_when and tool.error_when.test({"result": result, "args": args}):
            return False
    except EvaluationError:
        return False
    return not (tool.returns and tool.returns.problem(result, "result"))


def _example(schema: Schema, root: Json, within: tuple[str, ...]) -> Any:
    """A small value that fits most schemas. The caller checks that it does."""
    if not isinstance(schema, dict):
        return None
    if (ref := schema.get("$ref")) is not None:
        return None if ref in within else _example(refs.target(root, ref) or False, root, (*within, ref))
    for value in _suggested(schema):
        return value
    if options := refs.alternatives(schema):
        return _example(options[0], root, within)
    match next(iter(refs.type_names(schema)), "string"):
        case "object":
            fields = schema.get("properties", {})
            return {name: _example(fields.get(name, True), root, within) for name in schema.get("required", ())}
        case "array":
            return [_example(schema.get("items", True), root, within)] * min(schema.get("minItems", 0), 1000)
        case "string":
            plain = "stub".ljust(min(schema.get("minLength", 0), 1000), "x")[: schema.get("maxLength")]
            return _TEXTS.get(schema.get("format", ""), plain)
        case "integer" | "number":
            least: float = math.ceil(max(1, schema.get("minimum", 1), schema.get("exclusiveMinimum", 0) + 1))
            return least if least <= schema.get("maximum", least) else schema["maximum"]
        case kind:
            return True if kind == "boolean" else None


def _suggested(schema: Json) -> Iterator[Any]:
    yield from refs.choices(schema)
    yield from schema.get("examples", ())
