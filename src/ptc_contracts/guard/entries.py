"""The record of one call, and the run's log of writes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from ..events import ClaimKey, tool_error
from ..expr.identity import identity_text
from ..plan.checked import CheckedTool, CheckedUse
from ..util.jsondata import Json, canonical

Key = tuple[str, bytes]
"""A tool's name, and its arguments in a form that is equal for calls that count as the same."""
OnceKey = tuple[str, Any]
"""A tool's name, and the value of its `once_per`."""
LONG_AGO = -1
"""The `read_at` of a read from before the current stage, which is outdated whatever happens in it."""


class Entry(Struct, eq=False, gc=False):
    """One call of a tool, from the moment that it is allowed."""

    use: CheckedUse
    key: Key
    args: Json
    row: Json | None = None
    """The outcome as rules see it: `{args, result}` or `{args, error}`. None until it is known."""
    reply: str = ""
    """The outcome as the model gets it."""
    denied: bool = False
    once: OnceKey | None = None
    claim: ClaimKey | None = None
    """The claim on its `once_per` key across runs, until that is settled."""
    write_id: str | None = None
    """Set when a write starts."""
    stage: str = ""
    """The stage in which it was made."""
    read_at: int = 0
    """For a read, the stage's count of writes and pauses when it started."""
    writes_before: int = 0
    """For a read, the stage's count of writes when it started."""

    @classmethod
    def of(cls, use: CheckedUse, args: Json) -> Entry:
        """Two writes are the same if the rules call their arguments equal. Two reads must match exactly."""
        tool = use.tool
        if tool.is_write and tool.spec.kind != "shell":
            return cls(use, (tool.name, _identity(tool)(args).encode()), args)
        return cls(use, (tool.name, _spelling(tool, args)), args)

    def succeed(self, result: Any, reply: str) -> None:
        self.row, self.reply = {"args": self.args, "result": result}, reply

    def fail(self, code: str, message: str) -> None:
        self.row = {"args": self.args, "error": {"code": code, "message": message}}
        self.reply = tool_error(code, message)

    @property
    def tool(self) -> str:
        return self.key[0]

    @property
    def exact_key(self) -> Key:
        """The key of the arguments as they are spelt, which is what a person approves."""
        return self.tool, _spelling(self.use.tool, self.args)

    @property
    def outcome(self) -> Literal["done", "failed", "unknown"]:
        return "unknown" if self.row is None else "done" if "result" in self.row else "failed"

    def name(self, run_id: str, purpose: str) -> str:
        """An id that every release gives this call on every resume, and that no other run has."""
        return hashlib.sha256(f"{run_id}\0{purpose}\0{self.tool}\0".encode() + self.exact_key[1]).hexdigest()


@lru_cache(maxsize=1024)
def _identity(tool: CheckedTool) -> Callable[[Any], str]:
    return identity_text(tool.args.type)


def _spelling(tool: CheckedTool, args: Json) -> bytes:
    # Another timeout or output limit does not make it another shell command.
    return canonical(args["commands"] if tool.spec.kind == "shell" else args)


class WriteLog:
    """Every write of a run that has started, in order."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._by_id: dict[str, Entry] = {}
        self._by_key: dict[Key, list[Entry]] = {}

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._by_id.values())

    def last_like(self, entry: Entry) -> Entry | None:
        """The latest write with the same tool and arguments."""
        same = self._by_key.get(entry.key)
        return same[-1] if same else None

    def add(self, entry: Entry, stage: str, write_id: str | None = None) -> None:
        """Enter a write that starts now. Each repeat of a `repeatable` write gets an id of its own."""
        same = self._by_key.setdefault(entry.key, [])
        repeat = len(same)
        while write_id is None or write_id in self._by_id:
            write_id = entry.name(self._run_id, f"write {repeat}" if repeat else "write")[:32]
            repeat += 1
        entry.write_id, entry.stage = write_id, stage
        self._by_id[write_id] = entry
        same.append(entry)

    def withdraw(self, entry: Entry) -> None:
        """Take back a write that was released and never reached its tool."""
        if entry.write_id:
            del self._by_id[entry.write_id]
            self._by_key[entry.key].remove(entry)
            entry.write_id = None
