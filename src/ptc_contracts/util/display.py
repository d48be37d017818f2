"""Printing text that a model, a tool or a contract wrote, so that a terminal or a CI log takes it only as text."""

from __future__ import annotations

import re
from collections.abc import Iterable

# The delete and C1 controls, the line and paragraph separators, and the characters that reorder a line.
_UNSAFE_IN_JSON = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069"
# GitHub, Azure Pipelines and TeamCity obey these commands anywhere in a line.
_CI_COMMAND = r"#(?=#(?i:vso|teamcity)?\[)"
_UNSAFE = re.compile(rf"[\x00-\x08\x0b-\x1f{_UNSAFE_IN_JSON}]|{_CI_COMMAND}")
_UNSAFE_JSON = re.compile(rf"[{_UNSAFE_IN_JSON}]|{_CI_COMMAND}")
# GitHub obeys `::name::` at the start of a line, however far it is indented.
_GITHUB_COMMAND = re.compile(r"^([^\S\n]*):(?=:.*::)", re.MULTILINE)
_CONTINUED = "  | "


def printable(text: str) -> str:
    """The text, with U+FFFD for each character that could steer a terminal or begin a CI command."""
    text = _UNSAFE.sub("\ufffd", text)
    return _GITHUB_COMMAND.sub("\\1\ufffd", text) if "::" in text else text


def entry(text: str, indent: int = 0) -> str:
    """One entry of a command's output. Its later lines are marked, so that none can pass for another entry."""
    return printable(re.sub(r"\r?\n", "\n" + " " * indent + _CONTINUED, text))


def entries(texts: Iterable[str]) -> str:
    return "\n".join(map(entry, texts))


def error_text(error: object) -> str:
    """An error may list its problems on indented lines. Any other line of it is quoted text, and is marked."""
    return printable(re.sub(r"\r?\n(?!  )", "\n" + _CONTINUED, f"error: {error}"))


def safe_json(text: str) -> str:
    """The same JSON value, with escapes for the characters that `printable` would replace."""
    return _UNSAFE_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
