"""Reading a YAML tree by a JSON Schema, which says where a name, a number, a type or an expression is due.

A value with a mistake is reported once and read as None, so that the rest of the file can still be checked.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..errors import ContractError
from ..schema import refs
from ..util import limits
from ..util.diagnostics import Diagnostic, Finding, Span, listing, nearest, too_many
from ..util.jsondata import Json, KeyPath
from . import pasted, scalars, traps
from .formats import Format, misfits
from .source import BLOCK_HELP, YamlNode

_OTHER_NAMES = {"arguments": "args", "result": "returns", "rules": "ensure", "version": "ptc", "next": "handoff"}
_MAPPING_HELP = f"YAML reads a rule with `: ` in it as a mapping: {BLOCK_HELP}"
_TEXT = {"$ref": "#/$defs/prose"}
_NAME_KEYWORDS = ("type", "required", "dependentRequired")
_TEXT_KEYWORDS = ("description", "title", "pattern", "format", "$ref", "$schema", "$id", "$anchor", "$comment")
_VALUE_KEYWORDS = ("enum", "const", "default", "examples", "example")
_COUNT_KEYWORDS = re.compile("(min|max)(Length|Items|Properties|Contains)")
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def _has_settings(node: YamlNode, schema: Json) -> bool:
    """Whether an expression is written in its long form, as `once_per: {key: …}` is. A rule quotes its keys."""
    keys = node.children[::2] if node.kind == "mapping" else ()
    return any(key.is_plain and key.text in schema.get("properties", ()) for key in keys)


class Document:
    def __init__(self, root: YamlNode, format: Format) -> None:
        self._format = format
        self.diagnostics: list[Diagnostic] = []
        self.places: dict[KeyPath, tuple[YamlNode, YamlNode]] = {}
        """The key and the value at each path."""
        self.damaged: set[KeyPath] = set()
        """Where something could not be read, so that its absence proves nothing."""
        self.data: Json = {}
        if root.kind != "mapping":
            self.places[()] = root, root
            self._damage(())
            self.note(
                "invalid-value", f"a {format.name} is a mapping of keys", root.span, "`ptcc init` writes a starter"
            )
            return
        self.data = self._read(root, root.children[0] if root.children else root, format.schema, ()) or {}
        if not format.validator.accepts(self.data):
            self._validate()

    def note(self, code: str, message: str, span: Span, help: str | None = None) -> None:
        self.add(Diagnostic(code, message, span, help))

    def add(self, *found: Diagnostic) -> None:
        """Raises `ContractError` once there are too many."""
        self.diagnostics += found
        if len(self.diagnostics) > limits.ERRORS:
            raise ContractError([*self.diagnostics[: limits.ERRORS], too_many(self.diagnostics[limits.ERRORS].span)])

    def locate(self, finding: Finding) -> Diagnostic:
        path = finding.path
        while path not in self.places:
            path = path[:-1]
        key, node = self.places[path]
        exact = path == finding.path or finding.path[len(path) :] == (0,)
        if finding.on_key or not exact or node.kind != "scalar" or node.is_empty:
            span = key.span
        else:
            span = node.part(*(finding.within or (0, len(node.text))))
        return Diagnostic(finding.code, finding.message, span, finding.help)

    def _read(self, node: YamlNode, key: YamlNode, part: Json, path: KeyPath, is_keyword: bool = False) -> Any:
        """With `is_keyword`, the format has this key here. Otherwise it may be one that is indented wrongly."""
        role, schema = self._format.resolve(part)
        if role == "expression" and _has_settings(node, schema):
            role = ""
        if role == "expression" and node.style == "flow" and not node.tag:
            node = YamlNode("scalar", node.span, node.span.text, "flow")  # Brackets that YAML took for its own.
        self.places[path] = key, node
        if found := traps.tag(node) or traps.comment(node, role):
            self.add(found)
            return self._damage(path)
        if role == "jsonSchema" and node.kind == "mapping":
            return self._schema(node, key, path)
        if node.kind == "scalar":
            is_odd = role not in ("", "type", "expression") and "object" in refs.type_names(schema)
            if is_odd and not is_keyword and scalars.untyped(node) is not None and self._misplaced(key):
                return self._damage(path)
            return self._scalar(node, key, role, schema, path)
        if role == "expression" and not (node.kind == "sequence" and "items" in schema):
            if is_keyword or not self._misplaced(key):
                help = "join the conditions with `and`" if node.kind == "sequence" else _MAPPING_HELP
                self.note("invalid-value", f"`{key.text}` takes one expression", key.span, help)
            return self._damage(path)
        if node.kind == "sequence":
            items = schema.get("items", {})
            return [self._read(item, item, items, (*path, index)) for index, item in enumerate(node.children)]
        return self._mapping(node, schema, path)

    def _damage(self, path: KeyPath) -> None:
        self.damaged.add(path)

    def _scalar(self, node: YamlNode, key: YamlNode, role: str, schema: Json, path: KeyPath) -> Any:
        kinds, text = refs.type_names(schema), node.text
        if not kinds:
            return scalars.untyped(node)
        if role == "use" and scalars.untyped(node) is None:
            return {}
        if not text.strip() and (role != "prose" or node.is_empty):
            self.note("empty-value", f"`{key.text}` has no value", key.span, traps.why_empty(node))
            return self._damage(path)
        if role in ("expression", "type", "prose"):
            return text
        if "boolean" in kinds:
            return scalars.FLAGS.get(text.lower(), text)
        # `5.000` is five to some and five thousand to others.
        number = scalars.number(text) if "number" in kinds or ("integer" in kinds and "." not in text) else None
        return text if number is None else number

    def _mapping(self, node: YamlNode, schema: Json, path: KeyPath) -> Json:
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        data: Json = {}
        pairs = self._pairs(node, path, str.isidentifier if others is False else None)
        for name, (key, value) in pairs.items():
            if others is False and name not in known:
                name = self._meant(key, known, path) or ""
                if not name or name in pairs or name in data:
                    continue
            part = known.get(name, others)
            if value is None:
                data[name] = None
            elif not (value.text and scalars.is_null(value) and self._format.resolve(part)[1].get("type") == "string"):
                data[name] = self._read(value, key, part, (*path, name), name in known)
        return data

    def _pairs(
        self, node: YamlNode, path: KeyPath, is_key: Callable[[str], bool] | None = None
    ) -> dict[str, tuple[YamlNode, YamlNode | None]]:
        pairs: dict[str, tuple[YamlNode, YamlNode | None]] = {}
        inherited: dict[str, tuple[YamlNode, YamlNode | None]] = {}
        for key, value in traps.unsplit(node, self.add, is_key):
            if key.kind != "scalar" or key.tag or key.is_empty:
                self.note("yaml-syntax", "a key must be a name", key.span, "put it in quotes")
                self._damage(path)
            elif key.is_plain and key.text == "<<" and value and value.kind != "scalar":
                for merged in value.children if value.kind == "sequence" else [value]:
                    inherited = (self._pairs(merged, path) if merged.kind == "mapping" else {}) | inherited
            elif key.text in pairs:
                help = f"it first stands on line {pairs[key.text][0].span.line}; remove one, or rename it"
                self.note("duplicate-key", f"`{key.text}` is given twice", key.span, help)
                self._damage(path)
            else:
                pairs[key.text] = key, value
                if value is None:
                    self._damage((*path, key.text))
        return inherited | pairs

    def _misplaced(self, key: YamlNode, parent: KeyPath = ()) -> bool:
        if homes := self._format.homes.get(key.text):
            help = f"it belongs {' or '.join(homes)}; check its indentation"
            if len(parent) == 4 and parent[::2] == ("stages", "tools") and "under `tools.<name>`" in homes:
                help = f"it belongs where `{parent[3]}` is defined: under the top-level `tools`, or in an included file"
            self.note("misplaced-key", f"`{key.text}` does not belong here", key.span, help)
        return bool(homes)

    def _meant(self, key: YamlNode, known: Json, path: KeyPath) -> str | None:
        """Report a key that may not stand here. If it is a slip for one that may, go on with that one."""
        name = key.text
        other = _OTHER_NAMES.get(name)
        meant = other if other in known else nearest(name.strip(), known)
        if name in self._format.homes and not (meant and meant.rstrip("s") == name.rstrip("s")):
            self._misplaced(key, path)
            meant = None
        elif re.search("[\xa0\u3000\u200b\ufeff]", name):
            self.note(
                "unknown-key",
                f"`{name.strip()}` has an invisible character in or before it",
                key.span,
                "retype the line",
            )
        else:
            help = f"did you mean `{meant}`?" if meant else f"the keys here are {listing(known, 20)}"
            self.note("unknown-key", f"unknown key `{name}`", key.span, help)
        if meant is None:
            self._damage(path)
        return meant

    def _schema(self, node: YamlNode, key: YamlNode, path: KeyPath, of_text: bool = False) -> Any:
        """A pasted JSON Schema. Its keywords say where names are due, and its `type` whether values are text."""
        if node.kind == "scalar":
            return self._read(node, key, {}, path)
        self.places[path] = key, node
        if node.kind == "sequence":
            return [self._schema(item, item, (*path, index), of_text) for index, item in enumerate(node.children)]
        written = self._pairs(node, path, pasted.is_keyword)
        pairs = {name: (k, v) for name, (k, v) in written.items() if v}
        if "type" in pairs:
            of_text = {each.text for each in pairs["type"][1].children or [pairs["type"][1]]} - {"null"} == {"string"}
        schema: Json = dict.fromkeys(written.keys() - pairs.keys())
        for name, (key, value) in pairs.items():
            inner = (*path, name)
            self.places[inner] = key, value
            if name in refs.SUBSCHEMAS:
                schema[name] = self._schema(
                    value, key, inner, name == "propertyNames" or (of_text and name in _SAME_VALUE)
                )
            elif name in refs.NAMED_SUBSCHEMAS and value.kind == "mapping":
                named = self._pairs(value, inner).items()
                schema[name] = {n: self._schema(v, k, (*inner, n)) for n, (k, v) in named if v}
            elif not (name in _TEXT_KEYWORDS and value.text and scalars.is_null(value)):
                schema[name] = self._keyword(value, key, inner, of_text)
        return schema

    def _keyword(self, node: YamlNode, key: YamlNode, path: KeyPath, of_text: bool) -> Any:
        name = key.text
        if of_text and name in _VALUE_KEYWORDS and node.kind != "mapping":
            items = node.children if node.kind == "sequence" else [node]
            texts = [None if scalars.is_null(each) else self._read(each, key, _TEXT, path) for each in items]
            self.places[path] = key, node
            return texts if node.kind == "sequence" else texts[0]
        if name in _NAME_KEYWORDS or name in _TEXT_KEYWORDS:
            names = {"items": _TEXT, "additionalProperties": {"items": _TEXT}}
            return self._read(node, key, _TEXT if node.kind == "scalar" else names, path)
        if _COUNT_KEYWORDS.fullmatch(name) and re.search(r"\.[0-9]{3}$", node.text):
            return node.text  # Left for the validator to refuse, since the point may be a thousands separator.
        return self._read(node, key, {}, path)

    def _validate(self) -> None:
        wrong, unread = [], {path[:2] for path in self.damaged}
        for finding in misfits(self.data, self._format):
            if finding.code == "missing-key" and finding.path[:2] in unread:
                continue
            self.add(self.locate(finding))
            if finding.code == "invalid-value":
                wrong.append(finding.path)
        for path in sorted(set(wrong), key=len, reverse=True):
            parent: Any = self.data
            for step in path[:-1]:
                parent = parent[step]
            parent[path[-1]] = None
            self._damage(path)
