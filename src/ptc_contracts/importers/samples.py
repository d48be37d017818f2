"""Sample results, as people save them: a value, an MCP result, or the whole JSON-RPC reply."""

from __future__ import annotations

from typing import Any

from ..errors import InputError
from ..integrations.mcp import results
from ..util.jsondata import show

_BLOCKS = ("text", "image", "audio", "resource", "resource_link")


def value(sample: Any, source: str) -> Any:
    if isinstance(sample, dict) and "jsonrpc" in sample:
        if "result" not in sample:
            raise InputError(f"{source} is no result: {show(sample.get('error', sample))}")
        sample = sample["result"]
    if not _is_result(sample):
        return sample
    if sample.get("isError"):
        raise InputError(f"{source} is a failure, not a sample: {show(results.error_text(sample))}")
    structured, text = sample.get("structuredContent"), results.value(sample | {"structuredContent": None})
    # A server that wraps its text as `{"result": "…"}` says less in the structured form than in the text.
    wraps_text = isinstance(structured, dict) and [type(each) for each in structured.values()] == [str]
    return text if structured is None or (wraps_text and isinstance(text, dict | list)) else structured


def _is_result(sample: Any) -> bool:
    if not isinstance(sample, dict) or sample.keys() - {
        "content",
        "structuredContent",
        "isError",
        "_meta",
        "resultType",
    }:
        return False
    blocks = sample.get("content", [] if "structuredContent" in sample else None)
    return isinstance(blocks, list) and all(isinstance(each, dict) and each.get("type") in _BLOCKS for each in blocks)
