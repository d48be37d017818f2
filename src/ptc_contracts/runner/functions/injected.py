"""What a handler can ask for by the name of a parameter, unless its tool has an argument of that name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...loop.loop import Call
from ...schema import types
from ...schema.types import Type
from .converters import ANYTHING, Converter, Inconvertible, contradiction, converter_for
from .hints import Unresolved, parts, shown
from .signatures import HandlerParameter

VALUES: dict[str, Callable[[Call], Any]] = {
    "context": lambda call: call.context,
    "idempotency_key": lambda call: call.idempotency_key,
    "call": lambda call: call,
}
_MEANINGS = {"context": "the run's context", "idempotency_key": "the write's key", "call": "the `Call`"}


class Collision(Exception):
    """A parameter has one of these names, but means something else by it."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(f"would be given {_MEANINGS[name]} as `{name}`, but {why}")


def converter(parameter: HandlerParameter, context: Callable[[], Type]) -> Converter | None:
    """What makes the injected value fit the parameter's annotation, if it does not already. Raises `Collision`."""
    name, default = parameter.name, parameter.default
    if not parameter.by_keyword:
        raise Collision(name, "does not take it by keyword")
    if isinstance(default, int | float) or (isinstance(default, str) and name != "idempotency_key"):
        raise Collision(name, f"its default is of the type {type(default).__name__}")
    try:
        annotation = parameter.annotation()
    except Unresolved as why:
        if name == "call":  # A `Call` is never converted, so nothing is lost.
            return None
        raise Collision(name, f"its annotation cannot be evaluated: {why}") from None
    if name == "call" and any(each is Call or getattr(each, "_is_protocol", False) for each in parts(annotation)):
        return None
    other = f"takes it as `{shown(annotation)}`"
    try:
        found = converter_for(parameter)
    except Inconvertible:
        raise Collision(name, other) from None
    if found is ANYTHING:
        return None
    if name == "call":
        raise Collision(name, other)
    given = context() if name == "context" else types.STRING
    if why_not := contradiction(given, found.takes, name, may_ignore_fields=True):
        raise Collision(name, f"{other}, and {why_not}" if found.takes.fields else other)
    return found if found.is_needed_for(given) else None
