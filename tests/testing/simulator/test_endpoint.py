import asyncio
import json

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Program, Refuse, Say, Simulator
from ptc_contracts.testing.server import refusal

from support import HANDLERS, IDS, codes, pay, shop, total

ADD_UP = """
const {input} = await tools.stage_input({});
const prices = await Promise.all(input.ids.map(id => tools.price({id})));
text(JSON.stringify({cents: prices.reduce((sum, each) => sum + each.cents, 0)}));
"""
TWO_STAGES = {
    "total": [Program(ADD_UP), Say("200 cents.")],
    "pay": [[Call("charge", {"id": id, "cents": 100}) for id in "ab"], Say("Paid.")],
}


def run(script, stages=None, **options):
    return ptc.run(shop(stages or total()), IDS, handlers=HANDLERS, client=Simulator(script).client(), **options)


@pytest.mark.parametrize("store", ["false", "true"])
@pytest.mark.parametrize("transport", ["http", "stream", "websocket"])
def test_a_run_completes_over_every_transport(transport, store):
    contract = shop(total(more=f"handoff: [{{to: pay}}]\n    request: {{store: {store}}}") + pay())
    with Simulator(TWO_STAGES) as simulator, simulator.serve() as server:
        client = openai.OpenAI(base_url=server.url, api_key="test-key-12345")
        result = ptc.run(contract, IDS, handlers=HANDLERS, client=client, transport=transport)
    assert (result.status, result.output, result.answer, len(result.writes)) == (
        "completed",
        {"cents": 200},
        "Paid.",
        2,
    )
    assert ("previous_response_id" in simulator.requests[1]) == (store == "true" or transport == "websocket")


def test_one_simulator_serves_many_conversations_at_once():
    simulator, contract = Simulator([Program(ADD_UP)]), shop(total())

    async def many():
        client = simulator.async_client()
        inputs = [{"ids": [str(id) for id in range(size)]} for size in range(1, 31)]
        return await asyncio.gather(*(ptc.arun(contract, each, handlers=HANDLERS, client=client) for each in inputs))

    assert [result.output["cents"] for result in asyncio.run(many())] == list(range(100, 3100, 100))


def test_any_simulator_can_resume_a_program_and_a_request_may_come_twice():
    guard = shop(total()).guard(IDS)
    kept = Simulator([Program(ADD_UP)])
    while not guard.done:
        request = guard.request()
        replies = [each.respond(request).body for each in (kept, kept, Simulator([Program(ADD_UP)]))]
        assert len({json.dumps([item.get("arguments") for item in reply["output"]]) for reply in replies}) == 1
        for call in guard.observe(replies[1]):
            guard.record(call, {"cents": 100})
    assert guard.result.output == {"cents": 200}


def test_a_model_whose_script_is_over_repeats_itself():
    result = run([Program(ADD_UP.replace(", 0)", ", 1)")), Say("201 cents.")])
    assert (result.status, codes(result)) == ("rejected", ["rule-failed"] * 2)


def test_a_program_that_throws_is_incomplete_and_may_be_followed_by_another():
    result = run([Program("null.x"), Program(ADD_UP)])
    assert (result.status, codes(result)) == ("completed", ["program-incomplete"])
    assert "TypeError" in result.violations[0].message


def test_the_model_may_be_a_function_of_the_conversation():
    def model(conversation):
        if not conversation.turn:
            return [Call("price", {"id": id}) for id in conversation.data["input"]["ids"]]
        return Say(f"{conversation.stage}: {max(result['cents'] for _, _, result in conversation.results)}")

    assert run(model, pay()).answer == "pay: 100"


def test_a_function_can_fail_like_the_api():
    faults = [refusal("Slow down.", status=429), ConnectionError()]
    faults[0].headers["retry-after-ms"] = "1"

    def model(conversation):
        fault = faults.pop(0) if faults else Say("Done.")
        if isinstance(fault, Exception):
            raise fault
        return fault

    assert (run(model, pay()).answer, faults) == ("Done.", [])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([Refuse("No.")], "the model refused"),
        ([Say("Half", cut_off=True)], "max_output_tokens"),
        ([Call("price", {"id": "a"})], "it has no move 2; end it with a message"),
        ({"other": []}, "no moves for the stage `pay`, only for `other`"),
        (["Done."], "a move is a Program"),
        ([Program("")], "needs the tool `programmatic_tool_calling`"),
        (lambda conversation: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_run_fails_with_the_reason(script, expected):
    result = run(script, pay())
    assert result.status == "failed"
    assert expected in result.violations[0].message


def test_responses_say_that_they_are_simulated():
    raw = Simulator([Say("Hi.")]).client().responses.with_raw_response.create(model="gpt-5.6", input="Hello.")
    assert (raw.headers["x-ptc-simulated"], raw.parse().metadata) == ("true", {"simulated": "true"})


def test_the_sdk_assembles_a_stream():
    with Simulator([Say("Hi.")]).client().responses.stream(model="gpt-5.6", input="Hello.") as stream:
        assert stream.get_final_response().output_text == "Hi."


def test_a_client_in_process_says_how_to_get_a_websocket():
    assert "websocket-needs-serve" in run([Say("Hi.")], pay(), transport="websocket").violations[0].message
