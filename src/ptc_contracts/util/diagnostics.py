"""What is wrong with a contract, as values. They are rendered at the edge."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from . import limits
from .display import entries, printable
from .jsondata import Json, KeyPath

ERRORS = {
    "yaml-syntax": "The file is not valid YAML, or holds more than one document.",
    "yaml-tag": "A value starts with `!`, which YAML reads as a tag and drops.",
    "yaml-comma": "A value inside `{…}` holds a comma, where YAML splits it.",
    "yaml-comment": "A value holds ` #`, where YAML cuts it.",
    "too-large": "A file, alias, type or expression is past a limit of size or nesting.",
    "duplicate-key": "A key is given twice in one mapping.",
    "unknown-key": "A key is misspelt or does not exist.",
    "misplaced-key": "A key belongs at another level.",
    "missing-key": "A required key is absent.",
    "empty-value": "A key has no value.",
    "invalid-value": "A value has the wrong type, form or range.",
    "conflicting-keys": "Two keys cannot be used together.",
    "unsupported-version": "The file was written for a newer release.",
    "unsupported-kind": "The API refuses this kind of tool in this place or combination.",
    "escapes-guard": "A hosted tool has already run when the guard sees it, so it would escape this rule.",
    "secret-in-contract": "A credential is written out, where `${NAME}` should read it from the environment.",
    "unreadable-file": "An included file or a pinned program cannot be read.",
    "include-cycle": "Files include each other.",
    "duplicate-name": "A name is defined twice.",
    "invalid-name": "A name is reserved, or the API or the file system would refuse it.",
    "type-syntax": "A type is not valid shorthand.",
    "unknown-type": "A type name is not defined.",
    "invalid-type": "A bound or pattern does not fit its type, or a type is defined as itself.",
    "invalid-schema": "A pasted JSON Schema is invalid or refers to another document.",
    "invalid-pattern": "A regular expression is invalid or cannot run in linear time.",
    "expression-syntax": "An expression does not parse.",
    "unknown-name": "An expression reads a name that does not exist or has no value there.",
    "unknown-field": "A field is not in the schema.",
    "unknown-function": "An expression calls a function that does not exist.",
    "wrong-arguments": "A function is given too many, too few or unknown arguments.",
    "type-mismatch": "An operation is given a value of the wrong type.",
    "not-in-enum": "A literal is not one of the enum's values.",
    "template-syntax": "A template has a brace with no partner, an empty hole or an unknown format.",
    "context-shown": "A computed field would show the model a value of `context`.",
    "let-cycle": "`let` names or computed fields are defined in terms of each other.",
    "unknown-tool": "A tool is not defined, or not in this stage.",
    "unknown-stage": "A stage is not defined.",
    "unknown-namespace": "A tool names a namespace that has no description.",
    "stage-not-run": "An expression reads a stage that has not always run before this one.",
    "stage-cycle": "Handoffs and fallbacks form a cycle.",
    "unreachable-stage": "No path leads from the first stage to this one.",
    "unreachable-handoff": "A handoff follows one that always matches.",
    "missing-returns": "A program may call a function whose result has no type.",
    "write-in-program": "A program stage lists a write without `in_program: true`.",
}
WARNINGS = {
    "ungrounded-output": "No rule ties an output field to `calls`, `errors`, `input`, `context` or `stages`.",
    "unchecked-coverage": "No rule says which calls must have been made.",
    "unconstrained-argument": "No rule reads an argument of a read, or the amount of a write.",
    "unchecked-write": "No rule says which writes must have been made, so a claim of work not done would pass.",
    "unreachable-error-rule": "A rule provides for failed calls, but `tolerate` ends the stage at the first one.",
    "weak-fallback": "A fallback can deliver an output that the failed stage's rules would reject.",
    "missing-once-per": "A write can run unasked and has no `once_per`, so a repair could make it again reworded.",
    "unreported-errors": "Failed calls are tolerated, but no rule reads `errors`.",
    "unchecked-answer": "A tool shows the model what the guard cannot see, so the answer's figures need no source.",
    "no-answer": "A turn of a chat can end at a stage that gives no answer.",
    "not-strict": "A schema is outside the API's strict subset, so it is sent with `strict: false`.",
}
_MOST_NAMES = 2_000


class Mistake(Exception):
    """A fault inside one string: an expression or a type. Offsets count from the string's start."""

    def __init__(self, code: str, message: str, start: int, end: int, help: str | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.start, self.end, self.help = code, message, start, end, help

    def at(self, path: KeyPath) -> Finding:
        return Finding(self.code, self.message, path, self.help, within=(self.start, self.end))


class Finding(Struct, frozen=True):
    """A fault placed by its path in the contract. The compiler turns it into a `Diagnostic`."""

    code: str
    message: str
    path: KeyPath
    help: str | None = None
    on_key: bool = False
    within: tuple[int, int] | None = None


@lru_cache(maxsize=8)
def _line_ends(source: str) -> list[int]:
    return [found.start() for found in re.finditer("\n", source)]


class Span(Struct, frozen=True):
    file: str
    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_left(_line_ends(self.source), self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.rfind("\n", 0, self.start)


class Diagnostic(Struct, frozen=True):
    code: str
    message: str
    span: Span
    help: str | None = None

    @property
    def severity(self) -> str:
        return "warning" if self.code in WARNINGS else "error"

    def to_dict(self) -> Json:
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "help": self.help,
            "file": self.span.file,
            "line": self.span.line,
            "column": self.span.column,
        }

    def render(self) -> str:
        span = self.span
        rows = _underlined(span)
        margin = " " * len(str(span.line + len(rows)))
        message = self.message if len(self.message) <= 1000 else f"{self.message[:500]} … {self.message[-200:]}"
        lines = [f"{self.severity}[{self.code}]: {message}", f"{margin}--> {span.file}:{span.line}:{span.column}"]
        if rows:
            lines.append(f"{margin} |")
        for number, (text, marks) in enumerate(rows, span.line):
            lines += [f"{number:>{len(margin)}} | {text}", f"{margin} | {marks}"]
        if self.help:
            lines.append(f"{margin} = help: {self.help}")
        return entries(lines)


def too_many(span: Span) -> Diagnostic:
    return Diagnostic("too-large", f"checking stopped after {limits.ERRORS:,} errors", span, "fix these first")


def _underlined(span: Span) -> list[tuple[str, str]]:
    """The first lines that a span touches, each with the carets to print under it."""
    from wcwidth import wcswidth  # Slow to import, and a clean compile never needs it.

    rows = []
    before = span.source[span.start - span.column + 1 : span.start]
    position = span.start
    for marked in span.text.rstrip().split("\n")[:3] if span.source else ():
        position += len(marked)
        after = span.source[position : position + 80].partition("\n")[0]
        if not marked.isspace():
            before += marked[: len(marked) - len(marked.lstrip())]
        before = ("…" + before[-100:] if len(before) > 100 else before).expandtabs(4)
        marked = printable(marked.strip()[:120].expandtabs(4))
        rows.append((before + marked + after, " " * wcswidth(printable(before)) + "^" * max(wcswidth(marked), 1)))
        before, position = "", position + 1
    return rows


def nearest(name: str, names: Collection[str], likeness: float = 0.7) -> str | None:
    from difflib import get_close_matches

    if len(names) > _MOST_NAMES:
        return None
    wanted, folded = _folded(name), {_folded(other): other for other in names}
    candidates: Collection[str] = folded
    if len(folded) > 64:  # A slip leaves the start or the end of a name as it was.
        candidates = {each[::step] for step in (1, -1) for each in _around(wanted[::step], [n[::step] for n in folded])}
    return next((folded[match] for match in get_close_matches(wanted, candidates, n=1, cutoff=likeness)), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:200]).casefold()


def _around(name: str, names: list[str]) -> list[str]:
    names.sort()
    middle = bisect_left(names, name)
    return names[max(middle - 8, 0) : middle + 8]


def suggest(name: str, names: Collection[str], what: str = "choices") -> str | None:
    """Help for a name that is not among `names`."""
    if match := nearest(name, names):
        return f"did you mean `{match}`?"
    return f"the {what} are {listing(names)}" if names else None


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(f"`{name}`" for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
