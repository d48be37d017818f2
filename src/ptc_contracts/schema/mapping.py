"""Mapping values between a schema as written and its strict form. No function here changes its argument."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..jsondata import Json
from . import refs
from .validate import Schema, Validator

Change = Callable[[Any], Any]
ObjectRule = Callable[[Json], Change | None]
"""Given an object's schema, what to do with such objects once their fields have been mapped."""


class Mapper:
    def __init__(self, root: Json) -> None:
        self.root = root
        self._validators: dict[int, Validator] = {}

    @cached_property
    def trim(self) -> Change:
        """Drop the fields that the schema does not declare."""
        return _Walk(self, self._trim).whole()

    @cached_property
    def pad(self) -> Change:
        """To the strict form: every declared field and no other, with null for an absent one."""
        return _Walk(self, self._pad, fit_first=True).whole()

    @cached_property
    def restore(self) -> Change:
        """From the strict form: drop each null that stands for an absent field."""
        return _Walk(self, self._restore).whole()

    def accepts(self, part: Schema, value: Any) -> bool:
        """Whether a value fits a schema inside the root."""
        if isinstance(part, bool):
            return part
        if value is None and "type" in part and "null" not in refs.type_names(part):
            return False
        if id(part) not in self._validators:
            definitions: Json = {}
            dialect = {"$schema": self.root["$schema"]} if "$schema" in self.root else {}
            inner = refs.embedded(part, "part", definitions, self.root)
            self._validators[id(part)] = Validator(dialect | inner | {"$defs": definitions})
        return self._validators[id(part)].accepts(value)

    def null_means_absent(self, part: Schema) -> bool:
        return not self.accepts(part, None) or (isinstance(part, dict) and part.get("default", ...) is None)

    def has_optional(self, part: Schema) -> bool:
        return _Walk(self, lambda schema: _unchanged if _optional(schema) else None).build(part) is not None

    def _trim(self, schema: Json) -> Change | None:
        if refs.is_open(schema, self.root):
            return None
        names = refs.declared(schema, self.root).keys()
        return lambda value: value if value.keys() <= names else {k: v for k, v in value.items() if k in names}

    def _pad(self, schema: Json) -> Change | None:
        if not _optional(schema) and schema.get("additionalProperties") is False:
            return None
        names = list(schema.get("properties", ()))
        return lambda value: {name: value.get(name) for name in names}

    def _restore(self, schema: Json) -> Change | None:
        names = {name for name in _optional(schema) if self.null_means_absent(schema["properties"][name])}
        return (lambda value: {k: v for k, v in value.items() if v is not None or k not in names}) if names else None


def _unchanged(value: Any) -> Any:
    return value


def _optional(schema: Json) -> set[str]:
    return set(schema.get("properties", ())).difference(schema.get("required", ()))


class _Walk:
    """Builds the function that applies one rule to every object in a value. None stands for "nothing to do"."""

    def __init__(self, mapper: Mapper, rule: ObjectRule, fit_first: bool = False) -> None:
        self._mapper, self._root, self._rule, self._fit_first = mapper, mapper.root, rule, fit_first
        self._references: dict[str, Change | None] = {}

    def whole(self) -> Change:
        return self.build(self._root) or _unchanged

    def build(self, schema: Schema | None) -> Change | None:
        if not isinstance(schema, dict):
            return None
        if not schema.keys() & {"properties", "items", "additionalProperties", "allOf"}:
            if "$ref" in schema:
                return self._reference(schema["$ref"])
            return self._union(refs.alternatives(schema))
        on_object = self._object(schema) if "items" not in schema or "properties" in schema else None
        on_item = None if "prefixItems" in schema else self.build(schema.get("items"))
        if not on_object and not on_item:
            return None

        def change(value: Any) -> Any:
            if on_object and type(value) is dict:
                return on_object(value)
            return list(map(on_item, value)) if on_item and type(value) is list else value

        return change

    def _reference(self, ref: str) -> Change | None:
        if ref not in self._references:
            self._references[ref] = lambda value: (self._references[ref] or _unchanged)(value)
            self._references[ref] = self.build(refs.target(self._root, ref))
        return self._references[ref]

    def _object(self, schema: Json) -> Change | None:
        written = schema.get("properties", {})
        # Where several schemas describe one field, none of them alone says what it may hold.
        shared = {n for each in [*refs.in_place(schema, self._root)][1:] for n in each.get("properties", ())}
        named = {name: None if name in shared else self.build(part) for name, part in written.items()}
        rest = None if "patternProperties" in schema else self.build(schema.get("additionalProperties"))
        own = self._rule(schema)
        if not rest and not any(named.values()):
            return own
        last = own or _unchanged
        return lambda value: last({k: (named.get(k, rest) or _unchanged)(v) for k, v in value.items()})

    def _union(self, options: list[Schema]) -> Change | None:
        containers = [option for option in options if self._may_hold_fields(option)]
        changes = [self.build(option) for option in containers]
        if len(changes) == 1 or not any(changes):
            return next(iter(changes), None)
        accepts = self._mapper.accepts
        branches = [(option, change or _unchanged) for option, change in zip(containers, changes, strict=True)]

        def change(value: Any) -> Any:
            if type(value) is not dict and type(value) is not list:
                return value
            if self._fit_first:
                fitting = [each(value) for option, each in branches if accepts(option, value)]
            else:
                fitting = [new for option, each in branches if accepts(option, new := each(value))]
            # The alternative that keeps the most is the one that was meant.
            return max(fitting or [each(value) for _, each in branches], key=lambda new: len(repr(new)))

        return change

    def _may_hold_fields(self, option: Schema) -> bool:
        names = refs.type_names(option) if isinstance(option, dict) else []
        return not names or "object" in names or "array" in names
