"""The agent's model and settings, carried over to the contract's requests. What cannot be carried over is refused."""

from __future__ import annotations

import copy
import os
from functools import cached_property
from typing import Any

import openai
from agents import (
    Agent,
    Model,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    OpenAIResponsesWSModel,
    RunConfig,
)
from agents.tool_context import ToolContext
from msgspec.structs import replace

from ...contract import Contract
from ...errors import UsageError
from ...providers import provider_of
from ...providers.base import TransportName
from ...util.diagnostics import listing
from ...util.jsondata import Json

_SAME = (
    "temperature", "top_p", "parallel_tool_calls", "truncation", "reasoning", "metadata", "store",
    "prompt_cache_retention", "prompt_cache_options", "context_management",
)  # fmt: skip
_REQUEST_FIELDS = {name: name for name in _SAME} | {"max_tokens": "max_output_tokens", "response_include": "include"}
_CLIENT_OPTIONS = {"extra_headers": "default_headers", "extra_query": "default_query", "timeout": "timeout"}
_HANDLED = {*_REQUEST_FIELDS, *_CLIENT_OPTIONS, "verbosity", "include_usage"}
_AGENT_FIELDS = {
    "handoffs": "use the contract's stages, or hand off to the guarded agent from another",
    "mcp_servers": "declare their tools in the contract with `ptcc import`, and pass `handlers`",
    "prompt": "use `instructions`",
}
_TRANSPORTS: dict[type[Model], TransportName] = {
    OpenAIResponsesModel: "http",
    OpenAIResponsesWSModel: "websocket",
    OpenAIChatCompletionsModel: "http",
}


def check(agent: Agent[Any]) -> None:
    for name, fix in _AGENT_FIELDS.items():
        if getattr(agent, name):
            raise UsageError(f"a contract cannot guard the `{name}` of the agent `{agent.name}`; {fix}")
    if agent.tool_use_behavior != "run_llm_again":
        raise UsageError("`tool_use_behavior` would make an unchecked result the final output; remove it")
    if isinstance(agent.model, Model):
        _transport_of(agent.model)


def chosen_for(agent: Agent[Any]) -> ModelSettings:
    """The SDK's defaults are left out, since they are for its default model and not the contract's."""
    is_default = agent.model is None and agent.model_settings == Agent("").model_settings
    chosen = ModelSettings() if is_default else agent.model_settings
    _fields(chosen)
    return chosen


def _fields(settings: ModelSettings) -> Json:
    given = {name: value for name, value in settings.to_json_dict().items() if value is not None}
    if unknown := given.keys() - _HANDLED:
        raise UsageError(
            f"a guarded agent cannot use the model settings {listing(sorted(unknown))}; the contract decides the "
            "choice of tools and the retries, and other request fields go under its `request`"
        )
    if settings.reasoning:
        given["reasoning"] = {name: value for name, value in given["reasoning"].items() if value is not None}
    fields = {field: given[name] for name, field in _REQUEST_FIELDS.items() if name in given}
    return fields | ({"text": {"verbosity": settings.verbosity}} if settings.verbosity else {})


def _transport_of(model: Model) -> TransportName:
    if type(model) not in _TRANSPORTS:
        raise UsageError(
            f"a contract cannot be run by {type(model).__name__}; give the agent a model's name, an "
            "`OpenAIResponsesModel` or an `OpenAIChatCompletionsModel`, or set the contract's `provider`"
        )
    return _TRANSPORTS[type(model)]


class Target:
    """Where one run's requests go: to the client that the SDK itself would have used."""

    def __init__(self, agent: Agent[Any], contract: Contract, chosen: ModelSettings, run: ToolContext[Any]) -> None:
        assert isinstance(run.agent, Agent)
        config = run.run_config or RunConfig()
        for name in ("model", "call_model_input_filter", "input_queue", "sandbox"):
            if getattr(config, name) is not None:
                raise UsageError(f"`RunConfig.{name}` cannot apply to the requests of a contract; remove it")
        if any(each.run_in_parallel for each in config.input_guardrails or ()):
            raise UsageError("a write could outrun `RunConfig.input_guardrails`; give them `run_in_parallel=False`")
        self._contract = contract
        settings = chosen.resolve(run.agent.model_settings).resolve(config.model_settings)
        self._fields = _fields(settings)
        self.model = agent.model if isinstance(agent.model, str) else None
        self.transport: TransportName = "http"
        self.client: Any = None
        providers = {provider_of(stage).name for stage in contract.checked.stages.values()}
        if "anthropic" in providers:
            if (
                isinstance(agent.model, Model)
                or len(providers) > 1
                or any(getattr(settings, n) for n in _CLIENT_OPTIONS)
            ):
                raise UsageError(
                    "the SDK has no client for the provider `anthropic`; use it in every stage, and give the agent "
                    f"only a model's name, with none of the settings {listing(list(_CLIENT_OPTIONS))}"
                )
            return  # The runner makes a client from Anthropic's own variables.
        named = self.model or next(iter(contract.checked.plan.stages.values())).model
        try:
            model = agent.model if isinstance(agent.model, Model) else config.model_provider.get_model(named)
        except openai.OpenAIError:
            if os.environ.get("OPENAI_API_KEY"):  # The runner's own client must not stand in for the provider's.
                raise
            return  # A pinned program needs no key, and the runner says so if one is due.
        self.transport = _transport_of(model)
        assert isinstance(model, OpenAIResponsesModel | OpenAIChatCompletionsModel)
        if isinstance(model, OpenAIChatCompletionsModel) and providers != {"openai-chat"}:
            self._contract = contract.using("openai-chat")
        self.model = model.model if agent.model or model.model != named else None
        options = {to: value for name, to in _CLIENT_OPTIONS.items() if (value := getattr(settings, name))}
        self.client = model._get_client().with_options(**options) if options else model._get_client()

    def contract(self, instructions: str | None) -> Contract:
        return _Adjusted(self._contract, instructions, self._fields)


class _Adjusted(Contract):
    """The agent's instructions come before each stage's prompt, and its settings fill in what `request` leaves out."""

    def __init__(self, base: Contract, instructions: str | None, fields: Json) -> None:
        super().__init__(base.checked)
        self.digest = base.digest
        self._instructions, self._fields = instructions, fields

    @cached_property
    def _requests(self) -> dict[str, Json]:
        """Each provider puts the prompt and the settings into its own API's form."""
        requests = {}
        for name, stage in self.checked.stages.items():
            adjusted, declared = copy.copy(stage), stage.spec.request
            request = self._fields | declared
            if "text" in self._fields:
                request["text"] = self._fields["text"] | declared.get("text", {})
            prompt = f"{self._instructions}\n\n{stage.spec.prompt}" if self._instructions else stage.spec.prompt
            adjusted.spec = replace(stage.spec, prompt=prompt, request=request)
            requests[name] = provider_of(stage).fixed_fields(adjusted)
        return requests
