"""Where one response of a watched conversation goes on into another stage."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import Answer, HostedCall, Item, ProgramCode, ProgramOutput, ToolCall
from ..plan.checked import CheckedStage


def crossing(stage: CheckedStage, items: Sequence[Item], *, has_output: bool) -> int | None:
    """The position of the first item that belongs to a stage that may follow this one, once this one could be over."""
    names = [*(to for _, to in stage.handoff), *filter(None, [stage.spec.on_failure])]
    others = [stage.contract.stages[name] for name in names]
    may_be_over = has_output
    for index, item in enumerate(items):
        if isinstance(item, ProgramOutput | Answer):
            may_be_over = True
        elif may_be_over and (call := call_in(item)) and not _fits(stage, call) and any(_fits(s, call) for s in others):
            owners = (at for at, each in enumerate(items) if isinstance(each, ProgramCode) and each.id == call.program)
            return min(index, next(owners, index))
    return None


def call_in(item: Item) -> ToolCall | None:
    return item.call if isinstance(item, HostedCall) else item if isinstance(item, ToolCall) else None


def _fits(stage: CheckedStage, call: ToolCall) -> bool:
    return bool(stage.use_of(call)) and (call.caller_unknown or stage.is_program == (call.program is not None))
