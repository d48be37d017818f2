import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc_contracts.providers.openai.profile import DIALECT
from ptc_contracts.schema import refs
from ptc_contracts.schema.shape import Shape

from support import shared

ALLOWED = {"type", "description", "enum", "anyOf", "$ref", "$defs", "properties", "required", "additionalProperties"}
ALLOWED |= {"items", "pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
ALLOWED |= {"minItems", "maxItems"}


def assert_strict(schema):
    assert schema.keys() <= ALLOWED
    assert schema.keys() & {"type", "anyOf", "$ref"}
    assert "$ref" not in schema or len(schema) == 1
    if schema.get("type") == "object":
        assert schema["additionalProperties"] is False
        assert schema["required"] == list(schema["properties"])
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for part in inner + ([schema["items"]] if schema.get("type") == "array" else []):
        assert_strict(part)


# Each strategy gives a schema together with a strategy for its values.
SCALARS = st.sampled_from(
    [
        ({"type": "string", "minLength": 1}, st.text("ab", min_size=1, max_size=2)),
        ({"type": "integer", "maximum": 5}, st.integers(0, 5)),
        ({"type": "null"}, st.none()),
        ({"type": ["boolean", "null"]}, st.none() | st.booleans()),
        ({"const": "tag"}, st.just("tag")),
        ({"enum": ["x", 1]}, st.sampled_from(["x", 1])),
        ({}, st.integers() | st.none()),
    ]
)


def objects(fields):
    required = {name: values for name, ((_, values), needed) in fields.items() if needed}
    optional = {name: values for name, ((_, values), needed) in fields.items() if not needed}
    properties = {name: schema for name, ((schema, _), _) in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return schema, st.fixed_dictionaries(required, optional=optional)


def containers(inner):
    fields = st.dictionaries(st.sampled_from(["a", "b", "result"]), st.tuples(inner, st.booleans()), max_size=3)
    return st.one_of(
        fields.map(objects),
        fields.map(objects),
        inner.map(lambda it: ({"type": "array", "items": it[0]}, st.lists(it[1], max_size=2))),
        inner.map(lambda it: ({"type": "object", "additionalProperties": it[0]}, st.fixed_dictionaries({"k": it[1]}))),
        st.tuples(inner, inner).map(lambda two: ({"anyOf": [two[0][0], two[1][0]]}, two[0][1] | two[1][1])),
    )


@given(st.recursive(SCALARS, containers, max_leaves=8), st.data())
def test_lowering_and_mapping_back_loses_nothing(pair, data):
    schema, values = pair
    shape = Shape(schema, from_model=True)
    assert shape.wire(DIALECT).schema["type"] == "object"
    if shape.wire(DIALECT).not_strict is None:
        assert_strict(shape.wire(DIALECT).schema)
    for _ in range(5):
        value = data.draw(values)
        sent = shape.for_program(value)
        jsonschema.validate(sent, shape.wire(DIALECT).schema)
        assert shape.as_declared(sent) == value
        assert shape.problem(value, "value") is None


def test_a_constraint_outside_the_subset_is_described_and_still_enforced():
    link = {"type": "string", "format": "uri", "minLength": 9}
    shape = Shape({"type": "object", "properties": {"link": link}, "required": ["link"]}, from_model=True)
    assert shape.wire(DIALECT).schema["properties"]["link"] == {
        "type": "string",
        "description": '(minLength: 9, format: "uri")',
    }
    assert "uri" in shape.problem({"link": "not a link"}, "args")


def test_an_undeclared_field_is_an_error_even_if_a_pasted_schema_is_silent():
    shape = Shape({"type": "object", "properties": {"a": {"type": "string"}}}, from_model=True)
    assert shape.problem({"a": "", "force": True}, "args") == "args.force: the schema does not declare this field"


@pytest.mark.parametrize(
    ("part", "why"),
    [
        ({"type": "array"}, "`x[*]` may be any value"),
        ({"type": "object"}, "`x` may hold keys of any name"),
        ({"type": ["string", "null"]}, "`x` is optional and may be null"),
        ({"oneOf": [{"type": "string"}], "unevaluatedProperties": False}, "`x` combines several schemas"),
        ({"not": {"const": 1}}, "`x` uses `not`"),
        ({"enum": list(range(1001))}, "more than 1,000 enum values"),
    ],
)
def test_what_cannot_be_lowered_says_why(part, why):
    assert why in Shape({"type": "object", "properties": {"x": part}}, from_model=True).wire(DIALECT).not_strict


def test_a_schema_that_stands_in_many_counts_towards_the_limits_of_each():
    choice = refs.record({"choice": {"enum": list(range(600))}})
    for names, is_strict in (("a", True), ("ab", False), ("b", True)):
        shape = Shape(refs.record({name: refs.embedded(choice, name, {}) for name in names}), from_model=False)
        assert (shape.wire(DIALECT).not_strict is None) is is_strict
        assert shape.problem({name: {"choice": 600} for name in names}, "value")


def test_a_combination_at_the_root_is_sent_as_a_plain_object_and_enforced():
    names = {"id": {"type": "string"}, "slug": {"type": "string"}}
    schema = {"type": "object", "properties": names, "oneOf": [{"required": ["id"]}, {"required": ["slug"]}]}
    shape = Shape(schema, from_model=True)
    assert shape.wire(DIALECT).not_strict
    assert "oneOf" not in shape.wire(DIALECT).schema
    assert shape.problem({"id": "1", "slug": "a"}, "args")


@pytest.mark.parametrize("name", ["github", "kubernetes", "filesystem", "everything", "fetch", "time"])
def test_real_schemas_are_strict_or_say_why_not(name):
    catalogue = json.loads(shared(f"data/mcp/{name}.json").read_text(encoding="utf-8"))
    for tool in catalogue["tools"] if isinstance(catalogue, dict) else catalogue:
        wire = Shape(tool["inputSchema"], from_model=True).wire(DIALECT)
        jsonschema.Draft202012Validator.check_schema(wire.schema)
        if wire.not_strict is None:
            assert_strict(wire.schema)
