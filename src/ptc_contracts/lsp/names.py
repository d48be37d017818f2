"""The names that can stand at a place. Completion lists them; hover and definition show the one that is written."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ..compiler.structure import Document
from ..schema.types import Type
from ..util.diagnostics import Span
from ..util.jsondata import KeyPath

NameKind = Literal["key", "value", "type", "tool", "stage", "field", "variable", "function", "keyword", "file"]
_MOST_FIELDS = 12


class Name(Struct, frozen=True):
    text: str
    kind: NameKind
    detail: str = ""
    """The type or signature of what is named."""
    doc: str = ""
    """The project's own words, as Markdown."""
    quoted: str = ""
    """What the contract says of it, as plain text."""
    definition: Span | None = None
    inserted: str | None = None
    """What completion writes, if that is more than the name."""
    replaces_dot: bool = False
    """Whether `inserted` takes the place of the dot before it too, as `["get-sum"]` does."""


class Candidates(Struct, frozen=True):
    names: list[Name]
    start: int
    end: int
    """The name that is written now, as indexes in the text of the cursor's key or value."""


def key_at(document: Document | None, path: KeyPath) -> Span | None:
    return document.places[path][0].span if document and path in document.places else None


def written_at(document: Document | None, path: KeyPath) -> str:
    """A key and its value as the file has them, cut after some lines."""
    if not document or path not in document.places:
        return ""
    key, value = (node.span for node in document.places[path])
    text = key.source[key.start : min(value.end, key.start + 2_000)] if value.end > key.end else key.text
    first, *rest = text.rstrip().split("\n")
    lines = [first, *(line.removeprefix(" " * (key.column - 1)) for line in rest)]
    return "\n".join(lines if len(lines) <= 25 else [*lines[:25], "  …"])


def described(type: Type, levels: int = 2) -> str:
    """A type as messages spell it, but with the fields of its outer objects."""
    if levels and type.fields and type.kinds <= {"object", "null"}:
        fields = [f"{name}: {described(each, levels - 1)}" for name, each in list(type.fields.items())[:_MOST_FIELDS]]
        text = "{" + ", ".join(fields if len(type.fields) <= _MOST_FIELDS else [*fields, "…"]) + "}"
    elif type.item and not type.parts and type.kinds <= {"list", "null"}:
        text = f"list<{described(type.item, levels)}>"
    else:
        return "any" if "error" in type.kinds else str(type)
    return f"{text} | null" if "null" in type.kinds else text
