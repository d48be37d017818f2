"""Fitting a Python function to a tool: what is checked once before the run, and what is done for each call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import ArgumentsRefused
from ...loop.loop import Call
from ...plan.checked import CheckedTool
from ...schema import refs, types
from ...schema.types import Type
from ...util.diagnostics import listing
from ...util.exceptions import describe
from ...util.jsondata import Json
from . import injected
from .converters import ANYTHING, Converter, Inconvertible, Misfit, contradiction, converter_for
from .hints import Unresolved, parts, shown
from .signatures import HandlerParameter, Signature, is_field


class Arguments:
    """Gives a function its keywords for each call of one tool. It is of use only if `problems` is empty."""

    def __init__(self, tool: CheckedTool, signature: Signature, context: Callable[[], Type]) -> None:
        self._tool, self._signature = tool, signature
        schema = tool.args.schema
        self._declared, self._required = refs.declared(schema, schema), schema.get("required", ())
        self._is_open = refs.is_open(schema, schema)
        self.problems: list[str] = []
        """Why the function cannot handle the tool. Each follows the words "the handler of `tool`"."""
        self._taken: set[str] = set()
        """The arguments that a parameter of their own takes."""
        self._converters: dict[str, Converter] = {}
        """By the argument's name. An argument that arrives as its annotation says has none."""
        self._for_others: Converter | None = None
        self._renamed: dict[str, str] = {}
        """The parameter behind each alias."""
        self._defaults: dict[str, Callable[[], Any]] = {}
        self._injected: dict[str, Converter | None] = {}
        for parameter in signature.parameters.values():
            if parameter.name in injected.VALUES and parameter.name not in {*self._declared, *signature.preset}:
                self.problems += self._inject(parameter, context)
            else:
                self.problems += self._fit(parameter)
        self.problems[:0] = self._fit_others()
        reserved = {*self._injected, *signature.preset, *self._renamed.values()}
        self._reserved = reserved - self._declared.keys() if self._is_open else set()
        """The names that a tool with arguments of any name must still not be sent."""
        self.are_as_sent = not (self._converters or self._for_others or self._renamed or self._defaults)
        self.are_as_sent &= not (self._injected or self._reserved)

    # Before the run

    def _fit(self, parameter: HandlerParameter) -> Iterator[str]:
        name, may_be_sent = parameter.name, self._is_open or parameter.name in self._declared
        try:
            converter = converter_for(parameter) if may_be_sent or _may_have_field(parameter) else ANYTHING
        except (Unresolved, Inconvertible) as why:
            if name in self._declared or is_field(parameter.default):
                self._taken.add(name)
                yield _unusable(parameter, why)
                return
            converter = _never(name) if self._is_open else ANYTHING
        argument = converter.alias if converter.alias and name not in self._declared else name
        if parameter.by_keyword:
            self._taken.add(argument)
            if argument in self._declared or self._is_open:
                yield from self._convert(argument, parameter, converter)
                if argument != name:
                    self._renamed[argument] = name
        if converter.make_default and name not in self._signature.preset:
            if is_field(parameter.default) or parameter.default is inspect.Parameter.empty:
                self._defaults[name] = converter.make_default
        elif parameter.default is inspect.Parameter.empty or is_field(parameter.default):
            if argument in self._declared and argument not in self._required:
                yield f"needs a default for `{name}`, which is optional"
            elif argument not in self._declared and not self._signature.decorator_may_supply(name, self._declared):
                yield f"needs `{name}`, which is not an argument of the tool"

    def _convert(self, argument: str, parameter: HandlerParameter, converter: Converter) -> Iterator[str]:
        if converter is ANYTHING:
            return
        given = self._type_of(argument)
        if converter.is_needed_for(given):
            self._converters[argument] = converter
            if found := contradiction(given, converter.takes, argument):
                yield f"takes `{parameter.name}` as `{shown(parameter.annotation())}`, but {found}"

    def _type_of(self, argument: str) -> Type:
        whole = self._tool.args.type
        return (whole.fields or {}).get(argument) or whole.rest or types.ANY

    def _fit_others(self) -> Iterator[str]:
        untaken, others = [name for name in self._declared if name not in self._taken], self._signature.others
        if others is None:
            if untaken:
                yield f"does not take {listing(untaken)} by keyword"
            elif self._is_open:
                yield "needs `**args`, since its tool takes arguments of any name"
        elif untaken or self._is_open:
            try:
                converter = converter_for(others)
            except (Unresolved, Inconvertible) as why:
                yield _unusable(others, why)
                return
            for name in untaken:
                yield from self._convert(name, others, converter)
            if self._is_open and converter is not ANYTHING:
                self._for_others = converter

    def _inject(self, parameter: HandlerParameter, context: Callable[[], Type]) -> Iterator[str]:
        try:
            self._injected[parameter.name] = injected.converter(parameter, context)
        except injected.Collision as collision:
            yield f"{collision}; rename the parameter, or declare it under the tool's `args`"

    # For each call

    def __call__(self, call: Call) -> Json:
        """Raises `ArgumentsRefused`."""
        args = call.args
        if self._reserved and (sent := self._reserved & args.keys()):
            raise ArgumentsRefused(f"`{min(sent)}` is not an argument that may be sent")
        keywords = {}
        for name, value in args.items():
            converter = self._converters.get(name)
            if converter is None and self._for_others and name not in self._taken:
                converter = self._for_others
            keywords[self._renamed.get(name, name)] = self._converted(converter, name, value) if converter else value
        asked_for = {name: self._injected_value(name, call) for name in self._injected}
        if self._signature.converts_itself:  # Converting twice would run each validator on its own result.
            return args | {name: injected.VALUES[name](call) for name in self._injected}
        for name, make_default in self._defaults.items():
            if name not in keywords:
                keywords[name] = _from_host(make_default, f"the default of `{name}`")
        return keywords | asked_for

    def _converted(self, converter: Converter, name: str, value: Any) -> Any:
        if name in self._tool.bind:
            return _from_host(lambda: converter.convert(value, f"args.{name}"), f"`{name}`")
        try:
            return converter.convert(value, f"args.{name}")
        except Misfit as misfit:
            raise ArgumentsRefused(f"the arguments are invalid: {misfit}") from None
        except Exception as error:  # A validator's own fault. The handler has still not started.
            raise ArgumentsRefused(f"`args.{name}` could not be converted", describe(error)) from error

    def _injected_value(self, name: str, call: Call) -> Any:
        converter, value = self._injected[name], injected.VALUES[name](call)
        if converter is None or value is None:
            return value
        return _from_host(lambda: converter.convert(value, name), f"`{name}`")


