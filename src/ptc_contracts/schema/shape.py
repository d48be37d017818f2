"""One schema with everything that is derived from it, each part built when it is first needed."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from msgspec import Struct

from ..util.jsondata import Json, KeyPath, dotted
from . import refs, strict, types
from .mapping import Mapper
from .type_reader import type_of_schema
from .validate import Validator

WRAPPER = "result"
"""The field that holds a value that is no object, where only an object may stand."""
_STRUCTURE_ONLY = strict.Dialect()


class Wire(Struct, frozen=True):
    """A schema as a provider is given it."""

    schema: Json
    not_strict: str | None
    """Why the schema is outside the strict subset, if it is."""


class Shape:
    def __init__(self, schema: Json, *, from_model: bool) -> None:
        """`from_model` is true for arguments and outputs, whose strict form must map back without loss."""
        self.schema, self._from_model = schema, from_model
        self.mapper = Mapper(schema)
        self._wires: dict[strict.Dialect | None, Wire] = {}
        self._strict_forms: dict[strict.Dialect, Json | str] = {}
        self._shared: refs.Shared | None = None

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.schema)

    @cached_property
    def type(self) -> types.Type:
        return type_of_schema(self.schema)

    @cached_property
    def wrapped(self) -> bool:
        if self.schema.get("type") == "object":
            return False
        union = "type" not in self.schema and "properties" not in self.schema and refs.alternatives(self.schema)
        return bool(union) or self.type.kinds != {"object"}

    def embedded(self, name: str, definitions: Json) -> Json:
        """The schema, fit to stand inside another whose `$defs` are `definitions`."""
        inner = self._shared or refs.embedded(self.schema, name, definitions)
        self._shared = inner if isinstance(inner, refs.Shared) else None
        return inner

    def wire(self, dialect: strict.Dialect | None) -> Wire:
        """The schema for a provider with this dialect. None is for one that enforces no schema."""
        if dialect not in self._wires:
            self._wires[dialect] = self._lowered(dialect)
        return self._wires[dialect]

    def not_strict(self, dialect: strict.Dialect) -> str | None:
        """Why the schema is outside a dialect's strict subset, if it is. This is cheaper to learn than the wire."""
        lowered = self._strict(dialect)
        return lowered if isinstance(lowered, str) else None

    @cached_property
    def _as_object(self) -> Mapper:
        return Mapper(refs.under(WRAPPER, self.schema)) if self.wrapped else self.mapper

    def _strict(self, dialect: strict.Dialect) -> Json | str:
        """The strict form, or why there is none."""
        if dialect not in self._strict_forms:
            mapper = self._as_object
            try:
                self._strict_forms[dialect] = strict.lower(mapper.root, mapper, dialect, reversible=self._from_model)
            except strict.NotStrict as why:
                self._strict_forms[dialect] = str(why)
        return self._strict_forms[dialect]

    def _lowered(self, dialect: strict.Dialect | None) -> Wire:
        if dialect is None:
            return Wire(strict.loosen(self._as_object.root), "the provider enforces no schema")
        lowered = self._strict(dialect)
        if not isinstance(lowered, str):
            return Wire(lowered, None)
        # A result is described as programs get it, even where the dialect's limits rule out enforcing that.
        is_padded = dialect is not _STRUCTURE_ONLY and not self._from_model and self.absent_as_null
        return Wire(self.wire(_STRUCTURE_ONLY).schema if is_padded else strict.loosen(self._as_object.root), lowered)

    @cached_property
    def absent_as_null(self) -> bool:
        """Whether programs get every declared field, with null for an absent one."""
        return self.mapper.pads and self.not_strict(_STRUCTURE_ONLY) is None

    def for_program(self, value: Any) -> Any:
        """A value as every program gets it, whichever provider or runtime runs the program."""
        if self.absent_as_null:
            value = self.mapper.pad(value)
        return {WRAPPER: value} if self.wrapped else value

    def as_declared(self, value: Any) -> Any:
        """A value from a model or a program, without the wrapper and the nulls that stand for absent fields."""
        if self.wrapped and type(value) is dict and value.keys() == {WRAPPER}:
            inner = self.mapper.restore(value[WRAPPER])
            if self.validator.accepts(inner) or not self.validator.accepts(value):
                return inner
        return self.mapper.restore(value)

    def problem(self, value: Any, name: str) -> str | None:
        """What is wrong with a value. From a model, so is an undeclared field, unless the object is open."""
        problem = self.validator.problem(value, name)
        if problem or not self._from_model or self.is_closed or (trimmed := self.mapper.trim(value)) == value:
            return problem
        return f"{dotted((name, *_first_dropped(value, trimmed)))}: the schema does not declare this field"

    @cached_property
    def is_closed(self) -> bool:
        """Whether the validator itself refuses every undeclared field."""
        return not any(
            "properties" in part and "additionalProperties" not in part for _, part in refs.parts(self.schema)
        )


def _first_dropped(value: Any, trimmed: Any) -> KeyPath:
    for step in value if isinstance(value, dict) else range(len(value)):
        if isinstance(value, dict) and step not in trimmed:
            return (step,)
        if value[step] != trimmed[step]:
            return (step, *_first_dropped(value[step], trimmed[step]))
    return ()
