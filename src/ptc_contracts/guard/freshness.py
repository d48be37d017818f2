"""Which reads are too old for a write to rest on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..expr.indexes import Scope
from ..expr.rows import rows_used
from ..expr.rule import Rule
from ..plan.checked import CheckedStage, CheckedUse
from ..util.jsondata import Json
from .entries import LONG_AGO, Entry, Key
from .evidence import Evidence


def call_rules(use: CheckedUse) -> list[Rule]:
    """The rules that decide whether a call may run."""
    return [rule for rule in (use.allow, use.approval) if isinstance(rule, Rule)]


@lru_cache(maxsize=1024)
def _reads_behind(stage: CheckedStage, write: str) -> list[tuple[str, Callable[[Scope], Sequence[Json]]]]:
    """Each list of reads that a write's rules look at, with a function that gives the rows they use."""
    found = []
    for rule in call_rules(stage.uses[write]):
        for name in sorted(rule.typed.free):
            root, _, tool = name.removeprefix("chat.").partition(".")
            if root == "calls" and not stage.contract.tools[tool].is_write:
                found.append((name, rows_used(rule, name)))
    return found


class Freshness:
    """A clock that ticks at each write and each pause of a stage.

    A pause outdates every read. So does a write, except for a later write with the same `once_per` and another key:
    the contract says that those two concern different things.
    """

    def __init__(self) -> None:
        self.now = self.writes = 0
        self._last_pause = 0
        self._last_write: dict[str | None, int] = {}
        """By the text of the write's `once_per`."""
        self._last_with_key: dict[Any, int] = {}
        self._oldest: dict[str, int] = {}
        """For each list of reads, a time that none of them is older than."""

    def note_pause(self) -> None:
        self.now = self._last_pause = self.now + 1

    def note_write(self, write: Entry) -> None:
        self.now, self.writes = self.now + 1, self.writes + 1
        self._last_write[write.use.spec.once_per] = self.now
        if write.once:
            self._last_with_key[write.once[1]] = self.now

    def note_read(self, read: Entry) -> None:
        for name in (f"calls.{read.tool}", f"chat.calls.{read.tool}") if self._oldest else ():
            if name in self._oldest:
                self._oldest[name] = min(self._oldest[name], read.read_at)

    def forget_checks(self) -> None:
        self._oldest.clear()

    def outdated_reads(self, write: Entry, stage: CheckedStage, evidence: Evidence) -> list[Entry]:
        """The reads that must be made again before this write."""
        found: dict[Key, Entry] = {}
        for name, rows_of in _reads_behind(stage, write.tool):
            needed = self._last_change_for(write)
            if self._oldest.get(name, LONG_AGO if name.startswith("chat.") else 0) >= needed:
                continue
            scope = evidence.scope_of_call(write.args)
            rows = rows_of(scope)
            outdated = [read for read in map(evidence.read_behind, rows) if read.read_at < needed]
            found |= {read.key: read for read in outdated}
            if not outdated and len(rows) == len(scope[name]):
                self._oldest[name] = needed
        return list(found.values())

    def _last_change_for(self, write: Entry) -> int:
        if write.once is None:
            return self.now
        others = (at for once_per, at in self._last_write.items() if once_per != write.use.spec.once_per)
        return max(self._last_pause, self._last_with_key.get(write.once[1], 0), *others)
