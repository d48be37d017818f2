"""`ptc.OpenApi` and `--openapi`, against real FastAPI services on loopback."""

import json
import re
import runpy
import shlex
import shutil
import socket
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from cli.conftest import ptcc  # noqa: F401
from integrations.api_service import SEEN, app, recording, served

import ptc_contracts as ptc
from ptc_contracts.integrations.openapi import operations
from ptc_contracts.integrations.openapi.requests import RequestWriter

from support import DONE, EXAMPLES, call, contract, outputs_in, serving

TOKEN = "Bearer t0p-s3cret-value"


@pytest.fixture(scope="module")
def url():
    with served(recording) as address:
        yield address


@pytest.fixture
def use(ptcc, url):  # noqa: F811
    """Run a contract whose model calls one imported tool. `more` is added to that tool."""
    Path("api.json").write_text(json.dumps(app.openapi()))
    assert ptcc("import", "api.json", "-o", "tools.yaml").status == 0
    imported = Path("tools.yaml").read_text()

    def run(tool, *calls, more="timeout: 5s", **options):
        SEEN.clear()
        Path("tools.yaml").write_text(imported.replace(f"  {tool}:\n", f"  {tool}:\n    {more}\n"))
        uses = f"{{{tool}: {{approval: never, tolerate: 100%}}}}"
        staged = contract(f"include: tools.yaml\nstages:\n  s: {{mode: direct, goal: Call., tools: {uses}}}")
        api = ptc.OpenApi("api.json", **{"base_url": url, "headers": {"Authorization": TOKEN}} | options)
        with serving([call(tool, args) for args in calls], DONE) as model:
            result = ptc.run(staged, {}, handlers=api, client=model.client(), journal="runs.db")
        told = [item["output"] for item in model.requests[-1]["input"] if item.get("type") == "function_call_output"]
        return SimpleNamespace(told=told, outcomes=[each.outcome for each in result.writes], result=result)

    return run


@pytest.mark.parametrize(
    ("tool", "args", "told"),
    [
        (
            "get_item",
            {"id": "é ?#%;", "tag": ["a&deep=0", "b,c"], "deep": True, "x_trace": "t1"},
            '{"id":"é ?#%;","tag":["a&deep=0","b,c"],"deep":true,"trace":"t1"}',
        ),
        ("put_item", {"id": 1, "name": "a", "tags": None}, '{"name":"a","tags":[]}'),
        ("send_form", {"name": "a&count=9", "count": 2}, "a&count=9 x2"),
        ("delete_items", {"id": [1, 2]}, "null"),
        ("get_text", {}, "123"),
    ],
)
def test_arguments_and_results_make_the_round_trip(use, tool, args, told):
    done = use(tool, args)
    assert (done.result.status, done.told, [each.headers["authorization"] for each in SEEN]) == (
        "completed",
        [told],
        [TOKEN],
    )


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        *(("get_item", {"id": each}) for each in ("", ".", "..", "../private", "a/b", "a\\b", "%2e%2e", "a%2Fb", "me")),
        *(("get_item", {"id": "a", "x_trace": each}) for each in ("t\r\nX-Api-Key: k", "t\nx", "é", "not the host's")),
        ("get_item", {"id": "a", "deep": False}),
        ("delete_items", {"id": []}),
    ],
)
def test_an_argument_that_would_leave_its_place_is_refused_and_nothing_is_sent(use, url, tool, args):
    headers = {"X-Trace": "ours"} if "host" in args.get("x_trace", "") else {}
    done = use(tool, args, base_url=f"{url}/?deep=1", headers=headers)
    assert (json.loads(done.told[0])["tool_error"]["code"], SEEN) == ("invalid-arguments", [])
    assert "unknown" not in done.outcomes


@pytest.mark.parametrize(
    ("how", "reads", "outcome"),
    [
        ("404", 1, "failed"),
        ("409", 1, "failed"),
        ("429", 2, "failed"),
        ("500", 2, "unknown"),
        ("503", 2, "unknown"),
        ("drop", 2, "unknown"),
        ("hang", 2, "unknown"),
        ("large", 1, "unknown"),
    ],
)
def test_a_read_is_retried_if_that_may_help_and_a_write_fails_only_if_nothing_was_done(use, how, reads, outcome):
    options = {"max_bytes": 2**16, "more": "timeout: 0.3s" if how == "hang" else "timeout: 5s"}
    assert ("tool_error" in use("read", {"how": how}, **options).told[0], len(SEEN)) == (True, reads)
    assert (use("write", {"how": how}, **options).outcomes, len(SEEN)) == ([outcome], 1)
    assert "idempotency-key" not in SEEN[0].headers


def test_a_write_that_reaches_no_server_has_failed(use):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert use("write", {"how": "200"}, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}").outcomes == [
            "failed"
        ]


