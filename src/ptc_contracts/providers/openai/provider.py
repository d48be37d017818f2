"""OpenAI's Responses API, behind the provider interface."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ...events import ModelResponded, RequestFailed
from ...plan.checked import CheckedPlan, CheckedStage
from ...util.diagnostics import Finding
from ...util.jsondata import Json
from ..base import Conversation, Message, Provider, Transport, TransportName
from . import callers, checks, conversation, tools, wire
from .profile import PROFILE

if TYPE_CHECKING:
    from ...util.threads import Threads


class OpenAiProvider(Provider):
    name = "openai"
    profile = PROFILE

    def findings(self, contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
        return checks.findings(contract, stages)

    def tool_definitions(self, contract: CheckedPlan, stage: CheckedStage | None) -> list[Json]:
        return tools.for_stage(contract, stage) if stage else tools.for_catalogue(contract)

    def fixed_fields(self, stage: CheckedStage) -> Json:
        return conversation.fixed_fields(stage)

    def conversation(self, stage: CheckedStage, fixed: Json, opening: Sequence[Message]) -> Conversation:
        return conversation.ResponsesConversation(stage, fixed, opening)

    def upgraded(self, event: ModelResponded, contract: CheckedPlan) -> ModelResponded:
        return replace(event, items=callers.normalised(event.items, contract))

    def read_error(self, body: Any, status: int | None, retry_after: float | None) -> RequestFailed:
        return wire.read_error(body, status, retry_after)

    def preload(self) -> None:
        import_module(".transports.http", __package__)

    def takes_client(self, client: object) -> bool:
        from .transports.base import is_client

        return is_client(client)

    def transport(self, name: TransportName, client: Any, threads: Threads) -> Transport:
        from .transports import http, websocket

        if name == "websocket":
            return websocket.WebSocket(client, threads)
        return (http.StreamedHttp if name == "stream" else http.Http)(client, threads)
