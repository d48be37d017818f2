"""The JSON form of the application's objects: models, dataclasses, enums, dates, bytes, numpy and pandas values.

numpy and pandas are recognised by their protocols and never imported. pydantic is imported only for a class that
nothing else here knows, such as a path or a URL.
"""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from uuid import UUID

import msgspec

from . import limits
from .jsondata import TOO_DEEP, as_text, dotted, well_formed

if TYPE_CHECKING:
    from ..schema.types import Type

_Simplifier = Callable[[Any, "Type | None"], Any]
_NEED_NOTHING = frozenset({int, bool, type(None), date, time, timedelta, UUID})
"""The classes that the encoder writes as they should be."""
_COLLECTIONS = (list, tuple, set, frozenset, deque)
_MISSING_IN_PANDAS = ("NAType", "NaTType")


class _NoJsonForm(Exception):
    """The message follows the place of the value, which is collected from the inside out."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.steps: list[str | int] = []


class JsonForm:
    """Turns a value into one that the encoder writes as it should be.

    `expected` is the type that the contract gives the value. It settles what has two forms, such as a `Decimal`.
    A field that has no JSON form is left out if `expected` does not declare it, since it would be dropped anyway.
    With `mends_text`, half of a surrogate pair becomes U+FFFD in place of an error.
    """

    def __init__(self, expected: Type | None = None, *, mends_text: bool = False) -> None:
        self._expected, self._mends_text = expected, mends_text

    def __call__(self, value: object) -> Any:
        """Raises `ValueError`."""
        try:
            return self._convert(value, self._expected, 0)
        except _NoJsonForm as error:
            raise ValueError(f"{dotted(reversed(error.steps)) or 'the value'} {error}") from None
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        except TypeError as error:  # msgspec says so of a key inside one of its structs.
            raise ValueError(str(error)) from None

    def _convert(self, value: Any, expected: Type | None, depth: int) -> Any:
        kind = type(value)
        if kind in _NEED_NOTHING:
            return value
        if kind is str:
            return value if value.isascii() else self._text(value)
        if kind is float:
            if not math.isfinite(value):
                raise _NoJsonForm(f"is {value}, which JSON cannot hold")
            return value
        if depth > limits.NESTING:
            raise ValueError(TOO_DEEP)
        if expected is not None and "any" in expected.kinds:
            expected = None
        if kind is not dict and kind is not list:
            value = _simplifier(cast(Hashable, kind))(value, expected)
            if type(value) is not dict and type(value) is not list:
                return self._convert(value, expected, depth + 1)
        if type(value) is dict:
            return self._object(value, expected, depth + 1)
        return self._list(value, expected and expected.item, depth + 1)

    def _text(self, text: str) -> str:
        mended = well_formed(text)
        if mended != text and not self._mends_text:
            raise _NoJsonForm("holds half of a surrogate pair, which is no character")
        return mended

    def _list(self, items: list[Any], expected: Type | None, depth: int) -> list[Any]:
        converted: list[Any] = []
        try:
            for item in items:
                is_ready = type(item) is str and item.isascii()
                converted.append(item if is_ready else self._convert(item, expected, depth))
        except _NoJsonForm as error:
            error.steps.append(len(converted))
            raise
        return converted

    def _object(self, fields: dict[Any, Any], expected: Type | None, depth: int) -> dict[str, Any]:
        declared, rest = (expected.fields, expected.rest) if expected else (None, None)
        converted: dict[str, Any] = {}
        for key, value in fields.items():
            name = key if type(key) is str and key.isascii() else self._key(key, depth)
            if name in converted:
                raise _NoJsonForm(f"has two keys that are both `{name}` in JSON")
            if value.isascii() if type(value) is str else type(value) in _NEED_NOTHING:
                converted[name] = value
                continue
            field_type = declared.get(name, rest) if declared else rest
            try:
                converted[name] = self._convert(value, field_type, depth)
            except Exception as error:
                if declared is not None and field_type is None:
                    continue
                if isinstance(error, _NoJsonForm):
                    error.steps.append(name)
                raise
        return converted

    def _key(self, key: Any, depth: int) -> str:
        name = msgspec.to_builtins(self._convert(key, None, depth))
        if isinstance(name, dict | list):
            raise _NoJsonForm(f"has a key of type {type(key).__name__}, which JSON cannot hold")
        return as_text(name)


@lru_cache(maxsize=1024)
def _simplifier(kind: Any) -> _Simplifier:
    """The function that takes values of a class one step closer to JSON."""
    if kind.__name__ in _MISSING_IN_PANDAS and kind.__module__.startswith("pandas"):
        return lambda value, expected: None
    if hasattr(kind, "model_dump") or hasattr(kind, "__pydantic_serializer__"):
        return _of_model
    standard: list[tuple[Any, _Simplifier]] = [
        (Enum, lambda value, expected: value.value),
        (Decimal, _of_decimal),
        (bytes | bytearray | memoryview, _of_bytes),
        (date | time | timedelta | UUID, _of_standard_scalar),
    ]
    if found := next((simplify for base, simplify in standard if issubclass(kind, base)), None):
        return found
    if issubclass(kind, msgspec.Struct) or (hasattr(kind, "__attrs_attrs__") and not hasattr(kind, "keys")):
        kept = (bytes, bytearray, memoryview, Decimal)
        return lambda value, expected: msgspec.to_builtins(value, builtin_types=kept, enc_hook=JsonForm())
    if dataclasses.is_dataclass(kind):
        names = [each.name for each in dataclasses.fields(kind)]
        return lambda value, expected: {name: getattr(value, name) for name in names if hasattr(value, name)}
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):
        return _of_labelled
    if hasattr(kind, "tolist"):
        return _of_array
    for base, make in ((str, str), (Integral, int), (Real, float)):
        if issubclass(kind, base):
            return partial(_made_by, make)
    if issubclass(kind, Sequence | Set | ValuesView):
        return _of_collection
    return _of_other


def _made_by(make: Callable[[Any], Any], value: Any, _expected: Type | None) -> Any:
    return make(value)


def _is_only(expected: Type | None, kind: str) -> bool:
    return expected is not None and expected.kinds - {"null"} == {kind}


def _of_decimal(value: Decimal, expected: Type | None) -> Any:
    if _is_only(expected, "string"):
        return str(value)
    if not value.is_finite():
        raise _NoJsonForm(f"is {value}, which JSON cannot hold")
    return int(value) if value.as_tuple().exponent == 0 else float(value)


def _of_bytes(value: bytes, _expected: Type | None) -> str:
    try:
        return bytes(value).decode()
    except UnicodeDecodeError:
        raise _NoJsonForm("is bytes that are not UTF-8 text; decode them, or encode them as base64") from None


def _of_standard_scalar(value: Any, expected: Type | None) -> Any:
    """msgspec writes only the standard classes, so a subclass such as pandas' `Timestamp` is copied first."""
    if isinstance(value, datetime):
        if value.tzinfo is None and _is_only(expected, "datetime"):
            raise _NoJsonForm("is a datetime without a time zone; give it one, or declare it as a `string`")
        value = datetime.combine(value.date(), value.timetz())
    elif isinstance(value, date):
        value = date(value.year, value.month, value.day)
    elif isinstance(value, timedelta):
        value = timedelta(value.days, value.seconds, value.microseconds)
    elif isinstance(value, time):
        value = datetime.combine(date.min, value).timetz()
    return msgspec.to_builtins(value)


