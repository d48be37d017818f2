"""One response: the model makes moves until it needs the client or has nothing more to say."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, cast

from msgspec import Struct

from ...util.jsondata import Json, as_text
from ..server import Reply
from . import calls, ids, offers
from .conversation import RUN_PROGRAM, Conversation
from .offers import Hosted, OfferedTool, OfferedTools
from .programs import HostedPrograms
from .refusals import script_error
from .script import Call, Model, Program, Refuse, Say, Search
from .usage import usage

_MOST_TURNS = 200
_ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "store": True,
    "temperature": 1,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "top_p": 1,
    "truncation": "disabled",
}
_WRITTEN_BY_SERVER = ("shell_call_output", "tool_search_output")


class Backend(Struct, frozen=True):
    model: Model
    hosted: Hosted
    aliases: Mapping[str, str]
    programs: HostedPrograms


class ResponseWriter:
    """Plays the script for one request, and writes its moves as a body of the Responses API."""

    def __init__(self, backend: Backend, conversation: Conversation) -> None:
        self._backend, self._conversation, self._request = backend, conversation, conversation.settings
        self._tools: list[Json] = self._request.get("tools") or []
        self._first = len(conversation.items)
        self._written: list[Json] = []
        self._cut_off = False
        moves = (
            index
            for index, item in enumerate(conversation.visible)
            if ids.key_of(item) and "output" not in item["type"]
        )
        self._read = self._read_before = max(moves, default=0)

    def make(self) -> Json | Reply:
        """The body, unless the script gives a whole `Reply` of its own."""
        conversation = self._conversation
        if self._request.get("generate") is False:
            return self._body()
        self._list_servers()
        self._run_approved()
        for _ in range(_MOST_TURNS):
            if conversation.running and not self._run(conversation.running):
                return self._body()
            self._read = len(conversation.visible)
            move = self._backend.model(conversation)
            if isinstance(move, Reply):
                return move
            goes_on = self._take(move, ids.new_tag(conversation.turn))
            self._written += [
                item for item in conversation.visible[self._read :] if item["type"] not in _WRITTEN_BY_SERVER
            ]
            if not goes_on:
                return self._body()
        raise script_error(f"it took {_MOST_TURNS} moves in one response; end it with a message")

    def _take(self, move: object, tag: str) -> bool:
        """Whether the response goes on."""
        match move:
            case Program() if self._conversation.runtime == "local":
                return self._call([Call(RUN_PROGRAM, {"code": move.code})], tag)
            case Program():
                self._write(move.code, tag)
                return True
            case Search():
                return self._search(move.names, tag)
            case Say() | Refuse():
                self._say(move, tag)
                return False
            case Call():
                return self._call([move], tag)
            case [Call(), *_] if all(isinstance(each, Call) for each in move):
                return self._call(cast(Sequence[Call], move), tag)
        raise script_error(f"a move is a Program, Call, list of Calls, Search, Say or Refuse, not {move!r:.80}")

    def _offers(self, before: Json | None = None) -> OfferedTools:
        items = takewhile(lambda item: item is not before, self._conversation.visible)
        return OfferedTools(self._tools, items, self._backend.hosted, self._backend.aliases)

    def _tool(self, kind: str) -> Json:
        if found := next((tool for tool in self._tools if tool["type"] == kind), None):
            return found
        raise script_error(f"its next move needs the tool `{kind}`, which the request does not offer")

    # Programs

    def _write(self, code: str, tag: str) -> None:
        if self._conversation.runtime is None:
            raise script_error(
                f"its next move needs the tool `programmatic_tool_calling` or `{RUN_PROGRAM}`, "
                "which the request does not offer"
            )
        self._conversation.add(
            {"id": f"rs_{tag}", "type": "reasoning", "summary": [], "encrypted_content": "simulated"}
        )
        fields = {"call_id": f"call_{tag}", "code": code, "fingerprint": ids.fingerprint(code, int(time.time()))}
        self._conversation.add({"id": f"cm_{tag}", "type": "program", **fields})

    def _run(self, program: Json) -> bool:
        """Whether it has ended."""
        tools = {name: offer for name, offer in self._offers(program).by_name.items() if offer.for_programs}
        end = self._backend.programs.advance(
            program,
            self._conversation,
            tools,
            lambda key, offer, text: self._start(key, offer, text, program["call_id"]),
        )
        if end:
            result, status = (end.text, "completed") if end.error is None else (end.error, "incomplete")
            fields = {"call_id": program["call_id"], "status": status, "result": result}
            self._conversation.add({"id": f"cmo_{ids.key_of(program)}", "type": "program_output", **fields})
        return end is not None

    # Calls

    def _start(self, key: str, offer: OfferedTool, arguments: str, program: str | None = None) -> None:
        for item in calls.items_of(calls.Invocation(key, offer, arguments, self._backend.hosted, program)):
            self._conversation.add(item)

    def _call(self, batch: Sequence[Call], tag: str) -> bool:
        offered = self._offers()
        for number, call in enumerate(batch):
            invented = OfferedTool(call.tool, {"type": "function"})
            offer = offered.find(call.tool) or invented
            if not offer.loaded:
                raise script_error(f"`{call.tool}` is deferred; search for it before the call")
            self._start(f"{tag}_{number}", offer, as_text(call.args))
        return all(f"{tag}_{number}" in self._conversation.settled for number in range(len(batch)))

    def _list_servers(self) -> None:
        offered = self._offers()
        listed = {item["server_label"] for item in self._conversation.visible if item["type"] == "mcp_list_tools"}
        for label, server in offered.servers.items():
            if label not in listed:
                tools = [{"name": name, "input_schema": {"type": "object"}} for name in offered.names_on(server)]
                name = f"mcpl_{os.urandom(12).hex()}"
                self._conversation.add({"id": name, "type": "mcp_list_tools", "server_label": label, "tools": tools})

    def _run_approved(self) -> None:
        conversation = self._conversation
        for item in [item for item in conversation.items if item["type"] == "mcp_approval_request"]:
            if (key := ids.key_of(item)) and key not in conversation.settled:
                offer = OfferedTool(item["name"], {"server_label": item["server_label"]})
                conversation.add(
                    calls.mcp_call(calls.Invocation(key, offer, item["arguments"], self._backend.hosted), item["id"])
                )

    def _search(self, names: Sequence[str], tag: str) -> bool:
        tool, names = self._tool("tool_search"), [names] if isinstance(names, str) else list(names)
        call: Json = {"id": f"tsc_{tag}", "type": "tool_search_call", "status": "completed"}
        if tool.get("execution") == "client":
            fields: Json = (tool.get("parameters") or {}).get("properties") or {"query": {}}
            field, schema = next(iter(fields.items()))
            arguments = {field: names if schema.get("type") == "array" else " ".join(names)}
            self._conversation.add(call | {"execution": "client", "call_id": f"call_{tag}", "arguments": arguments})
            return False
        call |= {"execution": "server", "call_id": None}
        self._conversation.add(call | {"arguments": {"paths": names}})
        found = list(offers.search(self._tools, names))
        self._conversation.add(call | {"id": f"tso_{tag}", "type": "tool_search_output", "tools": found})
        self._list_servers()
        return True

    # Messages

    def _say(self, move: Say | Refuse, tag: str) -> None:
        part: Json = {"type": "refusal", "refusal": move.text}
        if isinstance(move, Say):
            text = as_text(move.text)
            notes = [_annotation(citation, len(text)) for citation in move.citations]
            part = {"type": "output_text", "annotations": notes, "logprobs": [], "text": text}
            self._cut_off = move.cut_off
        status = "incomplete" if self._cut_off else "completed"
        fields = {"role": "assistant", "status": status, "phase": "final_answer", "content": [part]}
        self._conversation.add({"id": f"msg_{tag}", "type": "message", **fields})

    def _body(self) -> Json:
        request, now = self._request, int(time.time())
        body: dict[str, Any] = {
            "id": f"resp_sim{os.urandom(12).hex()}",
            "object": "response",
            "created_at": now,
            "completed_at": now,
            "status": "incomplete" if self._cut_off else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if self._cut_off else None,
            "model": request["model"],
            "output": self._conversation.items[self._first :],
            "service_tier": "default" if self._written else "auto",
            "usage": usage(request, self._conversation.visible[: self._read], self._read_before, self._written),
            "metadata": (request.get("metadata") or {}) | {"simulated": "true"},
            "tools": [{k: v for k, v in tool.items() if k not in ("authorization", "headers")} for tool in self._tools],
        }
        return body | {name: value if request.get(name) is None else request[name] for name, value in _ECHOED.items()}


def _annotation(citation: Json, length: int) -> Json:
    if "url" in citation:
        return {"type": "url_citation", "title": "", "start_index": 0, "end_index": length} | citation
    return {"type": "file_citation", "file_id": "file_simulated", "filename": "", "index": length} | citation
