"""The calls that a watched conversation shows, whether or not the guard allowed them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ..events import DENIED, HostedCall, Item, PastCall, ToolCall, error_in
from ..expr.values import EvaluationError
from ..plan.checked import CheckedPlan, CheckedTool
from ..result import VIOLATIONS, Write
from ..util.jsondata import Json

_NEVER_RAN = {DENIED, *VIOLATIONS} - {"invalid-result"}
"""The codes of the errors that stand for a call that was not run."""


class SeenCalls:
    """The guard knows only the calls that it released, and none after the run's end. A foreign driver may run more.

    This keeps the writes and, in a chat, the reads too, since later turns rest on them.
    """

    def __init__(self, contract: CheckedPlan) -> None:
        self._contract = contract
        self._calls: dict[str, tuple[CheckedTool, ToolCall]] = {}
        self._outputs: dict[str, str] = {}
        self._released: dict[str, str] = {}
        """By write id, the calls that the guard released."""
        self._entered: set[str] = set()
        """The calls whose outcome the guard has."""
        self._withheld: set[str] = set()
        self._order: list[tuple[str, str | None]] = []
        """Each kept call's tool and id, as the conversation has them. The id is None if only the guard knows it."""

    def add_items(self, items: Sequence[Item], *, guard_sees_them: bool) -> None:
        for item in items:
            if isinstance(item, ToolCall) and (tool := self._kept_tool(item)) and not tool.is_hosted:
                self._calls[item.id] = tool, item
                self._order.append((tool.name, item.id))
            elif isinstance(item, HostedCall) and (tool := self._kept_tool(item.call)):
                self._order.append((tool.name, None if guard_sees_them else item.call.id))
                if not guard_sees_them:
                    self._calls[item.call.id], self._outputs[item.call.id] = (tool, item.call), ""

    def add_outputs(self, outputs: Mapping[str, str]) -> None:
        for id in outputs.keys() & self._calls.keys():
            self._outputs.setdefault(id, outputs[id])

    @property
    def awaits_outputs(self) -> bool:
        return len(self._outputs) < len(self._calls)

    def released(self, call: str, write_id: str) -> None:
        self._released[write_id] = call

    def entered(self, call: str) -> None:
        self._entered.add(call)

    def withhold(self, calls: Iterable[str]) -> None:
        """The application will never see these calls, so they do not run."""
        self._withheld.update(calls)
        for id in self._withheld - self._outputs.keys():
            self._calls.pop(id, None)

    def has_failed(self, call: str) -> bool:
        """Whether the output of a call is an error in the tool's own form."""
        return call in self._outputs and self._past(call).outcome == "failed"

    def writes(self, known: Sequence[Write]) -> list[Write]:
        """The guard's writes and those that the conversation shows beyond them, in the conversation's order."""
        by_call = {self._released[write.id]: write for write in known if write.id in self._released}
        hosted = [write for write in known if write.id not in self._released]
        found = []
        for tool, id in self._order:
            if id is None and hosted and hosted[0].tool == tool:
                found.append(hosted.pop(0))
            elif id is not None and (write := self._write(id, by_call.pop(id, None))):
                found.append(write)
        return [*found, *by_call.values(), *hosted]

    def _write(self, id: str, known: Write | None) -> Write | None:
        if id not in self._outputs:
            return None if id in self._withheld else known
        tool, call = self._calls[id]
        if known and known.outcome != "unknown":
            return known
        if not known and not (tool.is_write and self._ran(id)):
            return None
        write = known or Write(tool.name, _args(tool, call), "done", id)
        return replace(write, outcome="failed" if self.has_failed(id) else "done")

    def beyond_the_guard(self) -> Iterator[PastCall]:
        """The calls that ran and whose outcome the guard does not have, as far as rules could read them."""
        for id, (tool, _) in self._calls.items():
            if id not in self._entered and self._ran(id):
                past = self._past(id)
                if not tool.args.problem(past.args, "args") and (tool.is_write or past.outcome == "done"):
                    yield past

    def _ran(self, call: str) -> bool:
        return call in self._outputs and (error_in(self._outputs[call]) or {}).get("code") not in _NEVER_RAN

    def _past(self, id: str) -> PastCall:
        (tool, call), text = self._calls[id], self._outputs[id]
        args, result = _args(tool, call), tool.result_from(text)
        if error_in(text) or _is_error(tool, args, result):
            return PastCall(tool.name, args, "failed")
        if tool.returns and not tool.returns.validator.accepts(result):
            return PastCall(tool.name, args, "unknown")
        return PastCall(tool.name, args, "done", result)

    def _kept_tool(self, call: ToolCall) -> CheckedTool | None:
        tool = self._contract.tools.get(call.tool) if call.kind in ("function", "custom") else None
        if call.kind not in ("function", "custom"):
            uses = (stage.use_of(call) for stage in self._contract.stages.values())
            tool = next((use.tool for use in uses if use), None)
        return tool if tool and (tool.is_write or (self._contract.plan.chat and not tool.is_hosted)) else None


def _args(tool: CheckedTool, call: ToolCall) -> Json:
    with suppress(ValueError):
        if isinstance(args := tool.arguments_from(call), dict):
            return args
    return {}


def _is_error(tool: CheckedTool, args: Json, result: Any) -> bool:
    with suppress(EvaluationError):
        return bool(tool.error_when and tool.error_when.test({"result": result, "args": args}))
    return False
