"""Questions about the hosted runtime that no recording answers. `pytest -m live -s` puts them to the real API.

Each test prints what it found, and fails only if that breaks something which this package relies on. Without `-m live`
the same questions go to the simulator, which keeps this file working and says nothing about the API.
"""

import json
import os

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.providers.bodies import as_json
from ptc_contracts.providers.openai import replay, replies, wire
from ptc_contracts.testing import Program, Say, Simulator

from support import EXAMPLES, contract, example

MODEL = os.environ.get("PTC_LIVE_MODEL", "gpt-5.6-luna")
NO_TOOLS = contract("stages: {s: {mode: direct, goal: Talk.}}").checked
PROGRAMS = {"type": "programmatic_tool_calling"}
ORDER = "Run exactly this program, once and unchanged, even if it is wrong. Then say `done`.\n"
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
CALLABLE = {"allowed_callers": ["programmatic"]}
ONE = "text(JSON.stringify(await tools.echo({n: 1})));"
TWO = "text(JSON.stringify(await Promise.all([1, 2].map((n) => tools.echo({n})))));"


def function(name="echo", **fields):
    tool = {"type": "function", "name": name, "parameters": NUMBER, "strict": True, "output_schema": NUMBER}
    return {key: value for key, value in (tool | CALLABLE | fields).items() if value is not None}


def obedient(conversation):
    return Say("done") if conversation.turn else Program(conversation.messages[0].removeprefix(ORDER))


def live_client():
    if not os.environ.get("OPENAI_API_KEY"):
        pytest.skip("needs OPENAI_API_KEY")
    return openai.OpenAI()


@pytest.fixture(params=["simulated", pytest.param("live", marks=pytest.mark.live)])
def ask(request):
    """Runs a program. Gives its `program_output`, the first MCP request, or the API's refusal."""

    def run(code, tools=None, reply=None, first=None, later=None, answers=None):
        body = {"model": MODEL, "store": False, "tools": [PROGRAMS, *(tools or [function()])], **(first or {})}
        items, changes = [{"role": "user", "content": ORDER + code}], {"tool_choice": PROGRAMS}
        for _ in range(4):
            try:
                response = json.loads(client.post("/responses", body=changes | body | {"input": items}, cast_to=bytes))
            except openai.BadRequestError as error:
                return found({"refused": error.message[:300]})
            assert not wire.read_response(response, NO_TOOLS).malformed
            output, changes, body = response["output"], {}, body | (later or {})
            if any(item["type"] == "program" and item["code"].split() != code.split() for item in output):
                pytest.skip("the model changed the program; ask again")
            if end := [item for item in output if item["type"] in ("program_output", "mcp_approval_request")]:
                return found(end[0])
            calls = [item for item in output if item["type"] == "function_call"][:answers]
            items = [*items, *output, *(replies.item_for(call, reply or call["arguments"]) for call in calls)]
        return found({"status": "no output after four requests"})

    def found(outcome):
        print(f"\n{request.node.name}: {json.dumps(outcome)[:700]}")
        return outcome

    with Simulator(obedient, seconds=1) as simulator:
        client = live_client() if request.param == "live" else simulator.client()
        yield run


@pytest.mark.parametrize("code", ["text('1'); throw new Error('no');", "text('1'); (", "text('1'); while (true);"])
def test_a_program_that_breaks_does_not_look_finished(ask, code):
    outcome = ask(code)
    assert (outcome["status"], outcome["result"].strip()) != ("completed", "1")


def test_two_texts_do_not_look_like_one(ask):
    assert ask("text('[1]'); text('[2]');")["result"].strip() not in ("[1]", "[2]")


def test_no_text_does_not_look_like_an_output(ask):
    assert not ask("1 + 1;")["result"].startswith("{")


def test_a_tool_error_reaches_the_program_despite_the_output_schema(ask):
    error = {"tool_error": {"code": "x", "message": "y"}}
    assert json.loads(ask(ONE, reply=json.dumps(error))["result"]) == error


def test_an_output_schema_may_be_loose(ask):
    loose = function(strict=False, output_schema={"type": "object", "additionalProperties": {"type": "integer"}})
    assert json.loads(ask(ONE, [loose])["result"]) == {"n": 1}


def test_a_large_batch_and_a_long_result_arrive_whole(ask):
    calls = "const all = await Promise.all(Array.from({length: 200}, (_, n) => tools.echo({n})));"
    assert len(ask(calls + "text('x'.repeat(all.length * 100));")["result"]) == 20_000


