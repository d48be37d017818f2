"""Results that real APIs and MCP servers send, and that strict JSON or RFC 3339 would refuse."""

import pytest
from fastapi import FastAPI, Response
from integrations.api_service import served

import ptc_contracts as ptc
from ptc_contracts.integrations.mcp import results

from support import DONE, call, contract, outputs_in, serving

LOOK = contract("""
tools:
  look: {effect: read, args: {text: string}, returns: {rows: list<Row>}}
  fail: {effect: write, args: {status: integer}}
types:
  Row: {at?: datetime, note?: string, size?: number | null}
stages:
  s: {mode: direct, goal: Look., tools: {look: , fail: {approval: never}}}
""")
app = FastAPI()


@app.get("/look", operation_id="look")
def look(text: str):
    return Response(text, media_type="application/json")


@app.post("/fail", operation_id="fail")
def fail(status: int):
    return Response(status_code=status)


@pytest.fixture(scope="module")
def api():
    with served(app) as address:
        yield ptc.OpenApi(app.openapi(), base_url=address)


def told(api, row):
    with serving([call("look", {"text": f'{{"rows": [{row}]}}'})], DONE) as model:
        ptc.run(LOOK, handlers=api, client=model.client())
    [output] = outputs_in(model.requests[-1])
    return output["rows"][0] if "rows" in output else output["tool_error"]["code"]


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("2027-01-31T09:30:00.000+0000", "2027-01-31T09:30:00.000+00:00"),
        ("2027-01-31 09:30:00Z", "2027-01-31T09:30:00Z"),
        ("2027-01-31 09:30:00 UTC", "2027-01-31T09:30:00Z"),
        ("2027-01-31T09:30:00-05", "2027-01-31T09:30:00-05:00"),
        ("2027-01-31T09:30+05:30", "2027-01-31T09:30:00+05:30"),
    ],
)
def test_other_spellings_of_a_datetime_are_read_and_text_is_left_alone(api, sent, read):
    assert told(api, f'{{"at": "{sent}", "note": "{sent}"}}') == {"at": read, "note": sent}


def test_a_datetime_with_no_zone_is_not_guessed(api):
    assert told(api, '{"at": "2027-01-31 09:30:00"}') == "invalid-result"


def test_half_a_pair_or_a_dropped_nan_does_not_cost_the_result(api):
    row = r'{"note": "a\ud83d", "dropped": NaN}'
    assert told(api, row) == {"note": "a\ufffd"}
    assert told(api, '{"size": NaN}') == "invalid-result"
    reply = {"content": [{"type": "text", "text": f'{{"rows": [{row}]}}'}]}
    assert results.value(reply, LOOK.checked.tools["look"])["rows"][0]["note"] == "a\ufffd"


def test_a_write_that_a_proxy_gave_up_on_may_have_happened(api):
    with serving([call("fail", {"status": 499})], DONE) as model:
        assert [each.outcome for each in ptc.run(LOOK, handlers=api, client=model.client()).writes] == ["unknown"]


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ('Found nothing:\n{"rows": []}', True),
        ('```json\n{"rows": []}\n```', True),
        ('First:\n{"rows": []}\nSecond:\n{"rows": [{}]}', False),
        ('Not {"rows": []} at all.', False),
    ],
)
def test_an_mcp_servers_json_may_follow_a_heading(text, is_read):
    reply = {"content": [{"type": "text", "text": text}]}
    assert results.value(reply, LOOK.checked.tools["look"]) == ({"rows": []} if is_read else text)
