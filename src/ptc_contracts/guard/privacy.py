"""Taking out of a message what the model must not read."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from ..util.jsondata import dumps, leaves

_HIDDEN = "[hidden]"
_SHORTEST_INSIDE_WORDS = 6
"""A shorter value, such as `eu` or `42`, is removed only where it stands alone."""
_WORD = re.compile(r"\d+\.\d+|\w+")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"?|(?<!\w)\'([^\']*)\'(?!\w)')


def without_results(text: str, results: Any, known: str) -> str:
    """A message without the text of tools' results. `known` is all that the model has already read or written.

    Quoted strings are left out unless they are known, since a program may have changed a result's text. So are the
    results' words and numbers elsewhere, as in a field's name.
    """
    text = _QUOTED.sub(lambda found: found[0] if (found[1] or found[2] or "") in known else '"…"', text)
    parts = {str(part) for path, leaf in leaves(results) for part in (*filter(_is_text, path), leaf)}
    hidden = _words(" ".join(parts)) - _words(known)
    return _WORD.sub(lambda found: "…" if found[0].casefold() in hidden else found[0], text)


def only_known(value: Any, known: str) -> Any:
    """A JSON value in which each name, string and number is left out unless it is part of `known`."""
    if isinstance(value, dict):
        return {only_known(name, known): only_known(item, known) for name, item in value.items()}
    if isinstance(value, list):
        return [only_known(item, known) for item in value]
    return value if value is None or isinstance(value, bool) or dumps(value).strip('"') in known else "…"


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def context_remover(context: Any) -> Callable[[str], str]:
    """A function that removes the context's values from a text, such as a tool's error."""
    forms = sorted({form for _, value in leaves(context) for form in _forms(value) if form.strip()}, key=len)
    if not forms:
        return str
    pattern = re.compile("|".join(map(_pattern, reversed(forms))), re.IGNORECASE)
    return lambda text: pattern.sub(_HIDDEN, text)


def _forms(value: Any) -> Iterator[str]:
    """A value as messages, JSON, Python's `repr` and URLs spell it."""
    if isinstance(value, str):
        yield from (value, dumps(value)[1:-1], json.dumps(value)[1:-1], repr(value)[1:-1])
        yield from (quote(value), quote(value, safe=""), quote_plus(value))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield from (str(value), f"{value:,}")


def _pattern(form: str) -> str:
    if len(form) >= _SHORTEST_INSIDE_WORDS:
        return re.escape(form)
    return rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])"
