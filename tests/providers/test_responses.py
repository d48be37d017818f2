"""What the Responses API sends that is harmless, and what it refuses."""

import json

import pytest
from openai._models import construct_type
from openai.types.responses import Response

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator
from ptc_contracts.testing.server import refusal

from support import DONE, HANDLERS, IDS, Played, call, codes, compiled, contract, message, pay, response, serving, shop

CLOCK = """
tools: {clock: {effect: read}}
stages: {s: {mode: direct, goal: Tell the time., tools: [clock], output: {hour: integer}}}
"""


def played(*turns):
    return Played(contract(CLOCK), turns, {"clock": lambda: 9})


@pytest.mark.parametrize("arguments", ["", " ", "null", None])
def test_empty_arguments(arguments):
    assert played([call("clock", {}) | {"arguments": arguments}]).ran == [("clock", {})]


def test_a_repeated_message_counts_once_and_is_replayed_once():
    said = message({"hour": 9})
    assert played([said, said, said | {"id": "other"}]).result.output == {"hour": 9}
    assert played([said, call("clock", {}), said]).guard.request()["input"].count(said) == 1


@pytest.mark.parametrize("kind", ["compaction", "configuration_update", "current_time_reminder", "clock_call"])
def test_a_harmless_item_is_replayed_without_its_creator(kind):
    guard = played([{"type": kind, "id": "x", "created_by": "system"}, call("clock", {})]).guard
    assert guard.request()["input"][1] == {"type": kind, "id": "x"}


def test_half_of_a_surrogate_pair():
    body = response(message("Shipped \ud83d"))
    for given in (body, construct_type(type_=Response, value=body)):
        guard = shop(pay()).guard(IDS)
        guard.observe(given)
        assert guard.result.answer == "Shipped \ufffd"


@pytest.mark.parametrize("transport", ["http", "websocket"])
def test_a_lost_response_that_has_no_code(transport):
    with serving([call("price", {"id": "a"})], refusal("Invalid `previous_response_id`."), DONE) as api:
        stored = shop(pay(more="request: {store: true}"))
        result = ptc.run(stored, IDS, handlers=HANDLERS, client=api.client(), transport=transport)
    assert (result.status, ["previous_response_id" in each for each in api.requests]) == (
        "completed",
        [False, True, False],
    )


def test_a_guard_goes_on_after_a_lost_response():
    guard = Played(shop(pay(more="request: {store: true}")), [[call("price", {"id": "a"})]], HANDLERS, IDS).guard
    assert "previous_response_id" in guard.request()
    guard.observe({"status": 400, "error": {"code": "previous_response_not_found"}})
    assert "previous_response_id" not in guard.request()


def test_a_hosted_result_reaches_the_model_in_later_requests():
    guarded = contract("""
    tools: {track: {kind: mcp, effect: read, args: {id: string}, options: {server_label: c, server_url: "https://c.example"}}}
    stages: {s: {mode: direct, goal: Track., tools: [track]}}
    """)
    script = [Call("c.track", {"id": "a"}), Call("c.track", {"id": "b"}), Say("Done.")]
    with Simulator(script, hosted={"c.track": lambda id: f"at {id}"}) as simulator:
        result = ptc.run(guarded, client=simulator.client())
    holders = [item["type"] for item in simulator.requests[-1]["input"] if item.get("output") == "at a"]
    assert (result.status, result.usage.calls, holders) == ("completed", 2, ["mcp_call", "function_call_output"])


def tool_with(field, **others):
    schema = {"type": "object", "properties": {"x": field, **others}, "required": ["x"], "additionalProperties": False}
    tool = {"effect": "read", "parameters": schema}
    return contract(f"tools: {json.dumps({'look': tool})}\nstages: {{s: {{mode: direct, goal: G., tools: [look]}}}}")


@pytest.mark.parametrize("provider", ["openai", "openai-chat", "anthropic"])
@pytest.mark.parametrize("others", [{}, {"open": {"type": "object"}}])
@pytest.mark.parametrize(
    ("field", "good"),
    [
        ({"type": "string", "pattern": r"^\p{L}+$"}, "é"),
        ({"type": "string", "pattern": r"^(?<year>\d{4})$"}, "2027"),
        ({"type": "string", "pattern": "^(?!-)[a-z-]+$"}, "a-"),
        ({"type": "object", "patternProperties": {r"^\p{L}$": {}}, "additionalProperties": False}, {"é": 1}),
        ({"enum": ['13"', "\n"]}, '13"'),
        ({"const": 'a "b"'}, 'a "b"'),
    ],
)
def test_what_the_api_refuses_is_enforced_here(field, good, others, provider):
    ran, script = [], [[Call("look", {"x": "-"}), Call("look", {"x": good})], Say("Done.")]
    with Simulator(script) as simulator:
        how = {"provider": provider, "model": "m", "client": simulator.client(provider)}
        result = ptc.run(tool_with(field, **others), handlers={"look": lambda x, **_: ran.append(x)}, **how)
    assert (result.status, codes(result), ran) == ("completed", ["invalid-arguments"], [good])


def test_the_model_still_reads_what_was_kept_off_the_wire():
    [tool] = tool_with({"enum": ['13"']}).tools()
    assert tool["parameters"]["properties"]["x"] == {"type": "string", "description": r'(one of: ["13\""])'}


@pytest.mark.parametrize(("name", "tool"), [("python", ""), ("look", ", namespace: web"), ("browser", ", defer: true")])
def test_a_name_that_the_api_reserves(name, tool):
    def errors(stage):
        text = f"ptc: 1\nname: t\nnamespaces: {{web: W.}}\ntools: {{{name}: {{effect: read{tool}}}}}\n"
        found = compiled(f"{text}stages: {{s: {{mode: direct, goal: G., tools: [{name}]{stage}}}}}")
        return [] if found.contract else [each.code for each in found.diagnostics]

    assert "invalid-name" in errors("")
    assert errors(", provider: anthropic") == []
