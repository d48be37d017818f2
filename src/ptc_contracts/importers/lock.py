"""What the catalogue said at the last import. It tells the user's edits from upstream's changes."""

from __future__ import annotations

from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ..errors import InputError
from ..util import jsondata
from ..util.files import read_json
from ..util.jsondata import Json
from .catalogue import Definition

FORMAT = 2
"""Format 2 adds `types`, and tools in shorthand. A lock that needs neither is still written as format 1."""


class Lock(Struct, kw_only=True, omit_defaults=True):
    format: int
    prefix: str = ""
    only: list[str] = field(default_factory=list)
    skip: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    tools: dict[str, Definition] = field(default_factory=dict)
    types: Json = field(default_factory=dict)
    """The shared types, in shorthand."""

    def text(self) -> str:
        is_plain = not self.types and not any(each.is_shorthand for each in self.tools.values())
        return jsondata.pretty(replace(self, format=1 if is_plain else FORMAT))


def path_for(output: Path) -> Path:
    return output.with_name(f"{output.stem}.lock.json")


def read(path: Path) -> Lock | None:
    if not path.exists():
        return None
    try:
        lock = msgspec.convert(read_json(path), Lock)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"cannot use {path} ({error}); restore it, delete it, or choose another -o") from None
    if lock.format > FORMAT:
        raise InputError(f"{path} has format {lock.format}, and this release reads {FORMAT}; upgrade ptc-contracts")
    return lock
