"""One redaction serves the journal, the log and spans."""

import json
import logging
import sys

import anthropic
import pytest
from integrations.mcp_servers import scripted

import ptc_contracts as ptc
from ptc_contracts.testing.server import Reply
from ptc_contracts.util import logs

from support import DONE, HANDLERS, IDS, call, contract, pay, serving, shop

SECRET = "hunter2-hunter2"
LOOK = """
tools:
  look: {effect: read, args: {reply?: string}}
stages:
  s: {mode: direct, goal: Look., tools: [look]}
"""


def everything_in(caplog):
    return caplog.text + repr([vars(record) for record in caplog.records])


@pytest.mark.parametrize("leak", ["test-key-12345", f"UID=app;PWD={SECRET};", f"https://shop.example/?key={SECRET}"])
def test_the_log_holds_a_handlers_traceback_and_no_more_secrets_than_the_journal(leak, caplog):
    def price(id):
        raise RuntimeError(f"refused {leak}") from OSError(f"because of {leak}")

    journal = ptc.MemoryJournal()
    with serving([call("price", {"id": "a"})], DONE) as api:
        ptc.run(
            shop(pay()), IDS, handlers=HANDLERS | {"price": price}, client=api.client(), journal=journal, run_id="r"
        )
    for kept in (everything_in(caplog), repr(journal.read("r"))):
        assert "RuntimeError: refused" in kept
        assert (SECRET in kept, "test-key" in kept) == (False, False)
    assert "in price" in caplog.text
    assert "OSError: because of" in caplog.text


def test_another_librarys_records_are_changed_only_on_our_behalf(caplog):
    log = logging.getLogger("some_library.part")
    logs.cover_library("some_library")
    with logs.redacting(str.upper):
        log.warning("for %s", "us")
    log.warning("for %s", "the application")
    assert caplog.messages == ["FOR US", "for the application"]


@pytest.fixture
def sdk_spans(monkeypatch):
    pytest.importorskip("mcp")
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("mcp.shared._otel._tracer", provider.get_tracer("sdk"))  # The global provider is set for good.
    return lambda: "".join(span.to_json() for span in exporter.get_finished_spans())


def look_through(server, reply):
    with serving([call("look", {"reply": json.dumps(reply)})], DONE) as api:
        return ptc.run(contract(LOOK), handlers=[server], client=api.client())


def test_the_mcp_sdks_spans_hold_no_secret_that_a_server_quotes(sdk_spans, tmp_path):
    server = ptc.McpServer([sys.executable, "-S", scripted.__file__], env={"SHOP": SECRET}, cwd=tmp_path)
    look_through(server, {"error": {"code": -32000, "message": "no login with hunter2-hunter2"}})
    assert "no login with [redacted]" in sdk_spans()
    assert SECRET not in sdk_spans()


def test_the_mcp_sdks_log_holds_no_token_of_a_url(sdk_spans, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    with scripted.over_http(503) as endpoint:
        look_through(ptc.McpServer(f"{endpoint.url}/{SECRET}"), {"result": {"content": []}})
    assert f"{endpoint.server_port}[redacted]" in caplog.text
    assert SECRET not in everything_in(caplog) + sdk_spans()


@pytest.mark.parametrize("secret", ["test-key-12345", "test phrase of words"])
def test_a_secret_where_a_long_error_is_cut_leaves_no_start(secret, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "test phrase of words")

    def price(id):
        raise ptc.ToolError("no " * 663 + secret + " and more")

    journal = ptc.MemoryJournal()
    with serving([call("price", {"id": "a"})], DONE) as api:
        ptc.run(
            shop(pay()), IDS, handlers=HANDLERS | {"price": price}, client=api.client(), journal=journal, run_id="r"
        )
    kept = repr(journal.read("r"))
    assert ("no " * 600 in kept, "no test" in kept) == (True, False)


@pytest.mark.parametrize("before", ["", "no " * 321])
def test_a_hosted_tools_error_is_redacted(before):
    guarded = contract("""
        tools: {look: {kind: mcp, effect: read, options: {server_label: shop, server_url: 'https://shop.example'}}}
        stages: {s: {mode: direct, goal: Look., tools: [look]}}
    """)
    error = {"type": "mcp_tool_execution_error", "content": f"{before}no login to postgres://app:{SECRET}@db"}
    failed = {"type": "mcp_call", "id": "m", "server_label": "shop", "name": "look", "arguments": "{}", "error": error}
    journal = ptc.MemoryJournal()
    with serving([failed, call("look", {})], DONE) as api:
        ptc.run(guarded, client=api.client(), journal=journal, run_id="r")
    kept = repr(journal.read("r"))
    assert ("no login to" in kept, "hunter" in kept) == (True, False)


def test_the_reason_why_a_response_is_unreadable_is_redacted():
    journal = ptc.MemoryJournal()
    with serving(Reply({"content": [{"type": f"password={SECRET}"}]})) as api:
        client = anthropic.Anthropic(base_url=api.url, api_key="test-key")
        ptc.run(shop(pay()), IDS, handlers=HANDLERS, provider="anthropic", client=client, journal=journal, run_id="r")
    kept = repr(journal.read("r"))
    assert ("cannot be read" in kept, SECRET in kept) == (True, False)
