"""A schema as a TypeScript type, the notation that a model writing JavaScript reads best."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..expr.parse import member
from ..plan.checked import CheckedTool
from ..schema import refs
from ..schema.shape import WRAPPER
from ..schema.validate import Schema
from ..util.jsondata import Json, dumps

_NOTES = (
    *("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)
_LINE = 80


def typescript(schema: Json, name: str, *, absent_as_null: bool = False) -> str:
    writer = _TypeScriptWriter(schema, absent_as_null)
    return "\n".join([f"type {name} = {writer.type(schema)};{writer.comment(schema)}", *writer.named_types().values()])


def declared_tools(tools: Iterable[CheckedTool]) -> str:
    """The tools as a program calls them, for a runtime on which the model gets no tool definitions."""
    named: dict[str, str] = {}

    def inline(schema: Json, absent_as_null: bool) -> str:
        """Two schemas may give one name to different types. The later one then gets a suffix."""
        for suffix in ("", f"_{len(named)}"):
            writer = _TypeScriptWriter(schema, absent_as_null, suffix)
            type, used = writer.type(schema), writer.named_types()
            if all(named.get(name, text) == text for name, text in used.items()):
                break
        named.update(used)
        return type

    lines = []
    for tool in tools:
        result = inline(tool.returns.schema, tool.returns.absent_as_null) if tool.returns else "any"
        if tool.returns and tool.returns.wrapped:
            result = f"{{ {WRAPPER}: {result} }}"
        lines += [f"// {line}".rstrip() for line in tool.spec.description.splitlines()]
        lines.append(f"{member('tools', tool.name)}(args: {inline(tool.offered.schema, False)}): Promise<{result}>;")
    return "\n".join([*lines, *named.values()])


class _TypeScriptWriter:
    def __init__(self, root: Json, absent_as_null: bool, suffix: str = "") -> None:
        self._root, self._absent_as_null, self._suffix = root, absent_as_null, suffix
        self._referenced: list[str] = []

    def name(self, ref: str) -> str:
        if ref not in self._referenced:
            self._referenced.append(ref)
        return re.sub(r"\W", "_", ref.rpartition("/")[2].replace("#", "Root")) + self._suffix

    def named_types(self) -> dict[str, str]:
        """The declaration of each type that has been referred to so far, and of those that these refer to."""
        declarations: dict[str, str] = {}
        for ref in self._referenced:
            target = refs.target(self._root, ref)
            declarations[self.name(ref)] = f"type {self.name(ref)} = {self.type(target)};{self.comment(target)}"
        return declarations

    def type(self, schema: Schema | None) -> str:
        return refs.once(schema, ("typescript", self._absent_as_null), lambda: self._type(schema))

    def _type(self, schema: Schema | None) -> str:
        if not isinstance(schema, dict):
            return "never" if schema is False else "any"
        if choices := refs.choices(schema):
            return " | ".join(map(dumps, choices))
        parts = [self.name(schema["$ref"])] if "$ref" in schema else []
        parts += [self.type(part) for part in schema.get("allOf", ())]
        parts.append(" | ".join(self.type(option) for option in refs.alternatives(schema)))
        parts.append(" | ".join(self._named(name, schema) for name in refs.type_names(schema)))
        parts = [part for part in parts if part]
        return parts[0] if len(parts) == 1 else " & ".join(f"({part})" for part in parts) or "any"

    def _named(self, name: str, schema: Json) -> str:
        if name == "array":
            item = self.type(schema.get("items"))
            return f"{item}[]" if item.isidentifier() else f"Array<{item}>"
        return self._object(schema) if name == "object" else name

    def _object(self, schema: Json) -> str:
        members = []
        for name, part in schema.get("properties", {}).items():
            key, type = name if name.isidentifier() else dumps(name), self.type(part)
            if name in schema.get("required", ()):
                members.append(f"{key}: {type};{self.comment(part)}")
            elif self._absent_as_null:
                members.append(f"{key}: {type.removesuffix(' | null')} | null;{self.comment(part)}")
            else:
                members.append(f"{key}?: {type};{self.comment(part)}")
        if refs.is_open(schema, self._root):
            members.append(f"[key: string]: {self.type(schema.get('additionalProperties'))};")
        line = " ".join(members).removesuffix(";")
        if len(line) <= _LINE and "//" not in line and "\n" not in line:
            return f"{{ {line} }}" if line else "{}"
        return "{\n" + "".join(f"  {row}\n" for each in members for row in each.split("\n")) + "}"

    def comment(self, schema: Schema | None) -> str:
        notes = refs.once(schema, "notes", lambda: " ".join("; ".join(self._notes(schema, "")).split()))
        return f" // {notes}" if notes else ""

    def _notes(self, schema: Schema | None, prefix: str) -> list[str]:
        if not isinstance(schema, dict):
            return []
        own = [schema["description"]] if schema.get("description") else []
        own += [
            f"{key} {schema[key] if isinstance(schema[key], str) else dumps(schema[key])}"
            for key in _NOTES
            if key in schema
        ]
        notes = [prefix + note for note in own]
        notes += [note for option in refs.alternatives(schema) for note in self._notes(option, prefix)]
        return (
            notes
            + self._notes(schema.get("items"), "each: ")
            + self._notes(schema.get("additionalProperties"), "each: ")
        )
