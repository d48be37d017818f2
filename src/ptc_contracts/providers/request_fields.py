"""A contract's `request`, in the words of the API that it goes to.

A field that only other APIs have is left out. One that no API here is known to have is passed on, for servers with
fields of their own, and so is all that stands under `extra_body`.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..util.jsondata import Json, KeyPath

_OPENAI = {
    *("metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "service_tier"),
    *("prompt_cache_retention", "safety_identifier", "store", "temperature", "top_logprobs", "top_p", "user"),
}
RESPONSES = _OPENAI | {
    *("access_programs", "context_management", "image", "include", "max_output_tokens", "max_tool_calls"),
    *("reasoning", "storage_routing", "text", "truncation"),
}
# On Chat Completions `store` and `metadata` mean something else: they keep the completion for later review.
CHAT = (_OPENAI - {"store", "metadata"}) | {
    *("audio", "frequency_penalty", "logit_bias", "logprobs", "max_completion_tokens", "max_tokens", "modalities"),
    *("prediction", "presence_penalty", "reasoning_effort", "seed", "stop", "verbosity", "web_search_options"),
}
MESSAGES = {
    *("cache_control", "container", "diagnostics", "inference_geo", "max_tokens", "metadata", "output_config"),
    *("service_tier", "speed", "stop_sequences", "temperature", "thinking", "top_p", "parallel_tool_calls"),
}
_KNOWN = RESPONSES | CHAT | MESSAGES
_SYNONYMS: list[list[KeyPath]] = [
    [("max_output_tokens",), ("max_tokens",), ("max_completion_tokens",)],
    [("reasoning", "effort"), ("reasoning_effort",), ("output_config", "effort")],
    [("text", "verbosity"), ("verbosity",)],
    [("stop",), ("stop_sequences",)],
]


def translated(request: Json, own: Collection[str]) -> Json:
    """`own` names the fields of the API that the request goes to."""
    fields = {name: value for name, value in request.items() if name in own or name not in _KNOWN}
    for spellings in _SYNONYMS:
        ours = [path for path in spellings if path[0] in own]
        value = next((found for path in spellings if (found := _at(request, path)) is not None), None)
        if ours and value is not None and all(_at(request, path) is None for path in ours):
            name, *inner = map(str, ours[0])
            fields[name] = {**as_mapping(fields.get(name)), inner[0]: value} if inner else value
    extra = as_mapping(fields.pop("extra_body", None))
    return fields | extra


def as_mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _at(request: Any, path: KeyPath) -> Any:
    for name in path:
        request = as_mapping(request).get(str(name))
    return request


def for_sdk(body: Json, keywords: Collection[str]) -> Json:
    """A request as arguments for an SDK's `create`, which takes the fields that it does not know as `extra_body`."""
    extra = {name: value for name, value in body.items() if name not in keywords}
    known = {name: value for name, value in body.items() if name in keywords}
    return known | {"extra_body": extra} if extra else known
