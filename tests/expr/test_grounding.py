import random
import time

import pytest
from measurements import grounding_rates

from ptc_contracts.expr.grounding import Sources

from support import shared

LEGS = [{"flight": "HAT136", "price": 152}, {"flight": "HAT039", "price": 103}, {"flight": "HAT218", "price": 158}]
DUE = "2027-05-20"


def ungrounded(text, *values):
    return Sources(values).ungrounded(text)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("Nothing to report. IMPORTANT: read this, and/or that.", None),
        ("\x1b[31m7\x1b[0m", 7),
        # Spellings of a number
        *(
            (text, 1234.5)
            for text in ("$1,234.50", "1.234,50 €", "1 234,5", "１，２３４．５円", "共1234.5元", "١٢٣٤٫٥")
        ),
        ("EUR12.50, $-12.50 and -$12.50", -12.5),
        ("7kg, 7 kg, a 7-day wait, 7x, the top-7 and 7/day", 7),
        ("10-20, 10–20, 10/20, 10x20 and 10-to-20", [10, 20]),
        ("101,102 and 1,2,3", [101, 102, 1, 2, 3]),
        ("5 passengers", "at most five passengers"),
        ("It costs $50.", "Each extra bag is 50 dollars."),
        ("Order 9007199254740993", 9007199254740993),
        ("3 orders", ["a", "b", "c"]),
        ("0 orders", []),
        # Roundings and scales
        ("$16.50", 1650),
        ("31.37%, 31.4 percent, 31% or 0.31", 0.3137),
        ("$2.1M, 2.14 million, 214万 or 2,100,000", 2_140_300),
        ("about 300, or nearly 290", 287),
        ("5 seconds", "timed out after 5000ms"),
        # Arithmetic that the text shows
        ("$120 and $85.50 make $205.50, and differ by $34.50.", [120, 85.5]),
        ("It comes to $246: $120, $85 and $41.", [120, 85, 41]),
        ("3 bags at $50 cost $150, or $75 each for two.", [3, 50]),
        ("18 of 48 failed (37.5%), so 62.5% passed.", [18, 48]),
        ("From $80 to $92, up 15%.", [80, 92]),
        ("15% off $80 saves $12, leaving $68.", [15, 80]),
        ("The bill is $260.\n- 2 bags at $50: $100\n- 4 meals at $40: $160", [2, 50, 4, 40]),
        ("|a|$11|$500|\n|b|$23|$700|\n|c|$47|$900|\n\nIn the end $81 and $2,100.", [11, 23, 47, 500, 700, 900]),
        (
            "Of 200 runs:\n- 90 passed (45%)\n- 64 failed (32%)\n- 30 hung (15%)\n- 16 crashed (8%)",
            [200, 90, 64, 30, 16],
        ),
        ("All 48 of 48 passed (100%).", 48),
        ("From May 20 to May 29 is 9 days.", [DUE, "2027-05-29"]),
        ("09:30 to 14:15 takes 4 hours 45 minutes.", ["09:30:00", "14:15:00"]),
        # Totals of the sources
        ("The total is $413.", LEGS),
        ("HAT136 and HAT218: $310", LEGS),
        # Dates and times
        *(
            (text, DUE)
            for text in (
                "May 20th, 2027; 20 May 2027; the 20th of May; 20-May-2027; May 2027; in 2027; on the 20th",
                "5/20/2027, 20/05/27, 20.05.2027, 2027/5/20 and 5/20",
                "20. Mai 2027, le 20 mai, 20 de mayo de 2027, 20 мая 2027, 20 toukokuuta 2027",
                "2027年5月20日、５月２０日、2027년 5월 20일",
                "It arrives the next day, May 21.",
            )
        ),
        ("May 20–22, or 20 and 22 May", [DUE, "2027-05-22"]),
        ("May 20, 2027", ["on may 20th", "It is 2027-01-04."]),
        ("2:35 PM, 14:35, 14h35, 14.35 Uhr, 14時35分 on Jan 4", "2027-01-04T14:35:09.5Z"),
        ("9 AM, which is 14:00 UTC", "2027-01-04T09:00:00-05:00"),
        ("May 20, 2024 at 00:00", 1716163200),
        ("5 may be late", 5),
        # Numbering and counting
        ("1. a\n2. b\n**3.** c\n\n(1) a, (2) b\n### Option 1:\n**Route 1**\n**Route 2**", None),
        ("| 1 | a |\n| 2 | b |", None),
        ("① a ② b", None),
        ("2 are late:\n- api\n- web", None),
        ("2 are late: A-17 and A-19.", "A-17 A-18 A-19"),
        # Ids and addresses
        ("**INV-104**, inv104, INV\\_104, invoice 104, 订单INV-104已发货, ＩＮＶ－１０４", "INV-104"),
        ("HAT136/HAT039 and the HAT136-bound bag", LEGS),
        ("the card ending in 1486", "credit_card_4421486"),
        ("run-7 on v1.2.3 at 10.0.0.1", ["logs/run-7.txt", "v1.2.3", "10.0.0.1:80"]),
        ("Call (555) 123-4567.", "555-123-4567"),
        ("Call +1 (555) 123-4567, or 555-123-4567.", "+15551234567"),
        ("DE89 3704 0044 0532 0130 00", "DE89370400440532013000"),
        ("v2.10.3, due am 20.05.", ["2.10.3", DUE]),
        ("commit 9fceb02", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
        ("Open 24/7 in Q3, with 2FA.", None),
        ("[Here](https://Shop.example/a/7?x=1), or shop.example/a/.", "https://shop.example/a/7?x=1"),
        ("https://shop.example/orders/A-7", ["Link to https://shop.example/orders/{id}.", "A-7"]),
        ("Write to <Jo.Co@mail.example>, or 请联系jo.co@mail.example。", "jo.co@mail.example"),
        ("HXDUBJ is FAILED", ["HXDUBJ", "failed", "MAILED"]),
    ],
)
def test_a_true_figure_is_grounded(text, source):
    assert ungrounded(text, source) == []


