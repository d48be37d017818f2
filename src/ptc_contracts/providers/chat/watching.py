"""Following a Chat Completions conversation that someone else drives."""

from __future__ import annotations

from typing import Any

from ...util.jsondata import Json, as_text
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


class ChatReader(WholeMessageExchangeReader):
    _format = wire.FORMAT

    def recognises(self, value: Json) -> bool:
        is_chats_own = not value.keys().isdisjoint({"choices", "tool_calls", "function_call", "refusal"})
        return is_chats_own or value.get("role") in ("tool", "function")

    def _client_message(self, message: Json) -> ClientMessage:
        content = message.get("content")
        if message.get("role") != "tool":
            return ClientMessage(text_of(content))
        is_text = content is None or (isinstance(content, list) and content and text_of(content))
        return ClientMessage(
            results=[(str(message.get("tool_call_id") or ""), (text_of if is_text else as_text)(content))]
        )

    def _response_with(self, message: Json) -> Json:
        return {"choices": [{"message": message}]}


class ChatTextFilter(WholeMessageTextFilter):
    def __init__(self) -> None:
        self._withheld: dict[str, Any] = {}
        """The content of each message that has calls."""

    def why_unguarded(self, request: Json) -> str | None:
        if request.get("n") not in (None, 1):
            return "several choices (`n`)"
        return next((f"`{name}`" for name in ("functions", "audio") if request.get(name)), None)

    def wants_json(self, request: Json) -> bool:
        return as_mapping(request.get("response_format")).get("type") not in (None, "text")

    def filter_response(self, response: Any, deliverable: Deliverable) -> None:
        del (choices := getattr(response, "choices", None) or [])[1:]
        for choice in choices:
            if (text := text_to_show(deliverable)) != choice.message.content:
                self._keep(choice.message)
                choice.message.content, choice.logprobs = text, None

    def filter_stream(self, events: list[Any], body: Json, deliverable: Deliverable) -> list[Any]:
        text, message = text_to_show(deliverable), body["choices"][0]["message"]
        if text == message.get("content"):
            return events
        self._keep(message)
        for choice in (choice for chunk in events for choice in chunk.choices or () if choice.delta):
            choice.delta.content, choice.logprobs, text = text, None, None
        return events

    def _keep(self, message: Any) -> None:
        if (key := _key(message)) and field_of(message, "content"):
            self._withheld[key] = field_of(message, "content")

    def _restored_message(self, message: Any) -> Any:
        content = None if field_of(message, "content") else self._withheld.get(_key(message) or "")
        return as_json(message) | {"content": content} if content else message


def _key(message: Any) -> str | None:
    """A message has no id, so it is known by its first call."""
    calls = field_of(message, "tool_calls")
    if not calls or not isinstance(calls, list):
        return None
    function = field_of(calls[0], "function")
    return f"{field_of(calls[0], 'id')} {field_of(function, 'name')} {field_of(function, 'arguments')}"
