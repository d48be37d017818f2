"""YAML as a tree with positions. Scalars stay text: what they mean depends on where they stand."""

from __future__ import annotations

import re
from typing import Literal

import yaml
from msgspec import Struct, field

from ..errors import ContractError
from ..util import limits
from ..util.diagnostics import Diagnostic, Span

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
BLOCK_HELP = "write the value on the next line, after `>-`, and YAML will leave it alone"


class YamlNode(Struct, eq=False):
    kind: Literal["scalar", "sequence", "mapping"]
    span: Span
    text: str = ""
    style: str = ""
    """`""` for a plain scalar or a block collection, `flow` for brackets, or the scalar's quote or block indicator."""
    tag: str | None = None
    children: list[YamlNode] = field(default_factory=list)
    """A mapping's keys and values alternate."""
    size: int = 1
    depth: int = 0

    @property
    def is_plain(self) -> bool:
        return self.kind == "scalar" and not self.style

    @property
    def is_empty(self) -> bool:
        return self.is_plain and not self.text

    def pairs(self) -> list[tuple[YamlNode, YamlNode]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def part(self, start: int, end: int) -> Span:
        """Where a part of this scalar's text stands in the file, however it was quoted or folded."""
        span = self.span
        position = span.start + 1 if self.style in ("'", '"') else span.start
        if self.style in (">", "|"):
            position = span.source.find("\n", position)
        first = None
        for index, character in enumerate(self.text[:end]):
            if not character.isspace():
                position = span.source.find(character, position, span.end) + 1
                if not position:  # Written as an escape.
                    return span
                first = position - 1 if first is None and index >= start else first
        return span if first is None else Span(span.file, span.source, first, position)


def parse(file: str, text: str) -> YamlNode:
    """Raises `ContractError`. It stops at the first syntax error, since YAML after one has no reliable meaning."""
    composer = _Composer(file, text)
    try:
        for event in yaml.parse(text, _LOADER):
            composer.take(event)
    except yaml.MarkedYAMLError as error:
        raise composer.syntax_error(error) from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        start = found.start() if found else 0
        message = f"YAML does not allow the character U+{ord(text[start]):04X}"
        raise composer.error("yaml-syntax", message, start, start + 1, "remove it") from None
    return composer.root or YamlNode("scalar", Span(file, text, 0, 0))


class _Composer:
    """Builds the tree from the parser's events, so that a file past a limit is refused before the rest is read."""

    def __init__(self, file: str, text: str) -> None:
        self._file, self._text = file, text
        self._open: list[tuple[YamlNode, str | None]] = []
        self._anchors: dict[str, YamlNode] = {}
        self._nodes = 0
        self.root: YamlNode | None = None

    def error(self, code: str, message: str, start: int, end: int, help: str | None) -> ContractError:
        return ContractError([Diagnostic(code, message, Span(self._file, self._text, start, end), help)])

    def take(self, event: yaml.Event) -> None:
        span = Span(self._file, self._text, event.start_mark.index, event.end_mark.index)  # type: ignore[union-attr]
        if isinstance(event, yaml.ScalarEvent):
            self._add(YamlNode("scalar", span, event.value, event.style or "", event.tag), event.anchor, 1, span)
        elif isinstance(event, yaml.CollectionStartEvent):
            kind: Literal["mapping", "sequence"] = (
                "mapping" if isinstance(event, yaml.MappingStartEvent) else "sequence"
            )
            self._open.append(
                (YamlNode(kind, span, style="flow" if event.flow_style else "", tag=event.tag), event.anchor)
            )
            self._check_limits(0, 0, span)
        elif isinstance(event, yaml.CollectionEndEvent):
            node, anchor = self._open.pop()
            node.span = Span(
                self._file, self._text, node.span.start, span.end if node.style else node.children[-1].span.end
            )
            self._add(node, anchor, 1, span)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"`{span.text}` is read as an alias, and no anchor before it has that name"
                raise self.error("yaml-syntax", message, span.start, span.end, BLOCK_HELP)
            node = self._anchors[event.anchor]
            self._add(node, None, node.size, span)

    def _add(self, node: YamlNode, anchor: str | None, size: int, span: Span) -> None:
        if node.kind == "scalar":
            size = node.size = 1 + len(node.text) // 64
        self._check_limits(size, node.depth, span)
        if anchor:
            self._anchors[anchor] = node
        if self._open:
            parent = self._open[-1][0]
            parent.children.append(node)
            parent.size += node.size
            parent.depth = max(parent.depth, node.depth + 1)
        elif self.root is None or self.root.is_empty:
            self.root = node
        elif not node.is_empty:
            start = node.span.start
            raise self.error("yaml-syntax", "a second document starts here", start, start + 1, "keep one in a file")

    def _check_limits(self, size: int, depth: int, span: Span) -> None:
        self._nodes += size
        if self._nodes > limits.YAML_NODES:
            message = f"with its aliases expanded, the file has more than the limit of {limits.YAML_NODES:,} values"
            raise self.error("too-large", message, span.start, span.end, "use named `types` instead of aliases")
        if len(self._open) + depth > limits.NESTING:
            raise self._too_deep(span.start)

    def _too_deep(self, start: int) -> ContractError:
        message = f"the file nests deeper than the limit of {limits.NESTING} levels"
        return self.error("too-large", message, start, start + 1, "flatten it")

    def syntax_error(self, error: yaml.MarkedYAMLError) -> ContractError:
        problem = error.problem or "this is not valid YAML"
        unclosed = error.context_mark and ("end of stream" in problem or "expected ':'" in problem)
        mark = error.context_mark if unclosed else error.problem_mark
        start = min(mark.index if mark else 0, max(len(self._text.rstrip()) - 1, 0))
        if "nesting depth" in problem:  # The parser reads ahead, and may reach its own limit first.
            return self._too_deep(start)
        line = self._text[self._text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
        nearby = "\n".join(self._text[:start].rsplit("\n", 2)[-2:]) + line
        if re.match(r" *[\t\xa0\u3000]", line):
            help = "indent with plain spaces, not tabs or no-break spaces"
        elif line.startswith("```"):
            help = "remove the Markdown fence"
        elif re.search(r":[\xa0\u3000]", nearby):
            help = "put a plain space after the colon, not a no-break or full-width one"
        elif re.match(r"[^:]*：", line):
            help = "write a plain `:` and a space after the key, not the full-width `：`"
        elif re.match(r"<<<<<<<|=======|>>>>>>>", line):
            help = "finish the merge"
        elif re.search(r": +(\[.*\[|[\"'\[{!*&%@`]|.*: )", line):
            help = f"YAML takes part of this value for its own syntax: {BLOCK_HELP}"
        else:
            help = "check the indentation, colons and quotes on this line and the one before it"
        return self.error(
            "yaml-syntax", f"{problem} ({error.context})" if error.context else problem, start, start + 1, help
        )
