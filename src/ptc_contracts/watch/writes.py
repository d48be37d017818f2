"""The writes that a watched conversation shows, whether or not the guard allowed them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from ..events import DENIED, HostedCall, Item, ToolCall, error_in
from ..plan.checked import CheckedPlan, CheckedTool
from ..result import VIOLATIONS, Write

_NEVER_RAN = {DENIED, *VIOLATIONS} - {"invalid-result"}
"""The codes of the errors that stand for a call that was not run."""


class SeenWrites:
    """The guard knows only the writes that it released, and none after the run's end. A foreign driver may run more."""

    def __init__(self, contract: CheckedPlan) -> None:
        self._contract = contract
        self._calls: dict[str, tuple[CheckedTool, ToolCall]] = {}
        self._outputs: dict[str, str] = {}
        self._released: dict[str, str] = {}
        """By write id, the calls that the guard released."""
        self._withheld: set[str] = set()

    def add_items(self, items: Sequence[Item], *, guard_sees_them: bool) -> None:
        for item in items:
            if isinstance(item, ToolCall) and (tool := self._write_tool(item)) and not tool.is_hosted:
                self._calls[item.id] = tool, item
            elif isinstance(item, HostedCall) and not guard_sees_them and (tool := self._write_tool(item.call)):
                self._calls[item.call.id], self._outputs[item.call.id] = (tool, item.call), ""

    def add_outputs(self, outputs: Mapping[str, str]) -> None:
        self._outputs = {id: text for id, text in outputs.items() if id in self._calls} | self._outputs

    @property
    def awaits_outputs(self) -> bool:
        return len(self._outputs) < len(self._calls)

    def released(self, call: str, write_id: str) -> None:
        self._released[write_id] = call

    def withhold(self, calls: Iterable[str]) -> None:
        """The application will never see these calls, so they do not run."""
        self._withheld.update(calls)

    def completed(self, known: Sequence[Write]) -> list[Write]:
        """The guard's list of writes, with what the conversation shows beyond it."""
        found = []
        for write in known:
            id = self._released.get(write.id)
            if write.outcome == "unknown" and id in self._outputs:
                found.append(replace(write, outcome=_outcome(self._outputs[id])))
            elif id not in self._withheld:
                found.append(write)
        released = set(self._released.values())
        for id, (tool, call) in self._calls.items():
            text = self._outputs.get(id)
            if id not in released and text is not None and (error_in(text) or {}).get("code") not in _NEVER_RAN:
                args = None
                with suppress(ValueError):
                    args = tool.arguments_from(call)
                found.append(Write(tool.name, args if isinstance(args, dict) else {}, _outcome(text), id))
        return found

    def _write_tool(self, call: ToolCall) -> CheckedTool | None:
        tool = self._contract.tools.get(call.tool) if call.kind in ("function", "custom") else None
        if call.kind not in ("function", "custom"):
            uses = (stage.use_of(call) for stage in self._contract.stages.values())
            tool = next((use.tool for use in uses if use), None)
        return tool if tool and tool.is_write else None


def _outcome(output: str) -> Literal["done", "failed"]:
    return "failed" if error_in(output) else "done"
