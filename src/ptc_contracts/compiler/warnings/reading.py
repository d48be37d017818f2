"""What a stage's rules read. An origin is the path of a piece of data, such as `("calls", "search", "*", "args")`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...expr.claims import claims
from ...expr.rule import Rule
from ...expr.typed import Typed, overlap
from ...plan.checked import CheckedStage
from ...schema.types import Origin, Type
from ...util.diagnostics import Finding

CALL_ROOTS = ("calls", "errors")
FACT_ROOTS = (*CALL_ROOTS, "input", "stages", "context", "chat")
"""The data that the model cannot make up."""


def claims_of(rules: Iterable[Rule]) -> list[Typed]:
    return [claim for rule in rules for claim in claims(rule.typed)]


def ensured(stage: CheckedStage) -> list[Typed]:
    """The smallest tests that the stage's `ensure` rules demand."""
    return claims_of(stage.ensure.values())


def written_by_guard(stage: CheckedStage) -> list[Typed]:
    """The expressions whose values the guard itself delivers: computed fields, and the holes of a template."""
    return [rule.typed for rule in (*stage.computed.values(), *stage.holes)]


def tools_read(reads: Iterable[Origin]) -> set[str]:
    """The tools whose calls or errors are among these origins."""
    return {read[1] for read in reads if read[0] in CALL_ROOTS}


def uses_calls(value: Typed, tool: str) -> bool:
    """Whether an expression uses a tool's calls, in this turn or in the whole chat."""
    return not value.free.isdisjoint((f"calls.{tool}", f"chat.calls.{tool}"))


def is_read(origin: Origin, reads: Iterable[Origin]) -> bool:
    """Whether this data is read, in whole or in part."""
    return any(overlap(read, origin) for read in reads)


def parts(type: Type) -> list[tuple[str, Type]]:
    """The fields and items of a type, each with its step in an origin."""
    return [*(type.fields or {}).items(), *(("*", child) for child in (type.item, type.rest) if child)]


def leaves(type: Type, origin: Origin) -> Iterator[Origin]:
    """The innermost parts of a type, except those that can have only one value."""
    if inner := parts(type):
        for step, child in inner:
            yield from leaves(child, (*origin, step))
    elif not is_constant(type):
        yield origin


def is_constant(type: Type) -> bool:
    return type.choices is not None and len(type.choices) == 1 and len(type.kinds) == 1


def spelt(origin: Origin) -> str:
    """An origin without its root, as a message names it: `rows[*].id`."""
    return "".join("[*]" if step == "*" else f".{step}" for step in origin[1:]).removeprefix(".")


def at_tool(stage: CheckedStage, tool: str, code: str, message: str, help: str) -> Finding:
    """A warning that points at a tool's name in a stage."""
    return Finding(code, message, ("stages", stage.name, "tools", tool), help, on_key=True)
