"""Which of a catalogue's tools are in the file or are to be added, and under what names."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..errors import UsageError
from ..plan.model import Tool
from ..util.diagnostics import suggest
from . import names
from .catalogue import Catalogue, Definition, tool_id
from .lock import Lock

Side = Literal["mine", "upstream"]


class Choices(Struct, frozen=True):
    """None leaves a choice as it was at the last import."""

    prefix: str | None = None
    only: list[str] | None = None
    skip: list[str] | None = None
    prefer: Side | None = None

    def next_lock(self, last: Lock) -> Lock:
        """A lock that remembers these choices, and no tool yet."""
        given = {key: value for key in ("prefix", "only", "skip") if (value := getattr(self, key)) is not None}
        return replace(last, **given, tools={}, types={}, refused=[])


class Selection:
    def __init__(self, catalogue: Catalogue, tools: Mapping[str, Tool], last: Lock, choices: Choices) -> None:
        self._catalogue, self._tools, self._last = catalogue, tools, last
        self._asked_for, self._remembered = choices.only or [], choices.next_lock(last)
        self.listed = dict.fromkeys([*catalogue.tools, *catalogue.refused])
        """The id of everything that the source lists."""
        for pattern in self._asked_for:
            if not any(self._matches(id, [pattern]) for id in self.listed):
                raise UsageError(f"no tool matches `--only {pattern}`; {suggest(pattern, self.listed, 'tools')}")
        self.present: dict[str, list[str]] = {}
        """The names in the file, by id. A tool that the user has copied has several."""
        for name, tool in tools.items():
            id = tool_id(tool.namespace, tool.upstream or name)
            is_known = id in self.listed or id in last.tools  # An unknown id's namespace is the user's own.
            self.present.setdefault(id if is_known else tool.upstream or name, []).append(name)
        self.new: dict[str, str] = {}
        """The name of each tool to add, by id."""
        taken = set(tools)
        for id, definition in catalogue.tools.items():
            if id not in self.present and self.is_wanted(id):
                self.new[id] = names.tool_name(self.natural_name(definition), id, taken)
                taken.add(self.new[id])

    def natural_name(self, definition: Definition) -> str:
        """What a tool is called, unless that name is taken or the API refuses it."""
        prefix = self._remembered.prefix if definition.can_be_renamed else ""
        return prefix + self._catalogue.names.get(definition.id, definition.name)

    def is_wanted(self, id: str) -> bool:
        if id in self._last.tools and {id, self._catalogue.names.get(id)}.isdisjoint(self._asked_for):
            return False  # The user has deleted it.
        return self._matches(id, self._remembered.only or ["*"]) and not self._matches(id, self._remembered.skip)

    def find(self, name: str) -> Definition:
        """A tool by its name upstream or in the file. The file has the last word on its effect."""
        named = self.present | {id: [each] for id, each in self.new.items()}
        named = {id: each for id, each in named.items() if id in self._catalogue.tools}
        ids = {id: id for id in named} | {each: id for id, present in named.items() for each in present}
        if name not in ids:
            why = self._catalogue.refused.get(name) or suggest(name, ids, "tools")
            raise UsageError(f"`{name}` is not among the imported tools; {why}")
        definition = self._catalogue.tools[ids[name]]
        effects: list[str] = [self._tools[each].effect for each in self.present.get(definition.id, ())]
        known = self._last.tools.get(definition.id)
        if known is None or known.effect != definition.effect:  # The file's word is older than this change.
            effects.append(definition.effect)
        return replace(definition, effect="write" if "write" in (effects or [definition.effect]) else "read")

    def _matches(self, id: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name, each) for name in (id, self._catalogue.names.get(id, id)) for each in patterns)
