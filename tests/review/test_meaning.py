import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ptc_contracts.review.diff import Change, compare, render
from ptc_contracts.review.diff.schemas import differences

from support import contract, pay, shop


def ruled(ensure, let=None):
    stage = {"mode": "direct", "goal": "Go.", "ensure": ensure, "let": let or {"one": "1"}}
    return contract(f"input: {{a: integer, b: integer, xs: list<integer>, v: any}}\nstages: {json.dumps({'s': stage})}")


def kinds(old, new):
    return {change.kind for change in compare(old.checked, new.checked)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("input.a==1", "( input['a']\n  is 1 )", set()),
        ("answer == 'x'", '"x" == answer', set()),
        ("input.a > input.b", "input.b < input.a", set()),
        ("0 < input.a < 5", "input.a < 5 and 0 < input.a", set()),
        ("all(x > 0 for x in input.xs)", "all([item > 0 for item in input.xs])", set()),
        ("input.a == 1", "input.a == one", set()),
        ("answer == 'a b'", "answer == 'a  b'", {"widens"}),
        ("input.v == 1", "input.v == true", {"widens"}),
        ("input.a > input.b", "input.b > input.a", {"widens"}),
        ("input.a - input.b > 0", "input.b - input.a > 0", {"widens"}),
        ("(input.a + 1) * 2 > 0", "input.a + 1 * 2 > 0", {"widens"}),
        ("input.a > 0", "input.a > 0 or true", {"widens"}),
        ("input.a > 0", "input.a > 0 and input.b > 0 or true", {"widens"}),
        ("not (input.a > 0)", "not (input.a > 0 and input.b > 0)", {"widens"}),
        ("input.v", "input.v and true", {"widens"}),
        ("subset(input.xs, [1])", "subset([1], input.xs)", {"widens"}),
        ("all(x < y for x in input.xs for y in [1])", "all(x < y for y in input.xs for x in [1])", {"widens"}),
        (
            "all(any(x < y for y in [1]) for x in input.xs)",
            "all(any(y < x for y in [1]) for x in input.xs)",
            {"widens"},
        ),
        ("input.a > 0", "input.b > 0 and input.a > 0", {"narrows"}),
    ],
)
def test_rules_compare_by_meaning(old, new, expected):
    assert kinds(ruled({"r": old}), ruled({"r": new})) == expected


def test_a_rule_may_be_renamed_or_split_but_not_lose_a_part():
    old = ruled({"r": "input.a > 0 and input.b > 0"})
    assert kinds(old, ruled({"a": "input.a > 0", "b": "input.b > 0"})) == {"wording"}
    assert kinds(old, ruled({"a": "input.a > 0"})) == {"widens", "wording"}


def test_a_change_deep_in_a_chain_of_lets_is_found_and_shown():
    def chain(start):
        lets = {"l0": start} | {f"l{n}": f"l{n - 1} or l{n - 1}" for n in range(1, 25)}
        return ruled({"r": "l24"}, lets).checked

    [change] = compare(chain("input.a > 0"), chain("input.a > -1"))
    assert (change.kind, change.new) == ("widens", "l24\nwhere l0 = input.a > -1")


@pytest.mark.parametrize(
    ("new", "expected"),
    [("args.cents > 9 or args.id == 'x'", "narrows"), ("args.cents > 9 and args.id == 'x'", "widens")],
)
def test_approval_is_stricter_with_or_and_looser_with_and(new, expected):
    assert kinds(shop(pay("approval: args.cents > 9")), shop(pay(f"approval: {new}"))) == {expected}


def tool(key, schema, types="{}"):
    return contract(f"types: {types}\ntools: {{t: {{effect: read, {key}: {schema}}}}}")


def test_shorthand_and_json_schema_for_the_same_type_are_no_change():
    raw = {"b": {"enum": ["y", "x"], "type": "string"}, "a": {"type": ["null", "integer"]}}
    pasted = json.dumps({"type": "object", "properties": raw, "required": ["b", "a"]})
    assert kinds(tool("args", "{a: integer | null, b: enum<x | y>}"), tool("parameters", pasted)) == set()


def test_a_change_inside_a_recursive_type_is_found():
    old, new = (tool("args", "{root: Tree}", f"{{Tree: {{n: integer(..{n}), kids: list<Tree>}}}}") for n in (5, 6))
    assert [(each.kind, each.place) for each in compare(old.checked, new.checked)] == [
        ("widens", "tools.t.args.root.n")
    ]


LEAVES = st.sampled_from(
    [
        {},
        {"$ref": "#/$defs/d"},
        {"$ref": "#/$defs/d", "maximum": 1},
        *({"type": name} for name in ("integer", "number", "string", "null", ["string", "null"], ["null", "integer"])),
        *({"type": "integer", key: n} for key in ("minimum", "maximum", "multipleOf") for n in (1, 2)),
        *({"enum": each} for each in ([1], [1, "a"], [None], [True])),
        {"const": 1},
        {"const": None},
        {"type": "string", "minLength": 1},
    ]
)
WRAPPERS = [
    lambda a, b: a,
    lambda a, b: {"anyOf": [a, b]},
    lambda a, b: {"oneOf": [a, b]},
    lambda a, b: {"allOf": [a, b]},
    lambda a, b: {"not": a},
    lambda a, b: {"if": a, "then": b},
    lambda a, b: {"type": "array", "items": a},
    lambda a, b: {"type": "object", "properties": {"k": a}, "additionalProperties": b},
]
SCALARS = [None, True, 0, 1, 2, 3, 1.5, "", "a"]
VALUES = [*SCALARS, *([each] for each in SCALARS), *({key: each} for each in SCALARS for key in "kz")]
TARGETS = st.sampled_from([{"type": "integer"}, {"type": "integer", "minimum": 1}])


@pytest.mark.parametrize("wrap", WRAPPERS)
@given(LEAVES, LEAVES, LEAVES, TARGETS, TARGETS)
def test_what_the_comparison_claims_agrees_with_a_validator(wrap, a, b, other, old_target, new_target):
    old, new = wrap(a, other) | {"$defs": {"d": old_target}}, wrap(b, other) | {"$defs": {"d": new_target}}
    ways = {each.way for each in differences(old, new, from_model=False)}
    before, after = (
        {index for index, value in enumerate(VALUES) if validator.is_valid(value)}
        for validator in map(jsonschema.Draft202012Validator, (old, new))
    )
    assert after <= before or not ways <= {"tighter"}
    assert after >= before or not ways <= {"looser"}


def test_the_contracts_words_stay_text_in_markdown_and_on_a_terminal():
    words = "` <img src=x> [a](b) @all\n```\n# heading\r\x1b[2J\u202e"
    changes = [Change("wording", words, "changed", words, "````")]
    page = MarkdownIt().render("\n".join(render.markdown(words, changes)))
    assert "<img" not in page
    assert "<a " not in page
    assert "<h1" not in page
    assert page.count("<pre>") == 1
    assert "+ ````" in page
    assert all(line.isprintable() for line in render.text(words, changes))
