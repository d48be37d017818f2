"""Finding a run's own data in a program's text. Such a program would fit no other run."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import msgspec

from .. import jsondata
from ..expr.mentions import Text
from ..expr.typed import overlap
from ..jsondata import KeyPath, dotted, leaves, show
from .accepted import Accepted, departure

_TOKENS = r"""//.*|/\*[\s\S]*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`)"""
_NUMBERS = r"(?<![\w.$])\d[\d_]*(?:\.\d+)?(?:[eE][+-]?\d+)?"
_EVERYDAY_NUMBERS = {*range(11), 12, 24, 60, 100, 1000}
_SHORTEST_INSIDE = 4
"""A shorter string counts only where it is a whole literal."""


def typed_in(accepted: Accepted, data: jsondata.Json) -> str | None:
    """Say which value of `data`, the stage's input and earlier outputs, the program spells out."""
    strings = {_unquoted(literal) for literal in re.findall(_TOKENS, accepted.code) if literal}
    inside = Text("\n".join(re.sub(r"\$\{[^}]*\}", "\n", each) for each in strings))
    numbers = {float(each.replace("_", "")) for each in re.findall(_NUMBERS, re.sub(_TOKENS, " ", accepted.code))}
    vocabulary = _vocabulary(accepted)
    doubted: dict[KeyPath, bool] = {}
    for path, value in leaves(data):
        if isinstance(value, str) and value:
            spelt = value in strings or (len(value) >= _SHORTEST_INSIDE and not inside.missing(value))
        else:
            spelt = type(value) in (int, float) and (abs(value) in numbers or str(value) in strings)
        if not spelt:
            continue
        # A word of the contract or an everyday number proves nothing, unless the program ignores the field.
        if value in vocabulary or value in _EVERYDAY_NUMBERS:
            field = tuple(path[: 2 + (path[0] == "stages")])
            if field not in doubted:
                doubted[field] = _rules_read(accepted, field) and _ignores(accepted, field)
            if not doubted[field]:
                continue
        return f"`{dotted(path)}`, {show(value, 80)}, is typed into it"
    if not accepted.data and (_rules_read(accepted, ("input",)) or _rules_read(accepted, ("stages",))):
        return "it never calls `stage_input()`, though the rules read the stage's data"
    return None


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(jsondata.loads(f'"{literal[1:-1]}"'))
    return re.sub(r"\\(.)", r"\1", literal[1:-1])


def _vocabulary(accepted: Accepted) -> set[Any]:
    """The names and values that the contract itself gives a program."""
    stage = accepted.stage
    schemas = [stage.given.schema, stage.spec.output, [use.tool.spec for use in stage.uses.values()]]
    words: set[Any] = {word for path, value in leaves(msgspec.to_builtins(schemas)) for word in (*path, value)}
    text = " ".join([stage.spec.goal, *stage.spec.let.values(), *(rule.source for rule in stage.rules())])
    words |= {_unquoted(literal) for literal in re.findall(_TOKENS, text) if literal}
    return words | {float(each.replace("_", "")) for each in re.findall(_NUMBERS, text)}


def _rules_read(accepted: Accepted, field: KeyPath) -> bool:
    origin = tuple(map(str, field))
    return any(overlap(read, origin) for rule in accepted.stage.rules() for read in rule.typed.touches())


def _ignores(accepted: Accepted, field: KeyPath) -> bool:
    """Whether the program does just the same without a field."""
    data = parent = accepted.data
    if not data:
        return True
    for step in field[:-1]:
        parent = parent[step]
    if isinstance(parent, dict):
        parent.pop(field[-1], None)
    return departure(accepted, data) is None