def test_an_idempotent_write_is_sent_again_with_its_key_after_the_wait_that_was_asked_for(use):
    started = time.monotonic()
    assert use("write", {"how": "503"}, more="idempotent: true").outcomes == ["unknown"]
    first, second = (each.headers["idempotency-key"] for each in SEEN)
    assert (first, time.monotonic() - started >= 0.2) == (second, True)


def test_an_idempotent_write_that_is_turned_away_every_time_has_failed(use):
    assert (use("write", {"how": "429"}, more="idempotent: true").outcomes, len(SEEN)) == (["failed"], 2)


@pytest.mark.parametrize("status", ["301", "303", "307"])
def test_a_redirect_to_another_origin_is_not_followed(use, status):
    with served(recording) as other:
        assert "another origin" in use("read", {"how": status, "to": f"{other}/text"}).told[0]
        assert len(SEEN) == 1
        assert (use("write", {"how": status, "to": f"{other}/text"}).outcomes, len(SEEN)) == (["unknown"], 1)


@pytest.mark.parametrize(
    ("tool", "status", "to", "methods", "outcomes"),
    [
        ("read", "302", "/text", "GET GET", []),
        ("read", "302", "#", "GET " * 6, []),
        ("write", "307", "/act?how=200", "POST POST", ["done"]),
        ("write", "303", "/text", "POST GET", ["done"]),
        ("write", "303", "/act?how=404", "POST GET", ["unknown"]),
        ("write", "302", "/text", "POST", ["unknown"]),
    ],
)
def test_redirects_within_the_origin(use, tool, status, to, methods, outcomes):
    assert use(tool, {"how": status, "to": to}).outcomes == outcomes
    assert [each.method for each in SEEN] == methods.split()


@pytest.mark.parametrize("status", ["400", "500"])
def test_an_error_that_echoes_a_credential_or_a_bound_value_does_not_pass_it_on(use, url, ptcc, status):  # noqa: F811
    done = use("read", {"how": status}, more="bind: {tenant: '\"north/1\"'}", base_url=f"{url}?k=hush")
    assert ("HTTP 400 Bad Request: no: " in done.told[0]) == (status == "400")
    assert not re.search("s3cret|hush|north", done.told[0])
    assert not re.search("s3cret|hush", ptcc("show", done.result.run_id, "--journal", "runs.db").out)


def test_the_clients_log_holds_no_key(use, url, caplog):
    with caplog.at_level("INFO"):
        use("get_text", {}, base_url=f"{url}?k=hush")
    assert ("/text?k=" in caplog.text, "hush" in caplog.text) == (True, False)


def test_connections_are_used_again_and_cookies_are_not_kept(use):
    use("read", *({"how": "302", "to": f"/text?n={n}"} for n in range(30)))
    assert (len(SEEN), len({each.client.port for each in SEEN}) <= 8) == (60, True)
    assert not any("cookie" in each.headers for each in SEEN)


def test_a_header_that_only_the_host_may_give_is_asked_for_before_any_request(use):
    with pytest.raises(ptc.UsageError, match="`private` on `api` needs the header `x-api-key`"):
        use("private", {})
    assert use("private", {}, headers={"X-API-Key": "k"}).told == ["in"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"base_url": "localhost:8000"}, "base URL"),
        ({"base_url": "http://user:s3cret@"}, "base URL"),
        ({"headers": {"Authorization": "s3cret\nX: y"}}, "one line of ASCII"),
        ({"headers": {"Authorization": None}}, "one line of ASCII"),
        ({"headers": {"Authorization: s3cret": ""}}, "no space or colon"),
        ({"spec": "http://127.0.0.1:9/openapi.json"}, "not fetched"),
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(options, error):
    with pytest.raises(ptc.UsageError, match=error) as raised:
        ptc.OpenApi(**{"spec": app.openapi(), "base_url": "http://127.0.0.1"} | options)
    assert "s3cret" not in str(raised.value)


def request_for(operation, args, version="openapi", path="/a"):
    found = operations.read({version: "3", "paths": {path: {"post": {"operationId": "op"} | operation}}})
    writer = RequestWriter(urlsplit("http://127.0.0.1/v1/"), {}, found.routes)
    return writer.request(found.usable["op"], args, None)


