"""Finding a program that a model wrote in a message."""

from __future__ import annotations

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`]*+")
_LANGUAGES = frozenset({"js", "javascript", "jsx", "mjs", "node", "ts", "typescript"})
_ACTS = re.compile(r"\btools\.\w+\(|\bawait [\w(]|\btext\(")
_FIRST_LINE = re.compile(r"const \{[\w, ]*+\} = await tools\.stage_input\(")
_LAST_LINE = re.compile(r"text\(.*\);?")


def program_in(text: str) -> str | None:
    """The program in a message, or None if it has none.

    A block counts if it is labelled as JavaScript or TypeScript, or has no label and awaits, calls a tool or emits an
    output. The last block that does one of those wins, since a model corrects itself as it goes. A block that is never
    closed may have been cut short, and one between `<think>` tags is a draft, so neither counts.

    A message with no fences counts if it is a program from end to end: it first reads the stage's data, and last emits
    an output.
    """
    said = text.rpartition("</think>")[2].partition("<think>")[0]
    bare = said.strip()
    if _FIRST_LINE.match(bare) and _LAST_LINE.fullmatch(bare.rpartition("\n")[2].lstrip()):
        return bare
    blocks = [(label, code) for label, code in _blocks(said) if code.strip()]
    acting = [code for label, code in blocks if (not label or label in _LANGUAGES) and _ACTS.search(code)]
    found = acting or [code for label, code in blocks if label in _LANGUAGES]
    return found[-1] if found else None


def unfenced(code: str) -> str:
    """Code without the fences around it, and without what follows them. Each line keeps its number."""
    lines = code.split("\n")
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    opening = _FENCE.fullmatch(lines[first])
    if opening is None:
        return code
    block = next(_blocks(code), None)
    return "\n" * (first + 1) + (block[1] if block else "\n".join(lines[first + 1 :]))


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """The label and the content of each closed block."""
    fence, label, lines = "", "", list[str]()
    for line in text.replace("\r\n", "\n").split("\n"):
        if not fence:
            if opening := _FENCE.fullmatch(line):
                fence, label, lines = opening[1], opening[2].lower(), []
        elif line.rstrip().endswith(fence):
            last = line.rstrip().rstrip(fence[0])  # Some models close the block on the last line of its code.
            yield label, "\n".join([*lines, last] if last.strip() else lines)
            fence = ""
        else:
            lines.append(line)
