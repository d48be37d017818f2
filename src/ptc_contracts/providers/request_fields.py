"""A contract's `request`, in the words of the API that it goes to.

A field that only other APIs have is left out. One that no API here is known to have is passed on, for servers with
fields of their own, and so is all that stands under `extra_body`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..plan.checked import CheckedStage
from ..util.diagnostics import Finding
from ..util.jsondata import Json, KeyPath

RESERVED = {
    "model": "use the `model` key beside `request`",
    "input": "the guard builds it from the run's input",
    "messages": "the guard builds them from the run's input",
    "instructions": "put them in the stage's `goal`",
    "system": "put it in the stage's `goal`",
    "prompt": "put it in the stage's `goal`",
    "tools": "declare them under `tools`",
    "functions": "declare them under `tools`",
    "tool_choice": "the stage's `mode` decides it",
    "function_call": "the stage's `mode` decides it",
    "response_format": "declare the stage's `output`",
    "n": "the guard reads one response to each request",
    "stream": "choose streaming when you run the contract",
    "background": "the guard needs each response before it can go on",
    "previous_response_id": "set `store: true`, and the guard chains the responses",
    "conversation": "each stage is its own conversation",
}
"""The fields of any of the APIs that a contract cannot set, each with what to do instead."""
_OPENAI = {
    *("metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "service_tier"),
    *("prompt_cache_retention", "safety_identifier", "store", "temperature", "top_logprobs", "top_p", "user"),
}
RESPONSES = _OPENAI | {
    *("access_programs", "context_management", "image", "include", "max_output_tokens", "max_tool_calls"),
    *("reasoning", "storage_routing", "stream_options", "text", "truncation"),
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


def findings(stages: Sequence[CheckedStage]) -> Iterator[Finding]:
    """The reserved fields that stand inside another."""
    nested = {(outer, "format"): RESERVED["response_format"] for outer in ("text", "output_config")}
    nested |= {("extra_body", name): help for name, help in RESERVED.items()}
    for stage in stages:
        for (outer, inner), help in nested.items():
            if inner in as_mapping(stage.spec.request.get(outer)):
                path = ("stages", stage.name, "request", outer, inner)
                yield Finding("conflicting-keys", f"`request` cannot set `{outer}.{inner}`", path, help, on_key=True)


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
