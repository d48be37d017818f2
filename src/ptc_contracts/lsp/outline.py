"""The outline of one file: its types, tools and stages, and the names inside them."""

from __future__ import annotations

from lsprotocol import types as lsp

from ..compiler.source import YamlNode
from ..util.jsondata import KeyPath
from .positions import Positions

_SECTIONS = {
    "types": lsp.SymbolKind.Struct,
    "tools": lsp.SymbolKind.Function,
    "stages": lsp.SymbolKind.Class,
    "namespaces": lsp.SymbolKind.Namespace,
    "input": lsp.SymbolKind.Field,
    "context": lsp.SymbolKind.Field,
}
_IN_STAGE = {
    "tools": lsp.SymbolKind.Function,
    "output": lsp.SymbolKind.Field,
    "computed": lsp.SymbolKind.Field,
    "let": lsp.SymbolKind.Variable,
    "ensure": lsp.SymbolKind.Boolean,
}


def symbols(node: YamlNode, positions: Positions, path: KeyPath = ()) -> list[lsp.DocumentSymbol]:
    found = []
    for key, value in node.pairs() if node.kind == "mapping" else ():
        if key.text.strip() and (kind := _kind((*path, key.text))):
            is_alias = value.span.start < key.span.start
            children = [] if is_alias else symbols(value, positions, (*path, key.text))
            whole = positions.between(key.span.source, key.span.start, max(key.span.end, _end(value)))
            found.append(
                lsp.DocumentSymbol(key.text, kind, whole, positions.range(key.span), _detail(value), children=children)
            )
    return found


def _kind(path: KeyPath) -> lsp.SymbolKind | None:
    match path:
        case [section] if section in _SECTIONS:
            return lsp.SymbolKind.Module
        case [str(section), _]:
            return _SECTIONS[section]
        case ["types", _, _]:
            return lsp.SymbolKind.Field
        case ["stages", _, key] if key in _IN_STAGE or key == "answer":
            return lsp.SymbolKind.Module
        case ["stages", _, "answer", "ensure"]:
            return lsp.SymbolKind.Module
        case ["stages", _, str(key), _] | ["stages", _, "answer", str(key), _]:
            return _IN_STAGE.get(key)
    return None


def _end(node: YamlNode) -> int:
    """A collection that ends in an alias has the end of the alias's anchor, which lies earlier."""
    return max([node.span.end, *map(_end, node.children[-4:])])


def _detail(value: YamlNode) -> str | None:
    """A stage's mode, a tool's effect, or the start of a type or a rule."""
    pairs = value.pairs() if value.kind == "mapping" else []
    text = next((inner.text for key, inner in pairs if key.text in ("mode", "effect")), value.text)
    return " ".join(text[:200].split())[:60] or None
