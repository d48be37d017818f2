"""Wording why a program did not finish, so that a model can mend it and learns nothing of the tools' results."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..util import limits
from . import process

_ENGINE_PHRASES = (
    *("AggregateError", "Error", "RangeError", "ReferenceError", "SyntaxError", "TypeError", "URIError"),
    *("the program threw", "a value that cannot be shown", "undefined", "null", "intermediate value", "..."),
    *("is not defined", "is not a function", "is not iterable", "is not a constructor", "is not async iterable"),
    *("or its return value is not iterable", "cannot read property Symbol(Symbol.iterator)", "[object Object]"),
    *("Cannot read properties of", "Cannot set properties of", "(reading", "(setting", "Cannot create property"),
    *("Cannot destructure property", "as it is", "Cannot access", "before initialization", "Cannot add property"),
    *("Assignment to constant variable.", "Cannot convert undefined or null to object", "object is not extensible"),
    *("Cannot convert object to primitive value", "Cannot assign to read only property", "Cannot use 'in' operator"),
    *("is not valid JSON", "Unexpected token", "Unexpected end of JSON input", "in JSON at position"),
    *("Maximum call stack size exceeded", "Invalid array length", "Invalid string length", "Invalid time value"),
    *("Reduce of empty array with no initial value", "Converting circular structure to JSON", "Not supported"),
    *("Do not know how to serialize a BigInt", "Cannot mix BigInt and other types", "Invalid regular expression"),
    *("Spread syntax requires ...iterable[Symbol.iterator] to be a function", "All promises were rejected"),
)
"""The fixed parts of the messages that V8 and runtime.js give."""
_SEPARATORS = r"""\s'"`()\[\]{},:;"""
_PHRASE = "|".join(map(re.escape, sorted(_ENGINE_PHRASES, key=len, reverse=True)))
_PIECE = re.compile(rf"(?P<phrase>{_PHRASE})(?!\w)|[^{_SEPARATORS}]+")
_HIDDEN_RUN = re.compile(rf"…(?:[{_SEPARATORS}]*…)+")
_LINE_END = re.compile("\r\n|[\r\n\u2028\u2029]")
_SHOWN_CHARACTERS = 300


def plainly(fault: str, message: str, line: int, seconds: float) -> str:
    """What happened, in full."""
    if fault in ("throw", "syntax"):
        return f"{message} (line {line})" if line else message
    most = f"the limit of {limits.RESULT_CHARACTERS} characters"
    return {
        "time": f"the program computed for longer than the limit of {seconds:g}s",
        "memory": f"the program used more memory than the limit of {process.MEMORY_BYTES // 2**20} MiB",
        "code": f"the program is longer than the limit of {limits.CONTRACT_BYTES} characters",
        "output": f"the program emitted more than {most}",
        "arguments": f"the program's calls have arguments that are longer than {most}",
        "stuck": "the program waits for a promise that nothing can settle",
        "no-output": "the program ended with no output. `await` each call, and end with `text(JSON.stringify(output))`",
        "crash": "the JavaScript engine ended, as it does when a value outgrows its memory",
        "stopped": "the program was stopped",
    }.get(fault, "the program broke the sandbox's runtime; it must not replace built-in functions")


def for_model(fault: str, message: str, line: int, code: str, tools: Sequence[str], *, saw_results: bool) -> str:
    """A throw or a syntax error, with its line of code and a hint."""
    if saw_results:
        message = _without_data(message, f"{code} {' '.join(tools)}")
    lines = _LINE_END.split(code.rstrip())
    line = min(line, len(lines))  # V8 finds a missing bracket only after the last line.
    written = lines[line - 1].strip()[:_SHOWN_CHARACTERS] if line > 0 else ""
    place = f" (line {line}: `{written}`)" if line > 0 else ""
    hint = _syntax_hint(message, written) if fault == "syntax" else _hint(message, tools)
    return f"{message[:_SHOWN_CHARACTERS]}{place}{hint}"


def _without_data(message: str, known: str) -> str:
    """Keep the engine's own phrases and the words of the program's code. Any other word may come from a result."""

    def shown(piece: re.Match[str]) -> str:
        is_known = piece["phrase"] or re.search(rf"(?<![\w-]){re.escape(piece[0])}(?![\w-])", known)
        return piece[0] if is_known else "…"

    return _HIDDEN_RUN.sub("…", _PIECE.sub(shown, " ".join(message[:_SHOWN_CHARACTERS].split())))


def _syntax_hint(message: str, line: str) -> str:
    if "await is only valid" in message or ("reserved word" in message and "await" in line):
        return ". A function that uses `await` must be `async`"
    return ". Send only plain JavaScript"


def _hint(message: str, tools: Sequence[str]) -> str:
    listed = ", ".join(f"`tools.{name}`" for name in tools[:20]) + (" and others" if len(tools) > 20 else "")
    if "is not defined" in message or "Not supported" in message:
        return f". There are no modules, files or network; a program has standard JavaScript, `text` and {listed}"
    if re.match(r"TypeError: tools\S* is not a function", message):
        return f". The tools are {listed}"
    if "text is not a function" in message or "Cannot access 'text'" in message:
        return ". A variable named `text` hides the function that emits the output; rename it"
    if "is not valid JSON" in message:
        return ". A tool's result is already parsed"
    if re.search("Cannot read properties|Cannot destructure|is not iterable|is not a function", message):
        return (
            ". Check that each call is awaited, that its result has this shape (a list or a single value is under "
            "`.result`), and that it has no `tool_error`"
        )
    return ""
