"""Half-typed text, changed just enough for the compiler's parsers to take it. The editor never sees these changes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from ..compiler import source
from ..compiler.source import YamlNode
from ..errors import ContractError
from ..util.diagnostics import Mistake

PLACEHOLDER = "_"
"""A name that stands where nothing has been typed yet."""
_MOST_REPAIRS = 12
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_KEY = r"""[ \t]*(?:- +)?[^\s:#"'\[{][^:#]*:(?: +|$)"""


class Mended(Struct, frozen=True):
    text: str
    """The mended text, in which each line has the number that it had before."""
    cursor: int
    root: YamlNode


def yaml(file: str, text: str, cursor: int = -1) -> Mended | None:
    """Finish the cursor's line, and blank out other lines that are not YAML. A cursor of -1 is in no line."""
    found = _parsed(file, text, cursor)
    for _ in range(_MOST_REPAIRS):
        if isinstance(found, Mended):
            break
        best = None
        for attempt, moved in _yaml_repairs(text, cursor, found):
            outcome = _parsed(file, attempt, moved)
            if isinstance(outcome, Mended):
                return outcome
            if outcome > found:
                found, best = outcome, (attempt, moved)
        if best is None:
            return None
        text, cursor = best
    return found if isinstance(found, Mended) else None


def _parsed(file: str, text: str, cursor: int) -> Mended | int:
    """The tree, or the number of the line at which the parser stopped, counted from 0."""
    try:
        return Mended(text, cursor, source.parse(file, text))
    except ContractError as error:
        return error.diagnostics[0].span.line - 1


def _yaml_repairs(text: str, cursor: int, stopped: int) -> Iterator[tuple[str, int]]:
    """Other texts to try, each with its cursor. The parser may stop some lines after the one that is wrong."""
    lines = text.split("\n")
    own = text.count("\n", 0, cursor) if cursor >= 0 else len(lines)

    def with_line(number: int, line: str) -> str:
        return "\n".join([*lines[:number], line, *lines[number + 1 :]])

    if own <= stopped:
        start = text.rfind("\n", 0, cursor) + 1
        for line, column in _finished_lines(lines[own], cursor - start):
            yield with_line(own, line), start + column
    written = [number for number in range(stopped + 1) if lines[number].strip() and number != own]
    unclosed = [number for number in written[-200:] if _still_open(lines[number])]
    for number in dict.fromkeys([*unclosed[-1:], *reversed(written[-3:])]):
        key = re.match(_KEY, lines[number])
        for kept in dict.fromkeys([key[0] if key else "", ""]):
            yield with_line(number, kept.ljust(len(lines[number]))), cursor
        below = range(number, _block_end(lines, number))
        if len(below) > 1 and own not in below:
            yield "\n".join(" " * len(line) if n in below else line for n, line in enumerate(lines)), cursor


def _block_end(lines: list[str], first: int) -> int:
    """The number of the first line after this one that is not indented further."""
    margin = len(lines[first]) - len(lines[first].lstrip()) + 1
    return next((n for n in range(first + 1, len(lines)) if lines[n][:margin].strip()), len(lines))


def _finished_lines(line: str, column: int) -> Iterator[tuple[str, int]]:
    if re.fullmatch(r" *(- +)?[\w?-]+ *", line):
        yield f"{line.rstrip()}:", column
    if closers := _still_open(line):
        yield line + closers, column
    key = re.match(_KEY, line) or re.match(" *- +", line)
    if key and key.end() <= column:
        before, after = (part.replace("'", "''") for part in (line[key.end() : column], line[column:]))
        yield f"{key[0]}'{before}{after}'", key.end() + 1 + len(before)


def _still_open(line: str) -> str:
    """The quotes and brackets that would close those that a line leaves open."""
    waiting: list[str] = []
    for token in re.findall(r""""(?:\\.|[^"\\])*"|'[^']*'|(?<!\w)["'].*|[][(){}]""", line):
        if token in _CLOSERS:
            waiting.append(_CLOSERS[token])
        elif waiting[-1:] == [token]:
            waiting.pop()
        elif token[0] in "\"'" and (len(token) == 1 or token[-1] != token[0]):
            waiting.append(token[0])
    return "".join(reversed(waiting))


def phrase(text: str, cursor: int, parse: Callable[[str], object], insertions: Sequence[str]) -> tuple[str, int] | None:
    """An expression or a type that parses, and its cursor.

    Wherever the parser stops, this puts in the first of `insertions` that lets it go on, or else takes out the token.
    """
    for _ in range(_MOST_REPAIRS):
        stop = _stop(text, parse)
        if stop is None:
            return text, cursor
        start, end = stop
        if text[start:end] in ('"', "'") and start < cursor:  # The cursor is in a string with no closing quote.
            rest = re.compile(r"[\w-]*").match(text, cursor)
            start = end = rest.end() if rest else cursor
            new = text[stop[0]]
        elif fitting := next((each for each in insertions if _lets_go_on(text, start, each, parse)), None):
            new, end = fitting, start
        elif start == end or start <= cursor < end:
            return None
        else:
            new = " "
        text = text[:start] + new + text[end:]
        cursor += len(new) - (end - start) if start < cursor else 0
    return None


def _stop(text: str, parse: Callable[[str], object]) -> tuple[int, int] | None:
    """The token that does not fit, which is empty if the text ends too early. None if the text parses."""
    try:
        parse(text)
    except Mistake as mistake:
        return (len(text), len(text)) if mistake.message.endswith("too early") else (mistake.start, mistake.end)
    return None


def _lets_go_on(text: str, place: int, insertion: str, parse: Callable[[str], object]) -> bool:
    """Whether the parser takes the insertion, and the token after it if there is one."""
    stop = _stop(text[:place] + insertion + text[place:], parse)
    if stop is None:
        return True
    end = place + len(insertion)
    return stop[0] > end if place < len(text) else stop[0] >= end
