"""Following a Messages conversation that someone else drives."""

from __future__ import annotations

from typing import Any

from ...events import error_in, tool_error
from ...util.jsondata import Json
from ..bodies import as_json
from ..request_fields import as_mapping
from ..watching import Deliverable
from ..whole_message_watching import (
    ClientMessage,
    WholeMessageExchangeReader,
    WholeMessageTextFilter,
    field_of,
    text_to_show,
)
from ..whole_messages import text_of
from . import wire

_OWN_BLOCKS = ("tool_use", "tool_result", "redacted_thinking", "server_tool_use", "mcp_tool_use")


class MessagesReader(WholeMessageExchangeReader):
    _format = wire.FORMAT

    def recognises(self, value: Json) -> bool:
        if "stop_reason" in value or value.get("type") == "message_start":
            return True
        return any(block.get("type") in _OWN_BLOCKS or "signature" in block for block in wire.blocks_of(value))

    def _client_message(self, message: Json) -> ClientMessage:
        blocks = (block for block in wire.blocks_of(message) if block.get("type") == "tool_result")
        results = [(str(block.get("tool_use_id") or ""), _result_text(block)) for block in blocks]
        return ClientMessage(text_of(message.get("content")), results)

    def _response_with(self, message: Json) -> Json:
        content = message.get("content")
        return message | {"content": content if isinstance(content, list) else wire.blocks_of(message)}


def _result_text(block: Json) -> str:
    text = text_of(block.get("content"))
    return tool_error("tool-error", text) if block.get("is_error") and not error_in(text) else text


class MessagesTextFilter(WholeMessageTextFilter):
    """Removes whole text blocks, since the API would refuse an empty one when the application sends it back."""

    def __init__(self) -> None:
        self._withheld: dict[str, list[tuple[int, Json]]] = {}
        """By the id of a message's first call: its text blocks, and where each stood."""

    def why_unguarded(self, request: Json) -> str | None:
        return "a call by a server's own tool" if request.get("mcp_servers") else None

    def wants_json(self, request: Json) -> bool:
        return bool(as_mapping(request.get("output_config")).get("format"))

    def filter_response(self, response: Any, deliverable: Deliverable) -> None:
        blocks, text = getattr(response, "content", None) or [], text_to_show(deliverable)
        if not blocks or self._stays(list(map(as_json, blocks)), text):
            return
        first = next((block for block in blocks if block.type == "text"), None) if text else None
        response.content = [block for block in blocks if block.type != "text" or block is first]
        if first:
            first.text, first.citations = text, None

    def filter_stream(self, events: list[Any], body: Json, deliverable: Deliverable) -> list[Any]:
        if self._stays(body["content"], text := text_to_show(deliverable)):
            return events
        kept: list[Any] = []
        new_index: dict[int, int] = {}
        carrier = None
        for event in events:
            if event.type == "content_block_start":
                is_text = event.content_block.type == "text"
                if is_text and text and carrier is None:
                    carrier, event.content_block.text = event.index, ""
                if not is_text or event.index == carrier:
                    new_index[event.index] = len(new_index)
            if event.type == "content_block_delta" and event.index == carrier:
                if not text or event.delta.type != "text_delta":
                    continue
                event.delta.text, text = text, None
            if event.type.startswith("content_block"):
                if event.index not in new_index:
                    continue
                event.index = new_index[event.index]
            kept.append(event)
        return kept

    def _stays(self, blocks: list[Json], text: str | None) -> bool:
        """Whether a message may be shown as it is. If not, its text is kept for later requests."""
        if text_of(blocks) == (text or ""):
            return True
        if not text and (call := _first_call(blocks)):
            texts = [(at, block) for at, block in enumerate(blocks) if block["type"] == "text"]
            self._withheld[call] = [(at, block) for at, block in texts if block["text"].strip()]
        return False

    def _restored_message(self, message: Any) -> Any:
        blocks = field_of(message, "content")
        if not isinstance(blocks, list) or any(field_of(block, "type") == "text" for block in blocks):
            return message
        if not (texts := self._withheld.get(_first_call(blocks) or "")):
            return message
        blocks = list(blocks)
        for at, block in texts:
            blocks.insert(at, block)
        return {"role": "assistant", "content": blocks}


def _first_call(blocks: list[Any]) -> str | None:
    return next((str(field_of(block, "id")) for block in blocks if field_of(block, "type") == "tool_use"), None)