@pytest.mark.parametrize(
    ("path", "written", "value", "target"),
    [
        ("/a", {"explode": False}, ["x", 1], "/a?p=x,1"),
        ("/a", {"style": "pipeDelimited"}, ["x", "y"], "/a?p=x%7Cy"),
        ("/a", {"style": "deepObject"}, {"k": {"l": True}}, "/a?p%5Bk%5D%5Bl%5D=true"),
        ("/a", {}, {"k": 1, "l": None}, "/a?k=1"),
        ("/a", {"content": {"application/json": {}}}, {"k": 1}, "/a?p=%7B%22k%22%3A1%7D"),
        ("/a", {"collectionFormat": "csv"}, ["x", "y"], "/a?p=x,y"),
        ("/a", {"collectionFormat": "multi"}, ["x", "y"], "/a?p=x&p=y"),
        ("/a/{p}.json#note", {"in": "path"}, ["x", "y"], "/a/x,y.json"),
        ("/a/b{p}", {"in": "path", "style": "matrix", "explode": True}, [1, 2], "/a/b;p=1;p=2"),
        ("/a/b{p}", {"in": "path", "style": "label"}, "x", "/a/b.x"),
        ("/a?v=2&p={p}", {"in": "path"}, "x/y", "/a?v=2&p=x%2Fy"),
    ],
)
def test_each_style_of_parameter(path, written, value, target):
    operation = {"parameters": [{"name": "p", "in": "query"} | written]}
    version = "swagger" if "collectionFormat" in written else "openapi"
    assert request_for(operation, {"p": value}, version, path).url == f"http://127.0.0.1/v1{target}"


@pytest.mark.parametrize(("written", "value"), [({"explode": False}, ["mine,yours"]), ({}, {"tenant": "other"})])
def test_a_value_cannot_pass_for_more_items_or_for_another_parameter(written, value):
    operation = {"parameters": [{"name": "p", "in": "query"} | written, {"name": "tenant", "in": "query"}]}
    with pytest.raises(ptc.ToolError, match="cannot"):
        request_for(operation, {"p": value})


def test_forms_with_nested_fields_and_with_parts():
    media = {"schema": {"properties": {"a": {}, "b": {}}}, "encoding": {"a": {"style": "deepObject"}}}
    args = {"a": {"k": 1}, "b": {"k": 1}}
    form = request_for({"requestBody": {"content": {"application/x-www-form-urlencoded": media}}}, args)
    parts = request_for({"requestBody": {"content": {"multipart/form-data": media}}}, args).parts
    assert (form.content, parts) == (
        b"a%5Bk%5D=1&b=%7B%22k%22%3A1%7D",
        [("a[k]", (None, "1")), ("b", (None, '{"k":1}'))],
    )


def test_the_command_line_resumes_with_a_hint_that_holds_no_secret(use, url, ptcc, monkeypatch):  # noqa: F811
    stage = "{mode: direct, goal: Call., tools: [put_item]}"
    Path("stage.yaml").write_text(f"ptc: 1\nname: t\nmodel: gpt-5.6-terra\ninclude: tools.yaml\nstages: {{s: {stage}}}")
    api = ["--openapi", "api.json", "--base-url", url, "--header", "Authorization: Bearer ${SHOP}"]
    with serving([call("put_item", {"id": 1, "name": "a"})], DONE) as model:
        for name, value in {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test-key-12345", "SHOP": "t1"}.items():
            monkeypatch.setenv(name, value)
        out = ptcc("run", "stage.yaml", "--journal", "runs.db", *api, "--header", "X-Key: s3cret").out
        hint = re.search(r"next: ptcc (.*?)   ", out)[1]
        assert ("s3cret" in out, "may be secret" in ptcc(*shlex.split(hint)).err) == (False, True)
        assert ptcc(*shlex.split(hint.replace("…", "s3cret"))).status == 0
    assert (SEEN[-1].headers["authorization"], SEEN[-1].headers["x-key"]) == ("Bearer t1", "s3cret")
    assert outputs_in(model.requests[-1]) == [{"name": "a", "tags": []}]
    assert "needs one --base-url" in ptcc("run", "stage.yaml", *api[:2]).err
    assert "belongs after an --openapi" in ptcc("run", "stage.yaml", *api[2:]).err


@pytest.fixture
def billing(ptcc, monkeypatch):  # noqa: F811
    """The example's service, running, in a copy of its folder."""
    shutil.copytree(EXAMPLES / "billing_api", ".", dirs_exist_ok=True)
    monkeypatch.setenv("BILLING_TOKEN", "any-secret")
    service = runpy.run_path("service.py", run_name="__main__")
    with served(service["app"]) as address:
        yield SimpleNamespace(url=address, reminders=service["REMINDERS"])


def test_the_example_runs_on_its_real_service(billing, ptcc):  # noqa: F811
    assert ptcc("import", "openapi.json", "-o", "tools.yaml", "--check").status == 0
    scenario = Path("scenarios/not_yet_due.scenario.yaml")
    scenario.write_text(scenario.read_text().partition("\ntools:")[0])
    api = ["test", scenario, "--openapi", "openapi.json", "--base-url", billing.url]
    assert (ptcc(*api).status, billing.reminders) == (1, {})
    done = ptcc(*api, "--header", "Authorization: Bearer ${BILLING_TOKEN}")
    assert (done.status, [each.invoice_id for each in billing.reminders.values()]) == (0, ["INV-2"]), done.out
