"""The type shorthand, turned into JSON Schema."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, reduce
from typing import Any

from lark import Lark, Token, Transformer, v_args

from ..util import grammars, limits
from ..util.diagnostics import Finding, Mistake, suggest
from ..util.jsondata import Json, KeyPath
from . import refs
from .types import BROKEN
from .validate import anchored, matcher, pattern_help

BUILT_IN: dict[str, Json] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean", "null")},
    "any": {},
    "date": {"type": "string", "format": "date"},
    "datetime": {"type": "string", "format": "date-time"},
    "email": {"type": "string", "format": "email"},
    "uuid": {"type": "string", "format": "uuid"},
}
_ELSEWHERE = {
    **dict.fromkeys(("str", "text"), "string"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("array", "list"), "list<string>"),
    **dict.fromkeys(("object", "dict", "map"), "map<any>"),
    "int": "integer",
    "bool": "boolean",
    "enum": "enum<a | b>",
}
BOUNDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_SYNTAX_HELP = (
    'types look like `list<string>(1..5)`, `enum<a | "b c">`, `date | null` or `string /[A-Z]+/ "what it is"`'
)
_INLINE_CHARACTERS = 2_000
"""A named type is copied to where it is used, unless it is recursive or longer than this."""

Lookup = Callable[[Token], Json]
Form = Callable[[Lookup], Json]
"""A parsed type. It gives its schema once it is told what names mean."""


def _mistake(code: str, message: str, first: Token, last: Token, help: str | None = None) -> Mistake:
    return Mistake(code, message, first.start_pos or 0, last.end_pos or 0, help)


def _unquoted(token: Token) -> str:
    return re.sub(r"""\\(["'\\])""", r"\1", token[1:-1]) if token.type == "STRING" else str(token)


def _union(options: list[Json]) -> Json:
    return {"anyOf": [each for option in options for each in (option["anyOf"] if [*option] == ["anyOf"] else [option])]}


def _bounded(schema: Json, low: Token | None, high: Token | None, close: Token) -> Json:
    def mistake(message: str, help: str) -> Mistake:
        return _mistake("invalid-type", message, low or high or close, high or low or close, help)

    if schema.get(BROKEN):
        return schema
    kind = schema.get("type")
    if kind not in BOUNDS or "enum" in schema:
        raise mistake("this type takes no bounds", "bounds go on a number, a string, a list or a map")
    if schema.get("format", "email") != "email":
        raise mistake("this type takes no bounds", 'limit it in a rule, as in `args.day >= "2027-01-01"`')
    if low and high and float(low) > float(high):
        raise mistake(f"no value lies between {low} and {high}", f"write `({high}..{low})`")
    bounded = dict(schema)
    for keyword, token, tighter in zip(BOUNDS[kind], (low, high), (max, min), strict=True):
        if token is None:
            continue
        if not math.isfinite(float(token)):
            raise mistake("this bound is out of range", "leave it out, as in `(0..)`")
        if kind not in ("integer", "number") and not (token.isdigit() and float(token) <= limits.SAFE_INTEGER):
            raise mistake("a length is a whole number from 0 up", "write it like `(1..10)`")
        if kind == "integer" and "." in token:
            raise mistake("an integer's bound has no decimal point", "write its digits alone, as in `(1..5000)`")
        number = int(token) if token.lstrip("-").isdigit() and len(token) < 100 else float(token)
        bounded[keyword] = tighter(number, schema.get(keyword, number))
    return bounded


def _patterned(schema: Json, regex: Token) -> Json:
    if schema.get(BROKEN):
        return schema
    if schema.get("type") != "string" or "pattern" in schema:
        raise _mistake("invalid-type", "a pattern goes on a string that has none yet", regex, regex)
    try:
        matcher(regex[1:-1])
    except ValueError as error:
        raise _mistake("invalid-pattern", str(error), regex, regex, pattern_help(regex)) from None
    return schema | {"pattern": anchored(regex[1:-1])}


@v_args(inline=True)
class _Forms(Transformer[Token, Form]):
    def start(self, form: Form, text: Token | None) -> Form:
        return form if text is None else lambda lookup: form(lookup) | {"description": _unquoted(text)}

    def name(self, token: Token) -> Form:
        return lambda lookup: lookup(token)

    def union(self, *forms: Form) -> Form:
        return lambda lookup: _union([form(lookup) for form in forms])

    def list(self, item: Form) -> Form:
        return lambda lookup: {"type": "array", "items": item(lookup)}

    def map(self, value: Form) -> Form:
        return lambda lookup: {"type": "object", "additionalProperties": value(lookup)}

    def enum(self, *choices: Token) -> Form:
        return lambda _: {"type": "string", "enum": [*dict.fromkeys(_unquoted(choice) for choice in choices)]}

    def bounds(self, form: Form, low: Token | None, high: Token | None, close: Token) -> Form:
        return lambda lookup: _bounded(form(lookup), low, high, close)

    def pattern(self, form: Form, regex: Token) -> Form:
        return lambda lookup: _patterned(form(lookup), regex)

    def bare_pattern(self, regex: Token) -> Form:
        return lambda _: _patterned(BUILT_IN["string"], regex)

    def group(self, form: Form, _: Token) -> Form:
        return form


@cache
def _parser() -> Lark:
    return grammars.parser("types", _Forms())


@lru_cache(maxsize=1024)
def parse(text: str) -> Form:
    """Raises `Mistake`."""
    try:
        form: Form = grammars.parse(_parser(), text, "type-syntax", "type")
    except Mistake as mistake:
        optional = text[mistake.start : mistake.end] in ("?", "？")
        mistake.help = mistake.help or ("`?` goes on the name, as in `name?: string`" if optional else _SYNTAX_HELP)
        raise
    return form


def _referred_to(schema: Json) -> set[str]:
    return {part["$ref"].removeprefix("#/$defs/") for _, part in refs.parts(schema) if "$ref" in part}


def _united(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    """The sets' union. Types that refer to each other all reach the same set, which is then not copied."""
    return reduce(lambda a, b: a if a is b or b <= a else b if a <= b else a | b, sets, frozenset())


def _depth(value: object) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)


class Shorthand:
    """Turns the types of one contract into schemas. A type with a mistake is reported and then fits anywhere."""

    def __init__(self, named: Mapping[str, Any], report: Callable[[Finding], None]) -> None:
        self._named, self._report = named, report
        self._schemas: dict[str, Json] = {}
        self._open: list[str] = []
        self._referenced: set[str] = set()
        self._definitions: dict[frozenset[str], Json] = {}
        self._reach: dict[str, frozenset[str]] = {}
        for name in named:
            self._define(name)
        for name in self._referenced:
            self._check_it_has_content(name)

    def schema(self, written: Any, path: KeyPath) -> Json:
        """The whole schema of a type, with the named types that it refers to."""
        schema = self._convert(written, path)
        names = _united(map(self._reached_from, _referred_to(schema))) if self._referenced else frozenset()
        if not names:
            return schema
        if (
            names not in self._definitions
        ):  # Schemas that need the same types share them, and what is derived from them.
            self._definitions[names] = refs.Shared({name: self._schemas[name] for name in sorted(names)})
        return refs.resolved(schema | {"$defs": self._definitions[names]})

    def _reached_from(self, start: str) -> frozenset[str]:
        """A named type and all that it leads to. The search stops at the types that were searched before."""
        if start not in self._reach:
            known: frozenset[str] = frozenset()
            waiting, seen = [start], {start}
            for name in waiting:
                if name in self._reach:
                    known = _united([known, self._reach[name]])
                elif name not in known:
                    new = [each for each in _referred_to(self._schemas[name]) if each not in seen]
                    waiting += new
                    seen.update(new)
            self._reach[start] = _united([known, frozenset(seen)])
        return self._reach[start]

    def _convert(self, written: Any, path: KeyPath) -> Json:
        if isinstance(written, dict):
            return self._object(written, path)
        if written is None:  # Already reported where the file was read.
            return {BROKEN: True}
        try:
            schema = parse(written)(lambda token: self._lookup(token, path))
            if _depth(schema) <= limits.NESTING // 2:
                return schema
        except Mistake as mistake:
            self._report(mistake.at(path))
            return {BROKEN: True}
        except RecursionError:
            pass
        message = f"this type nests deeper than the limit of {limits.NESTING // 2} levels"
        self._report(Finding("too-large", message, path, "flatten it"))
        return {BROKEN: True}

    def _object(self, fields: Json, path: KeyPath) -> Json:
        if fields.get("type") == "object" and isinstance(fields.get("properties"), dict):
            help = "JSON Schema goes under `parameters`, `output_schema` or `input_schema`"
            self._report(Finding("invalid-type", "this is JSON Schema, where shorthand is due", path, help, True))
            return {BROKEN: True}
        properties: Json = {}
        required = []
        for key, written in fields.items():
            name = key.strip("?？ ") if key.rstrip().endswith(("?", "？")) or key.startswith("?") else key
            if key not in (name, f"{name}?"):
                help = f"to make it optional, write `{name}?`, with a plain `?` straight after the name"
                self._report(Finding("invalid-name", f"`{key}` cannot name a field", (*path, key), help, on_key=True))
            elif name in properties:
                message = f"`{name}` is declared both required and optional"
                self._report(Finding("duplicate-key", message, (*path, key), "remove one", on_key=True))
            properties[name] = self._convert(written, (*path, key))
            required += [name] if name == key else []
        return refs.record(properties) | {"required": required}

    def _lookup(self, token: Token, path: KeyPath) -> Json:
        name = str(token)
        if name in BUILT_IN:
            return BUILT_IN[name]
        if name not in self._named:
            other = _ELSEWHERE.get(name.lower())
            help = f"did you mean `{other}`?" if other else suggest(name, [*self._named, *BUILT_IN], "types")
            self._report(_mistake("unknown-type", f"no type is named `{name}`", token, token, help).at(path))
            return {BROKEN: True}
        # Where many types refer to each other, defining each at its first use would nest without bound.
        is_too_deep = len(self._open) > refs.MOST_OPEN and name not in self._schemas
        if name in self._open or (is_too_deep and isinstance(self._named[name], dict)):
            self._referenced.add(name)
        else:
            self._define(name)
        return {"$ref": f"#/$defs/{name}"} if name in self._referenced else self._schemas[name]

    def _define(self, name: str) -> None:
        if name in self._schemas:
            return
        if len(self._open) > limits.NESTING:
            raise RecursionError
        self._open.append(name)
        schema = self._convert(self._named[name], ("types", name))
        self._open.pop()
        self._schemas[name] = schema | {"title": name} if "properties" in schema else schema
        if len(repr(schema)) > _INLINE_CHARACTERS:
            self._referenced.add(name)

    def _check_it_has_content(self, name: str) -> None:
        parts = refs.in_place(self._schemas[name], {"$defs": self._schemas})
        if any(part.get("$ref") == f"#/$defs/{name}" for part in parts):
            help = "a type may refer to itself only inside a field, a list or a map"
            self._report(Finding("invalid-type", f"`{name}` is defined as itself", ("types", name), help))
            self._schemas[name] = {BROKEN: True}
