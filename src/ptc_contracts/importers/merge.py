"""Bringing a catalogue into a file. A key changes only if upstream has changed it and the user has not."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ..errors import UsageError
from ..plan.checked import CheckedTool
from ..util.diagnostics import suggest
from . import drift, entries, inference, names
from .catalogue import KEYS, Catalogue, Definition, tool_id
from .lock import FORMAT, Lock
from .repairs import Unusable
from .toolfile import ToolFile

Side = Literal["mine", "upstream"]


class Choices(Struct, frozen=True):
    """None leaves a choice as it was at the last import."""

    prefix: str | None = None
    only: list[str] | None = None
    skip: list[str] | None = None
    prefer: Side | None = None


class ToolChange(Struct):
    name: str
    mark: Literal["+", "-", "~"]
    lines: list[str] = field(default_factory=list)
    disputed: list[str] = field(default_factory=list)
    """Why the file does not simply follow."""
    tool: CheckedTool | None = None
    """What was added."""


class Merge:
    def __init__(self, catalogue: Catalogue, file: ToolFile, lock: Lock | None, choices: Choices) -> None:
        self._catalogue, self._file, self._choices = catalogue, file, choices
        self._has_lock, self._old = lock is not None, lock or Lock(format=FORMAT)
        given = {key: value for key in ("prefix", "only", "skip") if (value := getattr(choices, key)) is not None}
        self.lock = replace(self._old, **given, tools={}, refused=[])
        self.changes: list[ToolChange] = []
        self.refused: dict[str, str] = {}
        self.notes: dict[str, list[str]] = {}
        self._ids = [*catalogue.tools, *catalogue.refused]
        known = {*self._ids, *self._old.tools}
        self._present: dict[str, list[str]] = {}
        for name, tool in file.tools.items():
            inside = tool_id(tool.namespace, tool.upstream or name)
            self._present.setdefault(inside if inside in known else tool.upstream or name, []).append(name)
        self._names = self._new_names()
        for pattern in choices.only or ():
            if not any(fnmatchcase(id, pattern) for id in self._ids):
                raise UsageError(f"no tool matches `--only {pattern}`; {suggest(pattern, self._ids, 'tools')}")

    def find(self, name: str) -> Definition:
        """A tool by its name upstream or in the file. The file has the last word on its effect."""
        named = self._present | {id: [each] for id, each in self._names.items()}
        named = {id: each for id, each in named.items() if id in self._catalogue.tools}
        ids = {id: id for id in named} | {each: id for id, present in named.items() for each in present}
        if name not in ids:
            why = self._catalogue.refused.get(name) or suggest(name, ids, "tools")
            raise UsageError(f"`{name}` is not among the imported tools; {why}")
        definition = self._catalogue.tools[ids[name]]
        effects: list[str] = [self._file.tools[each].effect for each in self._present.get(definition.id, ())]
        known = self._old.tools.get(definition.id)
        if known is None or known.effect != definition.effect:  # The file's word is older than this change.
            effects.append(definition.effect)
        return replace(definition, effect=max(effects, default=definition.effect))

    def run(self, samples: dict[str, list[Any]]) -> None:
        for id, new in self._catalogue.tools.items():
            try:
                self._take(id, new, samples.get(id, []))
            except Unusable as error:
                self._refuse(id, str(error))
            except RecursionError:
                self._refuse(id, "its references nest too deeply")
        for id, why in self._catalogue.refused.items():
            self._refuse(id, why)
        listed = set(self._ids)
        for id, present in self._present.items():
            if id not in listed and (id in self._old.tools or not self._has_lock):
                for name in present:
                    self._withdraw(name, self._old.tools.get(id))

    @property
    def newly_refused(self) -> bool:
        return any(id in self._present or id not in self._old.refused for id in self.refused)

    @property
    def is_unrelated(self) -> bool:
        """Whether the file seems to have been made from another source."""
        return bool(self._old.tools) and self._old.tools.keys().isdisjoint(self._ids)

    def _wanted(self, id: str) -> bool:
        if id in self._old.tools and id not in (self._choices.only or ()):
            return False  # The user has deleted it.
        only, skip = self.lock.only or ["*"], self.lock.skip
        return any(fnmatchcase(id, each) for each in only) and not any(fnmatchcase(id, each) for each in skip)

    def _new_names(self) -> dict[str, str]:
        taken, chosen = set(self._file.tools), {}
        for id, definition in self._catalogue.tools.items():
            if id not in self._present and self._wanted(id):
                prefix = self.lock.prefix if definition.can_be_renamed else ""
                chosen[id] = names.tool_name(prefix + definition.name, id, taken)
                taken.add(chosen[id])
        return chosen

    def _refuse(self, id: str, why: str) -> None:
        if id in self._old.tools:
            self.lock.tools[id] = self._old.tools[id]
        if id in self._present or self._wanted(id):
            self.refused[id] = why
            self.lock.refused.append(id)

    def _take(self, id: str, new: Definition, samples: list[Any]) -> None:
        base = self._old.tools.get(id)
        if id not in self._present:
            if id in self._names:
                self._add(self._names[id], _with_samples(new, None, samples))
            elif base:
                self.lock.tools[id] = base
            return
        if base and samples and all(self._file.tools[name].returns is None for name in self._present[id]):
            base = replace(base, returns=None, inferred=None)  # Deleting `returns` is the way to start again.
        new = _with_samples(new, base, samples)
        unsettled = {key for name in self._present[id] for key in self._update(name, base, new)}
        if base or not unsettled:
            kept = unsettled | {"inferred"} if "returns" in unsettled else unsettled
            self.lock.tools[id] = replace(new, **{key: getattr(base, key) for key in kept})

    def _add(self, name: str, new: Definition) -> None:
        if name != new.name and not new.can_be_renamed:
            raise Unusable("its name is taken, or the API refuses it")
        entry = entries.entry(name, new, self._file.types)
        self._file.add(name, entry.fields.values())
        if new.namespace:
            self._file.describe(new.namespace, self._catalogue.namespaces[new.namespace])
        self.lock.tools[new.id] = new
        self.changes.append(ToolChange(name, "+", tool=entry.tool))
        self.notes[name] = self._catalogue.notes[new.id]

    def _update(self, name: str, base: Definition | None, new: Definition) -> list[str]:
        """The keys that are still in dispute."""
        if base:
            moved = {key: lines for key in KEYS if (lines := drift.changes(key, base.value(key), new.value(key)))}
            if not moved:
                return []
        differing = self._differing(name, new)
        if not base:  # The file is all that is known of the past. What upstream does not speak of is the user's.
            moved = {key: lines for key, lines in differing.items() if new.value(key) is not None or key == "args"}
        edited = self._edited(name, base) if base else KEYS
        change, unsettled = ToolChange(name, "~", [line for lines in moved.values() for line in lines]), []
        for key in (key for key in moved if key in differing):
            if why := self._objection(name, key, new, key in edited, base is not None):
                change.disputed.append(why)
                if self._choices.prefer != "upstream":
                    unsettled += [] if self._choices.prefer else [key]
                    continue
            self._file.release(name, key)
            self._file.set(name, key, entries.entry(name, new, self._file.types).fields.get(key))
        if moved:
            self.changes.append(change)
            self.notes[name] = self._catalogue.notes[new.id]
        return unsettled

    def _differing(self, name: str, definition: Definition) -> dict[str, list[str]]:
        """How a fresh import of a definition would differ from what the file has."""
        mine, theirs = self._file.tools[name], entries.entry(name, definition, {}).tool.spec
        found = {key: drift.changes(key, entries.value(mine, key), entries.value(theirs, key)) for key in KEYS}
        return {key: lines for key, lines in found.items() if lines}

    def _edited(self, name: str, base: Definition) -> tuple[str, ...]:
        try:
            return tuple(self._differing(name, base))
        except Unusable:  # The release that wrote the lock file took what this one does not.
            return KEYS

    def _objection(self, name: str, key: str, new: Definition, edited: bool, has_base: bool) -> str | None:
        if not has_base:
            absent = key != "args" and entries.value(self._file.tools[name], key) is None
            return None if absent else f"`{key}` may be your edit, since no lock file records this tool"
        if edited or self._file.has_comments(name, key):
            return f"you have edited `{key}`"
        return "as a read it would need no approval" if (key, new.effect) == ("effect", "read") else None

    def _withdraw(self, name: str, base: Definition | None) -> None:
        change = ToolChange(name, "-")
        if base is None:
            change.disputed.append("it may be your own, since no lock file records it")
        elif self._is_edited(name, base):
            change.disputed.append("you have edited it")
        self.changes.append(change)
        if not change.disputed or self._choices.prefer == "upstream":
            self._file.remove(name)
        elif base and not self._choices.prefer:
            self.lock.tools[base.id] = base

    def _is_edited(self, name: str, base: Definition) -> bool:
        added = self._file.written[name].keys() - {*KEYS, *entries.RAW.values(), "upstream"}
        return bool(added or self._edited(name, base) or self._file.has_comments(name))


def _with_samples(new: Definition, base: Definition | None, samples: list[Any]) -> Definition:
    """What was inferred holds until upstream changes its own account of the result."""
    earlier = base.inferred if base and not drift.changes("returns", base.returns, new.returns) else None
    return replace(new, inferred=inference.widened(earlier, samples) if samples else earlier)
