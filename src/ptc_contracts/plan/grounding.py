"""What a contract says about the sources of an answer: which parts of an output are unverified, and its own text."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ..expr.ingredients import ingredients
from ..expr.rule import Rule
from ..expr.typed import Typed, overlap
from ..schema import refs
from ..schema.types import Origin, Type
from ..util.jsondata import Json
from .model import Plan, Stage

UNSEEN_KINDS = ("web_search", "code_interpreter")
"""The kinds of tool that show the model more than they show the guard: the pages found, or files and images."""
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "maxItems", "maxLength")


def unverified_paths(output: Type, unchecked: Iterable[str], computed: Mapping[str, Rule]) -> list[Origin]:
    """The paths in the output that `unchecked` names, and the computed fields that only repeat or rework those."""
    names = {"" if name == "output" else "." + name.removeprefix("output.") for name in unchecked}
    paths = list(_named_paths(output, names, "", ()))
    for name, rule in computed.items():
        if is_unverified(rule.typed, paths):
            paths.append((name,))
    return paths


def _named_paths(type: Type, names: set[str], written: str, path: Origin) -> Iterator[Origin]:
    if written in names or f".{written}" in names:
        yield path
    elif any(name.startswith((written, f".{written}")) for name in names):
        for name, field in (type.fields or {}).items():
            yield from _named_paths(field, names, f"{written}.{name}", (*path, name))
        for item in filter(None, (type.item, type.rest)):
            yield from _named_paths(item, names, f"{written}[*]", (*path, "*"))


def is_unverified(expression: Typed, paths: Collection[Origin], root: Origin = ("output",)) -> bool:
    """Whether an expression's value is made of the unverified parts of an output.

    A value that such a part only selects from the calls, as an id selects its record, is verified.
    """
    selects = bool(expression.type.all_origins()) or any(read[0] == "calls" for read in expression.reads)
    decisive = expression.type.all_origins() if selects else expression.reads
    return any(overlap(origin, (*root, *path)) for origin in decisive for path in paths)


def is_made_of_unchecked(
    expression: Typed, stage: Stage, output: Type, computed: Mapping[str, Rule], root: Origin
) -> bool:
    """Whether a value is worked out from the values of a stage's `unchecked` fields. Counting their items is not."""

    def draws_on(typed: Typed, base: Origin) -> bool:
        return any(overlap(origin, (*base, *path)) for origin in ingredients(typed) for path in paths)

    paths = unverified_paths(output, stage.unchecked, {})
    for name, rule in computed.items():
        if draws_on(rule.typed, ("output",)):
            paths.append((name,))
    return draws_on(expression, root)


def own_text(plan: Plan, name: str, rules: Iterable[Rule]) -> list[Any]:
    """What the contract itself says about one stage and its tools."""
    stage = plan.stages[name]
    text: list[Any] = [plan.name, plan.description, name, stage.goal, *_literals(rules)]
    schemas = [plan.input, stage.output or {}]
    for tool, use in stage.tools.items():
        text += [tool, plan.tools[tool].description, use.max_calls]
        schemas += [plan.tools[tool].parameters, plan.tools[tool].returns or {}]
    return text + [each for schema in schemas for each in _schema_text(schema)]


def _schema_text(schema: Json) -> Iterator[Any]:
    """What a schema tells the model: descriptions, the names of fields, fixed values and bounds."""
    for _, part in refs.parts(schema):
        yield from (part.get("description"), *part.get("properties", ()), *refs.choices(part))
        yield from (part[key] for key in _BOUNDS if part.get(key) not in (None, 0, 1))


def _literals(rules: Iterable[Rule]) -> Iterator[Any]:
    """The values that rules spell out, such as a limit. Nearly every contract has a 0 or a 1, which say nothing."""
    seen: set[Typed] = set()
    waiting = [rule.typed for rule in rules]
    for node in waiting:
        if node not in seen:
            seen.add(node)
            if node.kind == "literal" and node.value not in (0, 1):
                yield node.value
            waiting += node.children[:1] if node.kind in ("index", "slice") else node.children