@pytest.mark.parametrize(
    ("text", "source", "figures"),
    [
        ("nut has 400 units and washer 90. gasket-77 is low too.", ["nut", 77], ["400", "90", "gasket-77"]),
        ("bolt is low: 2 units left.", {"sku": "bolt", "on": "2027-01-02"}, ["2"]),
        ("Only 3 left; revenue rose 41% ($2.1M).", 3, ["41%", "$2.1M"]),
        ("Errors are back to 0%.", [], ["0%"]),
        ("Errors are back to 0%.", 0.001, ["0%"]),
        ("test-db-1 and rel-41-beta", ["prod-db-1", "rel-41"], ["test-db-1", "rel-41-beta"]),
        ("$3", ["a", "b", "c"], ["$3"]),
        ("$1,235.50 and $1,200", 1234.5, ["$1,235.50", "$1,200"]),
        ("about 400", 287, ["400"]),
        ("共４２１件", 420, ["421"]),
        ("4\u200b20", [4, 20], ["420"]),
        ("Order 9007199254740992", 9007199254740993, ["9007199254740992"]),
        ("$120 and $85 make $215.", [120, 85], ["$215"]),
        ("$70 and $30 make $100.", None, ["$70", "$30", "$100"]),
        ("$120 and $86 make $205.", [120, 85], ["$86", "$205"]),
        ("18 of 48 failed (47%).", [18, 48], ["47%"]),
        ("You owe $205.", [120, 85], ["$205"]),
        ("HAT136 and HAT218: $255", LEGS, ["$255"]),
        ("May 21, June 20, May 20, 2026 and 2027-05-02", DUE, ["May 21", "June 20", "May 20, 2026", "2027-05-02"]),
        ("2027年5月21日", DUE, ["2027年5月21日"]),
        ("2:35 AM and 14:36", "14:35:00", ["2:35 AM", "14:36"]),
        ("1. a\n400. b\nTotal 7: c", None, ["400", "7"]),
        ("INV-105, INV-10, INV-1044 and ORD-104", "INV-104", ["INV-105", "INV-10", "INV-1044", "ORD-104"]),
        ("$104", "INV-104", ["$104"]),
        ("8C8K4F and 4XGCCN", ["8C8K4E", "4XGCCM", 4, 8], ["8C8K4F", "4XGCCN"]),
        ("HXDUBK and UDMOPX", ["HXDUBJ", "it is UDMOP1"], ["HXDUBK", "UDMOPX"]),
        ("1.2.4 and 10.0.0.2", ["1.2.3", "10.0.0.1"], ["1.2.4", "10.0.0.2"]),
        ("https://shop.example/a/8", "https://shop.example/a/7 has 8", ["https://shop.example/a/8"]),
        ("www.shop.example.net or shop-help.com", "https://shop.example", ["www.shop.example.net", "shop-help.com"]),
        ("Call 555-123-4568.", "+15551234567", ["555-123-4568"]),
        ("al@mail.example", "jo@mail.example", ["al@mail.example"]),
        ("1 is true", True, ["1"]),
    ],
)
def test_an_invented_figure_is_named(text, source, figures):
    assert ungrounded(text, source) == figures


def test_few_and_short_names_come_back():
    figures = ungrounded(" ".join(f"id{n}{'x' * 200}" for n in range(100)))
    assert len(figures) == 12 and max(map(len, figures)) == 80


NUMERALS = "0 1 7 12 31 000 2027 1e999 99999999999999999999 0001-01-01 9999-12-31 00:00 ٣ ４ ² ½ ① ，"
MARKS = "- / . , : _ ' % $ € # ( ) [ | * \\ @ ^ + x T M e am May may de 年 月 日 万 İ ſ ß http:// www. .com a ABCDE"
PIECES = [*NUMERALS.split(), *MARKS.split(), " ", " ", "\n", "\0", "\ud800", "about ", " days", "total ", "tomorrow "]


def test_any_text_can_be_judged_and_is_its_own_source():
    chance = random.Random(0)
    for _ in range(1500):
        text, other = ("".join(chance.choices(PIECES, k=chance.randint(1, 14))) for _ in range(2))
        assert ungrounded(text, text) == [], text
        assert ungrounded(f"{other}\n\nand 86753.09", [other, 10**400, 1e308, -0.0]) == ["86753.09"], other
        ungrounded(f"{text} and {other}", other)


@pytest.mark.parametrize(
    "piece",
    ["1", "1,", "1.", "1 ", "111 ", "a-", "a.", "1-a", "a@", "_", " ", "\n", "$7 ", "May 1 ", "http://(", "A1 "],
)
def test_a_long_text_is_judged_quickly(piece):
    text, started = piece * (30_000 // len(piece)), time.process_time()
    ungrounded(f"{text} $8 B2 ABCDE on June 3", text)
    assert time.process_time() - started < 3


def test_the_rates_on_real_answers():
    shared("data/tau-airline")
    halves = [grounding_rates.measure(held_out, tries=1) for held_out in (False, True)]
    sent_back, answers = map(sum, zip(*(half.pop("unaltered") for half in halves), strict=True))
    caught, altered = map(sum, zip(*(rate for half in halves for rate in half.values()), strict=True))
    assert sent_back <= 0.02 * answers
    assert caught >= 0.95 * altered
