"""Anthropic's Messages API, behind the provider interface."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import UsageError
from ...plan.checked import CheckedPlan, CheckedStage
from ...util.diagnostics import Finding
from ...util.extras import needing
from ...util.jsondata import Json, show
from .. import functions, request_fields
from ..base import Endpoint, HttpProvider, Message, ModelConversation, Profile, Sdk
from ..watching import ExchangeReader, TextFilter
from . import conversation, stream

_KEYWORDS = {*request_fields.MESSAGES, "model", "messages", "system", "tools", "tool_choice"} - {"temperature", "top_p"}
_ARGUMENT_NAME = r"[a-zA-Z0-9_.-]{1,64}"
_MOST_TOKENS_BY_DEFAULT = 21_000
"""The SDK's `create` refuses a higher `max_tokens`, unless it is given a timeout."""


class AnthropicSdk(Sdk):
    module, client, host = "anthropic", "Anthropic", "api.anthropic.com"
    harmless_routes = r"(files|models|skills|organizations|user_profiles)(/.*)?|messages/count_tokens"

    def load(self) -> Any:
        with needing("anthropic"):
            return super().load()

    def new_client(self, http_client: Any) -> Any:
        anthropic = self.load()
        try:
            client = anthropic.AsyncAnthropic(http_client=http_client)
        except anthropic.AnthropicError as error:
            raise UsageError(f"Anthropic's client cannot be set up: {error}") from None
        if not (client.api_key or client.auth_token or client.credentials):
            raise UsageError("no API key was found; set ANTHROPIC_API_KEY, or pass a client")
        return client


class AnthropicProvider(HttpProvider):
    name = "anthropic"
    vendor_host = "api.anthropic.com"
    profile = Profile(reserved_fields=request_fields.RESERVED)
    endpoint = Endpoint(AnthropicSdk(), "/v1/messages", stream.assemble)

    def findings(self, contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
        yield from request_fields.findings(stages)
        offered = {each.name: each for stage in stages for each in functions.offered(contract, stage)}
        for name, function in offered.items():
            for argument in function.args.wire(None).schema["properties"]:
                if not re.fullmatch(_ARGUMENT_NAME, argument):
                    message = f"Anthropic's API refuses the name of the argument {show(argument)}"
                    help = "use up to 64 ASCII letters, digits, `_`, `.` and `-`, or call the tool in a program stage"
                    yield Finding("invalid-name", message, ("tools", name), help, on_key=True)

    def tool_definitions(self, contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
        return conversation.tool_definitions(contract, stage)

    def fixed_fields(self, stage: CheckedStage) -> Json:
        return conversation.fixed_fields(stage)

    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> ModelConversation:
        return conversation.MessagesConversation(stage, fixed, opening)

    def keywords(self, request: Json) -> Json:
        keywords, limit = request_fields.for_sdk(request, _KEYWORDS), request.get("max_tokens")
        is_long = isinstance(limit, int) and limit > _MOST_TOKENS_BY_DEFAULT
        return keywords | {"timeout": 3600.0} if is_long else keywords

    def exchange_reader(self, contract: CheckedPlan) -> ExchangeReader:
        from .watching import MessagesReader

        return MessagesReader(contract)

    def text_filter(self) -> TextFilter:
        from .watching import MessagesTextFilter

        return MessagesTextFilter()
