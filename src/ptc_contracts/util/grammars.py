"""Find the files of `grammar/` and cache their parsers."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import platformdirs
from lark import Lark, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from . import limits
from .diagnostics import Mistake

_PACKAGE = Path(__file__).parent.parent
FOLDER = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent.parent / "grammar"


def cache_folder() -> Path | None:
    """Caches hold code, so they belong in the user's own folder and not in the shared temporary one."""
    try:
        folder = platformdirs.user_cache_path("ptc-contracts", ensure_exists=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def parser(name: str, transformer: Transformer[Any, Any], **options: Any) -> Lark:
    cache = str(folder / f"{name}.lark-cache") if (folder := cache_folder()) else False
    grammar = (FOLDER / f"{name}.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=transformer, cache=cache, **options)


def parse(lark: Lark, text: str, code: str, what: str) -> Any:
    """Parse `text`, or raise a `Mistake` that points at the first token that does not fit."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        message = f"this {what} is longer than the limit of {limits.EXPRESSION_CHARACTERS:,} characters"
        raise Mistake("too-large", message, 0, 1, "name its parts, under `let` or `types`")
    try:
        return lark.parse(text)
    except UnexpectedInput as error:
        start = error.pos_in_stream or 0
        if isinstance(error, UnexpectedCharacters):
            found = text[start]
        elif isinstance(error, UnexpectedToken) and error.token.type != "$END":
            found = str(error.token)
        else:
            end = len(text.rstrip())
            raise Mistake(code, f"this {what} ends too early", max(end - 1, 0), end) from None
        raise Mistake(code, f"unexpected `{found}` in this {what}", start, start + len(found)) from None
