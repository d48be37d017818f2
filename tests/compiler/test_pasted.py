import json

import jsonschema
import pytest

import ptc_contracts as ptc
from ptc_contracts.compiler import stored
from ptc_contracts.providers.openai.profile import DIALECT
from ptc_contracts.util.jsondata import dumps

from support import compiled, contract, shared

DRAFTS = ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#", None]
NAME = {"type": "object", "properties": {"name": {"type": "string"}}}


def source(schema):
    return "tools: " + json.dumps({"t": {"effect": "read", "parameters": schema}})


def arguments(part, **root):
    schema = {"type": "object", "properties": {"x": part}, "required": ["x"]} | {k: v for k, v in root.items() if v}
    return contract(source(schema)).checked.tools["t"].args


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    ("part", "good", "bad"),
    [
        ({"type": "string", "format": "uuid"}, "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "1"),
        ({"type": "string", "format": "duration"}, "P1D", "a day"),
        ({"const": "a"}, "a", "b"),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"dependencies": {"a": {"maxProperties": 1}}}, {"a": 1}, {"a": 1, "b": 1}),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"items": [{"type": "string"}, {"$ref": "#/properties/x/items/0"}]}, ["a", "b", 1], ["a", 1]),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"type": "null", "nullable": True}, None, 1),
        ({"type": "string", "enum": ["a", None], "nullable": True}, None, "b"),
        ({"allOf": [{"type": "string"}], "nullable": True}, None, 1),
    ],
)
def test_every_keyword_is_enforced_whatever_the_dialect(draft, part, good, bad):
    shape = arguments(part, **{"$schema": draft})
    assert shape.problem({"x": good}, "args") is None
    assert shape.problem({"x": bad}, "args")


@pytest.mark.parametrize(
    ("part", "root", "holding"),
    [
        ({"allOf": [{"properties": {"in": NAME}}, {"type": "object"}]}, {}, lambda it: {"in": it}),
        ({"properties": {"in": NAME}, "allOf": [{"properties": {"in": {}}}]}, {}, lambda it: {"in": it}),
        ({"allOf": [{"items": NAME}, {"minItems": 1}]}, {}, lambda it: [it]),
        ({"prefixItems": [NAME]}, {}, lambda it: [it]),
        ({"prefixItems": [{}], "items": NAME}, {}, lambda it: [{"free": 1}, it]),
        ({"items": [NAME]}, {"$schema": DRAFTS[1]}, lambda it: [it]),
        ({"patternProperties": {"^a": NAME}}, {}, lambda it: {"ab": it, "b": {"free": 1}}),
        ({"unevaluatedProperties": NAME}, {}, lambda it: {"a": it}),
        ({"if": True, "then": {"properties": {"in": NAME}}}, {}, lambda it: {"in": it}),
        ({"type": "object", "properties": {}, "oneOf": [{"properties": {"in": NAME}}]}, {}, lambda it: {"in": it}),
        ({"$ref": "#n"}, {"$defs": {"a": NAME | {"$anchor": "n"}}}, lambda it: it),
        ({"$ref": "#n"}, {"definitions": {"a": NAME | {"$id": "#n"}}}, lambda it: it),
        ({"$ref": "n.json"}, {"$id": "urn:example:t", "$defs": {"a": NAME | {"$id": "n.json"}}}, lambda it: it),
        ({"$dynamicRef": "#n"}, {"$defs": {"a": NAME | {"$dynamicAnchor": "n"}}}, lambda it: it),
        ({"$ref": "#/components/a"}, {"components": {"a": NAME}}, lambda it: it),
    ],
)
def test_an_undeclared_field_is_refused_however_its_object_is_reached(part, root, holding):
    shape = arguments(part, **root)
    assert shape.problem({"x": holding({"name": "a"})}, "args") is None
    for extra in (True, {}):
        problem = shape.problem({"x": holding({"name": "a", "force": extra})}, "args")
        assert problem.endswith(".force: the schema does not declare this field")


