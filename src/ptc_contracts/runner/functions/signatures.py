"""What a function takes and gives, seen through its decorators and partials. Running and importing both read this."""

from __future__ import annotations

import inspect
import sys
import typing
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from . import hints

_EMPTY = inspect.Parameter.empty
_MOST_LAYERS = 100


class HandlerParameter(Struct, frozen=True):
    name: str
    written: Any
    """The annotation, which may still be text."""
    owner: Any
    """The function or class in whose module that text has its meaning."""
    default: Any = _EMPTY
    by_keyword: bool = True

    def annotation(self) -> Any:
        """Raises `Unresolved`."""
        annotation = hints.resolved(self.written, self.owner)
        if self.default is None and annotation is not Any:  # `limit: int = None` is common, and its meaning clear.
            annotation = _or_none(annotation)
        return annotation


def _or_none(annotation: Any) -> Any:
    if typing.get_origin(annotation) is typing.Annotated:
        return typing.Annotated[(_or_none(annotation.__origin__), *annotation.__metadata__)]
    return typing.Optional[annotation]  # noqa: UP045 (Not every annotation has `|`.)


def is_field(default: Any) -> bool:
    """Whether a default is pydantic's `Field(…)`. It cannot be unless the application has imported pydantic."""
    return (fields := sys.modules.get("pydantic.fields")) is not None and isinstance(default, fields.FieldInfo)


LEFT_OUT = object()
"""Stands for the default of a key that a `TypedDict` does not require."""


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.layers = layers_of(function)
        """The callable, and each one inside it."""
        self.innermost = self.layers[-1]
        self._runs_first = next((each for each in self.layers if not _only_passes_on(each)), self.innermost)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, self._runs_first)))
        self.parameters: dict[str, HandlerParameter] = {}
        self.others: HandlerParameter | None = None
        """The handler's `**args`."""
        self.preset = {name for each in self.layers if isinstance(each, partial) for name in each.keywords}
        """The keywords that a partial has given a value."""
        self.converts_itself = any(hasattr(each, "raw_function") for each in self.layers)
        """Whether it takes JSON values and converts them, as a function under pydantic's `validate_call` does."""
        self._returns: Any = _EMPTY
        self._read(function)

    @property
    def is_generator(self) -> bool:
        """A generator under a decorator does not count, since the decorator may well turn it into a list."""
        function = self._runs_first
        return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)

    def returns(self) -> Any:
        """Raises `Unresolved`."""
        return hints.resolved(self._returns, self.innermost)

    def decorator_may_supply(self, name: str, declared: typing.Container[str]) -> bool:
        """Whether a decorator seems to pass this parameter: in front of the tool's arguments, or by its name."""
        wrappers = [each for each in self.layers[:-1] if inspect.isfunction(each) and not _only_passes_on(each)]
        if not wrappers:
            return False
        before = list(self.parameters)[: list(self.parameters).index(name)]
        constants = [each for wrapper in wrappers for each in wrapper.__code__.co_consts]
        named = name in constants or any(type(each) is tuple and name in each for each in constants)
        return named or not any(each in declared for each in before)

    def _read(self, function: Callable[..., Any]) -> None:
        try:
            signature = inspect.signature(function)
            own = inspect.signature(function, follow_wrapped=False) if self._is_decorated else signature
        except (TypeError, ValueError):  # Written in C. It is taken to accept anything.
            self.others = HandlerParameter("args", _EMPTY, None)
            return
        self._returns = signature.return_annotation
        parameters = dict(signature.parameters)
        if own != signature:
            parameters = _through_wrapper(dict(own.parameters), parameters)
        for name, each in parameters.items():
            if each.kind is each.VAR_KEYWORD:
                self._read_others(HandlerParameter(name, each.annotation, self.innermost))
            elif each.kind is not each.VAR_POSITIONAL:
                by_keyword = each.kind is not each.POSITIONAL_ONLY
                self.parameters[name] = HandlerParameter(
                    name, each.annotation, self.innermost, each.default, by_keyword
                )

    @property
    def _is_decorated(self) -> bool:
        return any(inspect.isfunction(each) for each in self.layers[:-1])

    def _read_others(self, others: HandlerParameter) -> None:
        """`**args: Unpack[Keys]` stands for one parameter for each key."""
        try:
            annotation = others.annotation()
            keys = typing.get_args(annotation)[0] if "Unpack" in str(typing.get_origin(annotation)) else None
            fields = hints.fields_of(keys) if keys else {}
        except hints.Unresolved:  # This is reported if an argument of the tool ends up there.
            keys = None
        if keys is None:
            self.others = others
            return
        for name, each in fields.items():
            marker = str(typing.get_origin(each)).rpartition(".")[2]
            required = marker == "Required" or (marker != "NotRequired" and name in keys.__required_keys__)
            inner = typing.get_args(each)[0] if marker in ("Required", "NotRequired") else each
            self.parameters[name] = HandlerParameter(name, inner, keys, _EMPTY if required else LEFT_OUT)


def layers_of(function: Any) -> list[Any]:
    """A callable, and each one inside it down to the function that its author wrote."""
    layers: list[Any] = []
    while len(layers) < _MOST_LAYERS:
        layers.append(function)
        if isinstance(function, partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif not inspect.isroutine(function) and inspect.isfunction(type(function).__call__):
            function = getattr(function, "__dict__", {}).get("__wrapped__", type(function).__call__)
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        else:
            break
    return layers


def _only_passes_on(layer: Any) -> bool:
    """Whether a layer is known to give back whatever the one inside it does."""
    if inspect.isfunction(layer):
        return getattr(layer, "raw_function", False) is getattr(layer, "__wrapped__", None)
    return isinstance(layer, partial) or inspect.ismethod(layer) or not hasattr(layer, "__wrapped__")


def _through_wrapper(
    own: dict[str, inspect.Parameter], wrapped: dict[str, inspect.Parameter]
) -> dict[str, inspect.Parameter]:
    """A wrapper takes the parameters that it names itself, and with `**kwargs` those of the function inside too."""
    named = {name: each for name, each in own.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    passes_on = any(each.kind is each.VAR_KEYWORD for each in own.values())
    parameters = dict(wrapped) if passes_on else {}
    for name, each in named.items():
        parameters[name] = each.replace(annotation=wrapped[name].annotation) if name in wrapped else each
    return parameters
