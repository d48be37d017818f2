import json

import jsonschema_rs
import pytest

from ptc_contracts.schema.validate import Validator, matcher

from support import shared


def test_required_cases_of_the_json_schema_suite():
    suite = json.loads(shared("data/json-schema-suite.json").read_text(encoding="utf-8"))
    remotes = [(f"http://localhost:1234/{name}", schema) for name, schema in suite["remotes"].items()]
    registry = jsonschema_rs.Registry([each for each in remotes if "/draft" not in each[0] or "2020-12" in each[0]])
    wrong, count = [], 0
    for file, groups in suite["tests"].items():
        for group in () if file.startswith("optional/") else groups:
            validator = Validator(group["schema"], registry)
            for case in group["tests"]:
                if "only an annotation" not in case["description"]:
                    count += 1
                    if validator.accepts(case["data"]) != case["valid"]:
                        wrong.append((file, group["description"], case["description"]))
    assert wrong == []
    assert count > 1200


@pytest.mark.parametrize(
    ("format", "bad"), [("date", "2027-02-30"), ("date-time", "2027-01-01 10:00"), ("email", "nobody"), ("uuid", "1")]
)
def test_formats_are_enforced(format, bad):
    assert not Validator({"format": format}).accepts(bad)


def test_a_problem_names_the_place_inside_the_alternative_that_was_meant():
    row = {"type": "object", "properties": {"n": {"type": "integer"}}}
    validator = Validator({"type": "array", "items": {"anyOf": [{"type": "null"}, row]}})
    assert validator.problem([None, {"n": "x"}], "rows") == 'rows[1].n: "x" is not of type "integer"'


def test_a_pattern_matches_the_whole_string_without_backtracking():
    assert matcher("a|b")("a")
    assert not matcher("a|b")("ab")
    assert not matcher("[a-z]+")("abc\n")
    assert not matcher("(a+)+")("a" * 100_000 + "!")


@pytest.mark.parametrize("pattern", ["(?=a)a", r"(a)\1", "a)|(b", "[", "a???"])
def test_patterns_that_are_invalid_or_need_backtracking_are_refused(pattern):
    with pytest.raises(ValueError, match="linear time"):
        matcher(pattern)
