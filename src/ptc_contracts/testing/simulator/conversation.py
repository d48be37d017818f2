"""A conversation as the scripted model sees it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from typing import Any

from ...util.jsondata import Json, parsed
from . import history, ids

ANSWERED_BY = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "mcp_approval_request": "mcp_approval_response",
}
_RESULTS = {*ANSWERED_BY.values(), "mcp_call", "code_interpreter_call", "web_search_call", "file_search_call"}
_RESTATED = "call_restated_"
"""The runner repeats a hosted call's result under such an id. The model made no such call."""
RUN_PROGRAM = "run_program"
"""The tool through which a model hands its program to the local runtime."""


class Conversation:
    def __init__(
        self, request: Json, items: Iterable[Json], provider: str = "openai", settings: Json | None = None
    ) -> None:
        self.request, self.provider = request, provider
        self.settings = request if settings is None else settings
        """The model, instructions, tools and tool choice, in the form of the Responses API whatever the provider."""
        self.items: list[Json] = []
        """Every item so far, in that form too, however the request was chained."""
        self.visible: list[Json] = []
        """The items that the model reads: all but a program's calls and their results."""
        self.turn = 0
        """How many moves the model has made. In a chat, the count starts again with each message of the user's."""
        self.chat: list[str] = []
        """In a run of `ptc.chat`, the user's messages. The last is the one to answer."""
        self.programs = 0
        """How many of those moves were programs."""
        self.messages_since_program = 0
        self.output: str | None = None
        """What the latest finished program emitted."""
        self.running: Json | None = None
        """The `program` item that has no output yet."""
        self.settled: dict[str, Json] = {}
        """The item that holds each call's result, by the call's key."""
        self._program_keys: set[str] = set()
        self._local_program: str | None = None
        self._move_after_program = 0
        items = list(items)
        opening = self._read_chat(items)
        self.items += items[:opening]
        self.visible += items[:opening]
        for item in items[opening:]:
            self.add(item)

    def _read_chat(self, items: list[Json]) -> int:
        """Fill `chat`, and give the number of items that hold the chat so far."""
        if history.IS_CHAT not in str(self.settings.get("instructions")):
            return 0
        leading = takewhile(lambda item: item["type"] == "message" and not ids.key_of(item), items)
        messages = [(item["role"], text_of(item["content"])) for item in leading]
        if not any(history.DATA.search(text) for _, text in messages):  # Someone's own loop, with a chat's prompt.
            return 0
        self.chat, length = history.read(messages)
        return length

    @cached_property
    def stage(self) -> str | None:
        """The stage that a compiled prompt names."""
        found = re.search(r"^# Stage: (.+)$", str(self.settings.get("instructions")), re.MULTILINE)
        return found[1] if found else None

    @cached_property
    def runtime(self) -> str | None:
        """Where a program would run: `hosted`, `local`, or None if the request offers no way to write one."""
        tools = self.settings.get("tools") or ()
        if any(tool["type"] == "programmatic_tool_calling" for tool in tools):
            return "hosted"
        return "local" if any(tool.get("name") == RUN_PROGRAM for tool in tools) else None

    @property
    def answer_only(self) -> bool:
        """Whether the request asks for a message, and allows no call or program."""
        return self.settings.get("tool_choice") == "none"

    @property
    def moves_since_program(self) -> int:
        return self.turn - self._move_after_program

    @property
    def messages(self) -> list[str]:
        """The texts of the user's messages: the stage's data and any chat, then any repair messages."""
        return [text_of(item.get("content")) for item in self.visible if item.get("role") == "user"]

    @property
    def data(self) -> Any:
        """A stage's `{input, stages}`. In a request from another loop, the JSON on the first message's last line."""
        if self.chat:
            return next(parsed(found[1]) for text in self.messages if (found := history.DATA.search(text)))
        if not self.messages:
            return None
        found = history.DATA.match(self.messages[0])
        return parsed(found[1] if found and found[1] else self.messages[0].rpartition("\n")[2])

    @property
    def results(self) -> list[tuple[str, Any, Any]]:
        """The tool, the arguments and the result of each direct function call that has been answered."""
        outputs = {item["call_id"]: item for item in self.visible if item["type"] == "function_call_output"}
        return [
            (item["name"], parsed(item["arguments"]), parsed(text_of(outputs[item["call_id"]]["output"])))
            for item in self.visible
            if item["type"] == "function_call" and item["call_id"] in outputs and item["name"] != RUN_PROGRAM
        ]

    @property
    def has_new_output(self) -> bool:
        """Whether a program has just ended. On the local runtime, one that the guard sent back does not count."""
        if self._local_program and not self.moves_since_program:
            is_look = isinstance(emitted := parsed(self.output), dict) and emitted.keys() == {"look"}
            return self.answer_only or is_look or self.stage is None
        return bool(self.items) and self.items[-1]["type"] == "program_output"

    def add(self, item: Json) -> None:
        self.items.append(item)
        kind, key = item["type"], ids.key_of(item)
        if key and kind in _RESULTS and not item.get("approve"):
            self.settled[key] = item
        if str(item.get("call_id")).startswith(_RESTATED):
            return
        if program_of(item) or (key and "_" in key and key.partition("_")[0] in self._program_keys):
            return
        self.visible.append(item)
        if kind == "program":
            self.running = item
            self._program_keys.add(str(key))
        elif kind == "program_output":
            self.running, self.output = None, item["result"]
        elif kind == "function_call_output" and item["call_id"] == self._local_program:
            last_line = text_of(item["output"]).rpartition("\n")[2]  # For a rejected program, this is no JSON.
            self.output = None if parsed(last_line) is last_line else last_line
        if key and kind != "reasoning":
            self.turn = max(self.turn, ids.move_of(key) + 1)
        elif item.get("role") == "assistant":
            self.turn += 1
        if item.get("role") == "assistant":
            self.messages_since_program += 1
        if kind == "program" or (kind == "function_call" and item["name"] == RUN_PROGRAM):
            self._local_program = None if kind == "program" else item["call_id"]
            self.programs, self._move_after_program = self.programs + 1, self.turn
            self.messages_since_program = 0


def program_of(item: Json) -> Any:
    caller = item.get("caller")
    return caller.get("caller_id") if isinstance(caller, dict) and caller.get("type") == "program" else None


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
