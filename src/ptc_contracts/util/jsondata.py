"""JSON values: the only form in which data reaches the guard."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from . import limits
from .display import safe_json

Json = dict[str, Any]
KeyPath = tuple[str | int, ...]

TOO_DEEP = f"the value nests deeper than the limit of {limits.NESTING} levels"
_LONG_DIGITS = re.compile(r"[0-9][0-9]{15}")  # A leading class lets the engine skip ahead.


def _foreign(value: object) -> object:
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _fraction(text: str) -> int | float:
    """JSON has one kind of number, so `10.0` and `10` must be the same argument."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"the number {text[:30]} is out of range")
    return int(number) if number.is_integer() and abs(number) < limits.SAFE_INTEGER else number


_decode = msgspec.json.Decoder(float_hook=_fraction).decode
encode = msgspec.json.Encoder(enc_hook=_foreign, decimal_format="number").encode
_encode_builtins = msgspec.json.Encoder().encode
canonical = msgspec.json.Encoder(order="sorted").encode
"""Bytes that are equal exactly when two JSON values are."""


def dumps(value: object) -> str:
    return encode(value).decode()


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def parsed(value: Any) -> Any:
    """The JSON value that a text holds. Anything else stays as it is."""
    with suppress(ValueError):
        return loads(value) if isinstance(value, str) else value
    return value


def parsed_result(value: Any) -> Any:
    """`parsed`, for a tool's result. Python servers write `NaN`, and text may be cut inside a surrogate pair.

    The half of a pair becomes U+FFFD. `NaN` stays, so that it is refused only in a field that is kept.
    """
    found = parsed(value)
    if found is value and isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return _within_depth(json.loads(well_formed(json.dumps(json.loads(value), ensure_ascii=False))), value)
    return found


def pretty(value: object) -> str:
    return safe_json(msgspec.json.format(dumps(value), indent=2)) + "\n"


def loads(text: str | bytes) -> Any:
    """Parse JSON, or raise `ValueError`."""
    try:
        value = _decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    return _within_depth(value, text)


def _within_depth(value: Any, text: str | bytes) -> Any:
    if len(text) > 2 * limits.NESTING and _brackets(text) > limits.NESTING:
        _check_depth(value)
    return value


def _brackets(text: str | bytes) -> int:
    return text.count("{") + text.count("[") if isinstance(text, str) else text.count(b"{") + text.count(b"[")


def plain(value: object, form: Callable[[object], Any] | None = None) -> Any:
    """A copy of dicts, dataclasses, pydantic models, dates and the like as JSON values, or `ValueError`.

    `form` is the `JsonForm` for a value that is not JSON already.
    """
    try:
        data = _encode_builtins(value)
        copy = _decode(data)
        is_json = copy == value  # The encoder changes what JSON cannot hold: NaN becomes null, and bytes become base64.
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError):
        is_json = False
    if is_json:
        return _within_depth(copy, data)
    if form is None:
        from .jsonform import JsonForm

        form = JsonForm()
    return _decode(encode(form(value)))


def well_formed(text: str) -> str:
    """Text with U+FFFD for each half of a surrogate pair that stands alone, since UTF-8 cannot hold one."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent if type(parent) is list else ())
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise ValueError(TOO_DEEP)


def leaves(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from leaves(child, (*path, key))
    elif isinstance(value, (list, tuple)):
        for index, child in enumerate(value):
            yield from leaves(child, (*path, index))
    else:
        yield path, value


def unsafe_integer(value: object, text: str) -> str | None:
    """Say where `value`, whose JSON is `text`, holds an integer that JavaScript would round."""
    if _LONG_DIGITS.search(text):
        for path, leaf in leaves(value):
            if type(leaf) is int and abs(leaf) > limits.SAFE_INTEGER:
                return f"{dotted(path) or 'the value'} is beyond 2^53, where JavaScript rounds integers; use a string"
    return None


def dotted(path: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def show(value: object, width: int = 200) -> str:
    """A value for a one-line message."""
    if isinstance(value, dict):
        text = "{" + _some((f"{show(key)}: {show(item)}" for key, item in value.items()), len(value), width) + "}"
    elif isinstance(value, (list, tuple, frozenset)):
        text = "[" + _some(map(show, value), len(value), width) + "]"
    else:
        text = dumps(value[:width] + "…" if isinstance(value, str) and len(value) > width else value)
    return text


def _some(texts: Iterator[str], count: int, width: int) -> str:
    shown = []
    for text in texts:
        shown.append(text)
        if (width := width - len(text) - 2) < 0:
            break
    rest = count - len(shown)
    return ", ".join([*shown, f"… {rest} more"] if rest else shown)
