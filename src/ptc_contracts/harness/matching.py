"""Holding a value against an expected one. Numbers and datetimes compare as they do in rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from ..expr.values import keyer
from ..schema import types
from ..schema.types import Type
from ..util.diagnostics import suggest
from ..util.jsondata import KeyPath, dotted, show

_KINDS = {dict: {"object"}, list: {"list"}, str: types.TEXTS, bool: {"boolean"}, type(None): {"null"}}


def misfits(expected: Any, type: Type, path: str) -> Iterator[str]:
    """Why no value of the type could match, such as a misspelt field."""
    if type.loose:
        return
    kinds = _KINDS.get(expected.__class__, types.NUMBERS)
    if not type.may_be(*kinds):
        yield f"`{path}` is {show(expected, 60)}, but the contract has `{type}` there"
    elif isinstance(expected, list):
        item = type.item or types.ANY
        yield from (found for i, each in enumerate(expected) for found in misfits(each, item, f"{path}[{i}]"))
    elif isinstance(expected, dict):
        for name, value in expected.items():
            if field := type.field(name):
                yield from misfits(value, field, f"{path}.{name}")
            else:
                yield f"`{path}` has no field `{name}`; {suggest(name, type.fields or (), 'fields') or 'it has none'}"


class Mismatch(Struct, frozen=True):
    path: KeyPath
    problem: str

    def __str__(self) -> str:
        return f"`{dotted(self.path)}` {self.problem}"


def differences(
    expected: Any, actual: Any, type: Type, path: KeyPath, *, partial: bool = False, any_order: bool = False
) -> Iterator[Mismatch]:
    """The innermost places that differ. If `partial`, a declared field that `expected` leaves out is not compared."""
    item = type.item or types.ANY
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name in expected if partial and type.fields else expected | actual:
            inner, values = type.field(name) or types.ANY, (expected.get(name), actual.get(name))
            yield from differences(*values, inner, (*path, name), partial=partial, any_order=any_order)
    elif isinstance(expected, list) and isinstance(actual, list) and (any_order or len(expected) != len(actual)):
        missing, extra = unpaired(expected, actual, item, partial=partial, any_order=any_order)
        if missing:
            yield Mismatch(path, f"lacks {show(missing)}")
        if extra:
            yield Mismatch(path, f"should not hold {show(extra)}")
    elif isinstance(expected, list) and isinstance(actual, list):
        for index, values in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*values, item, (*path, index), partial=partial)
    elif isinstance(expected, bool) != isinstance(actual, bool) or (key := keyer(type))(expected) != key(actual):
        yield Mismatch(path, f"is {show(actual)}, not {show(expected)}")


def unpaired(
    expected: list[Any], actual: list[Any], type: Type, *, partial: bool, any_order: bool = False
) -> tuple[list[Any], list[Any]]:
    """The items that are missing and those that are extra, whatever the order of the two lists."""
    key = _Key(expected if partial else [*expected, *actual], type, any_order)

    def beyond(values: list[Any], others: list[Any]) -> Iterator[Any]:
        left = Counter(map(key, others))
        for value in values:
            left[found := key(value)] -= 1
            if left[found] < 0:
                yield value

    return list(beyond(expected, actual)), list(beyond(actual, expected))


class _Key:
    """Gives equal keys to values that agree in every field that one of `examples` has."""

    def __init__(self, examples: Sequence[Any], type: Type, any_order: bool) -> None:
        self._whole, self._any_order, self._is_map = keyer(type), any_order, not type.fields
        items = [item for each in examples if isinstance(each, list) for item in each]
        self._item = _Key(items, type.item or types.ANY, any_order) if items else None
        fields: dict[str, list[Any]] = {}
        for each in examples:
            for name, value in each.items() if isinstance(each, dict) else ():
                fields.setdefault(name, []).append(value)
        self._fields = {name: _Key(values, type.field(name) or types.ANY, any_order) for name, values in fields.items()}

    def __call__(self, value: Any) -> Hashable:
        if isinstance(value, dict):
            given = {name: each for name, each in value.items() if each is not None}
            known = frozenset((name, self._fields[name](each)) for name, each in given.items() if name in self._fields)
            return "object", known, self._is_map and len(given)
        if isinstance(value, list):
            keys = map(self._item, value) if self._item else (None for _ in value)
            return "list", frozenset(Counter(keys).items()) if self._any_order else tuple(keys)
        whole: Hashable = self._whole(value)
        return whole
