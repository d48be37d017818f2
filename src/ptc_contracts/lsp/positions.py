"""Offsets in a text, as the compiler counts them, and lines and columns, as the protocol does."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import lru_cache

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from ..util.diagnostics import Span


@lru_cache(maxsize=16)
def _line_starts(text: str) -> list[int]:
    """pygls would also end a line at characters such as U+2028, which the protocol does not."""
    return [0, *(found.end() for found in re.finditer("\n", text))]


class Positions:
    """The codec counts a column in the units that the editor chose: UTF-16 by default, or UTF-8 or UTF-32."""

    def __init__(self, codec: PositionCodec) -> None:
        self._codec = codec

    def offset(self, text: str, position: lsp.Position) -> int:
        """A position past the end of its line means the end of that line."""
        starts = _line_starts(text)
        if position.line >= len(starts):
            return len(text)
        offset, units = starts[position.line], 0
        while units < position.character and offset < len(text) and text[offset] != "\n":
            units += self._codec.client_num_units(text[offset])
            offset += 1
        return offset

    def position(self, text: str, offset: int) -> lsp.Position:
        starts = _line_starts(text)
        line = bisect_right(starts, offset) - 1
        before = text[starts[line] : offset]
        return lsp.Position(line, len(before) if before.isascii() else self._codec.client_num_units(before))

    def between(self, text: str, start: int, end: int) -> lsp.Range:
        return lsp.Range(self.position(text, start), self.position(text, end))

    def range(self, span: Span) -> lsp.Range:
        return self.between(span.source, span.start, span.end)
