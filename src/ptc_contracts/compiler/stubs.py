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
_PLAIN = {name: type for name, type in _SCALARS.items() if name != "number"}
_LONGEST_TYPE = 10_000
"""An alias is written out where it is used, so a chain of them could double at each step."""
_IMPORTED = ("Any", "Awaitable", "Literal", "NotRequired", "Protocol", "Result", "TypeAlias", "TypedDict", "Unpack")
_HEAD = '''"""Types for a contract. Written by `ptcc compile`; do not edit."""

from collections.abc import Awaitable
from collections.abc import Iterable as _Iterable
from datetime import date as _date
from decimal import Decimal as _Decimal
from enum import Enum as _Enum
from typing import ClassVar as _ClassVar
from typing import Any, Literal, NotRequired, Protocol, TypeAlias, TypedDict, Unpack, cast
from uuid import UUID as _UUID

from ptc_contracts import Result


class _Model(Protocol):
    def model_dump(self) -> Any: ...


class _Dataclass(Protocol):
    __dataclass_fields__: _ClassVar[dict[str, Any]]


# A handler may return these in place of JSON. The guard checks their JSON form at run time.
_Instance: TypeAlias = _Model | _Dataclass | _Enum | _date | _Decimal | _UUID
_Converted: TypeAlias = _Instance | _Iterable[_Instance]'''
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
            parameters, result = _parameters(tool.parameters, args), f"{result} | _Converted"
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


def _parameters(schema: Json, whole: str) -> str:
    """`whole` is the type of all the arguments together."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    types = {name: _parameter_type(part) for name, part in properties.items()}
    has_keywords = all(_is_name(name) and name != "self" for name in properties)
    if whole.startswith("dict[") or (not has_keywords and "Any" in types.values()):
        return "self, /, **args: Any"
    if not has_keywords:
        return f"self, /, **args: Unpack[{whole}]"
    named = [f"{name}: {type}{'' if name in required else ' = ...'}" for name, type in types.items()]
    return ", ".join(["self", "*", *named] if named else ["self"])


def _parameter_type(schema: Schema | None) -> str:
    """`Any` wherever a handler may ask for a class of its own: an enum, a date, a `Decimal`, a model or a set.

    The runner holds such an annotation against the contract before the first request.
    """
    if not isinstance(schema, dict) or refs.choices(schema) or not {"$ref", "allOf", "format"}.isdisjoint(schema):
        return "Any"
    options = [_PLAIN.get(name, "Any") for name in refs.type_names(schema)]
    options = options or [_parameter_type(option) for option in refs.alternatives(schema)]
    return "Any" if "Any" in options or not options else " | ".join(dict.fromkeys(options))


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
