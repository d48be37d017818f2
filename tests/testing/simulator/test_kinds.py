import json

import jsonschema_rs
import pytest

from ptc_contracts import ToolError
from ptc_contracts.testing import Call, Program, Say, Search, Simulator

from support import SHARED

PROGRAMS, FROM_PROGRAM = {"type": "programmatic_tool_calling"}, {"allowed_callers": ["programmatic"]}
SERVER = {"type": "mcp", "server_label": "carrier", "server_url": "https://carrier.example/mcp"}
SCHEMA = SHARED / "data/openai-responses.wire.schema.json"


def track(parcel):
    if parcel == "lost":
        raise ToolError("no such parcel")
    return {"days": 3}


HOSTED = {
    "carrier.track": track,
    "shell": lambda commands: [{"stdout": each.upper()} for each in commands],
    "code_interpreter": lambda code: "4",
    "web_search": lambda query: ["https://news.example/strike"],
}


def talk(script, tools, answer=None):
    """Every item of a conversation. `answer` gives the client's item for each of the model's that needs one."""
    items = [{"type": "message", "role": "user", "content": "Go."}]
    while items[-1].get("role") != "assistant":
        reply = Simulator(script, hosted=HOSTED).respond({"model": "gpt-5.6", "tools": tools, "input": items})
        assert reply.status == 200, reply.body
        if SCHEMA.exists():
            definitions = json.loads(SCHEMA.read_text(encoding="utf-8"))["$defs"]
            jsonschema_rs.validate(
                {"$defs": definitions, "items": {"$ref": "#/$defs/ResponseStreamEvent"}}, reply.stream()
            )
        items = [*items, *reply.body["output"], *filter(None, map(answer or (lambda item: None), reply.body["output"]))]
    return items


def emitted(items):
    return next(item["result"] for item in items if item["type"] == "program_output")


def approving(item):
    if item["type"] == "mcp_approval_request":
        return {
            "type": "mcp_approval_response",
            "approval_request_id": item["id"],
            "approve": "secret" not in item["arguments"],
        }
    return None


def test_approvals_pause_a_program_and_only_approved_calls_run():
    code = "text(await Promise.all(['a', 'secret', 'lost'].map(parcel => tools.track({parcel}))))"
    items = talk([Program(code)], [PROGRAMS, SERVER | FROM_PROGRAM], approving)
    found, denied, lost = json.loads(emitted(items))
    assert (found, denied, lost["error"]["type"]) == (
        {"days": 3},
        {"error": "the call was not approved"},
        "mcp_tool_execution_error",
    )
    assert [item["type"] for item in items].count("mcp_call") == 2


def test_hosted_calls_that_need_no_approval_run_within_one_response():
    tools = [
        PROGRAMS,
        SERVER | FROM_PROGRAM | {"require_approval": {"never": {"tool_names": ["track"]}}},
        {"type": "shell", "environment": {"type": "container_auto"}} | FROM_PROGRAM,
        {"type": "code_interpreter", "container": {"type": "auto"}} | FROM_PROGRAM,
    ]
    code = """text([(await tools.track({parcel: 'a'})).days, (await tools.shell({commands: ['ls']}))[0].stdout,
        await tools.code_interpreter('2 + 2')])"""
    assert emitted(talk([Program(code)], tools)) == '[3,"LS","4"]'


@pytest.mark.parametrize(
    ("tool", "call", "fields", "result"),
    [
        ({"type": "custom", "name": "sql"}, "sql('select 1')", {"output": "1"}, "1"),
        (
            {"type": "apply_patch"},
            "apply_patch({type: 'delete_file', path: 'a'})",
            {"status": "completed", "output": "ok"},
            "ok",
        ),
        (
            {"type": "shell"},
            "shell({commands: ['ls']})",
            {"output": [{"stdout": "a", "stderr": "", "outcome": {"type": "exit", "exit_code": 2}}]},
            '[{"stdout":"a","stderr":"","exit_code":2}]',
        ),
    ],
)
def test_a_program_waits_for_the_clients_own_kinds(tool, call, fields, result):
    def answer(item):
        return "caller" in item and {
            "type": f"{item['type']}_output",
            "call_id": item["call_id"],
            "caller": item["caller"],
            **fields,
        }

    assert emitted(talk([Program(f"text(await tools.{call})")], [PROGRAMS, tool | FROM_PROGRAM], answer)) == result


def test_searches_keep_their_citations():
    citations = [{"url": "https://news.example/strike", "title": "Strike"}, {"file_id": "f1", "filename": "sla.md"}]
    script = [Call("web_search", {"query": "strike"}), Call("file_search", {"query": "sla"}), Say("Late.", citations)]
    _, web, files, message = talk(script, [{"type": "web_search"}, {"type": "file_search", "vector_store_ids": ["v"]}])
    assert (web["action"]["sources"][0]["url"], files["queries"]) == (citations[0]["url"], ["sla"])
    assert [note["type"] for note in message["content"][0]["annotations"]] == ["url_citation", "file_citation"]


@pytest.mark.parametrize("execution", ["server", "client"])
def test_a_deferred_tool_must_be_loaded_before_the_program_starts(execution):
    member = {"type": "function", "name": "eta", "parameters": None, "strict": False, "defer_loading": True}
    space = {"type": "namespace", "name": "shipping", "description": "", "tools": [member | FROM_PROGRAM]}
    tools = [PROGRAMS, {"type": "tool_search", "execution": execution}, *[space] * (execution == "server")]

    def answer(item):
        if item.get("execution") == "client":
            return {"type": "tool_search_output", "execution": "client", "call_id": item["call_id"], "tools": [space]}
        if item["type"] == "function_call":
            return {
                "type": "function_call_output",
                "call_id": item["call_id"],
                "caller": item["caller"],
                "output": item["namespace"],
            }
        return None

    program = Program("text(await tools.eta({}))")
    assert emitted(talk([Search(["shipping"]), program], tools, answer)) == "shipping"
    assert "tools.eta is not a function" in emitted(talk([program, Search(["shipping"]), Say("Oh.")], tools, answer))