def test_a_field_may_be_declared_by_any_of_the_schemas_that_describe_its_object():
    other = {"properties": {"in": {"properties": {"age": {}}}}}
    shape = arguments({"allOf": [{"properties": {"in": NAME}}, other]})
    assert shape.problem({"x": {"in": {"name": "a", "age": 1}}}, "args") is None


def test_an_alternative_that_nothing_fits_is_dropped():
    assert arguments({"anyOf": [{"not": {}}, {"type": "string"}]}).wire(DIALECT).not_strict is None


def test_a_described_reference_stays_strict():
    shape = arguments({"allOf": [{"$ref": "#/definitions/a"}], "description": "Who."}, definitions={"a": NAME})
    assert shape.wire(DIALECT).not_strict is None


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"$defs": 5}, "invalid-schema"),
        ({"$defs": {"a": {"properties": 5}}, "$ref": "#/$defs/a"}, "invalid-schema"),
        ({"dependentSchemas": []}, "invalid-schema"),
        ({"dependencies": {"a": 5}}, "invalid-schema"),
        ({"components": {"required": 5}, "$ref": "#/components"}, "invalid-schema"),
        ({"properties": {"a": {"$ref": "#nowhere"}}}, "invalid-schema"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "invalid-schema"),
        ({"properties": {"a": {"$anchor": "a", "$ref": "#a"}}}, "invalid-schema"),
        ({"properties": {"a": {"format": "datetime"}}}, "invalid-value"),
        ({"properties": {"a": {"format": "UUID"}}}, "invalid-value"),
        ({"properties": {"a": {"pattern": "[\\w-.]"}}}, "invalid-pattern"),
    ],
)
def test_a_bad_schema_gets_one_error(draft, wrong, code):
    schema = {"type": "object"} | wrong | ({"$schema": draft} if draft else {})
    assert [each.code for each in compiled(source(schema)).diagnostics] == [code]


@pytest.mark.parametrize("format", ["int64", "uuid4", "url", "password"])
def test_a_format_from_elsewhere_is_no_slip(format):
    assert arguments({"type": "string", "format": format}).problem({"x": "a"}, "args") is None


@pytest.mark.parametrize("target", [True, False, NAME])
@pytest.mark.parametrize("place", ["definitions", "components"])
def test_what_is_compiled_loads_again(place, target):
    inner = {"$id": "inner", "properties": {"b": {"$ref": f"#/{place}/a"}}}
    plan = contract(source({"type": "object", "properties": {"a": inner}, place: {"a": target}})).checked.plan
    assert stored.load(json.loads(dumps(plan)), "guard.json").plan == plan


def test_a_compiled_file_cannot_bring_an_older_dialect_back(tmp_path):
    plan = json.loads(dumps(contract(source(NAME)).checked.plan))
    plan["tools"]["t"]["parameters"]["$schema"] = DRAFTS[0]
    (tmp_path / "guard.json").write_text(json.dumps(plan))
    with pytest.raises(ptc.InputError, match="compile it again"):
        ptc.load(tmp_path / "guard.json")


@pytest.mark.parametrize(
    ("folder", "count", "loose"), [("data/mcp", 194, 9), ("data/functions", 16, 0)], ids=["mcp", "functions"]
)
def test_real_definitions_compile_unchanged_and_are_strict_or_say_why_not(folder, count, loose):
    definitions, warnings = [], []
    for file in shared(folder).glob("*.json"):
        tools = {
            tool["name"]: {"effect": "read", "parameters": tool.get("inputSchema") or tool["parameters"]}
            for tool in json.loads(file.read_text(encoding="utf-8"))["tools"]
        }
        found = contract("tools: " + json.dumps(tools))
        definitions += found.tools()
        warnings += found.warnings
    assert len(definitions) == count
    assert [each.code for each in warnings] == ["not-strict"] * loose
    assert sum(not each["strict"] for each in definitions) == loose
    for each in definitions:
        jsonschema.Draft202012Validator.check_schema(each["parameters"])
        assert each["parameters"]["type"] == "object"
        assert each["parameters"].keys().isdisjoint({"anyOf", "oneOf", "allOf", "$schema"})
