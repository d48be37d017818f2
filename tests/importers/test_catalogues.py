"""Real catalogues, and model-written schemas in the manner of the libraries that servers use."""

import datetime
import enum
import json
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from importers.oracle import assert_same_meaning, assert_strict, compiled, received, staged, tool
from pydantic import BaseModel, Field

from support import shared

REAL = {
    "mcp/everything": 13,
    "mcp/fetch": 1,
    "mcp/filesystem": 14,
    "mcp/github": 117,
    "mcp/kubernetes": 47,
    "mcp/time": 2,
    "functions/tau-retail-tools": 16,
}


def assert_faithful(originals, rounds):
    """The names of the tools that are not strict."""
    _, sent, warnings = compiled()
    assert [*sent] == [*originals]
    contract = staged(*sent)
    for name, definition in sent.items():
        if definition["strict"]:
            assert_strict(definition["parameters"])
        else:
            assert any(f"`{name}` is sent with `strict: false`, because " in each.message for each in warnings)
        assert_same_meaning(originals[name], definition, contract, rounds)
    return [name for name in sent if not sent[name]["strict"]]


@pytest.mark.parametrize(("name", "count"), REAL.items())
def test_every_real_tool_imports_compiles_and_keeps_its_meaning(ptcc, name, count):
    source = shared(f"data/{name}.json")
    tools = json.loads(source.read_text(encoding="utf-8"))["tools"]
    assert (ptcc("import", source, "-o", "tools.yaml").status, len(tools)) == (0, count)
    loose = assert_faithful({each["name"]: each.get("inputSchema") or each["parameters"] for each in tools}, 4)
    assert len(loose) <= count // 7
    plan, _, _ = compiled()
    for each in tools:
        assert plan.tools[each["name"]].description == each["description"].strip()
        assert (plan.tools[each["name"]].effect == "read") == each.get("annotations", {}).get("readOnlyHint", False)
        assert (plan.tools[each["name"]].returns is not None) == ("outputSchema" in each)
    assert ptcc("compile", "tools.yaml").status == 0
    assert ptcc("import", source, "-o", "tools.yaml", "--check").status == 0
    Path("tools.lock.json").unlink()
    assert ptcc("import", source, "-o", "tools.yaml", "--check").status == 0


class Colour(enum.StrEnum):
    RED = "red"
    NO = "no"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    """Barks."""

    kind: Literal["dog"]
    name: str | None = None


class Search(BaseModel):
    query: Annotated[str, Field(min_length=1, description="What to find")]
    limit: Annotated[int, Field(ge=1, le=50)] = 10
    colour: Colour | None = None
    since: datetime.date | None = None
    ids: list[uuid.UUID] = []
    cats: list[Cat] | None = None


