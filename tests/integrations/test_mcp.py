import json
import os
import shlex
import shutil
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psutil
import pytest
from cli.conftest import ptcc  # noqa: F401
from integrations.mcp_servers import scripted

import ptc_contracts as ptc
from ptc_contracts import McpServer
from ptc_contracts.integrations.mcp import results
from ptc_contracts.integrations.mcp.session import McpSession, NotSent

from support import EXAMPLES, call, codes, contract, emitted, message, outputs_in, program, serving

pytest.importorskip("mcp")
COMMAND = [sys.executable, "-S", scripted.__file__]
SECRET = "hunter2-hunter2"
CONTRACT = """
tools:
  look: {{effect: read, args: {{reply?: string, note?: any}}, {look}}}
  add: {{effect: write, upstream: cart.add, args: {{reply?: string}}, {add}}}
  {tools}
stages:
  s: {{mode: direct, goal: Shop., tools: {{look: {{}}, add: {{approval: {approval}, tolerate: 1}}, {uses}}}}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text(**parts):
    return CONTRACT.format(**{"look": "", "add": "", "tools": "", "uses": "", "approval": "never"} | parts)


def calls():
    log = Path("calls.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def saying(*texts, **more):
    return {"content": [{"type": "text", "text": each} for each in texts]} | more


def asking(tool, reply):
    return call(tool, {"reply": json.dumps(reply)})


def run(*items, handlers=None, journal=None, **parts):
    """The result, and what the model was told."""
    with serving(*([item] for item in items), [message("Done.")]) as api:
        handlers = handlers or McpServer(COMMAND)
        result = ptc.run(contract(text(**parts)), handlers=handlers, client=api.client(), journal=journal)
    return result, [item["output"] for item in api.requests[-1]["input"] if "output" in item]


def assert_stopped():
    for pid in {each["pid"] for each in calls()} if os.name == "posix" else ():
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_arguments_arrive_under_the_upstream_name_and_the_server_is_stopped(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    result, told = run(call("look", {"note": {"a": None}}), call("add", {"reply": None}))
    assert (result.status, told) == ("completed", ["ok", "ok"])
    look, add = calls()
    assert (look["arguments"], add["name"], add["arguments"]) == ({"note": {"a": None}}, "cart.add", {})
    assert add["_meta"]["ptc-contracts/idempotency-key"] == result.writes[0].id
    assert "OPENAI_API_KEY" not in look["env"]
    assert_stopped()


IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}


@pytest.mark.parametrize(
    ("result", "returns", "value"),
    [
        (saying("prose", structuredContent={"a": 1}), None, {"a": 1}),
        (saying('{"a": 1}'), None, {"a": 1}),
        (saying('{"a": 1}'), "string", '{"a": 1}'),
        (saying("42"), None, "42"),
        (saying("42"), "integer", 42),
        (saying("{broken"), None, "{broken"),
        (saying("1", "2", structuredContent={"result": [1, 2]}), "list<integer>", [1, 2]),
        (saying('{"a": 1}', structuredContent={"result": '{"a": 1}'}), "{a?: integer}", {"a": 1}),
        (saying('{"a": 1}', '{"a": 2}'), None, [{"a": 1}, {"a": 2}]),
        (saying('{"a": 1}'), "list<map<integer>>", [{"a": 1}]),
        (saying(), "list<integer>", []),
        (saying(), None, None),
        (saying("one", "two"), "string", "one\ntwo"),
        (saying("urgent"), "list<string>", ["urgent"]),
        (saying("7"), "list<string>", ["7"]),
        (saying("7"), "list<integer>", [7]),
        (saying("[1, 2]"), "list<string>", [1, 2]),
        (saying("null"), "list<string>", "null"),
        (saying("Nothing found"), "list<integer>", "Nothing found"),
        (saying('{"a": 1}', "This tool is deprecated."), "{a: integer}", {"a": 1}),
        (saying('{\n  "a": 1\n}\n\n[20 calls left]'), "{a: integer}", {"a": 1}),
        (saying("Found:", '{"a": 1}', '{"a": 2}'), "list<map<integer>>", [{"a": 1}, {"a": 2}]),
        (saying("[1, 2]\nCached."), "list<integer>", [1, 2]),
        (saying("[1] Smith, 2020"), "list<integer>", "[1] Smith, 2020"),
        (saying('{"a": 1}\n{"a": 2}'), "{a: integer}", '{"a": 1}\n{"a": 2}'),
        (saying('{"a": 1}', '{"a": 2}', "Cached."), "{a: integer}", [{"a": 1}, {"a": 2}, "Cached."]),
        (saying('{"a": 1}', '{"a": '), "list<map<integer>>", [{"a": 1}, '{"a": ']),
        ({"content": [*saying("See:")["content"], IMAGE]}, None, ["See:", IMAGE]),
    ],
)
def test_the_value_of_a_result(result, returns, value):
    shop = contract(text(look=f"returns: {returns}" if returns else ""))
    assert results.value(result, shop.checked.tools["look"]) == value


@pytest.mark.parametrize(("cursor", "then"), [("", "more"), ("", "same"), ("", "error"), ("2", "more"), ("2", "same")])
def test_an_empty_or_repeating_cursor(cursor, then):
    server = McpServer(COMMAND, env={"CURSORS": json.dumps([cursor, then])})
    assert run(call("look", {}), call("add", {}), handlers=server)[1] == ["ok", "ok"]


def test_a_server_that_died_while_idle_is_started_again_before_a_write():
    def approve(approval):
        psutil.Process(calls()[0]["pid"]).kill()
        time.sleep(0.3)
        return True

    with serving([call("look", {})], [call("add", {})], [message("Done.")]) as api:
        shop = contract(text(approval="always"))
        result = ptc.run(shop, handlers=McpServer(COMMAND), client=api.client(), approve=approve)
    assert (result.writes[0].outcome, len({each["pid"] for each in calls()})) == ("done", 2)


def test_a_result_that_has_drifted_is_refused():
    result, told = run(asking("look", {"result": saying('{"qty": 1}')}), look="returns: {units: integer}")
    assert (codes(result), "invalid-result" in told[0]) == (["invalid-result"], True)


FAILED = {"result": saying("no such cart", isError=True)}


def error(code):
    return {"error": {"code": code, "message": "no such cart"}}


@pytest.mark.parametrize(("reply", "shown"), [(FAILED, True), (error(-32602), True), (error(-32603), False)])
def test_a_failed_read_is_an_error_for_the_model(reply, shown):
    result, [told] = run(asking("look", reply))
    assert (result.status, [*json.loads(told)], "no such cart" in told) == ("completed", ["tool_error"], shown)


@pytest.mark.parametrize(
    "reply", [FAILED, error(-32601), error(-32602), error(-32603), "exit", "hang", {"result": {"content": 5}}]
)
def test_a_write_that_may_have_run_is_unknown_and_not_sent_again(reply):
    result, _ = run(asking("add", reply), add="timeout: 0.5s")
    assert (codes(result), result.writes[0].outcome, len(calls())) == (["write-outcome-unknown"], "unknown", 1)


@pytest.mark.parametrize(("reply", "declines"), [(FAILED, ["no such"]), (error(1), ["no such"])])
def test_a_write_that_cannot_have_run_has_failed(reply, declines):
    result, _ = run(asking("add", reply), handlers=McpServer(COMMAND, declines=declines))
    assert (result.status, result.writes[0].outcome) == ("completed", "failed")


@pytest.mark.parametrize(("method", "sent"), [("POST", False), ("GET", True)])
def test_a_lost_server_may_have_run_the_call_that_was_only_being_listened_for(method, sent):
    cause = httpx2.ConnectError("refused", request=httpx2.Request(method, "http://127.0.0.1/mcp"))
    session = SimpleNamespace(_server=McpServer(COMMAND))
    assert isinstance(McpSession._broken(session, cause, SimpleNamespace(last_words=str)), NotSent) is not sent


def test_a_server_that_died_is_started_again_and_its_secrets_stay_out_of_the_journal(ptcc):  # noqa: F811
    server = McpServer(COMMAND, env={"SHOP": SECRET})
    result, told = run(asking("look", "exit"), call("look", {}), handlers=server, journal="runs.db")
    assert ("unavailable" in told[0], told[1], len({each["pid"] for each in calls()})) == (True, "ok", 3)
    assert "out of memory with [redacted]" in ptcc("show", result.run_id, "--journal", "runs.db").out
    assert not any(SECRET.encode() in each.read_bytes() for each in Path().glob("runs.db*") if each.is_file())
    assert_stopped()


@pytest.mark.parametrize(
    ("status", "outcome", "ran"), [(404, "done", 1), (401, "failed", 0), (429, "failed", 0), (504, "unknown", 0)]
)
def test_what_an_http_status_means_for_a_write(status, outcome, ran):
    with scripted.over_http(status) as server:
        result, _ = run(call("add", {}), handlers=McpServer(server.url))
    assert (result.writes[0].outcome, len(calls()), server.sessions) == (outcome, ran, 1 + ran)


@pytest.mark.parametrize(("statuses", "outcome"), [((429, 429), "failed"), ((504, 429), "unknown")])
def test_an_idempotent_write_has_failed_only_if_every_attempt_was_turned_away(statuses, outcome):
    with scripted.over_http(*statuses) as server:
        result, _ = run(call("add", {}), handlers=McpServer(server.url), add="idempotent: true")
    assert (result.writes[0].outcome, server.statuses) == (outcome, [])


def test_a_read_is_tried_again_after_a_gateway_fault():
    with scripted.over_http(503) as server:
        assert run(call("look", {}), handlers=McpServer(server.url))[1] == ["ok"]


def test_python_comes_first_and_servers_are_told_apart_by_name():
    def look(reply=None, note=None):
        return "python"

    servers = [McpServer([*COMMAND, name], name=name) for name in ("eu", "us")]
    tools = "us_look: {effect: read, upstream: look}"
    handlers = [*servers, look, {"add": lambda reply=None: "added"}]
    _, told = run(call("look", {}), call("us_look", {}), handlers=handlers, tools=tools, uses="us_look: {}")
    assert (told, [each["argv"] for each in calls()]) == (["python", "ok"], [["us"]])
    with pytest.raises(ptc.UsageError, match="`look` could run on `eu`, `us`; name it after one, as in `eu_look"):
        run(handlers=servers)


@pytest.mark.parametrize(
    ("tool", "problem"),
    [
        ("effect: read, upstream: lok", "there is no tool `lok` on `scripted.py`; is it `look`"),
        ("effect: read, upstream: look, args: {tenant: string}", "does not take `tenant`"),
        ("effect: write, upstream: look, kind: shell", "only a Python function can handle a tool of the kind `shell`"),
        ("effect: write, upstream: look, kind: apply_patch", "only a Python function can handle"),
    ],
)
def test_a_tool_that_the_server_lacks_is_reported_before_any_request(tool, problem):
    with serving() as api, pytest.raises(ptc.UsageError, match=problem):
        ptc.run(contract(text(tools=f"t: {{{tool}}}", uses="t: {}")), handlers=McpServer(COMMAND), client=api.client())
    assert api.requests == []


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (["./absent"], "there is no file or command `./absent`"),
        (
            [sys.executable, "-S", "-c", f"raise SystemExit('bad key {SECRET}')", SECRET],
            r"answered\n  \| bad key \[redacted",
        ),
        ([sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], "did not list its tools within 1s"),
    ],
)
def test_a_server_that_does_not_start_is_explained(command, why):
    with pytest.raises(ptc.UsageError, match=why):
        run(handlers=McpServer(command, start_timeout=1 if "within" in why else 60))


def test_an_endpoint_that_refuses_is_explained():
    with scripted.over_http(token="other") as server, pytest.raises(ptc.UsageError, match="HTTP 401; give its cred"):
        run(handlers=McpServer(server.url))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ptc.UsageError, match="cannot reach the MCP server `127") as raised:
            run(handlers=McpServer(f"http://ada:{SECRET}@127.0.0.1:{unheard.getsockname()[1]}/{SECRET}"))
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("leave", [False, True])
def test_a_stream_may_be_advanced_and_left_from_different_tasks(leave):
    with serving([call("look", {})], [message("Done.")]) as api:
        updates = iter(ptc.stream(contract(text()), handlers=McpServer(COMMAND), client=api.client()))
        assert any(update.kind == ("result" if leave else "finished") for update in updates)
        updates.close()
    assert len(calls()) == 1
    assert_stopped()


def test_the_command_line_pauses_and_resumes_without_printing_a_secret(ptcc, monkeypatch):  # noqa: F811
    Path("stage.yaml").write_text("ptc: 1\nname: shop\nmodel: m\n" + text(approval="always"))
    Path("local.py").write_text("def look(reply=None, note=None): ...")
    monkeypatch.setenv("SHOP", SECRET)
    with serving([call("add", {})], [message("Done.")]) as api, scripted.over_http(token=f"Bearer {SECRET}") as server:
        shop = {"type": "streamable-http", "url": server.url, "headers": {"Authorization": "Bearer ${SHOP}"}}
        Path("mcp.json").write_text(
            json.dumps({"mcpServers": {"shop": shop, "a": {"disabled": True}, "b": {"enabled": False}}})
        )
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        paused = ptcc("run", "stage.yaml", "--handlers", "local.py", "--mcp", "mcp.json")
        assert (paused.status, calls(), SECRET in paused.out) == (3, [], False)
        assert ptcc(*paused.out.partition("next: ptcc ")[2].partition("   ")[0].split()).status == 0
    assert len(calls()) == 1


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"comand": "x"}, "did you mean `command`"),
        ({"command": "x", "args": "a b"}, "Expected `array`, got `str` - at `.*args`"),
        ({"command": "x", "env": {"A": "${ABSENT_VARIABLE}"}}, "needs the environment variable `ABSENT_VARIABLE`"),
        ({"command": "x", "headers": {"A": "b"}}, "`headers` go with a URL"),
        ({"url": "example.com"}, "does not start with http"),
        ({"url": "https://example.com/sse", "type": "sse"}, "has the type `sse`"),
        ({}, "either a `command` or a `url`"),
    ],
)
def test_a_mistake_in_a_config_file_is_named(entry, problem):
    Path("mcp.json").write_text(json.dumps({"servers": {"shop": entry}}))
    with pytest.raises(ptc.PtcError, match=f"`shop`.*{problem}"):
        McpServer.from_config("mcp.json")


def test_a_live_import_reads_every_page_and_calls_only_what_is_asked(ptcc):  # noqa: F811
    source = ("import", "SHOP=1 " + shlex.join(COMMAND), "-o", "tools.yaml")
    done = ptcc(*source)
    assert (done.status, "`odd`" in done.err, "upstream: cart.add" in Path("tools.yaml").read_text()) == (1, True, True)
    assert "may be a write" in ptcc(*source, "--call", "look", "--call", "cart.add").err
    kept = {file: file.read_text() for file in (Path("tools.yaml"), Path("tools.lock.json"))}
    for file, written in kept.items():  # As if it had been a read at the last import.
        file.write_text(written.replace("effect: write", "effect: read").replace('"write"', '"read"'))
    assert "may be a write" in ptcc(*source, "--call", "cart.add").err
    for file, written in kept.items():
        file.write_text(written)
    assert calls() == []
    assert "no such cart" in ptcc(*source, "--call", "look=" + json.dumps({"reply": json.dumps(FAILED)})).err
    Path("args.json").write_text(json.dumps({"reply": json.dumps({"result": saying('{"units": 3}')})}))
    assert "~ look" in ptcc(*source, "--call", "look=args.json").out
    assert "units: number" in Path("tools.yaml").read_text()
    assert "SHOP" in calls()[-1]["env"]
    assert_stopped()


def test_a_program_runs_against_a_streamable_http_server_of_the_sdk(ptcc):  # noqa: F811
    from integrations.api_service import served
    from mcp.server.mcpserver import MCPServer
    from mcp.types import ToolAnnotations

    shop = MCPServer("shop", log_level="CRITICAL")

    @shop.tool(name="shop.price", annotations=ToolAnnotations(read_only_hint=True))
    def price(sku: str, coupon: str | None = None) -> int:
        return len(sku) - bool(coupon)

    with served(shop.streamable_http_app(), lifespan="auto") as address:
        url = f"{address}/mcp"
        name = ptcc("import", url, "-o", "tools.yaml").out.split("`")[3]
        rule = f"output.n == sum(calls.{name}[*].result.result)"
        stage = f"tools: [{name}], output: {{n: integer}}, ensure: {{n: '{rule}'}}"
        total = contract(f"include: tools.yaml\nstages:\n  s: {{mode: program, goal: Add., {stage}}}")
        asked = [call(name, {"sku": "x" * n, "coupon": None}, "p1") for n in range(20)]
        with serving([program(), *asked], [emitted({"n": 190}), message("190.")]) as api:
            result = ptc.run(total, handlers=McpServer(url), client=api.client())
    assert (result.output, outputs_in(api.requests[1])[3]) == ({"n": 190}, {"result": 3})


@pytest.fixture
def time_server(monkeypatch):
    if not os.environ.get("CI_FULL"):
        pytest.importorskip("mcp_server_time")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def test_the_example_runs_on_tools_imported_from_the_reference_time_server(time_server, ptcc):  # noqa: F811
    shutil.copytree(EXAMPLES / "world_clock", ".", dirs_exist_ok=True)
    Path("tools.yaml").unlink()
    assert ptcc("import", "mcp.json#time", "-o", "tools.yaml").status == 0
    scenario = Path("scenarios/meeting.scenario.yaml")
    scenario.write_text(scenario.read_text().partition("\ntools:")[0])
    assert ptcc("test", scenario).status == 1
    done = ptcc("test", scenario, "--mcp", "mcp.json")
    assert done.status == 0, done.out
