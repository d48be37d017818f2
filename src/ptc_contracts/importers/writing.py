"""YAML for people to read. Text comes back as it went in, and what cannot be seen is written as an escape."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from ..util.jsondata import dumps

_WIDTH = 120
_WORDS = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null")
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}


def pair(key: str, value: Any, indent: int, *, compact: bool = False) -> str:
    """The lines of one key. With `compact`, a mapping that holds no other stands on one line if it fits."""
    return _lines(f"{' ' * indent}{_inline(key)}:", value, indent + 2, compact)


def heading(key: str, indent: int) -> str:
    """The line of a key whose mapping is still to come."""
    return f"{' ' * indent}{_inline(key)}:\n"


def _lines(head: str, value: Any, indent: int, compact: bool) -> str:
    if isinstance(value, str):
        return _text(head, value, " " * indent)
    if not isinstance(value, dict | list) or not value:
        return f"{head} {_flow(value)}\n"
    flat = not any(isinstance(each, dict) for each in (value.values() if isinstance(value, dict) else value))
    if flat and (compact or isinstance(value, list)) and len(line := f"{head} {_flow(value)}") <= _WIDTH:
        return f"{line}\n"
    if isinstance(value, list):
        return f"{head}\n" + "".join(_lines(f"{' ' * indent}-", item, indent + 2, compact) for item in value)
    body = "".join(pair(key, each, indent, compact=compact) for key, each in value.items())
    return f"{head} {body.lstrip()}" if head.strip() == "-" else f"{head}\n{body}"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return _inline(value, special=",[]{}?:") if isinstance(value, str) else dumps(value)


def _text(head: str, text: str, margin: str) -> str:
    line, rows = f"{head} {_inline(text)}", text.removesuffix("\n").split("\n")
    if text[:1].strip() and rows[-1] and all(row.isprintable() and not row.endswith(" ") for row in rows):
        if "\n" in text:
            body = "".join(f"{margin}{row}\n" if row else "\n" for row in rows)
            return f"{head} |{'' if text[-1] == chr(10) else '-'}\n{body}"
        if len(line) > _WIDTH and "  " not in text:
            rows = textwrap.wrap(text, max(_WIDTH - len(margin), 40), break_long_words=False, break_on_hyphens=False)
            return f"{head} >-\n" + "".join(f"{margin}{row}\n" for row in rows)
    return f"{line}\n"


def _inline(text: str, special: str = "") -> str:
    if not text.isprintable():
        return '"' + "".join(_ESCAPES.get(each) or escaped(each) for each in text) + '"'
    plain = (text[:1].isalpha() or text[:1] in ("_", "$")) and not _WORDS.fullmatch(text)
    if plain and not re.search(r": | #|[: ]$", text) and not any(each in text for each in special):
        return text
    return "'" + text.replace("'", "''") + "'"


def escaped(text: str) -> str:
    """Text with each control, format and other unseen character as its code."""
    if text.isprintable():
        return text
    codes = ((each, ord(each)) for each in text)
    return "".join(c if c.isprintable() else f"\\u{n:04x}" if n <= 0xFFFF else f"\\U{n:08x}" for c, n in codes)
