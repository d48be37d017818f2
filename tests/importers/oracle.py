"""Checks that share no code with the product: the API's strict subset, and what a schema's values are."""

import random
import re
from pathlib import Path

from jsonschema import Draft202012Validator, validators

import ptc_contracts as ptc
from ptc_contracts.compiler.pipeline import compile_file
from ptc_contracts.providers.openai.tools import for_catalogue

from support import call, contract, response

KEYWORDS = {"type", "description", "enum", "anyOf", "$defs", "$ref", "properties", "required", "additionalProperties"}
KEYWORDS |= {"items", "minItems", "maxItems", "pattern", "format", "multipleOf"}
KEYWORDS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
FORMATS = {
    "date-time": "2027-01-31T10:00:00Z",
    "time": "10:00:00Z",
    "date": "2027-01-31",
    "duration": "P1D",
    "email": "ada@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}
TEXTS = ["", "a", "null", "é 中", "two\nlines", "app=web", "status.phase=Running", "AB-12", "10", "1Gi", "x" * 40]


def tool(name, properties=None, required=(), reads=True, **more):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": reads}} | more


def compiled():
    """tools.yaml's plan, its definitions on the wire by name, and its warnings."""
    found = compile_file(Path("tools.yaml"))
    if found.contract is None:
        raise ptc.ContractError(found.diagnostics)
    sent = [member for each in for_catalogue(found.contract) for member in each.get("tools", [each])]
    return found.contract.plan, {each.get("name"): each for each in sent}, found.diagnostics


def staged(*names):
    uses = ", ".join(f"{name}: {{approval: never}}" for name in names)
    return contract(f"include: tools.yaml\nstages:\n  s: {{mode: direct, goal: Call., tools: {{{uses}}}}}")


def received(contract, name, args):
    """What the handler is given when the model sends `args`. None if the guard refuses."""
    return next((each.args for each in contract.guard().observe(response(call(name, args)))), None)


def target(schema, root):
    while isinstance(schema, dict) and "$ref" in schema:
        found = root
        for step in schema["$ref"].split("/")[1:]:
            found = found[int(step) if isinstance(found, list) else step]
        schema = found | {key: value for key, value in schema.items() if key != "$ref"}
    return schema


def assert_strict(root):
    assert root["type"] == "object"
    assert "anyOf" not in root
    names, values = [*root.get("$defs", ())], []
    waiting = [(root, 1), *((each, 1) for each in root.get("$defs", {}).values())]
    for schema, level in waiting:
        assert schema.keys() <= KEYWORDS, schema
        assert schema.keys() & {"type", "anyOf", "$ref"}, schema
        assert schema.get("format", "date") in FORMATS
        kinds = schema.get("type", [])
        assert level <= 10 or ("object" not in kinds and "array" not in kinds)
        if "$ref" in schema:
            assert [*schema] == ["$ref"]
            assert target(schema, root)
        if "object" in kinds:
            assert schema["additionalProperties"] is False
            assert sorted(schema["required"]) == sorted(schema["properties"])
            names += schema["properties"]
            waiting += [(each, level + 1) for each in schema["properties"].values()]
        waiting += [(schema["items"], level + 1)] if "array" in kinds else []
        waiting += [(each, level) for each in schema.get("anyOf", ())]
        choices = [str(each) for each in schema.get("enum", ())]
        assert len(choices) <= 250 or len("".join(choices)) <= 15_000
        values += choices
    assert (len(names) <= 5_000, len(values) <= 1_000, len("".join(names + values)) <= 120_000) == (True, True, True)


def validator(schema):
    return validators.validator_for(schema, Draft202012Validator)(schema)


def generate(schema, root, dice, depth=0):
    """A value that often fits, and holds only declared fields."""
    schema = target(schema, root)
    if not isinstance(schema, dict):
        return dice.choice([1, "a", None, {"k": [None]}])
    if "const" in schema or "enum" in schema:
        return dice.choice(schema.get("enum") or [schema["const"]])
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf", "allOf")}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return generate(_both(rest, target(dice.choice(options), root)), root, dice, depth)
    if "allOf" in schema:
        for part in schema["allOf"]:
            rest = _both(rest, target(part, root))
        return generate(rest, root, dice, depth)
    kinds = schema.get("type", ["object"] if "properties" in schema else None)
    kind = kinds and (kinds if isinstance(kinds, str) else dice.choice(kinds))
    if kind == "object":
        named = schema.get("properties") or {}
        if (others := schema.get("additionalProperties", not named and depth > 0)) is not False:
            named = {"other": others} | named
        chance = dice.choice([0, 0.5, 1]) / (1 + depth * (depth > 2))
        chosen = [name for name in named if name in schema.get("required", ()) or dice.random() < chance]
        return {name: generate(named[name], root, dice, depth + 1) for name in chosen}
    if kind == "array":
        items = schema.get("prefixItems", schema.get("items", True))
        items = items if isinstance(items, list) else [items] * (dice.randint(0, 2) if depth < 5 else 0)
        return [generate(each, root, dice, depth + 1) for each in items]
    return _scalar(kind, schema, dice) if kind else generate(True, root, dice)


def _scalar(kind, schema, dice):
    if kind in ("integer", "number"):
        near = [schema[key] for key in ("minimum", "maximum") if key in schema] * 4
        return dice.choice([*near, 0, 1, 7, *[1.5] * (kind == "number")])
    if kind == "string":
        known = FORMATS | {"uri": "https://example.com/a"}
        fitting = [each for each in TEXTS if re.search(schema.get("pattern", ""), each)]
        return known.get(schema.get("format")) or dice.choice(fitting or TEXTS)
    return None if kind == "null" else dice.random() < 0.5


def _both(a, b):
    both = {"properties": a.get("properties", {}) | b.get("properties", {})} if "properties" in a else {}
    return a | b | both | {"required": [*a.get("required", ()), *b.get("required", ())]}


def as_sent(value, schema, root):
    """A value as a model held to a strict schema must write it."""
    schema = target(schema, root)
    for option in schema.get("anyOf", ()):
        if validator(option | {"$defs": root.get("$defs", {})}).is_valid(sent := as_sent(value, option, root)):
            return sent
    if isinstance(value, dict) and "properties" in schema:
        return value | {name: as_sent(value.get(name), part, root) for name, part in schema["properties"].items()}
    if isinstance(value, list) and "items" in schema:
        return [as_sent(each, schema["items"], root) for each in value]
    return value


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def assert_same_meaning(original, definition, contract, rounds=8):
    """Valid arguments arrive unchanged, and nothing arrives that the original schema refuses."""
    name, wire, valid = definition["name"], definition["parameters"], validator(original).is_valid
    dice, tried = random.Random(name), 0
    # Where the default is null, leaving a field out says the same as null.
    same = without_nulls if "'default': None" in repr(original) else lambda value: value
    for _ in range(rounds * 30):
        if tried < rounds and valid(args := generate(original, original, dice)):
            tried += 1
            sent = as_sent(args, wire, wire) if definition["strict"] else args
            assert validator(wire).is_valid(sent), (name, sent)
            assert same(received(contract, name, sent)) == same(args), name
            spoilt = sent | {
                key: dice.choice([-1, 1e9, "?", [0], {}]) for key in dice.sample([*sent], min(1, len(sent)))
            }
            for other in (spoilt, generate(wire, wire, dice)):
                assert (got := received(contract, name, other)) is None or valid(got), (name, got)
    assert tried, name
