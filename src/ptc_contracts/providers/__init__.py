"""The model providers, by name. `base.py` is the interface that each one has."""

from __future__ import annotations

from ..errors import UsageError
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import DEFAULT_PROVIDER, Runtime
from ..util.diagnostics import suggest
from .anthropic.provider import AnthropicProvider
from .base import Provider
from .chat.provider import ChatProvider
from .openai.provider import OpenAiProvider

PROVIDERS: dict[str, Provider] = {each.name: each for each in (OpenAiProvider(), ChatProvider(), AnthropicProvider())}


def provider_named(name: str) -> Provider:
    if name not in PROVIDERS:
        raise UsageError(f"no provider is named `{name}`; {suggest(name, PROVIDERS, 'providers')}")
    return PROVIDERS[name]


def provider_of(stage: CheckedStage) -> Provider:
    return provider_named(stage.spec.provider)


def stages_by_provider(contract: CheckedPlan) -> dict[Provider, list[CheckedStage]]:
    """A file with no stages is for the default provider."""
    found: dict[Provider, list[CheckedStage]] = {} if contract.stages else {PROVIDERS[DEFAULT_PROVIDER]: []}
    for stage in contract.stages.values():
        found.setdefault(provider_of(stage), []).append(stage)
    return found


def runtime_on(provider: str, preferred: Runtime | None) -> Runtime:
    """The preferred runtime if the provider has it, and otherwise the provider's default."""
    runtimes = PROVIDERS[provider if provider in PROVIDERS else DEFAULT_PROVIDER].profile.runtimes
    return preferred if preferred in runtimes else runtimes[0]
