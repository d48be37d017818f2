"""Finding an unchecked field that a program types in. No rule would notice that it is false for a later run.

A literal in the code proves nothing, since a program may choose between two. So the program also runs on altered data,
and a field counts as typed in if no alteration changes it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from ..harness.steps import given_output
from ..plan.model import STAGE_INPUT
from ..sandbox.program import End
from ..schema.types import Origin
from ..util.jsondata import dotted, dumps, leaves, parsed, show
from . import accepted as replaying
from .accepted import Accepted
from .typed_in import Literals, vocabulary

Alteration = Callable[[Any], Any]
_SPARE_CALLS = 100
"""How many more calls than in the run a program may make on altered data, where its loop may never end."""


def _of_leaves(flag: Alteration, number: Alteration, text: Alteration = str) -> Alteration:
    by_class: dict[type, Alteration] = {bool: flag, int: number, float: number, str: text}
    return lambda value: by_class[type(value)](value) if type(value) in by_class else value


def _of_lists(change: Alteration) -> Alteration:
    return lambda value: change(value) if isinstance(value, list) else value


_ALTERATIONS = (
    _of_lists(lambda rows: rows[:1]),
    _of_lists(lambda rows: rows[1:]),
    _of_lists(lambda rows: []),
    _of_leaves(lambda flag: True, lambda number: number * 1000 + 7),
    _of_leaves(lambda flag: False, lambda number: 0),
    _of_leaves(bool, lambda number: number, lambda text: f"x{text}"),
)


def typed_in(accepted: Accepted) -> str | None:
    """Say which unchecked field holds a value of this run that the program would give for every other."""
    literals, known = Literals(accepted.code), vocabulary(accepted)
    suspects: dict[Origin, list[Any]] = {}
    for path in accepted.stage.unverified:
        values = _values_at(accepted.output, path)
        for figure in (each for value in values if isinstance(value, str) for each in _figures(value)):
            if literals.quotes(figure) and float(figure.replace(",", "")) not in known:
                return f"the figure {figure} is typed into the unchecked `{_name(path)}`"
        if values and all(map(literals.could_spell, values)):
            suspects[path] = values
    for output in _altered_outputs(accepted) if suspects else ():
        suspects = {path: values for path, values in suspects.items() if _values_at(output, path) == values}
        if not suspects:
            break
    for path, values in suspects.items():
        return (
            f"the unchecked `{_name(path)}` is typed in as {show(values[0], 80)}, which every later run would deliver"
        )
    return None


def _name(path: Origin) -> str:
    return dotted(("output", *path)).replace(".*", "[*]")


def _figures(text: str) -> list[str]:
    return re.findall(r"(?<![\w.,-])[0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?(?![\w-])", text)


def _values_at(output: Any, path: Origin) -> list[Any]:
    """The distinct plain values at a path or under it. Null and empty text claim nothing."""
    found = []
    for place, value in leaves(output):
        is_under = all(wanted in ("*", step) for step, wanted in zip(place, path, strict=False))
        if len(place) >= len(path) and is_under and value not in (None, ""):
            found.append(value)
    return list(dict.fromkeys(found))


def _altered_outputs(accepted: Accepted) -> Iterator[Any]:
    """What the program emits when its tools' results, or else its stage's data, are altered."""
    for alteration in _ALTERATIONS:
        for alters_data in (False, True):
            state = replaying.run(accepted, _replier(accepted, alteration, alters_data=alters_data))
            if isinstance(state, End) and state.error is None:
                output = given_output(accepted.stage, state.text)
                if accepted.stage.asked and accepted.stage.asked.validator.accepts(output):
                    yield output


def _replier(accepted: Accepted, alteration: Alteration, *, alters_data: bool) -> Callable[[str, str], str | None]:
    """A call that the run did not make gets the result of another call to the same tool."""
    any_result = {tool: texts[0] for (tool, _), texts in accepted.replies.items()}
    most, made = sum(map(len, accepted.replies.values())) + _SPARE_CALLS, count()

    def reply_to(tool: str, arguments: str) -> str | None:
        if next(made) > most or tool not in any_result:
            return None
        text = accepted.replies.get(replaying.key_of(tool, arguments), [any_result[tool]])[0]
        return dumps(_altered(parsed(text), alteration)) if (tool == STAGE_INPUT) == alters_data else text

    return reply_to


def _altered(value: Any, alteration: Alteration) -> Any:
    if isinstance(value, dict):
        return {name: _altered(each, alteration) for name, each in value.items()}
    return alteration([_altered(each, alteration) for each in value] if isinstance(value, list) else value)
