"""Guarding the tools that are not plain functions. Items with a program as their caller are synthetic."""

import json

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.testing.server import Reply, refusal

from support import DONE, Played, call, codes, contract, emitted, message, program, response, serving

TOOLS = """
context: {role?: string}
namespaces: {ship: Parcels.}
tools:
  sql: {kind: custom, effect: read, args: {query: string}}
  sh: {kind: shell, effect: write}
  box: {kind: shell, effect: write, options: {environment: {type: container_auto}}}
  patch: {kind: apply_patch, effect: write}
  web: {kind: web_search, effect: read}
  python: {kind: code_interpreter, effect: read}
  track:
    kind: mcp
    effect: read
    args: {id: string}
    returns: {days: integer}
    options: &carrier {server_label: carrier, server_url: 'https://carrier.example', authorization: '${CARRIER}'}
  reroute: {kind: mcp, effect: write, args: {id: string}, options: *carrier}
  eta: {effect: read, namespace: ship, defer: true, description: When a parcel arrives.}
  wipe: {effect: read, defer: true, description: Forget a parcel.}
  rates: {effect: read, defer: true, description: 汇率查询}
stages:
  s: {goal: Go., %s}
"""


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("CARRIER", "s3cr3t-carrier-value")


def direct(tools, more=""):
    return contract(TOOLS % f"mode: direct, tools: {tools}, {more}")


def asks(name, id="A", n=1, **fields):
    fields |= {"server_label": "carrier", "name": name, "arguments": json.dumps({"id": id})}
    return {"type": "mcp_approval_request", "id": f"mcpr_{n}", **fields}


def ran(request, output='{"days": 2, "extra": 1}', **fields):
    return (
        request | {"type": "mcp_call", "id": "mcp_1", "approval_request_id": request["id"], "output": output} | fields
    )


def shell(*commands, **fields):
    return {
        "type": "shell_call",
        "call_id": f"sh_{commands}",
        "action": {"commands": commands, "timeout_ms": None},
    } | fields


