import pytest

from ptc_contracts.expr.mentions import Text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Failing: acme/api.", "acme/api"),
        ("**`acme/api`**, _acme/web_", ["acme/api", "acme/web"]),
        (r"test\_login failed", "test_login"),
        ("订单A-104已发货", "A-104"),
        ("仓库在北京市", "北京"),
        ("共42件，缺31件", [42, 31]),
        ("42，31", [42, 31]),
        ("紧急工单：101，102，103。", [101, 102, 103, "102", 101102103]),
        ("Die STRASSE in Ko\u0308ln", ["Straße", "Köln"]),
        ("New\n  York", "New York"),
        ("$1,234.50", 1234.5),
        ("1.234,50 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("42.0 units, 7kg, 15%", [42, 7, 15]),
        ("a loss of -$5.00", -5),
        ("from 10-20", [10, 20]),
        ("0.30", 0.1 + 0.2),
        ("#W123 on 2027-01-02.", ["#W123", "2027-01-02"]),
        ("a change of –5 and –$2.50", [-5, -2.5]),
        ("10–20, 5%–15% and 30%-40%", [10, 20, 5, 15, 30, 40]),
        (".5 of it, $.25 and -.75", [0.5, 0.25, -0.75]),
        ("wait...5 more", 5),
        ("1 234 567", [1234567, "1 234 567"]),
        ("EUR12.50, Rs.500, -USD7 and US$8", [12.5, 500, -7, 8]),
        ("共1，234件，另有１，２３５件", [1234, 1235]),
        ("1，2，3 and 4,5,6", [1, 2, 3, 4, 5, 6, "2", "5"]),
        ("5m² and ①7", [5, 7]),
        ("order 007, room 12.", ["007", "12"]),
        ("1,000 or 1,5", ["1,000", 1000, 1.5]),
        ("$-12.50, €-3, EUR-4 and CHF -6", [-12.5, -3, -4, -6]),
        ("5€-10€ and $20-$30", [5, 10, 20, 30]),
        ("See https://git.example/acme/api/pull/42.", ["acme/api", "api", 42, "42", "git.example"]),
        ("[it](https://shop.example/find?id=A-10&city=New%20York)", ["A-10", "New York"]),
        ("٤٢ طلبًا", 42),
        ("A-\u200b104", "A-104"),
        ("anything", [None, []]),
    ],
)
def test_found(text, value):
    assert Text(text).missing(value) == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("acme/api-gateway", "acme/api"),
        ("acme/api.v2", "acme/api"),
        ("my-acme/api", "acme/api"),
        ("https://git.example/acme/api-gateway", "acme/api"),
        ("https://git.example/acme/api/pull/420", 42),
        ("$-12.50", 12.5),
        ("A-104", "A-10"),
        ("订单A-104已发货", "A-10"),
        ("420 and 142 and 42.5", 42),
        ("1,234", 234),
        ("sku_123 and A-123", 123),
        ("-5", 5),
        ("5", -5),
        ("2027-01-05", 5),
        ("v1.2.3", 1.2),
        ("共420件", 42),
        ("–5", 5),
        ("方案①", "方案②"),
        (".5", 5),
        (".5", "5"),
        ("-5", "5"),
        ("1 234 567", 234),
        ("1 234 567", "234"),
        ("1，234", 234),
        ("SKU500", 500),
        ("1,000", "1"),
        ("1,000", 1),
        ("1,234 units", "234 units"),
        ("$1,000", "$1"),
        ("1,5 kg", "5 kg"),
        *(("5² and 10⁻³ and 7½", value) for value in (5, 52, 2, "5", 10, 3, -3, 7, 71, 1)),
    ],
)
def test_not_found(text, value):
    assert Text(text).missing(value) == [value]
