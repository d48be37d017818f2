"""Python types for a contract, so that a type checker can hold handlers and results to it."""

from __future__ import annotations

import keyword
import re
import unicodedata

from ..plan.checked import CheckedPlan
from ..schema import refs
from ..schema.validate import Schema
from ..util.jsondata import Json

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_LONGEST_TYPE = 10_000
"""An alias is written out where it is used, so a chain of them could double at each step."""
_IMPORTED = ("Any", "Awaitable", "Literal", "NotRequired", "Protocol", "Result", "TypeAlias", "TypedDict", "Unpack")
_HEAD = '''"""Types for a contract. Written by `ptcc compile`; do not edit."""

from collections.abc import Awaitable
from typing import Any, Literal, NotRequired, Protocol, TypeAlias, TypedDict, Unpack, cast

from ptc_contracts import Result'''
_OUTPUTS = '''def outputs(result: Result) -> Outputs:
    """The verified output of each stage that passed."""
    return cast(Outputs, {name: stage.output for name, stage in result.stages.items() if stage.output is not None})'''


def render(contract: CheckedPlan) -> str:
    writer, plan = _StubWriter(), contract.plan
    writer.alias("Input", plan.input)
    writer.alias("Context", plan.context)
    methods = []
    for name, tool in plan.tools.items():
        args = writer.type(tool.parameters, tool.parameters, f"{name} args")
        result = writer.type(tool.returns, tool.returns or {}, f"{name} result")
        if _is_name(name) and not tool.is_hosted:
            parameters = writer.parameters(tool.parameters, args, f"{name} args")
            methods.append(f"    def {name}({parameters}) -> {result} | Awaitable[{result}]: ...")
    outputs = {
        name: f"NotRequired[{writer.type(stage.output, stage.output, f'{name} output')}]"
        for name, stage in plan.stages.items()
        if stage.output is not None
    }
    writer.typed_dict("Outputs", outputs)
    doc = '    """A module or object with one function for each tool."""'
    handlers = "\n\n".join([f"class Handlers(Protocol):\n{doc}", *methods])
    return "\n\n\n".join([_HEAD, *writer.blocks, handlers, _OUTPUTS]) + "\n"


def _is_name(text: str) -> bool:
    normal = unicodedata.normalize("NFKC", text) == text
    return text.isidentifier() and normal and not keyword.iskeyword(text) and not text.startswith("__")


def _scope(root: Json) -> int:
    """References mean the same in all the schemas that share their definitions."""
    return id(root["$defs"] if isinstance(root.get("$defs"), refs.Shared) else root)


class _StubWriter:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self._taken = {*_IMPORTED, "Input", "Context", "Outputs", "Handlers", "None", "True", "False"}
        self._known: dict[object, str] = {}
        self._open = 0

    def alias(self, name: str, schema: Json) -> None:
        self._taken.remove(name)
        if (type := self.type(schema, schema, name)) != name:
            self.blocks.append(f"{name}: TypeAlias = {type}")
        self._taken.add(name)

    def parameters(self, schema: Json, whole: str, hint: str) -> str:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        if whole.startswith("dict["):
            return "self, /, **args: Any"
        if not all(_is_name(name) and name != "self" for name in properties):
            return f"self, /, **args: Unpack[{whole}]"
        named = [
            f"{name}: {self.type(part, schema, f'{hint} {name}')}{'' if name in required else ' = ...'}"
            for name, part in properties.items()
        ]
        return ", ".join(["self", "*", *named] if named else ["self"])

    def type(self, schema: Schema | None, root: Json, hint: str) -> str:
        if not isinstance(schema, dict) or "allOf" in schema:
            return "Any"
        if "$ref" in schema:
            return self._reference(schema["$ref"], root)
        if (choices := refs.choices(schema)) and all(
            type(each) in (str, int, bool) or each is None for each in choices
        ):
            return f"Literal[{', '.join(map(repr, choices))}]"
        options = [self._named(name, schema, root, hint) for name in refs.type_names(schema)]
        options = options or [self.type(option, root, hint) for option in refs.alternatives(schema)]
        return " | ".join(dict.fromkeys(options)) or "Any"

    def _reference(self, ref: str, root: Json) -> str:
        """A recursive type is `Any` where it refers back to itself, and so is one at the end of a very long chain."""
        key = (_scope(root), ref)
        if key not in self._known:
            if self._open >= refs.MOST_OPEN:
                return "Any"
            self._known[key] = "Any"
            self._open += 1
            found = self.type(refs.target(root, ref), root, ref.rpartition("/")[2])
            self._open -= 1
            self._known[key] = found if len(found) <= _LONGEST_TYPE else "Any"
        return self._known[key]

    def _named(self, name: str, schema: Json, root: Json, hint: str) -> str:
        if name == "array":
            return f"list[{self.type(schema.get('items'), root, f'{hint} item')}]"
        if name != "object":
            return _SCALARS[name]
        if refs.is_open(schema, root):
            rest = None if schema.get("properties") else schema.get("additionalProperties")
            return f"dict[str, {self.type(rest, root, f'{hint} value')}]"
        text = repr({keyword: value for keyword, value in schema.items() if keyword != "$defs"})
        key = (text, hint if "title" not in schema else "$ref" in text and _scope(root))
        if key not in self._known:
            title = self._fresh(hint if hint in ("Input", "Context") else schema.get("title", hint))
            fields = {}
            for field, part in schema.get("properties", {}).items():
                type = self.type(part, root, f"{hint} {field}")
                fields[field] = type if field in schema.get("required", ()) else f"NotRequired[{type}]"
            self._known[key] = self.typed_dict(title, fields)
        return self._known[key]

    def _fresh(self, hint: str) -> str:
        stem = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", hint))
        name = stem = stem if _is_name(stem) else "Fields"
        number = 1
        while name in self._taken:
            name = f"{stem}{(number := number + 1)}"
        self._taken.add(name)
        return name

    def typed_dict(self, name: str, fields: dict[str, str]) -> str:
        # A field named like a built-in type would hide it from the annotations after it.
        if fields and all(
            _is_name(field) and field not in ("str", "int", "float", "bool", "list", "dict") for field in fields
        ):
            self.blocks.append("\n".join([f"class {name}(TypedDict):", *(f"    {k}: {v}" for k, v in fields.items())]))
        else:
            self.blocks.append(
                f"{name} = TypedDict({name!r}, {{{', '.join(f'{k!r}: {v}' for k, v in fields.items())}}})"
            )
        return name
