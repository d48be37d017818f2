"""The ways in which YAML would silently change a rule."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..util import limits
from ..util.diagnostics import Diagnostic, Span
from .source import BLOCK_HELP, YamlNode

_COMMENT = re.compile(r"[ \t]*#")
_PROSE = ("description", "title", "goal", "$comment")


def _to_line_end(span: Span) -> Span:
    end = span.source.find("\n", span.end)
    return Span(span.file, span.source, span.start, len(span.source) if end < 0 else end)


def _quoted(text: str) -> str:
    return "'" + " ".join(text.split()).replace("'", "''") + "'"


def tag(node: YamlNode) -> Diagnostic | None:
    if node.tag is None or (node.tag == "tag:yaml.org,2002:str" and node.kind == "scalar"):
        return None
    written = node.span.text.partition("\n")[0]
    help = "remove the tag" if written.startswith("!!") else f"to negate, write `not {written.lstrip('! ')}`"
    return Diagnostic("yaml-tag", "YAML reads `!` as a tag and drops it", node.span, help)


def comment(node: YamlNode, role: str) -> Diagnostic | None:
    """A comment after plain text may be the rest of that text."""
    if not node.is_plain or node.is_empty or role not in ("prose", "expression", "type"):
        return None
    if not _COMMENT.match(node.span.source, node.span.end):
        return None
    whole = _to_line_end(node.span)
    rest = whole.source[node.span.end : whole.end]
    if role == "prose":
        set_apart = rest[1] != "#" or node.text[-1] in ".!?。"
        if set_apart and rest.lstrip()[1:2] in ("", " ", "#"):
            return None
    elif len(node.text) > limits.EXPRESSION_CHARACTERS or not _is_unfinished(node.text, role):
        return None
    help = f"write {_quoted(whole.text)} to keep it all, or move the comment to a line of its own"
    return Diagnostic("yaml-comment", "YAML cuts this value at ` #`", whole, help)


def _is_unfinished(text: str, role: str) -> bool:
    """Whether the text stops inside a string or, if it is a type, inside a pattern or `<…>`."""
    strings = r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'"""
    if role == "expression":
        return bool(re.search(r"""["']""", re.sub(strings, "", text)))
    rest = re.sub(rf"{strings}|enum\s*<({strings}|[^>\"'])*>|/(\\.|\[(\\.|[^]\\])*]|[^/\\[])+/", "", text)
    return bool(re.search(r"""["'/]|enum\s*<""", rest))


def why_empty(node: YamlNode) -> str:
    if "#" in _to_line_end(node.span).text:
        return f"YAML reads everything after `#` as a comment: {BLOCK_HELP}"
    return "give it one, or remove the key; if the value is on the next lines, indent them"


def unsplit(
    mapping: YamlNode, report: Callable[[Diagnostic], None], is_key: Callable[[str], bool] | None = None
) -> Iterator[tuple[YamlNode, YamlNode | None]]:
    """The pairs of a mapping. A value that YAML split at a comma is reported and given as None.

    The rest of a sentence can look like a pair, as `e.g.: bob` does. `is_key` tells the two apart.
    """
    pairs = mapping.pairs()
    index = 0
    while index < len(pairs):
        key, value = pairs[index]
        end = index = index + 1
        while mapping.style and value.is_plain and value.text and end < len(pairs):
            is_prose = is_key and key.text in _PROSE and pairs[end][0].is_plain and not is_key(pairs[end][0].text)
            if not is_prose and not _is_fragment(*pairs[end]):
                break
            end += 1
        if end == index:
            yield key, value
            continue
        last = pairs[end - 1][0 if pairs[end - 1][1].is_empty else 1]
        whole = Span(value.span.file, value.span.source, value.span.start, last.span.end)
        help = f"write `{key.text}: {_quoted(whole.text)}`"
        report(Diagnostic("yaml-comma", "inside `{…}`, YAML splits this value at the comma", whole, help))
        yield key, None
        index = end


def _is_fragment(key: YamlNode, value: YamlNode) -> bool:
    return value.is_empty and not key.span.source[key.span.end : key.span.end + 20].lstrip().startswith(":")
