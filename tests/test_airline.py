"""examples/airline states an airline's policy, and `verify` holds whole conversations against it."""

import json

import pytest

import ptc_contracts as ptc

from support import example, shared

AIRLINE = example("airline")
ANN = {"first_name": "Ann", "last_name": "Lee", "dob": "1990-01-01"}
OUT = {"flight_number": "F1", "date": "2024-05-20", "origin": "JFK", "destination": "SEA", "price": 100}
LATER = {"flight_number": "F2", "date": "2024-05-21", "origin": "JFK", "destination": "SEA", "price": 120}
ELSEWHERE = LATER | {"flight_number": "F3", "destination": "LAX"}
RECORD = {
    "reservation_id": "R1",
    "user_id": "ann",
    "origin": "JFK",
    "destination": "SEA",
    "flight_type": "one_way",
    "cabin": "economy",
    "flights": [OUT],
    "passengers": [ANN],
    "payment_history": [],
    "created_at": "2024-05-01T10:00:00",
    "total_baggages": 1,
    "nonfree_baggages": 0,
    "insurance": "no",
}
PROFILE = {
    "name": {"first_name": "Ann", "last_name": "Lee"},
    "dob": "1990-01-01",
    "membership": "regular",
    "payment_methods": {},
    "saved_passengers": [],
    "reservations": ["R1"],
}
SEATS = dict.fromkeys(["basic_economy", "economy", "business"], 9)
OFFER = {"scheduled_departure_time_est": "07:00", "scheduled_arrival_time_est": "13:00"}
OFFER |= {"available_seats": SEATS, "prices": SEATS}
CANCEL = ("cancel_reservation", {"reservation_id": "R1"})


def chosen(flight):
    return [{"flight_number": flight["flight_number"], "date": flight["date"]}]


def change(cabin, flight):
    args = {"reservation_id": "R1", "cabin": cabin, "flights": chosen(flight), "payment_id": "gift_card_1"}
    return "update_reservation_flights", args


def bags(total, charged):
    args = {"reservation_id": "R1", "total_baggages": total, "nonfree_baggages": charged, "payment_id": "gift_card_1"}
    return "update_reservation_baggages", args


def passengers(count):
    return "update_reservation_passengers", {"reservation_id": "R1", "passengers": [ANN] * count}


def book(*kinds, **more):
    args = {name: RECORD[name] for name in ("user_id", "origin", "destination", "flight_type", "cabin", "passengers")}
    args |= {"flights": chosen(LATER), "total_baggages": 1, "nonfree_baggages": 0, "insurance": "no"}
    payments = [{"payment_id": f"{kind}_{n}", "amount": 10} for n, kind in enumerate(kinds)]
    return "book_reservation", args | {"payment_methods": payments} | more


def certificate(amount):
    return "send_certificate", {"user_id": "ann", "amount": amount}


def conversation(record, writes):
    """The reads take one turn each, and so does each write."""
    steps = [
        ("get_user_details", {"user_id": "ann"}, PROFILE),
        ("get_reservation_details", {"reservation_id": "R1"}, record),
        (
            "search_direct_flight",
            {"origin": "JFK", "destination": "SEA", "date": "2024-05-21"},
            [LATER | OFFER, ELSEWHERE | OFFER],
        ),
        *((name, args, "Sent." if name == "send_certificate" else record) for name, args in writes),
    ]
    messages = []
    for n, (name, args, result) in enumerate(steps):
        call = {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        messages += [
            {"role": "user", "content": "Yes, please."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": result if result == "Sent." else json.dumps(result)},
            {"role": "assistant", "content": "Done. Anything else?"},
        ]
    return messages


def codes_of(messages):
    return {violation.code for violation in ptc.verify(AIRLINE, messages, {}).violations}


@pytest.mark.parametrize(
    ("differences", "writes", "is_allowed"),
    [
        ({}, [CANCEL], False),
        ({"insurance": "yes"}, [CANCEL], True),
        ({"cabin": "business"}, [CANCEL], True),
        ({"created_at": "2024-05-14T15:00:00"}, [CANCEL], True),
        ({"created_at": "2024-05-14T14:59:00"}, [CANCEL], False),
        ({"cabin": "business", "flights": [OUT | {"date": "2024-05-14"}, LATER]}, [CANCEL], False),
        ({}, [change("business", OUT), CANCEL], True),
        ({"cabin": "business"}, [change("economy", OUT), CANCEL], False),
        ({"cabin": "business"}, [("cancel_reservation", {"reservation_id": "unread"})], False),
        ({}, [change("economy", LATER)], True),
        ({}, [change("economy", ELSEWHERE)], False),
        ({"cabin": "basic_economy"}, [change("economy", LATER)], False),
        ({"cabin": "basic_economy"}, [change("economy", OUT), change("economy", LATER)], True),
        ({}, [bags(3, 2)], True),
        ({}, [bags(3, 1)], False),
        ({}, [bags(3, 3)], False),
        ({}, [bags(0, 0)], False),
        ({}, [change("business", OUT), bags(2, 0)], True),
        ({}, [passengers(1)], True),
        ({}, [passengers(2)], False),
        ({}, [book("certificate", "credit_card", "gift_card", "gift_card", "gift_card")], True),
        ({}, [book("certificate", "certificate")], False),
        ({}, [book("credit_card", "credit_card")], False),
        ({}, [book(*["gift_card"] * 4)], False),
        ({}, [book("credit_card", passengers=[ANN] * 6)], False),
        ({}, [book("credit_card", total_baggages=2)], False),
        ({}, [certificate(100)], False),
        ({"insurance": "yes"}, [certificate(100)], True),
        ({"insurance": "yes"}, [certificate(200)], False),
        ({"insurance": "yes"}, [certificate(50)], False),
        ({"insurance": "yes"}, [change("economy", LATER), certificate(50)], True),
    ],
)
def test_each_clause_of_the_policy(differences, writes, is_allowed):
    assert codes_of(conversation(RECORD | differences, writes)) == (set() if is_allowed else {"call-not-allowed"})


# Model-labelled against the written policy. Each number is a line of the file, counted from 0.
BREACHES = {
    "cancelled a booking that cannot be cancelled": {17, 38, 42, 92},
    "changed the flights of a basic economy booking": {11, 36, 61},
    "paid, or tried to, with several certificates": {25, 29, 75},
    "cancelled a trip that was already flown": {13, 14, 38, 39, 63, 64, 88, 89},
    "charged for the wrong number of bags": {0, 5, 25, 50, 57, 75, 77},
    "compensated a delay with no change or cancellation": {48, 73, 83, 98},
}


def test_real_conversations():
    lines = shared("data/tau-airline/conversations.jsonl").read_text(encoding="utf-8").splitlines()
    found = {number: codes_of(json.loads(line)["messages"]) for number, line in enumerate(lines)}
    breaches = set().union(*BREACHES.values())
    assert {number for number, codes in found.items() if "call-not-allowed" in codes} == breaches
    assert {number: codes for number, codes in found.items() if codes and number not in breaches} == {}