def boxed(*commands):
    asked = shell(*commands, environment={"type": "container_reference", "container_id": "c"})
    output = [{"stdout": "ok", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    return [json.loads(json.dumps(asked)), {"type": "shell_call_output", "call_id": asked["call_id"], "output": output}]


def sent(run, count=1):
    return run.guard.request()["input"][-count:]


def test_a_custom_tool_gets_its_text_by_name():
    asked = {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "select 1"}
    run = Played(direct("{sql: {allow: \"startswith(args.query, 'select')\"}}"), [[asked]], {"sql": lambda query: "1"})
    assert sent(run) == [{"type": "custom_tool_call_output", "call_id": "c", "output": "1"}]
    run.say([asked | {"call_id": "d", "input": "drop table t"}, call("sql", {"query": "select 2"})])
    run.say(DONE)
    assert (len(run.ran), codes(run.result)) == (1, ["call-not-allowed", "tool-not-allowed"])


def test_a_local_shell_and_a_patch_go_to_their_handlers_and_a_refusal_fits_the_wire():
    patch = {"type": "apply_patch_call", "call_id": "p", "operation": {"type": "delete_file", "path": "/etc/x"}}
    tools = """{sh: {allow: 'args.commands == ["ls"]'}, patch: {allow: 'args.path == "a"'}}"""
    handlers = {"sh": lambda commands: [{"stdout": "a", "stderr": "", "exit_code": 0}]}
    run = Played(direct(tools), [[shell("ls"), shell("rm"), patch]], handlers)
    listed, removed, patched = sent(run, 3)
    assert listed["output"] == [{"stdout": "a", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    assert (removed["output"][0]["outcome"]["exit_code"], patched["status"], len(run.ran)) == (1, "failed", 1)


def test_a_shell_call_never_runs_where_the_contract_did_not_put_it():
    run = Played(direct("{box: {approval: never}}"), [[shell("ls")], DONE], {"box": print})
    assert (run.ran, codes(run.result)) == ([], ["tool-not-allowed"])
    assert codes(Played(direct("[sh]"), [boxed("ls")]).result) == ["tool-not-allowed"]


def test_hosted_calls_are_evidence_and_citations_are_kept():
    search = {"type": "web_search_call", "id": "w", "action": {"query": "q", "sources": [{"url": "https://a.example"}]}}
    said = message("See https://a.example")
    said["content"][0]["annotations"] = [note := {"type": "url_citation", "url": "https://a.example"}]
    run = Played(direct("[web]", "answer: {mention: 'calls.web[0].result.sources'}"), [[search, said]])
    assert (run.result.stages["s"].citations, run.result.usage.hosted_calls) == ([note], {"web_search": 1})
    assert run.requests[0]["include"] == ["web_search_call.action.sources"]
    assert codes(Played(direct("[web]", "budget: {calls: 1}"), [[search, search | {"id": "x"}]]).result) == [
        "budget-exceeded"
    ]


def test_a_hosted_write_is_listed_and_not_repeated_unseen():
    run = Played(direct("{box: {approval: never}}"), [[*boxed("pay"), *(e | {"call_id": "2"} for e in boxed("pay"))]])
    assert (codes(run.result), [each.outcome for each in run.result.writes]) == (["duplicate-call"], ["done"] * 2)
    with serving(refusal("Oops.", status=500), DONE) as api:
        stopped = ptc.run(direct("{box: {approval: never}}"), client=api.client())
        assert (codes(stopped), len(api.requests)) == (["api-error", "write-outcome-unknown"], 1)
        assert ptc.resume(stopped, client=api.client()).status == "completed"


def test_the_rules_answer_an_mcp_request_and_see_its_result():
    stage = direct("{track: {allow: args.id == 'A'}}", "ensure: {days: 'calls.track[*].result.days == [2]'}")
    run = Played(stage, [[asks("track"), asks("track", "B", 2), asks("other", n=3)]])
    assert [each["approve"] for each in sent(run, 3)] == [True, False, False]
    run.say([ran(asks("track")), *DONE])
    assert (run.result.status, codes(run.result)) == ("completed", ["call-not-allowed", "tool-not-allowed"])


@pytest.mark.parametrize("item", [ran(asks("reroute", n=2)), ran(asks("reroute", "B")), ran(asks("reroute"))])
def test_an_mcp_call_that_was_not_approved_ends_the_run_and_is_listed(item):
    run = Played(direct("[reroute]"), [[asks("reroute")], [item, *DONE]], approve=False)
    assert (run.result.status, codes(run.result), len(run.result.writes)) == ("rejected", ["call-not-allowed"], 1)


def test_a_hosted_write_runs_once_and_nothing_overtakes_it():
    run = Played(direct("[reroute, track]"), [[asks("reroute"), asks("track", n=2)]])
    assert [each["approve"] for each in sent(run, 2)] == [True, False]
    run.say([ran(asks("reroute"), "moved"), asks("reroute", n=3)])
    assert (sent(run)[0]["approve"], "duplicate-call" in sent(run)[0]["reason"]) == (False, True)


def test_mcp_in_a_program_keeps_its_caller():
    """Field report 4."""
    rule = "output.n == calls.track[0].result.days + len(calls.python)"
    stage = contract(TOOLS % f"mode: program, tools: [track, python], output: {{n: integer}}, ensure: {{n: '{rule}'}}")
    caller = {"type": "program", "caller_id": "p1"}
    run = Played(stage, [[program(), asks("track", caller=caller), asks("track", "B", 2)]])
    assert [(each["approve"], each.get("caller")) for each in sent(run, 2)] == [(True, caller), (True, None)]
    computed = {"type": "code_interpreter_call", "id": "ci", "code": "1"}
    run.say([ran(asks("track")), computed, emitted({"n": 3}), *DONE])
    assert run.result.status == "completed"
    assert codes(Played(stage, [[asks("track")], [computed]]).result) == ["wrong-caller", "wrong-caller"]


@pytest.mark.parametrize(("resolution", "approve"), [("retry", True), ("done", False), ("failed", False)])
def test_a_request_that_may_have_written_is_not_sent_again(resolution, approve):
    last = [ran(asks("reroute"))] * approve + DONE
    with serving([asks("reroute")], ConnectionError(), last) as api:
        stopped = ptc.run(direct("{reroute: {approval: never, tolerate: 1}}"), client=api.client())
        again = ptc.resume(stopped, client=api.client())
        assert (again.writes[0].outcome, len(api.requests)) == ("unknown", 2)
        result = ptc.resume(again, resolved={again.writes[0].id: resolution}, client=api.client())
    assert [each["approve"] for each in api.requests[2]["input"] if "approve" in each] == [approve]
    assert (result.status, result.writes[0].outcome) == ("completed", resolution.replace("retry", "done"))


def test_a_request_that_was_turned_away_is_sent_again():
    busy = refusal("Slow down.", status=429)
    busy.headers["retry-after"] = "0"
    with serving([asks("reroute")], busy, [ran(asks("reroute")), *DONE]) as api:
        assert ptc.run(direct("{reroute: {approval: never}}"), client=api.client()).status == "completed"


@pytest.mark.parametrize(
    "error", [None, {"type": "http_error"}, {"type": "mcp_tool_execution_error", "content": "No."}]
)
def test_a_hosted_write_without_a_result_holds_the_answer_back(error):
    items = [ran(asks("reroute"), None, error=error)] if error else []
    run = Played(direct("[reroute]"), [[asks("reroute")], [*items, *DONE]])
    assert (run.result.status, run.result.answer, run.result.writes[0].outcome) == ("failed", None, "unknown")
    run.guard.resolve(run.result.writes[0], "done")
    assert run.result.answer == "Done."


def test_a_secret_is_sent_and_never_kept(tmp_path, monkeypatch):
    with serving(refusal("Bad token s3cr3t-carrier-value")) as api:
        ptc.run(direct("[track]"), client=api.client(), journal=tmp_path / "runs.db")
        monkeypatch.delenv("CARRIER")
        with pytest.raises(ptc.UsageError, match="CARRIER"):
            ptc.run(direct("[track]"), client=api.client())
    assert [request["tools"][0]["authorization"] for request in api.requests] == ["s3cr3t-carrier-value"]
    assert not any(b"s3cr3t" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_description_is_no_place_for_a_variable():
    tools = (
        "tools: {m: {kind: mcp, effect: read, description: '${CARRIER}', options: {server_url: 'https://a.example'}}}"
    )
    request = contract(tools + "\nstages: {s: {mode: direct, goal: Go., tools: [m]}}").guard().request()
    assert "s3cr3t" not in json.dumps(request)


@pytest.mark.parametrize(
    ("query", "role", "found"),
    [
        ("parcels arriving", "admin", ["ship", "wipe"]),
        ("parcels arriving", "guest", ["ship"]),
        ("wipe", "guest", ["ship", "rates"]),
        ("今天的汇率", "admin", ["rates"]),
    ],
)
def test_a_search_offers_only_what_the_context_allows(query, role, found):
    stage = direct(
        "{eta: , wipe: {allow: context.role == 'admin' and len(calls.eta) > 0}, rates: }", "tool_search: client"
    )
    search = {"type": "tool_search_call", "execution": "client", "call_id": "ts", "arguments": {"query": query}}
    run = Played(stage, [[search]], context={"role": role})
    assert [each["type"] for each in run.requests[0]["tools"]] == ["tool_search"]
    assert [each["name"] for each in sent(run)[0]["tools"]] == found


def test_a_gateway_that_drops_tools_is_noticed():
    """Field report 19."""

    def gateway(request):
        kept = [each for each in request["tools"] if each["type"] == "function"]
        return Reply(response(*DONE, tools=kept))

    with serving(gateway) as api:
        result = ptc.run(direct("[eta, wipe]"), handlers={"eta": lambda: 1, "wipe": lambda: 1}, client=api.client())
    assert (result.status, "`namespace`" in result.violations[0].message) == ("rejected", True)


def test_the_host_may_refuse_a_hosted_call():
    with serving([asks("reroute")], DONE) as api:
        result = ptc.run(direct("{reroute: {approval: never}}"), client=api.client(), authorize=lambda call: False)
    assert (api.requests[1]["input"][-1]["approve"], codes(result), result.writes) == (False, ["call-not-allowed"], [])


@pytest.mark.parametrize("spoiler", [[], [{"type": "function_call"}], [{"type": "web_search_call"}]])
def test_every_hosted_write_of_a_bad_response_is_listed(spoiler):
    again = [each | {"call_id": "2"} for each in boxed("pay")]
    run = Played(direct("{box: {approval: never}}"), [[*spoiler, *boxed("pay"), *again, *boxed("rm")]])
    assert (run.result.status, [each.args["commands"] for each in run.result.writes]) == (
        "rejected",
        [["pay"], ["pay"], ["rm"]],
    )


def test_a_rate_limit_in_mid_response_may_follow_a_write():
    late = Reply(
        {}, events=[{"type": "response.created"}, {"type": "error", "status": 429, "error": {"message": "No."}}]
    )
    with serving([asks("reroute")], late) as api:
        result = ptc.run(direct("{reroute: {approval: never}}"), client=api.client(), transport="websocket")
    assert (result.writes[0].outcome, len(api.requests)) == ("unknown", 2)


def test_a_wrapped_client_does_not_send_an_approval_twice():
    approval = {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True}
    with serving([asks("reroute")], refusal("Oops.", status=500)) as api:
        create = ptc.wrap(api.client(), direct("{reroute: {approval: never}}")).responses.create
        first = create(model="m", input="Go.")
        for error in (openai.InternalServerError, ptc.ContractViolation):
            with pytest.raises(error):
                create(model="m", input=[approval], previous_response_id=first.id)
    assert len(api.requests) == 2


def test_a_resolved_write_loses_its_approval():
    run = Played(direct("[reroute, sql]"), [[asks("reroute")], []])
    run.guard.resolve(run.result.writes[0], "done")
    request = run.guard.request(chained=True)
    assert [each["approve"] for each in request["input"] if "approve" in each] == [False]


def test_a_secret_that_the_server_echoes_is_not_kept(tmp_path):
    def echo(request):
        failed = ran(asks("track"), None, error={"type": "http_error", "message": "bad s3cr3t-carrier-value"})
        return [{"type": "tool_search_output", "tools": request["tools"]}, failed]

    with serving([asks("track")], echo, DONE) as api:
        ptc.run(direct("[track]"), client=api.client(), journal=tmp_path / "runs.db")
    assert api.requests[2]["input"][-2]["tools"] == api.requests[0]["tools"]
    assert not any(b"s3cr3t" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_command_is_the_same_under_other_limits_and_unknown_after_a_timeout():
    def played(code):
        slower = shell("pay") | {"call_id": "2", "action": {"commands": ["pay"], "timeout_ms": 9}}
        handlers = {"sh": lambda **args: [{"stdout": "", "stderr": "", "exit_code": code}]}
        return Played(direct("[sh]"), [[shell("pay")], [slower], DONE], handlers)

    assert (len(played(0).ran), played(None).result.writes[0].outcome) == (1, "unknown")


@pytest.mark.parametrize("id", ["", "ts"])
def test_a_call_needs_an_id_of_its_own(id):
    search = {"type": "tool_search_call", "execution": "client", "call_id": "ts", "arguments": {}}
    run = Played(direct("[wipe]"), [[search, call("wipe", {}, call_id=id)]])
    assert (run.ran, codes(run.result)) == ([], ["protocol-error"])