NAMES = "text(JSON.stringify([Object.keys(tools), typeof setTimeout, typeof exit, typeof store, typeof ALL_TOOLS]));"
SPACE = {"type": "namespace", "name": "ship", "description": "Shipping.", "tools": [function("eta")]}
OTHERS = [{"type": "custom", "name": "sql"}, {"type": "shell"}, {"type": "apply_patch"}]
ONLY_ECHO = {"type": "allowed_tools", "mode": "required", "tools": [PROGRAMS, {"type": "function", "name": "echo"}]}
QUESTIONS = {
    "names and globals": {"code": NAMES, "tools": [function("a-b"), SPACE, *(each | CALLABLE for each in OTHERS)]},
    "a result with no schema": {
        "code": "text(typeof await tools.echo({n: 1}));",
        "tools": [function(output_schema=None)],
    },
    "a result that is not JSON": {"code": ONE, "reply": "not JSON"},
    "a batch answered in part": {"code": TWO, "answers": 1},
    "a choice left forced": {"code": ONE, "later": {"tool_choice": PROGRAMS}},
    "allowed_tools": {
        "code": ONE.replace("echo", "b"),
        "tools": [function(), function("b")],
        "first": {"tool_choice": ONLY_ECHO},
    },
    "max_tool_calls": {"code": TWO, "first": {"max_tool_calls": 1}},
    "tools changed in a pause": {"code": ONE, "later": {"tools": [PROGRAMS, function("other")]}},
    "instructions changed in a pause": {"code": ONE, "later": {"instructions": "Be brief."}},
    "a second entry": {"code": ONE, "tools": [PROGRAMS, function()]},
    "memory": {"code": "const all = []; while (all.length < 20) all.push(new Array(1e6).fill(0.5)); text('kept');"},
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_what_the_package_does_not_rely_on_gets_a_definite_answer(ask, question):
    outcome = ask(**QUESTIONS[question])
    assert "refused" in outcome or outcome["status"] in ("completed", "incomplete")


@pytest.mark.parametrize("where", ["simulated", pytest.param("live", marks=pytest.mark.live)])
def test_a_hosted_result_reaches_the_model_from_a_history_that_was_not_stored(where):
    ran = {"type": "mcp_call", "id": "mcp_1", "server_label": "vault", "name": "word", "arguments": "{}"}
    ran["output"] = "The word is marzipan."

    def answer(items):
        question = {"role": "user", "content": "Which word did the tool give? If you cannot see it, say `none`."}
        history = [{"role": "user", "content": "Get the word."}, *items, question]
        return client.responses.create(model=MODEL, store=False, input=history).output_text.lower()

    def reader(conversation):
        return Say(" ".join(item.get("output", "") for item in conversation.request["input"]))

    with Simulator(reader) as simulator:
        client = live_client() if where == "live" else simulator.client()
        print(f"\nfrom the `mcp_call` alone: {answer([ran])}")
        assert "marzipan" in answer(replay.as_input([ran], for_model=True))


@pytest.mark.live
def test_an_mcp_call_inside_a_program_asks_first():
    if not (url := os.environ.get("PTC_LIVE_MCP_URL")):
        pytest.skip("needs PTC_LIVE_MCP_URL")
    server = {"type": "mcp", "server_label": "probe", "server_url": url, "require_approval": "always"} | CALLABLE
    order = "Write a program that calls any one tool of the server, and emits its result."
    response = live_client().responses.create(model=MODEL, input=order, tools=[PROGRAMS, server], tool_choice=PROGRAMS)
    output = as_json(response)["output"]
    print(json.dumps([item for item in output if item["type"] in ("program", "mcp_approval_request")], indent=2))
    kinds = {item["type"] for item in output}
    assert ("mcp_approval_request" in kinds, "mcp_call" in kinds) == (True, False)


@pytest.mark.live
@pytest.mark.parametrize("transport", ["http", "stream", "websocket"])
def test_the_build_status_example_completes(transport):
    folder = EXAMPLES / "build_status"
    host = {"handlers": folder / "handlers.py", "client": live_client(), "approve": lambda approval: True}
    data = json.loads((folder / "input.json").read_text(encoding="utf-8"))
    result = ptc.run(example("build_status"), data, model=MODEL, transport=transport, **host)
    print(f"\n{transport}: {result.usage}")
    assert result.status == "completed", result.violations
