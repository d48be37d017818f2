"""The chunks of a streamed completion, read into the completion."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...util.jsondata import Json
from .. import failures
from ..bodies import DONE
from ..request_fields import as_mapping

_TEXT_FIELDS = {"content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary"}
"""These come in pieces. Any other field comes whole, and some servers repeat it in each chunk."""


class _Pieces:
    """An object that a stream sends a little at a time."""

    def __init__(self) -> None:
        self.fields: Json = {}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, delta: Json) -> None:
        for name, value in delta.items():
            if name in _TEXT_FIELDS and isinstance(value, str):
                self._texts[name].append(value)
            elif name == "name" and isinstance(value, str) and self.fields.get(name) not in (None, value):
                self.fields[name] = f"{self.fields[name]}{value}"  # A few servers send a tool's name in pieces too.
            elif isinstance(value, list) and isinstance(self.fields.get(name), list):
                self.fields[name] += value
            elif value or self.fields.get(name) is None:
                self.fields[name] = value

    def whole(self) -> Json:
        return self.fields | {name: "".join(pieces) for name, pieces in self._texts.items()}


class _StreamedMessage:
    def __init__(self) -> None:
        self._message = _Pieces()
        self._calls: list[tuple[_Pieces, _Pieces]] = []
        """Each call, and its `function`."""
        self._by_index: dict[str, tuple[_Pieces, _Pieces]] = {}
        self._details: dict[str, _Pieces] = {}

    def add(self, delta: Json) -> None:
        self._message.add({name: v for name, v in delta.items() if name not in ("tool_calls", "reasoning_details")})
        for piece in _objects(delta.get("tool_calls")):
            call, function = self._call_for(piece)
            call.add({name: value for name, value in piece.items() if name not in ("index", "function")})
            function.add(as_mapping(piece.get("function")))
        for piece in _objects(delta.get("reasoning_details")):
            key = f"{piece.get('type')} {piece.get('index')} {piece.get('data')}"
            self._details.setdefault(key, _Pieces()).add(piece)

    def _call_for(self, piece: Json) -> tuple[_Pieces, _Pieces]:
        """Gemini sends no index, and others send 0 for every call. Then only an id or a name shows a new one."""
        index, id = str(piece.get("index")), piece.get("id")
        if known := self._by_index.get(index):
            known_id, function = known[0].fields.get("id"), as_mapping(piece.get("function"))
            begins_again = function.get("name") and known[1].fields.get("name") and _starts_object(function)
            is_whole = begins_again and str(known[1].whole().get("arguments")).rstrip().endswith("}")
            if not (id and known_id and id != known_id and function.get("name")) and not is_whole:
                return known
        self._by_index[index] = _Pieces(), _Pieces()
        self._calls.append(self._by_index[index])
        return self._by_index[index]

    def whole(self) -> Json:
        message = {"role": "assistant"} | self._message.whole()
        parts = self._message.fields.get("content")
        if isinstance(parts, list) and parts is not message["content"]:  # Mistral thinks in parts, and answers in text.
            message["content"] = [*parts, {"type": "text", "text": message["content"]}]
        if self._calls:
            message["tool_calls"] = [call.whole() | {"function": function.whole()} for call, function in self._calls]
        if self._details:
            message["reasoning_details"] = [each.whole() for each in self._details.values()]
        return message


def _starts_object(function: Json) -> bool:
    return str(function.get("arguments")).startswith("{")


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def assemble(chunks: Iterable[Any], why_cut_off: str) -> Json:
    body: Json = {}
    message, finish_reason, ended = _StreamedMessage(), None, False
    for chunk in chunks:
        ended = ended or chunk == DONE
        choice, *others = _objects(as_mapping(chunk).get("choices")) or [{}]
        if others:
            return failures.interrupted("the stream holds several choices, and one was asked for")
        if failures.has_error(chunk) or choice.get("error"):
            if finish_reason == "length":  # OpenRouter reports the output limit a second time, as an error.
                return body | {"usage": chunk.get("usage"), "choices": [_choice(message, finish_reason)]}
            return {"error": failures.error_of(choice if choice.get("error") else chunk)}
        body |= {name: value for name, value in as_mapping(chunk).items() if value}
        message.add(as_mapping(choice.get("delta")))
        finish_reason = choice.get("finish_reason") or finish_reason
    if not finish_reason and not (ended and body.get("usage")):
        return failures.interrupted(why_cut_off)
    return body | {"choices": [_choice(message, finish_reason)]}


def _choice(message: _StreamedMessage, finish_reason: str | None) -> Json:
    return {"index": 0, "message": message.whole(), "finish_reason": finish_reason}
