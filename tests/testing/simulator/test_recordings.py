"""The simulator, scripted with what the real model did, must answer as the real API did."""

import json

import jsonschema_rs
import pytest

from ptc_contracts.testing import Call, Program, Say, Search, Simulator

from support import recording, reply_to, shared

RESULTS = {
    "getInventory": {"sku": "sku_123", "availableUnits": 42},
    "getDemand": {"sku": "sku_123", "requestedUnits": 31},
}
VARYING = {"id", "call_id", "caller", "fingerprint", "approval_request_id"}


def final(exchange):
    return exchange.get("response") or exchange["events"][-1]["response"]


def gist(output):
    """Items without their ids. Whether a model reasons, and whether a server's tools are listed again, varies."""
    kept = [item for item in output if item["type"] not in ("reasoning", "mcp_list_tools")]
    return [{key: key in VARYING or value for key, value in item.items()} for item in kept]


def assert_valid(reply):
    schema = json.loads(shared("data/openai-responses.wire.schema.json").read_text(encoding="utf-8"))
    jsonschema_rs.validate({"$defs": schema["$defs"], "$ref": "#/$defs/Response"}, reply.body)
    events = {"$defs": schema["$defs"], "items": {"$ref": "#/$defs/ResponseStreamEvent"}}
    jsonschema_rs.validate(events, reply.stream())


@pytest.mark.parametrize("name", ["ptc-sequential", "ptc-sequential-stream"])
def test_a_recorded_run_comes_out_the_same(name):
    exchanges = recording(name)
    real = [final(each) for each in exchanges]
    simulator = Simulator([Program(real[0]["output"][1]["code"]), Say(real[2]["output"][1]["content"][0]["text"])])
    items = [{"role": "user", "content": "Is there enough?"}]
    for exchange, expected in zip(exchanges, real, strict=True):
        reply = simulator.respond({"model": "gpt-5.6-sol", "store": False, "tools": real[0]["tools"], "input": items})
        assert_valid(reply)
        assert gist(reply.body["output"]) == gist(expected["output"])
        assert reply.body["service_tier"] == expected["service_tier"]
        assert reply.body["usage"]["total_tokens"] == pytest.approx(expected["usage"]["total_tokens"], rel=0.3)
        if "events" in exchange:
            kinds = [list(dict.fromkeys(e["type"] for e in events)) for events in (reply.stream(), exchange["events"])]
            assert kinds[0] == kinds[1]
        calls = [item for item in reply.body["output"] if item["type"] == "function_call"]
        items = [*items, *reply.body["output"], *(reply_to(call, RESULTS[call["name"]]) for call in calls)]


RATE = Call("get_exchange_rate", {"from_currency": "USD", "to_currency": "EUR"})


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("additional-tools", [Call("get_time")]),
        ("custom-tool", [Call("execute_code", {"input": "print(3**3)"})]),
        ("apply-patch", [Call("apply_patch", {"type": "create_file", "diff": "+hello world\n", "path": "hello.txt"})]),
        ("mcp-approval", [Call("dmcp.roll", {"diceRollExpression": "2d4+1"})]),
        ("tool-search-hosted", [Search(["get_exchange_rate"]), RATE]),
        ("namespace-tool-search", [Search(["tools"]), RATE]),
        ("tool-search-client", [Search(["exchange rate currency USD EUR forex rates"])]),
    ],
)
def test_a_recorded_request_gets_its_recorded_items(name, script):
    exchange = recording(name)[0]
    reply = Simulator(script).respond(exchange["request"])
    assert_valid(reply)
    for mine, real in zip(gist(reply.body["output"]), gist(final(exchange)["output"]), strict=True):
        if "tools" in real:  # The API fills in defaults.
            mine["tools"], real["tools"] = ([tool["name"] for tool in item["tools"]] for item in (mine, real))
        if real.get("execution") == "client":
            real["arguments"]["queries"] = real["arguments"]["queries"][:1]
        assert mine == real


def test_a_recorded_hosted_shell_comes_out_the_same():
    real = final(recording("shell-container-stream")[0])
    call, result, message = real["output"]
    script = [Call("shell", {"commands": call["action"]["commands"]}), Say(message["content"][0]["text"])]
    simulator = Simulator(script, hosted={"shell": lambda commands: result["output"][0]["stdout"]})
    reply = simulator.respond({"model": real["model"], "tools": real["tools"], "input": "Say hello."})
    assert_valid(reply)
    assert gist(reply.body["output"])[:2] == gist([call, result])


def test_recorded_requests_are_refused_exactly_when_the_api_refused_them():
    judged = 0
    for file in shared("data/recordings/openai").glob("*.json"):
        for exchange in recording(file.stem):
            request = exchange.get("request")
            if request and (not request.get("previous_response_id") or "error" in file.stem):
                reply = Simulator(lambda conversation: Say("Hi.")).respond(request, {} if "type" in request else None)
                real = exchange.get("response") or exchange["events"][-1]
                assert reply.body.get("error") == real.get("error"), file.name
                judged += 1
    assert judged >= 30
