import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.testing.server import Reply, refusal

from support import HANDLERS, IDS, codes, contract, example, honest, recording, serving, shop, total

TRANSPORTS = ["http", "stream", "websocket"]
CLIENTS = [openai.OpenAI, openai.AsyncOpenAI]
BUSY = Reply({"error": {"message": "busy", "code": "server_is_overloaded"}}, 503, {"retry-after-ms": "1"})


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("ptc_contracts.guard.requests._DELAYS", (0.001,) * 4)


def run(turns, transport="http", kind=openai.OpenAI, more=""):
    ran = []
    handlers = {"price": lambda id: ran.append(id) or {"cents": 100}}
    with serving(*turns) as api:
        result = ptc.run(shop(total(more=more)), IDS, handlers=handlers, client=api.client(kind), transport=transport)
    return result, api.requests, sorted(ran)


def chained(requests):
    return ["previous_response_id" in request for request in requests]


@pytest.mark.parametrize("kind", CLIENTS)
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_transport_and_client(transport, kind):
    result, requests, _ = run(honest(), transport, kind)
    assert (result.output, result.answer) == ({"cents": 200}, "200 cents.")
    assert chained(requests) == [False, transport == "websocket"]


def test_a_stored_conversation_sends_only_what_is_new():
    _, (first, second), _ = run(honest(), more="request: {store: true}")
    assert [item["type"] for item in second["input"]] == ["function_call_output"] * 2
    assert (second["tools"], second["instructions"]) == (first["tools"], first["instructions"])


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_forgotten_response_is_replayed_in_full(transport):
    calls, end = honest()
    gone = refusal("gone", code="previous_response_not_found")
    result, requests, ran = run([calls, gone, end], transport, more="request: {store: true}")
    assert (result.status, chained(requests), ran) == ("completed", [False, True, False], ["a", "b"])


@pytest.mark.parametrize("kind", CLIENTS)
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_lost_connection_repeats_the_request_and_no_call(transport, kind):
    calls, end = honest()
    result, requests, ran = run([calls, ConnectionError(), end], transport, kind)
    assert (result.status, chained(requests)[2], ran) == ("completed", False, ["a", "b"])


def test_a_stream_that_stops_short_is_asked_for_again():
    result, requests, _ = run([Reply({}, events=[{"type": "response.created"}]), *honest()], "stream")
    assert (result.status, requests[0]) == ("completed", requests[1])


def test_the_sdks_own_retries_are_off_and_an_api_error_can_be_resumed():
    calls, end = honest()
    with serving(calls, *[BUSY] * 5, end) as api:
        stopped = ptc.run(shop(total()), IDS, handlers=HANDLERS, client=api.client())
        assert (stopped.status, codes(stopped), len(api.requests)) == ("failed", ["api-error"], 6)
        resumed = ptc.resume(stopped, handlers=HANDLERS, client=api.client())
    assert (resumed.status, resumed.usage.calls, api.requests[-1]) == ("completed", 2, api.requests[1])


def test_azure():
    with serving(*honest()) as api:
        client = openai.AzureOpenAI(base_url=api.url, api_key="key", api_version="preview")
        assert ptc.run(shop(total()), IDS, handlers=HANDLERS, client=client).status == "completed"


def test_a_missing_key_is_named():
    with pytest.raises(ptc.UsageError, match="OPENAI_API_KEY"):
        ptc.run(shop(total()), IDS, handlers=HANDLERS)


# Real recordings


def replies(name, status=200):
    return [
        Reply(each.get("response", {}), each.get("http_status", status), events=each.get("events"))
        for each in recording(name)
    ]


def play(contract, turns, transport, input=None, handlers=None):
    with serving(*turns) as api:
        return ptc.run(contract, input, handlers=handlers, client=api.client(), transport=transport), api.requests


NESTED = """
tools:
  getInventory: {effect: read, args: {sku: string}, returns: Stock}
  getDemand: {effect: read, args: {sku: string}, returns: Demand}
types:
  Stock: {sku: string, availableUnits: number}
  Demand: {sku: string, requestedUnits: number}
stages:
  compare:
    mode: program
    goal: Compare.
    tools: [getInventory, getDemand]
    output: {inventory: Stock, demand: Demand, sufficient?: boolean}
    ensure:
      real: output.inventory == calls.getInventory[0].result and output.demand == calls.getDemand[0].result
"""
WAREHOUSE = {
    "getInventory": lambda sku: {"sku": sku, "availableUnits": 42},
    "getDemand": lambda sku: {"sku": sku, "requestedUnits": 31},
}
CHAT = "stages: {chat: {mode: direct, goal: Chat.}}"


def test_the_recorded_run():
    result, _ = play(example("inventory"), replies("ptc-sequential"), "http", {"sku": "sku_123"}, WAREHOUSE)
    assert (result.status, result.usage.input_tokens, result.usage.model) == ("completed", 1433, "gpt-5.6-sol")


@pytest.mark.parametrize("transport", ["stream", "websocket"])
def test_the_recorded_stream(transport):
    result, _ = play(contract(NESTED), replies("ptc-sequential-stream"), transport, handlers=WAREHOUSE)
    assert result.output["inventory"] == {"sku": "sku_123", "availableUnits": 42}
    assert result.answer.startswith("Inventory is sufficient")


def test_the_recorded_websocket_run_and_error():
    weather = contract("""
        tools: {get_temperature: {effect: read, args: {city: string}}}
        stages: {ask: {mode: direct, goal: Ask., tools: [get_temperature]}}
    """)
    (first, last), [forgotten] = replies("websocket-tool-call"), replies("websocket-error-excerpt")
    handlers = {"get_temperature": lambda city: f"25°C in {city}"}
    result, requests = play(weather, [first, forgotten, last], "websocket", handlers=handlers)
    assert result.answer == "The current temperature in Paris is 25°C."
    assert (chained(requests), requests[2]["input"][-1]["output"]) == ([False, True, False], "25°C in Paris")


@pytest.mark.parametrize(
    ("name", "index", "transport", "code", "words"),
    [
        ("incomplete", 0, "http", "response-incomplete", "max_output_tokens"),
        ("incomplete", 1, "stream", "response-incomplete", "max_output_tokens"),
        ("error-quota", 0, "http", "api-error", "insufficient_quota"),
        ("error-quota-stream", 0, "stream", "api-error", "insufficient_quota"),
        ("error-quota-stream", 0, "websocket", "api-error", "insufficient_quota"),
        ("error-reasoning-item-missing", 1, "http", "api-error", "HTTP 400"),
    ],
)
def test_recorded_failures_are_not_retried(name, index, transport, code, words):
    result, requests = play(contract(CHAT), [replies(name, 429 if name == "error-quota" else 200)[index]], transport)
    assert (result.status, codes(result), result.answer, len(requests)) == ("failed", [code], None, 1)
    assert words in result.failure.reason
