"""Mapping values between a schema as written and its strict form. No function here changes its argument."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from ..util.jsondata import Json
from . import refs
from .validate import Schema, Validator

Change = Callable[[Any], Any]
ObjectRule = Callable[[Json], Change | None]
"""Given an object's schema, what to do with such objects once their fields have been mapped."""
_IN_PLACE = {"$ref", "anyOf", "oneOf", "allOf", "then", "else", "dependentSchemas"}
_NOTES = {"description", "title", "default"}
_PLAIN = {"properties", "items", "additionalProperties"}
_RARE = {"prefixItems", "patternProperties", "unevaluatedItems", "unevaluatedProperties"}


class Mapper:
    def __init__(self, root: Json) -> None:
        self.root = root
        self._validators: dict[int, Validator] = {}

    @cached_property
    def trim(self) -> Change:
        """Drop the fields that the schema does not declare."""
        return _ChangeBuilder(self, self._trim).whole()

    @cached_property
    def pad(self) -> Change:
        """To the strict form: every declared field and no other, with null for an absent one."""
        return _ChangeBuilder(self, self._pad, fit_first=True).whole()

    @property
    def pads(self) -> bool:
        """Whether `pad` can change a value."""
        return self.pad is not _unchanged

    @cached_property
    def restore(self) -> Change:
        """From the strict form: drop each null that stands for an absent field."""
        return _ChangeBuilder(self, self._restore).whole()

    def accepts(self, part: Schema, value: Any) -> bool:
        """Whether a value fits a schema inside the root."""
        if isinstance(part, bool):
            return part
        if value is None and "type" in part and "null" not in refs.type_names(part):
            return False
        if value is None and len(keywords := part.keys() - _NOTES) == 1 and keywords <= {"$ref", "anyOf"}:
            # A validator for this part would hold every definition that it leads to.
            return any(self.accepts(each, None) for each in part.get("anyOf") or [self._target(part["$ref"])])
        if id(part) not in self._validators:
            definitions: Json = {}
            inner = refs.embedded(part, "part", definitions, self.root)
            self._validators[id(part)] = Validator(inner | {"$defs": definitions})
        return self._validators[id(part)].accepts(value)

    def _target(self, ref: str) -> Schema:
        found = refs.target(self.root, ref)
        return False if found is None else found

    def null_means_absent(self, part: Schema) -> bool:
        return not self.accepts(part, None) or (isinstance(part, dict) and part.get("default", ...) is None)

    def has_optional(self, part: Schema) -> bool:
        return _ChangeBuilder(self, _mark_optional).build(part) is not None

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


def _mark_optional(schema: Json) -> Change | None:
    return _unchanged if _optional(schema) else None


def _optional(schema: Json) -> set[str]:
    return set(schema.get("properties", ())).difference(schema.get("required", ()))


def _for_field(parts: list[Json], name: str) -> list[Schema]:
    found: list[Schema] = []
    for part in parts:
        own = [each for pattern, each in part.get("patternProperties", {}).items() if _finder(pattern)(name)]
        own += [part["properties"][name]] if name in part.get("properties", ()) else []
        found += own or ([part["additionalProperties"]] if "additionalProperties" in part else [])
    return found or [part.get("unevaluatedProperties", True) for part in parts]


def _for_item(parts: list[Json], index: int) -> list[Schema]:
    found: list[Schema] = []
    for part in parts:
        found += part.get("prefixItems", [])[index : index + 1] or ([part["items"]] if "items" in part else [])
    return found or [part.get("unevaluatedItems", True) for part in parts]


@cache
def _finder(pattern: str) -> Callable[[str], bool]:
    return Validator({"pattern": pattern}).accepts


class _ChangeBuilder:
    """Builds the function that applies one rule to every object in a value. None stands for "nothing to do"."""

    def __init__(self, mapper: Mapper, rule: ObjectRule, fit_first: bool = False) -> None:
        self._mapper, self._root, self._rule, self._fit_first = mapper, mapper.root, rule, fit_first
        self._references: dict[str, Change | None] = {}
        self._open = 0
        self._combinations: dict[frozenset[int], Change | None] = {}

    def whole(self) -> Change:
        return self.build(self._root) or _unchanged

    def build(self, schema: Schema | None) -> Change | None:
        if isinstance(schema, refs.Shared):
            return refs.once(schema, self._rule.__name__, lambda: self._build(schema))
        return self._build(schema) if isinstance(schema, dict) else None

    def _build(self, schema: Json) -> Change | None:
        keywords = schema.keys() & (_IN_PLACE | _PLAIN | _RARE)
        if keywords == {"$ref"}:
            return self._reference(schema["$ref"])
        if keywords in (set(), {"anyOf"}, {"oneOf"}):
            return self._union(refs.alternatives(schema))
        if not keywords <= _PLAIN:
            return self._combined(schema)
        on_object = self._object(schema) if keywords != {"items"} else None
        on_item = self.build(schema.get("items"))
        if not on_object and not on_item:
            return None

        def change(value: Any) -> Any:
            if on_object and type(value) is dict:
                return on_object(value)
            return list(map(on_item, value)) if on_item and type(value) is list else value

        return change

    def _reference(self, ref: str) -> Change | None:
        def later(value: Any) -> Any:
            return (self._reference(ref) or _unchanged)(value)

        if ref not in self._references and self._open < refs.MOST_OPEN:
            self._references[ref] = later
            self._open += 1
            self._references[ref] = self.build(refs.target(self._root, ref))
            self._open -= 1
        return self._references.get(ref, later)

    def _object(self, schema: Json) -> Change | None:
        named = {name: self.build(part) for name, part in schema.get("properties", {}).items()}
        rest = self.build(schema.get("additionalProperties"))
        own = self._rule(schema)
        if not rest and not any(named.values()):
            return own
        last = own or _unchanged
        return lambda value: last({k: (named.get(k, rest) or _unchanged)(v) for k, v in value.items()})

    def _combined(self, schema: Json) -> Change:
        """Where several schemas describe one value, each field and item is mapped by all that describe it."""
        parts, own = list(refs.in_place(schema, self._root)), self._rule(schema) or _unchanged

        def change(value: Any) -> Any:
            if type(value) is dict:
                return own({name: self._all_of(_for_field(parts, name))(each) for name, each in value.items()})
            if type(value) is list:
                return [self._all_of(_for_item(parts, index))(each) for index, each in enumerate(value)]
            return value

        return change

    def _all_of(self, schemas: list[Schema]) -> Change:
        """Built when a value first needs it, since a recursive schema can combine its parts in very many ways."""
        parts = {id(each): each for each in schemas if isinstance(each, dict)}
        if (key := frozenset(parts)) not in self._combinations:
            whole = {"allOf": [*parts.values()]} if len(parts) > 1 else next(iter(parts.values()), None)
            self._combinations[key] = self.build(whole)
        return self._combinations[key] or _unchanged

    def _union(self, options: list[Schema]) -> Change | None:
        containers = [option for option in options if refs.may_hold_fields(option)]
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
