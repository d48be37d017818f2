"""Reading a YAML tree by a JSON Schema, which says where a name, a number, a type or an expression is due.

A value with a mistake is reported once and read as None, so that the rest of the file can still be checked.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .. import grammars, jsondata
from ..diagnostics import Diagnostic, Finding, Span, listing, nearest, suggest
from ..jsondata import Json, KeyPath, dotted
from ..schema import refs
from ..schema.validate import Validator
from . import scalars, traps
from .source import Node

_OTHER_NAMES = {"arguments": "args", "result": "returns", "rules": "ensure", "version": "ptc", "next": "handoff"}
_TEXT_KEYWORDS = ("type", "required", "description", "title", "pattern", "format", "$ref", "$schema")


class Format:
    """A kind of YAML file, described by a schema in `grammar/`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.schema: Json = jsondata.loads((grammars.FOLDER / f"{name}.schema.json").read_bytes())
        self.validator = Validator(self.schema)

    def resolve(self, schema: Json) -> tuple[str, Json]:
        """A part's role, which is the name of the definition it refers to, and its whole schema."""
        role = schema.get("$ref", "").rpartition("/")[2]
        return role, self.schema["$defs"][role] | schema if role else schema

    @cached_property
    def homes(self) -> dict[str, list[str]]:
        """For each key, the places where it may stand."""
        homes: dict[str, list[str]] = {}
        waiting = [("", self.schema)]
        for place, part in waiting:
            role, schema = self.resolve(part)
            if role in ("type", "expression", "request"):
                continue
            for key, inner in schema.get("properties", {}).items():
                homes.setdefault(key, []).append(f"under `{place}`" if place else "at the top level")
                waiting.append((f"{place}.{key}".lstrip("."), inner))
            for keyword, step in (("additionalProperties", ".<name>"), ("items", "[*]")):
                if isinstance(schema.get(keyword), dict):
                    waiting.append((place + step, schema[keyword]))
        return homes


