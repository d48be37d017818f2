"""Arguments that pydantic converts. This module is imported only when an annotation or a default needs it."""

from __future__ import annotations

import collections.abc
import inspect
import re
import sys
import typing
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any

import typing_extensions
from pydantic import BaseModel, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from ...schema import types
from ...schema.type_reader import type_of_schema
from ...util import jsondata
from ...util.jsondata import Json
from . import hints
from .converters import Converter, Inconvertible, Misfit

FIELD = "value"
"""The one field of the model that `model_of` makes."""
_MOST_PROBLEMS = 5


def model_of(annotation: Any, default: Any = inspect.Parameter.empty) -> type[BaseModel]:
    """A model with one field, so that pydantic reads the annotation and a `Field` as it does in any model."""
    _admit_typed_dicts(annotation)
    field: Any = _eager(annotation) if default is inspect.Parameter.empty else (_eager(annotation), default)
    try:
        model: type[BaseModel] = create_model("PtcParameter", **{FIELD: field})
        model.model_rebuild()
    except Exception as error:
        raise Inconvertible(reason_of(error)) from None
    return model


def reason_of(error: Exception) -> str:
    """pydantic's advice after the first sentence is about configuring a model, which a handler has not got."""
    if unknown := re.search(r"(?:schema for|IsInstanceSchema) \(?<class '(?:[^']*\.)?([^'.]+)'>", str(error)):
        return f"pydantic does not know the class `{unknown[1]}`"
    return "pydantic says: " + str(error).partition("\n")[0].partition(". ")[0].removesuffix(".")


def converter(annotation: Any, default: Any) -> Converter:
    model = model_of(annotation, default)
    field, validate = model.model_fields[FIELD], model.__pydantic_validator__.validate_json

    def convert(value: Any, name: str) -> Any:
        try:
            return getattr(validate(jsondata.encode({FIELD: value}), by_name=True), FIELD)
        except ValidationError as error:
            raise Misfit(_problems(error, name)) from None

    alias = field.validation_alias if isinstance(field.validation_alias, str) else None
    make_default = None if field.is_required() else lambda: getattr(model(), FIELD)
    return Converter(convert, _outline(model), alias=alias, make_default=make_default)


def _problems(error: ValidationError, name: str) -> str:
    found = error.errors(include_url=False, include_input=False)
    problems = [f"{jsondata.dotted((name, *each['loc'][1:]))}: {each['msg'][:200]}" for each in found[:_MOST_PROBLEMS]]
    return "; ".join(problems) + ("; and more" if len(found) > _MOST_PROBLEMS else "")


def _outline(model: type[BaseModel]) -> types.Type:
    """What the model's field takes, under aliases or under field names."""
    try:
        schemas = [model.model_json_schema(by_alias, schema_generator=_WhatIsTaken) for by_alias in (True, False)]
    except Inconvertible:
        raise
    except Exception:  # A class can convert values without being able to describe them.
        return types.ANY
    fields = [*schemas[0]["properties"].values(), *schemas[1]["properties"].values()]
    definitions = [schema.get("$defs", {}) for schema in schemas]
    return types.joined(type_of_schema(each | {"$defs": used}) for each, used in zip(fields, definitions, strict=True))


class _WhatIsTaken(GenerateJsonSchema):
    """A schema that errs on the wide side, since a handler is refused if its contract lies outside it."""

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass

    def _anything(self, schema: Any) -> Json:
        """A validator that runs first may take values of any shape."""
        return {}

    function_before_schema = function_wrap_schema = function_plain_schema = _anything

    def _text_or_seconds(self, schema: Any) -> Json:
        return {"type": ["string", "number"]}

    datetime_schema = timedelta_schema = _text_or_seconds

    def model_fields_schema(self, schema: Any) -> Json:
        if any(isinstance(field.get("validation_alias"), list) for field in schema["fields"].values()):
            return {"type": "object"}  # `AliasChoices` and `AliasPath` have no JSON Schema.
        return super().model_fields_schema(schema)

    def callable_schema(self, schema: Any) -> Json:
        raise Inconvertible("a function is no JSON value")


def _eager(annotation: Any) -> Any:
    """pydantic converts the items of an `Iterable` only as the handler reads them, which is too late to refuse one."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (collections.abc.Iterable, collections.abc.Collection):
        return list[inner or (Any,)]  # type: ignore[misc]
    if origin is typing.Annotated:
        return typing.Annotated[(_eager(inner[0]), *inner[1:])]
    if origin in (typing.Union, UnionType) and (options := tuple(map(_eager, inner))) != inner:
        return reduce(or_, options)
    return annotation


def _admit_typed_dicts(annotation: Any) -> None:
    """Before Python 3.12 pydantic refuses a `typing.TypedDict`, so each is told to use an equal one that it takes."""
    for each in hints.parts(annotation) if sys.version_info < (3, 12) else ():
        if typing.is_typeddict(each) and "__get_pydantic_core_schema__" not in vars(each):
            try:
                fields = {name: _marked(name, field, each) for name, field in hints.fields_of(each).items()}
            except hints.Unresolved as why:
                raise Inconvertible(f"in `{each.__name__}`, {why}") from None
            twin = typing.cast(Any, typing_extensions.TypedDict)(each.__name__, fields)
            twin.__module__, twin.__doc__ = each.__module__, each.__doc__
            if hasattr(each, "__pydantic_config__"):
                twin.__pydantic_config__ = each.__pydantic_config__
            each.__get_pydantic_core_schema__ = lambda _source, handler, twin=twin: handler.generate_schema(twin)


def _marked(name: str, annotation: Any, typed_dict: Any) -> Any:
    if typing.get_origin(annotation) in (typing.Required, typing.NotRequired) or name in typed_dict.__required_keys__:
        return annotation
    return typing.NotRequired[annotation]