def _of_labelled(value: Any, expected: Type | None) -> Any:
    """A mapping, a database row, or a pandas series or table, which keeps its labels unless a list is expected."""
    if _is_only(expected, "list") and hasattr(value, "to_numpy"):
        return value.to_dict("records") if hasattr(value, "columns") else list(value)
    keys = list(value.keys())
    if len(set(keys)) < len(keys) and not isinstance(value, Mapping):
        raise _NoJsonForm("has a label more than once, which a JSON object cannot hold")
    return {key: value[key] for key in keys}


def _of_array(value: Any, _expected: Type | None) -> Any:
    """A numpy array or scalar."""
    dtype = getattr(value, "dtype", None)
    kind = getattr(dtype, "kind", None)
    if kind in ("M", "m") and not str(dtype).endswith(("[D]", "[W]", "[M]", "[Y]")):
        value = value.astype(f"{kind}8[us]")  # Nanoseconds would come out as a bare integer.
    elif kind == "f" and value.shape == ():
        return float(str(value))  # A float32 of 0.1 stays 0.1.
    return value.tolist()


def _of_collection(value: Iterable[Any], expected: Type | None) -> Any:
    if hasattr(value, "_asdict") and _is_only(expected, "object"):
        return dict(value._asdict())
    return list(value)


