"""OpenAI's Responses API, behind the provider interface."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ...events import ModelResponded
from ...plan.checked import CheckedPlan, CheckedStage
from ...util.diagnostics import Finding
from ...util.jsondata import Json
from ..base import Endpoint, HttpProvider, Message, ModelConversation, Transport, TransportName
from ..watching import ExchangeReader, TextFilter
from . import callers, checks, conversation, stream, tools
from .profile import PROFILE
from .sdk import SDK

if TYPE_CHECKING:
    from ...util.threads import Threads


class OpenAiProvider(HttpProvider):
    name = "openai"
    vendor_host = "api.openai.com"
    profile = PROFILE
    endpoint = Endpoint(SDK, "/responses", stream.assemble, wanted_events=stream.WANTED_EVENTS)

    def findings(self, contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
        return checks.findings(contract, stages)

    def tool_definitions(self, contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
        return tools.for_stage(contract, stage) if stage else tools.for_catalogue(contract)

    def fixed_fields(self, stage: CheckedStage) -> Json:
        return conversation.fixed_fields(stage)

    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> ModelConversation:
        return conversation.ResponsesConversation(stage, fixed, opening)

    def upgraded(self, event: ModelResponded, contract: CheckedPlan) -> ModelResponded:
        return replace(event, items=callers.normalised(event.items, contract))

    def transport(self, name: TransportName, client: Any, threads: Threads) -> Transport:
        if name != "websocket":
            return super().transport(name, client, threads)
        from ..transports.websocket import WebSocketTransport

        return WebSocketTransport(self.endpoint, client, threads)

    def exchange_reader(self, contract: CheckedPlan) -> ExchangeReader:
        from .transcript import ResponsesReader

        return ResponsesReader(contract)

    def text_filter(self) -> TextFilter:
        from .text_filter import ResponsesTextFilter

        return ResponsesTextFilter()
