import pytest

from ptc_contracts.testing import Program, Say, Simulator

from support import reply_to

PROGRAMS = {"type": "programmatic_tool_calling"}
EMPTY = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
TOOL = {"type": "function", "name": "look", "parameters": EMPTY, "strict": True, "allowed_callers": ["programmatic"]}
REQUEST = {"model": "gpt-5.6-terra", "store": False, "tools": [PROGRAMS, TOOL], "input": "Go."}
SCRIPT = [Program("text(await Promise.all([tools.look({}), tools.look({})]))"), Say("Done.")]


def refused(request, socket=None):
    reply = Simulator(SCRIPT).respond(request, socket)
    assert reply.status in (400, 404)
    assert reply.body["error"]["code"] != "simulator_script"
    return reply.body["error"]["message"]


def tool(**changes):
    return {"tools": [PROGRAMS, TOOL | changes]}


def field(**keywords):
    return EMPTY | {"properties": {"a": {"type": "string", **keywords}}, "required": ["a"]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": None}, "Missing required parameter: 'model'"),
        ({"model": "gpt-5.5"}, "Tool 'programmatic_tool_calling' is not supported"),
        ({"tool": []}, "Unknown parameter: 'tool'"),
        ({"input": 3}, "Invalid 'input'"),
        ({"input": [{"type": "nonsense"}]}, "input[0].type"),
        ({"previous_response_id": "resp_1"}, "not found"),
        ({"tool_choice": {"type": "function", "name": "other"}}, "'other' not found"),
        ({"tools": [TOOL]}, "needs 'programmatic_tool_calling'"),
        ({"tools": [PROGRAMS, PROGRAMS]}, "given twice"),
        ({"tools": [{"type": "web_search", "allowed_callers": ["direct"]}]}, "tools[0].allowed_callers"),
        ({"tools": [{"type": "mcp", "server_label": "a"}]}, "server_url"),
        (tool(name="a.b"), "tools[1].name"),
        (tool(allowed_callers=["program"]), "'direct' and 'programmatic'"),
        (tool(outputSchema={}), "Unknown parameter: 'tools[1].outputSchema'"),
        (tool(defer_loading=True), "needs 'tool_search'"),
        (tool(parameters={"type": "object"}), "additionalProperties"),
        (tool(parameters=EMPTY | {"properties": {"a": {"type": "string"}}}), "'a' is missing"),
        (tool(parameters=EMPTY | {"allOf": []}), "'allOf' is not permitted"),
        (tool(parameters=field(pattern=r"^\p{L}+$"), strict=False), "is not a 'regex'"),
        (tool(output_schema=field(pattern="^(?<year>[0-9]{4})$")), "is not a 'regex'"),
        (tool(parameters=field(pattern="^(?!-).*$"), strict=False), "lookaround"),
        (tool(parameters=field(enum=['13"'])), "a quote or a newline"),
        (tool(name="python"), "reserved"),
        ({"tools": [PROGRAMS, {"type": "namespace", "name": "web", "tools": [TOOL]}]}, "reserved"),
    ],
)
def test_a_bad_request_is_refused(changes, message):
    assert message in refused(REQUEST | changes)


@pytest.fixture(scope="module")
def history():
    """The message, reasoning, program, two calls, their outputs, the program's output and the answer."""
    simulator = Simulator(SCRIPT)
    items = [{"role": "user", "content": "Go."}, *simulator.respond(REQUEST).body["output"]]
    items += [reply_to(call, 1) for call in items[3:]]
    return items + simulator.respond(REQUEST | {"input": items}).body["output"]


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (1, None, "without its 'reasoning' item"),
        (1, {"encrypted_content": None}, "not persisted"),
        (2, {"code": "text(2)"}, "fingerprint"),
        (2, {"fingerprint": None}, "input[2].fingerprint"),
        (3, {"created_by": "system"}, "input[3].created_by"),
        (3, None, "No tool call found"),
        (5, None, "No tool output found for function call"),
        (5, {"caller": None}, "the same 'caller'"),
        (5, {"output": {"a": 1}}, "input[5].output"),
        (5, {"call_id": "c" * 65}, "string too long"),
        (7, {"id": None}, "input[7].id"),
    ],
)
def test_a_broken_history_is_refused(history, index, change, message):
    items = [*history[:index], *([history[index] | change] if change else []), *history[index + 1 :]]
    assert message in refused(REQUEST | {"input": items})


def test_without_its_program_item_the_model_writes_the_program_again(history):
    output = Simulator(SCRIPT).respond(REQUEST | {"input": history[:2] + history[3:7]}).body["output"]
    assert [item["type"] for item in output] == ["reasoning", "program", "function_call", "function_call"]


def test_an_unstored_response_is_known_only_to_its_socket_until_a_request_fails():
    simulator, socket = Simulator([Say("Hi.")]), {}
    create = REQUEST | {"type": "response.create"}

    def follow(response, memory, **changes):
        return simulator.respond(create | {"previous_response_id": response.body["id"]} | changes, memory)

    first = simulator.respond(create, socket)
    assert follow(first, {}).body["error"]["code"] == "previous_response_not_found"
    second = follow(first, socket)
    assert (second.status, follow(second, socket, input=3).status) == (200, 400)
    assert follow(second, socket).body["error"]["code"] == "previous_response_not_found"
    assert "Unknown parameter: 'stream'" in refused(create | {"stream": True}, {})
