"""Bringing a source's shared types into the file, field by field."""

from __future__ import annotations

from typing import Any

from ..util.jsondata import Json
from . import drift
from .choices import Side
from .drift import FileChange
from .toolfile import ToolFile


def merge_types(file: ToolFile, last: Json, new: Json, prefer: Side | None, changes: list[FileChange]) -> Json:
    """The file gets the types that it needs, and loses those that upstream has dropped once nothing uses them.

    The result is what the lock remembers: upstream's version, but the last one wherever a conflict stays open.
    """
    remembered: Json = {}
    for name in [name for name in new if name in file.types]:
        before, remembered[name] = last.get(name, file.types[name]), new[name]
        if before != new[name]:
            changes.append(change := FileChange(f"types.{name}", "~"))
            by_field = name in last and all(isinstance(v, dict) and v for v in (before, file.types[name], new[name]))
            update = _update_fields if by_field else _update_whole
            remembered[name] = update(file, name, last.get(name), new[name], change, prefer)
    for name in file.missing_types(new):
        file.set_type(name, new[name])
        remembered[name] = new[name]
    dropped = [name for name in last if name in file.types and name not in new]
    file.remove_unused(name for name in dropped if file.types[name] == last[name] and not file.type_has_comments(name))
    remembered |= {name: last[name] for name in dropped if name in file.types}
    return {name: remembered[name] for name in sorted(remembered) if remembered[name] is not None}


def _update_whole(file: ToolFile, name: str, last: Any, new: Any, change: FileChange, prefer: Side | None) -> Any:
    mine, objection = file.types[name], None
    change.lines = drift.of_values(name, mine if last is None else last, new)
    if last is None:
        objection = "it may be your own, since no lock file records it"
    elif mine != last or file.type_has_comments(name):
        objection = "you have edited it"
    if mine != new and change.follows(objection, prefer):
        file.set_type(name, new)
    return last if change.disputed and not prefer else new


def _update_fields(file: ToolFile, name: str, last: Any, new: Any, change: FileChange, prefer: Side | None) -> Any:
    remembered = dict(new)
    for field in dict.fromkeys(key.removesuffix("?") for key in (*new, *last)):
        before, mine, theirs = (_field(each, field) for each in (last, file.types[name], new))
        if before == theirs:
            continue
        change.lines += (
            line for key in before | theirs for line in drift.of_values(key, before.get(key), theirs.get(key))
        )
        if mine == theirs:
            continue
        is_edited = mine != before or any(file.type_has_comments(name, key) for key in mine)
        if change.follows(f"you have edited `{field}`" if is_edited else None, prefer):
            file.set_field(name, mine, theirs)
        elif not prefer:
            remembered = {key: value for key, value in remembered.items() if key not in theirs} | before
    return remembered


def _field(fields: Json, name: str) -> Json:
    """One field of a type, optional or not, as a mapping that is empty if the type lacks the field."""
    return {key: fields[key] for key in (name, f"{name}?") if key in fields}
