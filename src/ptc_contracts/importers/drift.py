"""What has changed upstream in a tool or a named type, in lines for people."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, Literal

from msgspec import Struct, field

from ..review.diff.schemas import differences
from ..schema import refs
from ..util.jsondata import Json, as_text, canonical
from .catalogue import Definition
from .choices import Side

_WIDTH = 110


class FileChange(Struct):
    """What an import does to one tool or type."""

    name: str
    mark: Literal["+", "-", "~"]
    lines: list[str] = field(default_factory=list)
    disputed: list[str] = field(default_factory=list)
    """Why the file does not simply follow."""
    added: Definition | None = None

    def follows(self, objection: str | None, prefer: Side | None) -> bool:
        """Whether the file takes upstream's version of one key. An objection is recorded either way."""
        if objection:
            self.disputed.append(objection)
        return not objection or prefer == "upstream"


def of_values(place: str, old: Any, new: Any) -> list[str]:
    """None is an absent value."""
    if canonical(old) == canonical(new):
        return []
    before, after = (None if each is None else as_text(each) for each in (old, new))
    if before and after and len(line := f"~ {place}: {before} → {after}") <= _WIDTH:
        return [line]
    return [f"{mark} {place}: {text}" for mark, text in (("-", before), ("+", after)) if text is not None]


def of_schemas(key: str, old: Json | None, new: Json | None, shared: Container[str]) -> list[str]:
    """Nothing, if they differ only in order, in titles or in how references are laid out.

    The title of a `shared` type does count, since it is all that the schemas hold of that type.
    """
    if canonical(old) == canonical(new):
        return []
    if key == "returns" and (old is None or new is None):
        return [f"+ {key}: now declared" if old is None else f"- {key}: no longer declared"]

    def untitled(part: Json) -> Json:
        return {name: value for name, value in part.items() if name != "title" or value in shared}

    before, after = (refs.rewrite(refs.record({}) if each is None else each, untitled) for each in (old, new))
    lines = []
    for each in differences(before, after, from_model=key == "args"):
        mark = "+" if each.new and not each.old else "-" if each.old and not each.new else "~"
        values = " → ".join(filter(None, (each.old, each.new)))
        lines.append(f"{mark} {key}{each.path}: {each.message}" + (f" ({values})" if values else ""))
    return lines
