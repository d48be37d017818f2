"""What rules see as `calls` and `errors`."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from ..expr.indexes import Scope
from ..plan.checked import CheckedUse
from ..util.jsondata import Json
from .entries import LONG_AGO, Entry, Key


class _Rows:
    """A scope whose lists are built only when they are read. A list that has changed is a new object."""

    def __init__(self, base: Scope, tools: Iterable[str], chat_tools: Iterable[str]) -> None:
        self.slots: dict[str, dict[Hashable, Json]] = {f"{root}.{t}": {} for t in tools for root in ("calls", "errors")}
        self.slots |= {f"chat.calls.{tool}": {} for tool in chat_tools}
        self._scope: Scope = base | {name: [] for name in self.slots}
        self._changed: set[str] = set()

    def scope(self) -> Scope:
        while self._changed:
            name = self._changed.pop()
            self._scope[name] = list(self.slots[name].values())
        return self._scope

    def put_last(self, tool: str, slot: Hashable, row: Json) -> None:
        """Add an outcome in place of the slot's earlier one. A success also clears the slot's error."""
        errors = f"errors.{tool}"
        name = f"calls.{tool}" if "result" in row else errors
        rows = self.slots[name]
        if rows.get(slot) is not row:
            rows.pop(slot, None)
            rows[slot] = row
            self._changed.add(name)
        if name is not errors and self.slots[errors]:
            self.remove(errors, slot)

    def replace(self, name: str, slot: Hashable, row: Json) -> None:
        self.slots[name][slot] = row
        self._changed.add(name)

    def clear(self, name: str) -> None:
        self.slots[name] = {}
        self._changed.add(name)

    def remove(self, name: str, slot: Hashable) -> None:
        if self.slots[name].pop(slot, None):
            self._changed.add(name)


class Evidence:
    """The reads that one program was given, and all the stage's writes. In a direct stage, all its calls.

    There are two views. Rules about the output see what the model saw, so a read that gave another result after a
    write has two rows. Rules about a call, such as `allow`, see the latest result of each read, even if only the
    guard has read it.
    """

    def __init__(
        self, base: Scope, tools: Collection[str], in_call_rules: Collection[str], chat_tools: Collection[str]
    ) -> None:
        """`in_call_rules` are the tools whose calls some `allow` or `approval` reads.

        `chat_tools` are those that some rule reads under `chat.calls`.
        """
        self._given, self._latest = _Rows(base, tools, chat_tools), _Rows(base, in_call_rules, chat_tools)
        self._in_call_rules, self._chat_tools = in_call_rules, chat_tools
        self._last_given: dict[Key, tuple[Entry, Hashable]] = {}
        """Each read's last success, with its slot among the rows that were given."""
        self._latest_read_at: dict[Key, int] = {}
        self._read_of_row: dict[int, Entry] = {}
        self._denied: set[int] = set()
        self.refusals: list[str] = []
        """What the program was told for each of its calls that was refused. One refusal voids a program."""

    @property
    def refused(self) -> int:
        return len(self.refusals)

    def scope(self) -> Scope:
        """What rules about the output and the answer see."""
        return self._given.scope()

    def scope_of_call(self, args: Json) -> Scope:
        scope = self._latest.scope()
        scope["args"] = args
        return scope

    def add_read(self, entry: Entry) -> None:
        """Add a read whose outcome the model was given."""
        row, key = entry.row, entry.key
        assert row is not None
        slot: Hashable = key[1]
        if last := self._last_given.get(key):
            earlier, slot = last
            if earlier.writes_before != entry.writes_before and earlier.row != row and "result" in row:
                self._given.remove(f"errors.{key[0]}", slot)
                slot = key[1], entry.writes_before
        if "result" in row:
            self._last_given[key] = entry, slot
        elif entry.denied:
            self._denied.add(id(row))
        self._given.put_last(key[0], slot, row)
        if key[0] in self._chat_tools:
            self._add_to_chat(self._given, entry)
        self.add_latest(entry)

    def add_latest(self, read: Entry) -> bool:
        """Show a read to the rules about calls. False if none looks at it, or if they have a later result."""
        is_looked_at = read.key[0] in self._in_call_rules or read.key[0] in self._chat_tools
        if not is_looked_at or self._latest_read_at.get(read.key, LONG_AGO) > read.read_at:
            return False
        assert read.row is not None
        if read.tool in self._in_call_rules:
            self._latest.put_last(read.tool, read.key[1], read.row)
        if read.tool in self._chat_tools:
            self._add_to_chat(self._latest, read)
        if read.outcome == "done":
            self._latest_read_at[read.key], self._read_of_row[id(read.row)] = read.read_at, read
        return True

    def refresh(self, read: Entry) -> None:
        """Add a read that the guard made again. It keeps its place in the list, and the model does not see it."""
        assert read.row is not None
        self._latest_read_at[read.key] = read.read_at
        for name in (f"calls.{read.tool}", f"chat.calls.{read.tool}"):
            if row := self._latest.slots.get(name, {}).get(read.key[1]):
                if row != read.row:  # Otherwise the list stays the same object, and rules keep what they made of it.
                    self._latest.replace(name, read.key[1], row := read.row)
                self._read_of_row[id(row)] = read

    def show_chat(self, calls: Iterable[Entry]) -> None:
        """Fill `chat.calls` anew. A write that is still open counts for rules about a call, as a queued one does."""
        for tool in self._chat_tools:
            self._given.clear(f"chat.calls.{tool}")
            self._latest.clear(f"chat.calls.{tool}")
        for entry in calls:
            if entry.tool in self._chat_tools:
                self._add_to_chat(self._latest, entry)
                if entry.row:
                    self._add_to_chat(self._given, entry)
                    self._read_of_row.setdefault(id(entry.row), entry)

    @staticmethod
    def _add_to_chat(view: _Rows, entry: Entry) -> None:
        """`chat.calls` has each write that has not failed, and the latest result of each read."""
        name, slot = f"chat.calls.{entry.tool}", entry if entry.use.tool.is_write else entry.key[1]
        if entry.outcome != "failed" or slot is entry:
            view.remove(name, slot)
        if entry.outcome != "failed":
            view.replace(name, slot, entry.row or {"args": entry.args, "result": None})

    def read_behind(self, row: Json) -> Entry:
        """The read that gave a row of `scope_of_call`."""
        return self._read_of_row[id(row)]

    def add_write(self, entry: Entry) -> None:
        """Add a write. One that is allowed and has not run yet has a result of null."""
        row = entry.row or {"args": entry.args, "result": None}
        if entry.denied:
            self._denied.add(id(row))
        for view in self._views(entry):
            if "error" in row:
                view.remove(f"calls.{entry.tool}", entry)
            view.put_last(entry.tool, entry, row)
        for view in (self._given, self._latest) if entry.tool in self._chat_tools else ():
            self._add_to_chat(view, entry)

    def withdraw_write(self, entry: Entry) -> None:
        """Take back a write that has not run."""
        for view in self._views(entry):
            view.remove(f"calls.{entry.tool}", entry)
        for view in (self._given, self._latest) if entry.tool in self._chat_tools else ():
            view.remove(f"chat.calls.{entry.tool}", entry)

    def _views(self, entry: Entry) -> tuple[_Rows, ...]:
        return (self._given, self._latest) if entry.tool in self._in_call_rules else (self._given,)

    def failures(self, tool: str) -> list[Json]:
        """The tool's failed calls. A denial is no failure."""
        return [row for row in self._given.slots[f"errors.{tool}"].values() if id(row) not in self._denied]

    def intolerable(self, use: CheckedUse, waiting: int = 0) -> bool:
        """Whether more of a tool's calls failed than it tolerates, with `waiting` more still to come."""
        failed = len(self.failures(use.tool.name))
        total = failed + len(self._given.slots[f"calls.{use.tool.name}"]) + waiting
        return failed > use.spec.tolerate and failed * 100 > use.spec.tolerate_percent * total
