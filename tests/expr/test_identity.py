import pytest
from expr.expressions import rule, type_of

from ptc_contracts.expr.identity import identity_text
from ptc_contracts.expr.values import keyer

ARGS = {"amount?": "number", "at?": "datetime", "note?": "string | null", "more?": "any"}


@pytest.mark.parametrize(
    ("a", "b", "equal"),
    [
        ({"amount": 25.2}, {"amount": 45.3 - 20.1}, True),
        ({"amount": 0.2}, {"amount": 12500.10 - 12499.90}, True),
        ({"amount": 25}, {"amount": 25.0}, True),
        ({"amount": 25.2}, {"amount": 25.21}, False),
        ({"at": "2027-01-01T01:00:00+01:00"}, {"at": "2027-01-01T00:00:00.000Z"}, True),
        ({"amount": 1, "note": None}, {"amount": 1}, True),
        ({"more": {"a": 1, "b": [0.1 + 0.2]}}, {"more": {"b": [0.3], "a": 1.0}}, True),
        ({"more": True}, {"more": 1}, False),
        ({"more": "1"}, {"more": 1}, False),
        ({"more": []}, {"more": {}}, False),
    ],
)
def test_identity_is_the_rules_equality(a, b, equal):
    assert rule("a == b", a=ARGS, b=ARGS).test({"a": a, "b": b}) is equal
    for identity in (keyer(type_of(ARGS)), identity_text(type_of(ARGS))):
        assert (len({identity(a), identity(b)}) == 1) is equal


def test_the_text_that_journals_store_does_not_change():
    args = {"note": "é", "at": "2027-01-01T01:00:00+01:00", "amount": 45.3 - 20.1, "more": [True, None, 2.0]}
    expected = '{"amount":25.2,"at":"2027-01-01T00:00:00.000000+00:00","more":[true,null,2],"note":"é"}'
    assert identity_text(type_of(ARGS))(args) == expected
