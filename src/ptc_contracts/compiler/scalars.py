"""What YAML text means where no schema says: YAML 1.2's rules, so `no` and `2027-01-31` are strings."""

from __future__ import annotations

import math
import re
from typing import Any

from .source import YamlNode

_WORDS: dict[str, Any] = {"": None, "~": None}
_WORDS |= {
    form: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for form in (word, word.title(), word.upper())
}
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3}){0,6}")
_FRACTION = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def number(text: str) -> int | float | None:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text) and math.isfinite(value := float(text)):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    return None


def is_null(node: YamlNode) -> bool:
    return node.is_plain and not node.tag and _WORDS.get(node.text, "") is None


def untyped(node: YamlNode) -> Any:
    if not node.is_plain or node.tag:
        return node.text
    if node.text in _WORDS:
        return _WORDS[node.text]
    return node.text if (value := number(node.text)) is None else value
