"""The names at the cursor: keys from the format's schema, types, and the tools, stages and fields that YAML names."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lark import Token
from msgspec.structs import replace

from ..compiler.includes import contract_format
from ..compiler.warnings.outputs import OutputLeaves
from ..compiler.warnings.reading import spelt
from ..expr.check import Checker
from ..schema import refs, shorthand
from ..schema.types import BROKEN, Type
from ..util.diagnostics import Mistake, Span
from ..util.jsondata import Json, KeyPath, dumps
from . import in_rules, mending
from .cursor import Cursor, word_at
from .names import Candidates, Name, NameKind, described, key_at, written_at

_GENERIC_TYPES = [
    Name("list", "type", "list<T>", "A list. Bounds limit its length: `list<string>(1..5)`.", inserted="list<"),
    Name("map", "type", "map<T>", "An object with any keys, whose values have one type.", inserted="map<"),
    Name("enum", "type", "enum<a | b>", "One of these strings.", inserted="enum<"),
]


def choices(cursor: Cursor) -> Candidates | None:
    whole = 0, len(cursor.node.text)
    if cursor.mapping is not None:
        return Candidates(_keys(cursor), *whole)
    keys = _keys(cursor) if cursor.may_be_key else []
    if cursor.role == "type":
        return None if cursor.may_be_key and cursor.is_typing else _in_type(cursor)
    if cursor.path[2:] == ("answer", "template"):
        return in_rules.in_template(cursor)
    if cursor.role == "expression" or cursor.path[2:] == ("answer", "sources"):
        found = in_rules.in_expression(cursor)
        is_one_word = word_at(cursor.node.text, cursor.index) == whole
        return Candidates([*keys, *_values(cursor), *(found.names if found else ())], *whole) if is_one_word else found
    is_item = isinstance(cursor.path[-1], int) if cursor.path else False
    return Candidates([*keys, *(_values(cursor) if is_item or not keys else ())], *whole)


def _keys(cursor: Cursor) -> list[Name]:
    """The keys that the mapping may have and does not have yet. The one at the cursor is among them."""
    siblings = cursor.mapping.children[::2] if cursor.mapping else []
    taken = {key.text for key in siblings if key is not cursor.node}
    names = [*_format_keys(cursor.schema), *_named_keys(cursor)]
    return [
        name if cursor.has_colon else replace(name, inserted=f"{name.text}: ")
        for name in names
        if name.text not in taken
    ]


def _format_keys(schema: Json) -> Iterator[Name]:
    for key, part in schema.get("properties", {}).items():
        whole = contract_format().resolve(part)[1]
        default = f" The default is `{dumps(whole['default']).strip(chr(34))}`." if "default" in whole else ""
        yield Name(key, "key", " | ".join(map(str, whole.get("enum", ()))), whole.get("description", "") + default)


def _named_keys(cursor: Cursor) -> list[Name]:
    """The keys that are names from elsewhere in the contract, and the key that defines a name here."""
    stage, contract, own = cursor.stage, cursor.contract, cursor.node.text
    match cursor.path:
        case ["stages", _, "tools"]:
            return _section(cursor, "tools", "tool")
        case ["stages", name, "computed"] if stage and stage.output:
            return _fields(cursor, stage.output.type, ("stages", name, "output"))
        case ["tools", str(name), "bind"] if contract and name in contract.tools:
            return _fields(cursor, contract.tools[name].args.type, ("tools", name, "args"))
        case ["stages", _, "let"] if stage and own in stage.spec.let and not cursor.is_typing:
            checker = Checker(in_rules.let_environment(stage, own), lambda finding: None)
            return [in_rules.let_name(cursor, checker, own)]
    return []


def _values(cursor: Cursor) -> list[Name]:
    stage = cursor.stage
    match cursor.path:
        case ["stages", _, "tools", int()]:
            return _section(cursor, "tools", "tool")
        case ["stages", name, "on_failure"] | ["stages", name, "handoff", _, "to"]:
            return [each for each in _section(cursor, "stages", "stage") if each.text != name]
        case ["tools", _, "namespace"]:
            return _section(cursor, "namespaces", "value")
        case ["stages", _, "unchecked", int()] if stage:
            tools = [each for each in _section(cursor, "tools", "tool") if each.text in stage.uses]
            paths = (spelt(leaf[:length]) for leaf in OutputLeaves(stage).all for length in range(2, len(leaf) + 1))
            fields = [Name(path, "field") for path in dict.fromkeys(paths) if not path.endswith("[*]")]
            return [*fields, *(replace(each, text=f"calls.{each.text}") for each in tools)]
        case ["stages", _, "tools", _, "approval"]:
            return [Name("always", "value"), Name("never", "value")]
        case ["stages", _, "answer", "sources"]:
            return [Name("any", "value", doc="The answer's figures need no source.")]
        case ["include"] | ["include", int()]:
            return _files(cursor, (".yaml", ".yml"))
        case ["stages", _, "program"]:
            return _files(cursor, (".js",))
    is_flag = cursor.role != "expression" and "boolean" in refs.type_names(cursor.schema)
    values = ("true", "false") if is_flag else cursor.schema.get("enum", ())
    return [Name(str(value), "value", doc=cursor.schema.get("description", "")) for value in values]


def _section(cursor: Cursor, section: str, kind: NameKind) -> list[Name]:
    document = cursor.document
    return [
        Name(name, kind, quoted=written_at(document, (section, name)), definition=key_at(document, (section, name)))
        for name in (document and document.data.get(section)) or ()
    ]


def _fields(cursor: Cursor, type: Type, path: KeyPath) -> list[Name]:
    return [
        Name(name, "field", described(field), definition=key_at(cursor.document, (*path, name)))
        for name, field in (type.fields or {}).items()
    ]


def _files(cursor: Cursor, suffixes: tuple[str, ...]) -> list[Name]:
    """The files in the folder that has been typed so far."""
    own = Path(cursor.node.span.file)
    folder = cursor.node.text[: cursor.node.text.rfind("/") + 1]
    try:
        files = sorted(each for each in (own.parent / folder).iterdir() if each.suffix in suffixes and each != own)
    except (OSError, ValueError):
        return []
    return [Name(folder + each.name, "file", definition=Span(str(each), "", 0, 0)) for each in files]


def _in_type(cursor: Cursor) -> Candidates | None:
    start, end = word_at(cursor.node.text, cursor.index)
    if not _is_type_name(cursor.node.text[:end], start):
        return None
    built_in = [
        Name(name, "type", doc=f"In JSON Schema, `{dumps(each)}`.") for name, each in shorthand.BUILT_IN.items()
    ]
    has_bracket = cursor.node.text[end:].lstrip().startswith("<")
    generic = [replace(each, inserted=None) if has_bracket else each for each in _GENERIC_TYPES]
    return Candidates([*_section(cursor, "types", "type"), *built_in, *generic], start, end)


def _is_type_name(text: str, start: int) -> bool:
    """Whether the last word of a type's beginning names a type, as it does not in an enum, a pattern or a string."""
    mended = mending.phrase(text, start, shorthand.parse, (">", ")"))
    if mended is None or not mended[0].startswith(text):
        return False
    starts = []

    def note(token: Token) -> Json:
        starts.append(token.start_pos)
        return {BROKEN: True}

    try:
        shorthand.parse(mended[0])(note)
    except Mistake:
        return True  # A pattern before the word is invalid.
    return start in starts
