"""Finding a run's own data in a program's text. Such a program would fit no other run."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import msgspec

from ..expr.mentions import Text
from ..plan.model import STAGE_INPUT
from ..util import jsondata
from ..util.jsondata import KeyPath, dotted, dumps, leaves, show
from .accepted import Accepted

_TOKENS = r"""//.*|/\*[\s\S]*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`)"""
_NUMBERS = r"(?<![\w.$])\d[\d_]*(?:\.\d+)?(?:[eE][+-]?\d+)?"
_EVERYDAY_NUMBERS = {*range(11), 12, 24, 60, 100, 1000}
_SHORTEST_INSIDE = 4
"""A shorter word counts only where it is a whole literal."""


class Literals:
    """The texts and numbers that a program spells out."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._strings = {_unquoted(literal) for literal in re.findall(_TOKENS, text) if literal}
        self._strings |= set(filter(_is_id, re.findall(r"(\w+)\s*:", re.sub(_TOKENS, " ", text))))  # Bare keys.
        self._inside = Text("\n".join(re.sub(r"\$\{[^}]*\}", "\n", each) for each in self._strings))
        self._numbers = _numbers(re.sub(_TOKENS, " ", text))

    def spells(self, value: Any) -> bool:
        if isinstance(value, str) and any(map(str.isalnum, value)):
            distinct = len(value) >= _SHORTEST_INSIDE or _is_id(value)
            return value in self._strings or (distinct and not self._inside.missing(value))
        return type(value) in (int, float) and (abs(value) in self._numbers or str(value) in self._strings)

    def quotes(self, figure: str) -> bool:
        """Whether a figure stands, as a word, inside one of its texts."""
        return not self._inside.missing(figure)

    def could_spell(self, value: Any) -> bool:
        """Whether a value could be made of its literals alone."""
        if isinstance(value, str):
            return not self._inside.missing(re.findall(r"\w+", value)) or value in self._strings
        return dumps(value) in self._text if isinstance(value, bool) else self.spells(value)

    def reads(self, path: KeyPath) -> bool:
        """Whether it takes a field of that name from some object."""
        name = re.escape(next(step for step in reversed(path) if isinstance(step, str)))
        return bool(
            re.search(rf"""\.\s*{name}\b|\[\s*["']{name}["']|[{{,]\s*{name}\s*(?:[,}}=]|:\s*[a-z_])""", self._text)
        )


def typed_in(accepted: Accepted, data: jsondata.Json) -> str | None:
    """Say what the program spells out of `data` (the stage's input and earlier outputs), its results or its output."""
    code, known = Literals(accepted.code), vocabulary(accepted)
    for path, value in leaves(data):
        if not code.spells(value):
            value = next(
                (step for step in path if isinstance(step, str) and step not in known and code.spells(step)), None
            )
        elif not isinstance(value, str) or value in known:
            # A number or a word of the contract proves nothing, unless it stands in for a field that the rules read.
            everyday = value in known or value in _EVERYDAY_NUMBERS
            value = None if code.reads(path) or (everyday and not _rules_read(accepted, path)) else value
        if value is not None:
            return f"{show(value, 80)}, from `{dotted(path)}`, is typed into it"
    if (STAGE_INPUT, b"{}") not in accepted.replies and any(accepted.stage.reads(root) for root in data):
        return "it never calls `stage_input()`, though the rules read the stage's data"
    results = (jsondata.loads(text) for texts in accepted.replies.values() for text in texts)
    ids = [value for result in results for _, value in leaves(result) if _is_id(value)]
    figures = [value for _, value in leaves(accepted.output) if not isinstance(value, str)]
    for value in (*ids, *figures):
        if value not in known and value not in _EVERYDAY_NUMBERS and code.spells(value):
            return f"{show(value, 80)}, from that run's results, is typed into it"
    return None


def _is_id(value: Any) -> bool:
    return isinstance(value, str) and len(value) > 1 and any(map(str.isdigit, value))


def _numbers(text: str) -> set[float]:
    return {float(each.replace("_", "")) for each in re.findall(_NUMBERS, text)}


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(jsondata.loads(f'"{literal[1:-1]}"'))
    return re.sub(r"\\(.)", r"\1", literal[1:-1])


def vocabulary(accepted: Accepted) -> set[Any]:
    """The names and values that the contract itself gives a program."""
    stage = accepted.stage
    schemas = [stage.given.schema, stage.spec.output, [use.tool.spec for use in stage.uses.values()]]
    words: set[Any] = {word for path, value in leaves(msgspec.to_builtins(schemas)) for word in (*path, value)}
    text = " ".join([stage.spec.goal, *stage.spec.let.values(), *(rule.source for rule in stage.rules())])
    words |= {_unquoted(literal) for literal in re.findall(_TOKENS, text) if literal}
    return words | _numbers(text)


def _rules_read(accepted: Accepted, path: KeyPath) -> bool:
    return accepted.stage.reads(*(step if isinstance(step, str) else "*" for step in path))
