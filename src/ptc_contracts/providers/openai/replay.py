"""A response's items as the input of a later request."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...util.jsondata import Json
from . import calls, wire

_RESTATED = "call_restated_"


def as_input(output: Sequence[Any], *, for_model: bool) -> Iterator[Json]:
    """`for_model` says that the model, and not a program, reads the results of hosted calls."""
    for item in wire.without_repeats(output):
        if item.get("type") == "shell_call_output" and isinstance(item.get("output"), list):
            item = item | {"output": list(map(_without_creator, item["output"]))}
        yield _without_creator(item)
        if for_model and item.get("type") == "mcp_call" and item.get("error") is None and item.get("output"):
            yield from _restated(item)


def _without_creator(item: Any) -> Any:
    """The API sends `created_by`, and refuses it as input."""
    if isinstance(item, dict) and "created_by" in item:
        return {key: value for key, value in item.items() if key != "created_by"}
    return item


def _restated(mcp_call: Json) -> Iterator[Json]:
    """The API is reported to discard the result of a replayed `mcp_call`, so an ordinary call repeats it.

    The `mcp_call` stays as well, since it shows the server that its approval has been used.
    """
    ran = calls.mcp_call(mcp_call)
    call_id = _RESTATED + hashlib.sha256(ran.call.id.encode()).hexdigest()[:24]
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", f"{ran.call.namespace}_{ran.call.tool}")[:64]
    yield {"type": "function_call", "call_id": call_id, "name": name, "arguments": ran.call.arguments}
    yield {"type": "function_call_output", "call_id": call_id, "output": ran.result}


def is_restated(item: Json) -> bool:
    """Whether an item only repeats a hosted call, and so stands for no call of its own."""
    return str(item.get("call_id")).startswith(_RESTATED)