def _of_other(value: Any, _expected: Type | None) -> Any:
    if isinstance(value, Iterator):
        raise _NoJsonForm(f"is a {type(value).__name__}, which has no JSON form; put `list(…)` around it")
    try:
        return _adapter(type(value)).dump_python(value, mode="json")  # type: ignore[arg-type]
    except Exception:
        raise _NoJsonForm(f"is of the type {type(value).__name__}, which has no JSON form") from None


@lru_cache(maxsize=256)
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


# pydantic models


def _of_model(model: Any, expected: Type | None) -> Any:
    dump = getattr(model, "model_dump", None) or partial(model.__pydantic_serializer__.to_python, model)
    try:
        dumped = dump(mode="json", by_alias=True, warnings=False, fallback=JsonForm(mends_text=True))
    except Exception:  # What has no JSON form may be in a field that is dropped. If not, it is reported by its place.
        dumped = dump(by_alias=True)
    return _corrected(dumped, model, expected)


def _corrected(dumped: Any, source: Any, expected: Type | None) -> Any:
    """pydantic's JSON form of `source`, with the values put back that the contract has a say in.

    pydantic writes a `Decimal` as text, some NaNs as null, and aliases for either every nested model or none.
    """
    if type(dumped) is str:
        if isinstance(source, Decimal) and dumped == str(source):
            return source
        if isinstance(source, datetime) and source.tzinfo is None and dumped == source.isoformat():
            return source
    elif dumped is None and isinstance(source, float) and not math.isfinite(source):
        return source
    if _fields_of(source.__class__).is_root:
        return _corrected(dumped, source.root, expected)
    if type(dumped) is list and isinstance(source, _COLLECTIONS) and len(source) == len(dumped):
        item = expected and expected.item
        return [new if new is old else _corrected(new, old, item) for new, old in zip(dumped, source, strict=True)]
    return _corrected_fields(dumped, source, expected) if type(dumped) is dict else dumped


def _corrected_fields(dumped: dict[str, Any], source: Any, expected: Type | None) -> dict[str, Any]:
    declared, rest = ((expected.fields or {}), expected.rest) if expected else ({}, None)
    fields = _fields_of(source.__class__)
    if fields.is_mapping:
        if len(source) != len(dumped):
            return dumped
        pairs = zip(dumped.items(), source.values(), strict=True)
        return {key: _corrected(new, old, declared.get(key, rest)) for (key, new), old in pairs}
    corrected, stored = {}, getattr(source, "__dict__", {})
    for key, new in dumped.items():
        name = fields.aliases.get(key, key)
        if name != key:
            usual, other = (key, name) if fields.sends_aliases else (name, key)
            key = other if other in declared and usual not in declared and other not in dumped.keys() - {key} else usual
        old = stored[name] if name in stored else getattr(source, name, new)
        is_final = old is new or name in fields.own_serializers
        corrected[key] = new if is_final else _corrected(new, old, declared.get(key, rest))
    return corrected


class _ClassFields(NamedTuple):
    aliases: dict[str, str]
    """The attribute behind each alias."""
    sends_aliases: bool
    own_serializers: set[str]
    """The fields whose JSON form the author has chosen."""
    is_root: bool
    is_mapping: bool


@lru_cache(maxsize=1024)
def _fields_of(kind: Any) -> _ClassFields:
    fields, decorators = getattr(kind, "__pydantic_fields__", {}), getattr(kind, "__pydantic_decorators__", None)
    own = {name for name, each in fields.items() if any(hasattr(mark, "when_used") for mark in each.metadata)}
    for serializer in decorators.field_serializers.values() if decorators else ():
        own.update(fields if "*" in serializer.info.fields else serializer.info.fields)
    aliases = {each.serialization_alias: name for name, each in fields.items()}
    aliases |= {each.alias: name for name, each in getattr(kind, "__pydantic_computed_fields__", {}).items()}
    is_root = getattr(kind, "__pydantic_root_model__", False)
    return _ClassFields(aliases, sends_aliases(kind), own, is_root, issubclass(kind, Mapping))


def sends_aliases(kind: type) -> bool:
    """A model is sent under its aliases unless its configuration says `serialize_by_alias=False`."""
    config = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", None) or {}
    return config.get("serialize_by_alias") is not False
