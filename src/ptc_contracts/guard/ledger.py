"""The evidence: which calls ran, and what came of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from ..events import tool_error
from ..expr.evaluate import Scope
from ..plan.checked import CheckedUse
from ..util.jsondata import Json

if TYPE_CHECKING:
    from .state import RunState

Key = tuple[str, bytes]
"""A tool and its arguments in canonical form."""


class Entry(Struct, eq=False, gc=False):
    """One execution of a tool, from its admission on."""

    use: CheckedUse
    key: Key
    args: Json
    row: Json | None = None
    """Once settled: `{args, result}` or `{args, error}`, as rules see it."""
    reply: str = ""
    write_id: str | None = None
    denied: bool = False

    def succeed(self, result: Any, reply: str) -> None:
        self.row, self.reply = {"args": self.args, "result": result}, reply

    def fail(self, code: str, message: str) -> None:
        self.row = {"args": self.args, "error": {"code": code, "message": message}}
        self.reply = tool_error(code, message)

    @property
    def outcome(self) -> Literal["done", "failed", "unknown"]:
        return "unknown" if self.row is None else "done" if "result" in self.row else "failed"


class Evidence:
    """What rules see as `calls` and `errors`: the reads that one program was given, and all the stage's writes.

    A write stays in sight when a program is replaced: it has happened, so limits and outputs must count it.
    """

    def __init__(self, base: Scope, tools: Iterable[str]) -> None:
        self._rows: dict[str, dict[bytes, Json]] = {f"{root}.{t}": {} for t in tools for root in ("calls", "errors")}
        self._scope: Scope = base | {name: [] for name in self._rows}
        self._changed: set[str] = set()
        self._denied: set[Key] = set()
        self.refused = 0

    def scope(self) -> Scope:
        while self._changed:
            name = self._changed.pop()
            self._scope[name] = list(self._rows[name].values())
        return self._scope

    def add(self, entry: Entry) -> None:
        """Add a settled call, or a write that is admitted and has no result yet."""
        row = entry.row or {"args": entry.args, "result": None}
        tool, key = entry.key
        errors = f"errors.{tool}"
        name = f"calls.{tool}" if "result" in row else errors
        rows = self._rows[name]
        if entry.denied:
            self._denied.add(entry.key)
        if rows.get(key) is not row:
            rows.pop(key, None)
            rows[key] = row
            self._changed.add(name)
        if name is not errors and key in self._rows[errors]:
            del self._rows[errors][key]
            self._changed.add(errors)

    def withdraw(self, entry: Entry) -> None:
        """Take back an admitted write."""
        tool, key = entry.key
        if self._rows[f"calls.{tool}"].pop(key, None):
            self._changed.add(f"calls.{tool}")

    def failures(self, tool: str) -> list[Json]:
        return [row for key, row in self._rows[f"errors.{tool}"].items() if (tool, key) not in self._denied]

    def intolerable(self, use: CheckedUse, waiting: int = 0) -> bool:
        """Whether more of a tool's calls failed than it tolerates, with `waiting` more still to come."""
        failed = len(self.failures(use.tool.name))
        total = failed + len(self._rows[f"calls.{use.tool.name}"]) + waiting
        return failed > use.spec.tolerate and failed * 100 > use.spec.tolerate_percent * total


class Ledger:
    """What one stage remembers across its programs."""

    def __init__(self, base: Scope, tools: Collection[str], inherited: Sequence[Entry]) -> None:
        self._base, self._tools = base, list(tools)
        self.inherited = inherited
        """The writes of the failed stages that this one took over from."""
        self.reads: dict[Key, Entry] = {}
        self.writes: dict[Key, Entry] = {}
        self.retries: dict[Key, int] = {}
        self.evidence = Evidence(base, self._tools)

    def scope_of_call(self, args: Json) -> Scope:
        """What `allow` and `approval` see. Inherited writes are in it, so that a fallback cannot reset a limit."""
        scope = self.evidence.scope()
        scope["args"] = args
        if not self.inherited:
            return scope
        earlier: dict[str, list[Json | None]] = {}
        for entry in {each.key: each for each in self.inherited if each.key not in self.writes}.values():
            if entry.outcome == "done" and entry.key[0] in self._tools:
                earlier.setdefault(f"calls.{entry.key[0]}", []).append(entry.row)
        return scope | {name: rows + scope[name] for name, rows in earlier.items()}

    def begin_write(self, entry: Entry, run: RunState) -> None:
        entry.write_id = run.name_for(entry.key, "write")[:32]
        run.writes[entry.key] = entry
        self.reads.clear()

    def enter_write(self, entry: Entry) -> None:
        self.writes[entry.key] = entry
        self.evidence.add(entry)

    def begin_program(self) -> None:
        self.evidence = Evidence(self._base, self._tools)
        for entry in self.writes.values():
            self.evidence.add(entry)