def _from_host(make: Callable[[], Any], what: str) -> Any:
    """The model never sees what the host supplies, so it is not told what is wrong with it either."""
    try:
        return make()
    except Exception as error:
        reason = str(error) if isinstance(error, Misfit) else describe(error)
        raise ArgumentsRefused("the host's arguments are invalid", f"{what} cannot be converted: {reason}") from error


def _may_have_field(parameter: HandlerParameter) -> bool:
    """Whether pydantic's `Field` may give the parameter an alias or a default."""
    return is_field(parameter.default) or any(map(is_field, getattr(parameter.annotation(), "__metadata__", ())))


def _never(name: str) -> Converter:
    def refuse(_value: Any, _name: str) -> Any:
        raise Misfit(f"`{name}` is not an argument that may be sent")

    return Converter(refuse, types.ANY)


def _unusable(parameter: HandlerParameter, why: Exception) -> str:
    if isinstance(why, Unresolved):
        return f"has an annotation for `{parameter.name}` that cannot be evaluated: {why}"
    annotation = parameter.annotation()
    if any(each is Call for each in parts(annotation)):
        return f"asks for the `Call` as `{parameter.name}`, but that is an argument of the tool; rename the argument"
    fix = "annotate it with a JSON type, a pydantic model or a dataclass"
    return f"takes `{parameter.name}` as `{shown(annotation)}`, which cannot be made from JSON ({why}); {fix}"
