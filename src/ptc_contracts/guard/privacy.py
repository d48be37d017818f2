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
_WORD = re.compile(r"\w+")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"?')


def without_results(text: str, results: Any, known: str) -> str:
    """A message without the text of tools' results. `known` is all that the model has already read or written.

    Quoted strings are left out unless they are known, since a program may have changed a result's text. So are the
    results' words elsewhere, as in a field's name.
    """
    text = _QUOTED.sub(lambda found: found[0] if found[1] in known else '"…"', text)
    texts = {part for path, leaf in leaves(results) for part in (*path, leaf) if isinstance(part, str)}
    hidden = set(_WORD.findall(" ".join(texts))).difference(_WORD.findall(known))
    return _WORD.sub(lambda found: "…" if found[0] in hidden else found[0], text)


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