class Document:
    def __init__(self, root: Node, format: Format) -> None:
        self._format = format
        self.diagnostics: list[Diagnostic] = []
        self.places: dict[KeyPath, tuple[Node, Node]] = {}
        """The key and the value at each path."""
        self.damaged: set[KeyPath] = set()
        """Where something could not be read, so that its absence proves nothing."""
        self.data: Json = {}
        if root.kind != "mapping":
            self.places[()] = root, root
            self.note(
                "invalid-value", f"a {format.name} is a mapping of keys", root.span, "`ptcc init` writes a starter"
            )
            return
        self.data = self._read(root, root.children[0] if root.children else root, format.schema, ()) or {}
        if not format.validator.accepts(self.data):
            self._validate()

    def note(self, code: str, message: str, span: Span, help: str | None = None) -> None:
        self.diagnostics.append(Diagnostic(code, message, span, help))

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

    def _read(self, node: Node, key: Node, part: Json, path: KeyPath) -> Any:
        role, schema = self._format.resolve(part)
        if role == "expression" and node.style == "flow" and not node.tag:
            node = Node("scalar", node.span, node.span.text, "flow")  # Brackets that YAML took for its own.
        self.places[path] = key, node
        if found := traps.tag(node) or traps.comment(node, role):
            self.diagnostics.append(found)
            return self._damage(path)
        if role == "jsonSchema" and node.kind == "mapping":
            return self._schema(node, key, path)
        if node.kind == "scalar":
            return self._scalar(node, key, role, schema, path)
        if role == "expression" and not (node.kind == "sequence" and "items" in schema):
            if not self._misplaced(key):
                help = "give each rule a name, as in `ensure: {name: rule}`; a rule with `: ` in it needs quotes"
                self.note("invalid-value", f"`{key.text}` takes one expression", key.span, help)
            return self._damage(path)
        if node.kind == "sequence":
            items = schema.get("items", {})
            return [self._read(item, item, items, (*path, index)) for index, item in enumerate(node.children)]
        return self._mapping(node, schema, path)

    def _damage(self, path: KeyPath) -> None:
        self.damaged.add(path)

    def _scalar(self, node: Node, key: Node, role: str, schema: Json, path: KeyPath) -> Any:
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
        if "object" in kinds and role and self._misplaced(key):
            return self._damage(path)
        number = scalars.number(text) if "integer" in kinds or "number" in kinds else None
        return text if number is None else number

    def _mapping(self, node: Node, schema: Json, path: KeyPath) -> Json:
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        data: Json = {}
        pairs = self._pairs(node, path)
        for name, (key, value) in pairs.items():
            if others is False and name not in known:
                name = self._meant(key, known, path) or ""
                if not name or name in pairs or name in data:
                    continue
            data[name] = None if value is None else self._read(value, key, known.get(name, others), (*path, name))
        return data

    def _pairs(self, node: Node, path: KeyPath) -> dict[str, tuple[Node, Node | None]]:
        pairs: dict[str, tuple[Node, Node | None]] = {}
        inherited: dict[str, tuple[Node, Node | None]] = {}
        for key, value in traps.unsplit(node, self.diagnostics.append):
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
        return inherited | pairs

    def _misplaced(self, key: Node) -> bool:
        if homes := self._format.homes.get(key.text):
            help = f"it belongs {' or '.join(homes)}; check its indentation"
            self.note("misplaced-key", f"`{key.text}` does not belong here", key.span, help)
        return bool(homes)

    def _meant(self, key: Node, known: Json, path: KeyPath) -> str | None:
        """Report a key that may not stand here. If it is a slip for one that may, go on with that one."""
        name = key.text
        other = _OTHER_NAMES.get(name)
        meant = other if other in known else nearest(name.strip(), known)
        if name in self._format.homes and not (meant and meant.rstrip("s") == name.rstrip("s")):
            self._misplaced(key)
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

    def _schema(self, node: Node, key: Node, path: KeyPath) -> Any:
        """A pasted JSON Schema. Its keywords say where names are due."""
        if node.kind == "sequence":
            return [self._schema(item, item, (*path, index)) for index, item in enumerate(node.children)]
        if node.kind == "scalar":
            return self._read(node, key, {}, path)
        self.places[path] = key, node
        pairs = {name: (key, value) for name, (key, value) in self._pairs(node, path).items() if value}
        of_strings = "type" in pairs and pairs["type"][1].text == "string"
        schema: Json = {}
        for name, (key, value) in pairs.items():
            inner = (*path, name)
            self.places[inner] = key, value
            if name in refs.SUBSCHEMAS:
                schema[name] = self._schema(value, key, inner)
            elif name in refs.NAMED_SUBSCHEMAS and value.kind == "mapping":
                named = self._pairs(value, inner).items()
                schema[name] = {n: self._schema(v, k, (*inner, n)) for n, (k, v) in named if v}
            elif name in _TEXT_KEYWORDS or (of_strings and name in ("enum", "const")):
                text = {"$ref": "#/$defs/prose"}
                schema[name] = self._read(value, key, {"items": text} if value.kind == "sequence" else text, inner)
                if name == "enum" and value.kind == "sequence":
                    schema[name] = [None if scalars.untyped(v) is None else v.text for v in value.children]
            else:
                schema[name] = self._read(value, key, {}, inner)
        return schema

    def _validate(self) -> None:
        wrong = []
        for finding in dict.fromkeys(self._findings()):
            if finding.code == "missing-key" and any(path[:2] == finding.path[:2] for path in self.damaged):
                continue
            self.diagnostics.append(self.locate(finding))
            if finding.code == "invalid-value":
                wrong.append(finding.path)
        for path in sorted(set(wrong), key=len, reverse=True):
            parent: Any = self.data
            for step in path[:-1]:
                parent = parent[step]
            parent[path[-1]] = None
            self._damage(path)

    def _findings(self) -> Iterator[Finding]:
        from jsonschema import Draft202012Validator  # Slow to import, and a clean file never needs it.

        seen = set()
        for error in Draft202012Validator(self._format.schema).iter_errors(self.data):
            path, value, schema = tuple(error.absolute_path), error.instance, error.schema
            assert isinstance(schema, dict)
            if error.validator in ("required", "dependentRequired") and isinstance(value, dict):
                for name in schema.get("required") or schema["dependentRequired"]["stages"]:
                    if name not in value:
                        where = f"`{dotted(path)}`" if path else "the file"
                        help = f"add `{name}`: {_wanted(schema['properties'][name], self._format)}"
                        yield Finding("missing-key", f"{where} has no `{name}`", path, help, on_key=True)
            elif value is not None and path not in seen:
                seen.add(path)
                label = next(step for step in reversed(path) if isinstance(step, str))
                close = "enum" in schema and isinstance(value, str) and suggest(value, [*map(str, schema["enum"])])
                help = close or _wanted(schema, self._format)
                yield Finding("invalid-value", f"{jsondata.show(value, 40)} does not fit `{label}`", path, help)


_NOUNS = {"object": "a mapping", "array": "a list", "integer": "a whole number", "number": "a number", "string": "text"}


def _wanted(part: Json, format: Format) -> str:
    _, schema = format.resolve(part)
    if "enum" in schema:
        form = " or ".join(f"`{choice}`" for choice in schema["enum"])
    else:
        form = " or ".join(_NOUNS.get(kind, "`true` or `false`") for kind in refs.type_names(schema) if kind != "null")
    form += f" from {schema['minimum']} up" if schema.get("type") == "integer" and "minimum" in schema else ""
    form += ", with no name twice" if schema.get("uniqueItems") else ""
    return f"it takes {form}. {schema.get('description', '')}".rstrip(" .")
