"""Turning one JSON value into what a parameter's annotation asks for, and telling when that can never work.

msgspec checks annotations that are made of JSON's own types, so that plain handlers never import pydantic.
"""

from __future__ import annotations

import collections.abc
import inspect
import typing
from collections.abc import Callable
from functools import lru_cache
from types import NoneType, UnionType
from typing import Any

import msgspec
from msgspec import Struct

from ...schema import types
from ...schema.type_reader import type_of_schema
from ...schema.types import TEXTS, Type
from ...util import jsondata
from ...util.diagnostics import listing
from . import hints
from .signatures import HandlerParameter, is_field

_JSON_CLASSES = (str, int, float, bool, NoneType, list, dict, Any)
_JSON_ORIGINS = (
    *(list, dict, collections.abc.Sequence, collections.abc.Mapping, collections.abc.Collection),
    *(typing.Union, UnionType, typing.Required, typing.NotRequired),
)
_KINDS_AS_THEY_ARE = {str: TEXTS, int: {"integer"}, bool: {"boolean"}, NoneType: {"null"}}


class Inconvertible(Exception):
    """No JSON value can become what an annotation asks for. The message says why."""


class Converter(Struct, frozen=True):
    convert: Callable[[Any, str], Any]
    """Takes a value and its name for messages, and raises `Misfit`."""
    takes: Type
    """An outline of the JSON values that it converts."""
    unchanged: frozenset[str] = frozenset()
    """The kinds of value that are sure to come out as they went in."""
    alias: str | None = None
    """The name of the argument, if `Field` gives it another than the parameter's."""
    make_default: Callable[[], Any] | None = None
    """Gives the default that a `Field` holds."""

    def is_needed_for(self, given: Type) -> bool:
        return self is not ANYTHING and not (given.kinds and given.kinds <= self.unchanged)


class Misfit(Exception):
    """A value cannot be converted. The message names its place, and is for the model."""


ANYTHING = Converter(lambda value, name: value, types.ANY)


def converter_for(parameter: HandlerParameter) -> Converter:
    """Raises `Unresolved` or `Inconvertible`."""
    annotation = parameter.annotation()
    field = parameter.default if is_field(parameter.default) else inspect.Parameter.empty
    try:
        hash(annotation)
    except TypeError:
        return _converter.__wrapped__(annotation, field)
    return _converter(annotation, field)


@lru_cache(maxsize=1024)
def _converter(annotation: Any, field: Any) -> Converter:
    if not is_field(field):
        if annotation is Any or annotation is object:
            return ANYTHING
        if all(map(_is_json_type, hints.parts(annotation))) and (converter := _by_msgspec(annotation)):
            return converter
    from . import models

    return models.converter(annotation, field)


def _is_json_type(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    if origin is typing.Literal:
        return all(type(each) in (str, int, NoneType) for each in typing.get_args(annotation))
    if hints.is_typed_dict(annotation):
        return not hasattr(annotation, "__pydantic_config__")
    return any(annotation is each for each in _JSON_CLASSES) or origin in _JSON_ORIGINS


def _by_msgspec(annotation: Any) -> Converter | None:
    try:
        decode, schema = msgspec.json.Decoder(annotation).decode, msgspec.json.schema(annotation)
    except (TypeError, NameError):  # msgspec leaves out some unions, such as one of two lists.
        return None

    def convert(value: Any, name: str) -> Any:
        try:
            return decode(jsondata.encode(value))
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            raise Misfit(f"{name}{place.removesuffix('`')}: {problem}") from None

    options = (
        typing.get_args(annotation) if typing.get_origin(annotation) in (typing.Union, UnionType) else [annotation]
    )
    unchanged = frozenset(kind for option in options for kind in _KINDS_AS_THEY_ARE.get(option, ()))
    return Converter(convert, type_of_schema(schema), unchanged)


def contradiction(given: Type, takes: Type, place: str, *, may_ignore_fields: bool = False) -> str | None:
    """Why no value that the contract allows at `place`, null aside, reaches the handler whole."""
    if given.loose or takes.loose or given.kinds == {"null"}:
        return None
    families = (given.families & takes.families) - {"null"}
    if not families or (given.kinds & TEXTS == {"datetime"} and takes.kinds & TEXTS == {"date"}):
        return f"`{place}` is `{given}` in the contract"
    if families == {"list"} and given.item and takes.item:
        return contradiction(given.item, takes.item, f"{place}[*]", may_ignore_fields=may_ignore_fields)
    if families == {"object"}:
        return _contradiction_in_fields(given, takes, place, may_ignore_fields)
    if families <= {"text", "number"} and given.choices and takes.choices and not given.choices & takes.choices:
        return f"`{place}` is `{given}` in the contract"
    return None


def _contradiction_in_fields(given: Type, takes: Type, place: str, may_ignore_fields: bool) -> str | None:
    given_fields, taken_fields = given.fields or {}, takes.fields or {}
    if given.rest is None:
        needed = [name for name, each in taken_fields.items() if name not in given_fields and not each.may_be("null")]
        if needed:
            return f"the contract's `{place}` lacks {listing(needed)}"
    dropped = [name for name in given_fields if name not in taken_fields]
    if dropped and takes.rest is None and not may_ignore_fields:
        return f"the contract's `{place}` also has {listing(dropped)}, which would be dropped"
    pairs = [(name, each, taken_fields.get(name, takes.rest)) for name, each in given_fields.items()]
    for name, ours, theirs in [*pairs, ("*", given.rest, takes.rest)]:
        inner = f"{place}.{name}"
        if ours and theirs and (found := contradiction(ours, theirs, inner, may_ignore_fields=may_ignore_fields)):
            return found
    return None
