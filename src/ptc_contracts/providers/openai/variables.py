"""`${NAME}` in a tool's options. Its value goes into requests, and is taken out again of all that is kept."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ...plan.checked import CheckedPlan
from ...plan.model import VARIABLE
from ...util.jsondata import Json
from ..variables import TEXT_KEYS, values_of

_OWN = ("function", "custom", "namespace")
_SHORTEST_IN_RESULTS = 8
"""A shorter value is more likely a setting, such as a region, which a result may well hold."""


class Variables:
    def __init__(self, contract: CheckedPlan) -> None:
        self.values = values_of(contract)

    def filled(self, request: Json) -> Json:
        """A request as it is sent. It must not be kept."""
        if not self.values:
            return request

        def fill(text: str) -> str:
            return VARIABLE.sub(lambda found: self.values.get(found[1], found[0]), text)

        return _in_tools(request, fill) | {"input": [_in_tools(item, fill) for item in request["input"]]}

    def hidden(self, response: Any) -> Any:
        """A response without the values, where a server may echo them."""
        if not self.values or not isinstance(response, dict) or not isinstance(response.get("output"), list):
            return response
        return response | {
            "output": [self._hidden(each) if isinstance(each, dict) else each for each in response["output"]]
        }

    def _hidden(self, item: Json) -> Json:
        if item.get("type") not in ("mcp_call", "mcp_list_tools", "shell_call_output"):
            return _in_tools(item, self._hider(1))
        parts = {"error": self._hider(1), "output": self._hider(_SHORTEST_IN_RESULTS)}
        return item | {key: _changed(item[key], hide) for key, hide in parts.items() if key in item}

    def _hider(self, shortest: int) -> Callable[[str], str]:
        names = {value: f"${{{name}}}" for name, value in self.values.items() if len(value) >= shortest}
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return (lambda text: re.sub(pattern, lambda found: names[found[0]], text)) if names else str


def _in_tools(holder: Json, change: Callable[[str], str]) -> Json:
    """`holder` is a request or an item. Only a request and a tool search's output hold definitions."""
    tools = holder.get("tools") if holder.get("type") in (None, "tool_search_output") else None
    if not isinstance(tools, list):
        return holder
    return holder | {
        "tools": [t if isinstance(t, dict) and t.get("type") in _OWN else _changed(t, change) for t in tools]
    }


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each if key in TEXT_KEYS else _changed(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_changed(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