class Adopt(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    tags: set[str]
    weight: Annotated[float, Field(gt=0)]


class Tree(BaseModel):
    value: int
    children: list["Tree"] = []


class Loose(BaseModel):
    point: tuple[int, str]
    extra: dict[str, Any] | None = None
    anything: Any = None
    note: str | None = "none"


def record(properties, *required, **more):
    return {"type": "object", "properties": properties, "required": list(required)} | more


TEXT, SEVEN = {"type": "string"}, {"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False}
ADDRESS = record({"city": TEXT, "zip": TEXT}, "city", additionalProperties=False)
STRICT = {
    **{f"pydantic_{each.__name__}": each.model_json_schema() for each in (Search, Adopt, Tree)},
    "zod_reuse": record({"from": ADDRESS, "to": {"$ref": "#/properties/from"}}, "from", **SEVEN),
    "zod_integer": record({"n": {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}}, "n", **SEVEN),
    "zod_nullable": record({"a": {"type": ["string", "null"]}, "b": {"type": "number", "const": 1}}, "a", **SEVEN),
    "go_root_reference": {"$id": "https://example.com/a", "$ref": "#/$defs/A", "$defs": {"A": ADDRESS}},
    "go_slice": record({"ids": {"type": ["null", "array"], "items": {"type": "integer", "format": "int64"}}}, "ids"),
    "openapi_described": record({"to": {"allOf": [{"$ref": "#/definitions/A"}], "description": "Where"}})
    | {"definitions": {"A": ADDRESS}},
    "odd_names": record({"ok?": TEXT, "<<": TEXT, "1e3": TEXT, "a: b": TEXT, "type": TEXT, "properties": ADDRESS}),
    "odd_choices": record({"c": {"enum": ["", "no", "1", "a | b", 'it\'s "x"', "\\", "null", "<", "#"]}}, "c"),
    "patterns": record({"a": TEXT | {"pattern": "^[A-Z]+-\\d+$"}, "b": TEXT | {"pattern": "^a|0$"}}, "a"),
}
LOOSE = {
    "pydantic_Loose": Loose.model_json_schema(),
    "zod_tuple": record({"at": {"type": "array", "items": [TEXT, {"type": "number"}], "minItems": 2}}, "at", **SEVEN),
    "zod_record": record({"m": {"type": "object", "additionalProperties": TEXT, "propertyNames": TEXT}}, **SEVEN),
    "go_clearable": record({"due": {"type": ["null", "string"]}}),
}


def test_schemas_as_libraries_write_them(bring):
    originals = STRICT | LOOSE
    assert bring([{"name": name, "inputSchema": schema} for name, schema in originals.items()]).status == 0
    assert assert_faithful(originals, 25) == [*LOOSE]


def test_pydantic_arguments_read_as_shorthand(bring):
    bring([{"name": "find", "inputSchema": Search.model_json_schema()}])
    assert Path("tools.yaml").read_text().partition("    args:\n")[2].splitlines() == [
        '      query: string(1..) "What to find"',
        "      limit?: 'integer(1..50) \"(default: 10)\"'",
        "      colour?: enum<red | no>",
        "      since?: date",
        "      ids?: 'list<uuid> \"(default: [])\"'",
        "      cats?: list<FindCat>",
        "",
        "types:",
        "  FindCat:",
        "    kind: enum<cat>",
        "    lives?: 'integer \"(default: 9)\"'",
    ]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (record({"a": TEXT | {"description": None, "enum": None}}) | {"required": None}, {"a": "x"}, {"a": 1}),
        ({"type": "object", "properties": []}, {}, {"a": 1}),
        ({"type": "OBJECT", "properties": {"a": {"type": "INTEGER"}}}, {"a": 1}, {"a": "x"}),
        ({"properties": {"a": TEXT | {"required": True}, "b": TEXT | {"required": False}}}, {"a": "x"}, {"b": "x"}),
        (record({"a": TEXT | {"nullable": True}}, "a", "a"), {"a": None}, {}),
        (record({"a": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}), {"a": 1}, {"a": 0}),
        (record({"a": {"$ref": "#/components/A"}}, components={"A": {"type": "int"}}), {"a": 1}, {"a": "x"}),
        (record({"a": {"type": "integer", "minimum": 0.5}}), {"a": 1}, {"a": 0}),
    ],
)
def test_a_slip_whose_meaning_is_clear_is_mended(bring, schema, good, bad):
    assert bring([{"name": "t", "inputSchema": schema}]).status == 0
    assert (received(staged("t"), "t", good), received(staged("t"), "t", bad)) == (good, None)


@pytest.mark.parametrize(("key", "value"), [("pattern", "(unclosed"), ("min_length", 3), ("format", "datetime")])
def test_a_keyword_that_cannot_be_enforced_is_described_and_named(bring, key, value):
    done = bring([tool("t", {"a": TEXT | {key: value}})])
    assert (done.status, f"`args.a.{key}` is described to the model, but not enforced" in done.out) == (0, True)
    assert f"({key}: {json.dumps(value)})" in compiled()[1]["t"]["parameters"]["properties"]["a"]["description"]


def test_references_that_multiply_stay_references(bring):
    doubling = {
        f"T{n}": {"anyOf": [{"$ref": f"#/$defs/T{n + 1}"}, {"type": "array", "items": {"$ref": f"#/$defs/T{n + 1}"}}]}
        for n in range(30)
    }
    schema = record({"a": {"$ref": "#/$defs/T0"}}) | {"$defs": doubling | {"T30": TEXT}}
    assert bring([{"name": "t", "inputSchema": schema}]).status == 0
    assert Path("tools.yaml").stat().st_size < 10_000
    changed = schema | {"$defs": doubling | {"T30": {"type": "number"}}}
    assert "args.a: type changed" in bring([{"name": "t", "inputSchema": changed}], "--check").out
