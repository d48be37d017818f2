import pytest

from ptc_contracts.schema.shorthand import Shorthand
from ptc_contracts.schema.validate import Validator


def convert(written, **named):
    findings = []
    return Shorthand(named, findings.append).schema(written, ()), [each.code for each in findings]


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ("integer(1..5)", 5, 6),
        ("number(-0.5..)", -0.5, -0.6),
        ("string(..2)", "中文", "abc"),
        ("list<integer>(1..)", [1], []),
        ("map<boolean>", {"a": True}, {"a": 1}),
        ('enum<a | 1e3 | no | "c d">', "1e3", 1000),
        ("string | null", None, 1),
        ("list<date | null>", ["2027-01-02", None], ["02.01.2027"]),
        (r"string /[a-z]+\/[0-9]/", "ab/1", "ab/1x"),
        ("/[/]x/", "/x", "x"),
        ("(string | integer) | boolean", True, None),
        ({"a": "string", "b?": {"c": "uuid"}}, {"a": ""}, {"a": "", "z": 1}),
    ],
)
def test_each_form(written, good, bad):
    schema, findings = convert(written)
    assert findings == []
    assert Validator(schema).accepts(good)
    assert not Validator(schema).accepts(bad)


def test_trailing_text_is_the_description():
    assert convert(r'list<string> "say \"hi\""')[0]["description"] == 'say "hi"'


def test_a_bound_on_a_named_type_only_tightens_it():
    assert convert("Small(-5..3)", Small="integer(0..9)")[0] == {"type": "integer", "minimum": 0, "maximum": 3}


def test_types_may_be_recursive():
    schema, findings = convert("Tree", Tree={"name": "string", "branches": "list<Branch>"}, Branch={"to": "Tree"})
    assert findings == []
    assert Validator(schema).accepts({"name": "a", "branches": [{"to": {"name": "b", "branches": []}}]})
    assert not Validator(schema).accepts({"name": "a", "branches": [{"to": {"name": 1, "branches": []}}]})


def test_types_that_double_stay_small():
    named = {"T0": "string"} | {f"T{n}": {"a": f"T{n - 1}", "b": f"T{n - 1}"} for n in range(1, 40)}
    schema, findings = convert("T39", **named)
    assert findings == []
    assert len(repr(schema)) < 100_000


@pytest.mark.parametrize(
    ("written", "named", "code"),
    [
        ("list<string", {}, "type-syntax"),
        ("strng", {}, "unknown-type"),
        ("integer(5..1)", {}, "invalid-type"),
        ("string(0.5..)", {}, "invalid-type"),
        ("boolean(0..1)", {}, "invalid-type"),
        ("integer /a/", {}, "invalid-type"),
        ("string /(?=a)/", {}, "invalid-pattern"),
        ("A", {"A": "B | null", "B": "A"}, "invalid-type"),
        ("list<" * 500 + "string" + ">" * 500, {}, "too-large"),
    ],
)
def test_mistakes(written, named, code):
    assert convert(written, **named)[1] == [code]
