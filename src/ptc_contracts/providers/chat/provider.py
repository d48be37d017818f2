"""Chat Completions, behind the provider interface."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...plan.checked import CheckedPlan, CheckedStage
from ...util.diagnostics import Finding
from ...util.jsondata import Json
from .. import request_fields
from ..base import Endpoint, HttpProvider, Message, ModelConversation, Profile
from ..openai.profile import DIALECT
from ..openai.sdk import SDK
from ..watching import ExchangeReader, TextFilter
from . import conversation, stream

_KEYWORDS = {*request_fields.CHAT, "model", "messages", "tools", "tool_choice", "response_format"}


class ChatProvider(HttpProvider):
    name = "openai-chat"
    vendor_host = "api.openai.com"
    profile = Profile(dialect=DIALECT, reserved_fields=request_fields.RESERVED)
    endpoint = Endpoint(
        SDK, "/chat/completions", stream.assemble, {"stream": True, "stream_options": {"include_usage": True}}
    )

    def findings(self, contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
        return request_fields.findings(stages)

    def tool_definitions(self, contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
        return conversation.tool_definitions(contract, stage)

    def fixed_fields(self, stage: CheckedStage) -> Json:
        return conversation.fixed_fields(stage)

    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> ModelConversation:
        return conversation.ChatConversation(stage, fixed, opening)

    def keywords(self, request: Json) -> Json:
        return request_fields.for_sdk(request, _KEYWORDS)

    def exchange_reader(self, contract: CheckedPlan) -> ExchangeReader:
        from .watching import ChatReader

        return ChatReader(contract)

    def text_filter(self) -> TextFilter:
        from .watching import ChatTextFilter

        return ChatTextFilter()
