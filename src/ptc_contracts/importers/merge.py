"""Bringing a catalogue into a file.

Each key of a tool, and each field of a shared type, has three versions: the last import's, which the lock holds, the
file's, and upstream's. The file changes only where upstream has changed and the user has not.
"""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from msgspec.structs import replace

from ..util.jsondata import Json, canonical
from . import drift, entries, inference
from .catalogue import KEYS, Catalogue, Definition
from .choices import Choices, Selection
from .drift import FileChange
from .lock import FORMAT, Lock
from .merge_types import merge_types
from .repairs import Unusable
from .toolfile import ToolFile


class Merge:
    def __init__(self, catalogue: Catalogue, file: ToolFile, last: Lock | None, choices: Choices) -> None:
        self.catalogue, self._file, self._prefer = catalogue, file, choices.prefer
        self._has_lock, self._last = last is not None, last or Lock(format=FORMAT)
        self.selection = Selection(catalogue, file.tools, self._last, choices)
        self.lock = choices.next_lock(self._last)
        self.changes: list[FileChange] = []
        self.refused: dict[str, str] = {}
        self.notes: dict[str, list[str]] = {}

    def run(self, samples: dict[str, list[Any]]) -> None:
        for id, new in self.catalogue.tools.items():
            try:
                self._take(id, new, samples.get(id, []))
            except Unusable as error:
                self._refuse(id, str(error))
            except RecursionError:
                self._refuse(id, "its references nest too deeply")
        for id, why in self.catalogue.refused.items():
            self._refuse(id, why)
        for id, present in self.selection.present.items():
            if id not in self.selection.listed and (id in self._last.tools or not self._has_lock):
                for name in present:
                    self._withdraw(name, self._last.tools.get(id))
        self.lock.types = merge_types(self._file, self._last.types, self.catalogue.types, self._prefer, self.changes)

    def is_error(self, refused: str) -> bool:
        """Whether a tool that cannot be imported makes the command fail."""
        return refused in self.selection.present or not self.catalogue.skips_quietly

    @property
    def newly_refused(self) -> bool:
        return any(
            id in self.selection.present or id not in self._last.refused for id in filter(self.is_error, self.refused)
        )

    @property
    def is_unrelated(self) -> bool:
        """Whether the file seems to have been made from another source."""
        return bool(self._last.tools) and self._last.tools.keys().isdisjoint(self.selection.listed)

    def _refuse(self, id: str, why: str) -> None:
        if id in self._last.tools:
            self.lock.tools[id] = self._last.tools[id]
        if id in self.selection.present or self.selection.is_wanted(id):
            self.refused[id] = why
            self.lock.refused.append(id)

    def _take(self, id: str, new: Definition, samples: list[Any]) -> None:
        last, present = self._last.tools.get(id), self.selection.present.get(id)
        if id in self.selection.new:
            self._add(self.selection.new[id], _with_samples(new, None, samples))
        elif present:
            if last and samples and all(self._file.tools[name].returns is None for name in present):
                last = replace(last, returns=None, inferred=None)  # Deleting `returns` is the way to start again.
            new = _with_samples(new, last, samples)
            has_changed = canonical(new) != canonical(last)
            still_open = {key for name in present if has_changed for key in self._update(name, last, new)}
            if last or not still_open:
                kept = still_open | {"inferred"} if "returns" in still_open else still_open
                self.lock.tools[id] = replace(new, **{key: getattr(last, key) for key in kept})
        elif last:
            self.lock.tools[id] = last

    def _add(self, name: str, new: Definition) -> None:
        if name != new.name and not new.can_be_renamed:
            raise Unusable("its name is taken, or the API refuses it")
        self._file.add(name, self._entry(name, new).fields.values())
        if new.namespace:
            self._file.describe(new.namespace, self.catalogue.namespaces[new.namespace])
        self.lock.tools[new.id] = new
        self.changes.append(FileChange(name, "+", added=new))
        self.notes[name] = self.catalogue.notes.get(new.id, [])

    def _update(self, name: str, last: Definition | None, new: Definition) -> list[str]:
        """The keys whose conflict stays open."""
        mine, theirs = entries.values(self._file.tools[name]), self._values(name, new)
        before = self._last_values(name, last)
        moved = self._differences(before or mine, theirs)
        if not before:  # Only the file tells of the past. What upstream does not speak of is the user's.
            moved = {key: lines for key, lines in moved.items() if theirs[key] is not None or key == "args"}
        if not moved:
            return []
        change = FileChange(name, "~", [line for lines in moved.values() for line in lines])
        self.changes.append(change)
        self.notes[name] = self.catalogue.notes.get(new.id, [])
        differing, edited = self._differences(mine, theirs), self._differences(before or mine, mine)
        still_open = []
        for key in (key for key in moved if key in differing):
            objection: str | None
            if not before and (mine[key] is not None or key == "args"):
                objection = f"`{key}` may be your edit, since no lock file records this tool"
            elif key in edited or self._file.has_comments(name, key):
                objection = f"you have edited `{key}`"
            else:
                objection = _risk(key, theirs[key])
            if change.follows(objection, self._prefer):
                self._file.release(name, key)
                self._file.set(name, key, self._entry(name, new).fields.get(key))
            elif not self._prefer:
                still_open.append(key)
        return still_open

    def _withdraw(self, name: str, last: Definition | None) -> None:
        change, objection = FileChange(name, "-"), None
        self.changes.append(change)
        added = self._file.written[name].keys() - {*KEYS, *entries.RAW.values(), "upstream"}
        if not (before := self._last_values(name, last)):
            objection = "it may be your own, since no lock file records it"
        elif (
            added or self._differences(before, entries.values(self._file.tools[name])) or self._file.has_comments(name)
        ):
            objection = "you have edited it"
        if change.follows(objection, self._prefer):
            self._file.remove(name)
        elif last and not self._prefer:
            self.lock.tools[last.id] = last

    def _entry(self, name: str, definition: Definition) -> entries.ToolEntry:
        return entries.entry(name, definition, ChainMap(self._file.types, self.catalogue.types))

    def _values(self, name: str, definition: Definition) -> Json:
        """What a fresh import of a definition would put in the file, as the compiler reads it."""
        return entries.values(self._entry(name, definition).tool.spec)

    def _last_values(self, name: str, last: Definition | None) -> Json | None:
        try:
            return self._values(name, last) if last else None
        except Unusable:  # The release that wrote the lock file took what this one does not.
            return None

    def _differences(self, old: Json, new: Json) -> dict[str, list[str]]:
        found = {
            key: drift.of_schemas(key, old[key], new[key], self._file.shared)
            if key in entries.RAW
            else drift.of_values(key, old[key], new[key])
            for key in KEYS
        }
        return {key: lines for key, lines in found.items() if lines}


def _risk(key: str, value: Any) -> str | None:
    """Upstream alone may not loosen the guard's hold on a write."""
    if (key, value) == ("effect", "read"):
        return "as a read it would need no approval"
    return "as an idempotent write it would be sent again" if (key, value) == ("idempotent", True) else None


def _with_samples(new: Definition, last: Definition | None, samples: list[Any]) -> Definition:
    """What was inferred holds until upstream changes its own account of the result."""
    earlier = last.inferred if last else None
    if last and earlier and last.returns != new.returns:
        is_same = not new.is_shorthand and not drift.of_schemas("returns", last.returns, new.returns, ())
        earlier = earlier if is_same else None
    return replace(new, inferred=inference.widened(earlier, samples) if samples else earlier)
