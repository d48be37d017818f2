"""Where the API is vague about who made a call, or in which namespace. The guard gets calls that say it plainly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from ...events import HostedCall, Item, ToolCall
from ...plan.checked import CheckedPlan

AnyItem = TypeVar("AnyItem", bound=Item)
_WITHOUT_CALLER = ("mcp", "code_interpreter")
"""The items of these kinds have no `caller` field, though a program may call them."""


def normalised(items: Sequence[AnyItem], contract: CheckedPlan) -> list[AnyItem]:
    found: list[AnyItem] = []
    for item in items:
        if isinstance(item, HostedCall):
            found.append(replace(item, call=_call(item.call, contract)))
        else:
            found.append(_call(item, contract) if isinstance(item, ToolCall) else item)  # type: ignore[arg-type]
    return found


def _call(call: ToolCall, contract: CheckedPlan) -> ToolCall:
    if call.kind in _WITHOUT_CALLER:
        return replace(call, caller_unknown=call.program is None)
    tool = contract.plan.tools.get(call.tool)
    if tool is None or call.namespace == tool.namespace:
        return call
    # The API puts a deferred top-level tool in a namespace of its own name. Whether a program's calls name their
    # namespace at all is unknown.
    if (tool.defer and call.namespace == call.tool) or (call.program and not call.namespace):
        return replace(call, namespace=tool.namespace)
    return call
