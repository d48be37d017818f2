"""Compiling the tools that are not plain functions."""

import json

import jsonschema
import pytest

from support import compiled, contract, own_loop, shared

URL = "server_url: 'https://mcp.example/sse'"
HOSTED = "kind: shell, options: {environment: {type: container_auto}}"
ALL = f"""
tools:
  sql: {{kind: custom, effect: read, args: {{query: string}}, options: {{format: {{type: text}}}}, defer: true}}
  track: {{kind: mcp, effect: read, args: {{id: string}}, options: &c {{server_label: carrier, {URL}}}}}
  reroute: {{kind: mcp, effect: write, upstream: parcel.reroute, args: {{id: string}}, options: *c}}
  drive: {{kind: mcp, effect: read, options: {{connector_id: connector_googledrive, authorization: '${{TOKEN}}'}}}}
  sh: {{effect: read, {HOSTED}, description: Read the skill.}}
  patch: {{kind: apply_patch, effect: write}}
  python: {{kind: code_interpreter, effect: read}}
  web: {{kind: web_search, effect: read}}
  files: {{kind: file_search, effect: read, options: {{vector_store_ids: [vs_1]}}}}
stages:
  look:
    mode: direct
    goal: Look.
    tools: [sql, track, reroute, drive, sh, patch, python, web, files]
    handoff: [{{to: add}}]
  add: {{mode: program, goal: Add., tools: [sql, track, sh, python], output: {{n: integer}}, tool_search: client}}
"""


def test_every_kind_fits_the_wire_schema(monkeypatch):
    schema = json.loads(shared("data/openai-responses.wire.schema.json").read_text(encoding="utf-8"))
    validator = jsonschema.Draft202012Validator({"$defs": schema["$defs"], "$ref": "#/$defs/CreateResponse"})
    monkeypatch.setenv("TOKEN", "t")
    every = contract(ALL)
    requests = [own_loop(every).request(), {"model": "m", "tools": every.tools("add")}]
    assert [list(validator.iter_errors(each)) for each in requests] == [[], []]


def test_a_server_is_sent_once_and_always_asks():
    [carrier] = [each for each in contract(ALL).tools() if each.get("server_label") == "carrier"]
    assert (carrier["allowed_tools"], carrier["require_approval"]) == (["track", "parcel.reroute"], "always")


def test_the_prompt_says_which_tool_is_which_and_guesses_no_name():
    every = contract(ALL)
    assert "`reroute`: The tool `parcel.reroute` of the MCP server `carrier`." in every.prompt()
    assert "`sh`: The shell tool. Read the skill." in every.prompt()
    assert "tools.track" not in every.prompt("add")
    assert "sql" not in [each.get("name") for each in every.tools("add")]


MCP, READ = f"kind: mcp, options: {{{URL}, %s}}", "effect: read"


@pytest.mark.parametrize(
    ("tool", "stage", "code", "underlined"),
    [
        ("kind: web_search", "mode: program, output: {n: integer}", "unsupported-kind", "t"),
        ("kind: shell, defer: true", "", "unsupported-kind", "defer"),
        ("kind: shell, namespace: n", "", "unsupported-kind", "namespace"),
        ("kind: shell, args: {cmd: string}", "", "conflicting-keys", "args"),
        ("kind: shell, options: {environment: cloud}", "", "invalid-value", "environment"),
        ("kind: shell, options: {enviroment: {}}", "", "unknown-key", "enviroment"),
        ("kind: apply_patch", "", "invalid-value", "read"),
        ("kind: custom, args: {a: string, b: string}", "", "invalid-type", "args"),
        ("kind: file_search", "", "missing-key", "t"),
        ("kind: mcp", "", "missing-key", "t"),
        ("options: {a: 1}", "", "conflicting-keys", "options"),
        ("kind: shell", "tool_search: client", "conflicting-keys", "tool_search"),
        (MCP % "require_approval: never", "", "escapes-guard", "require_approval"),
        (MCP % "allowed_callers: [direct]", "", "unknown-key", "allowed_callers"),
        (MCP % "allowed_tools: {read_only: true}", "", "invalid-value", "allowed_tools"),
        (MCP % "allowed_tools: [[a]]", "", "invalid-value", "allowed_tools"),
        (MCP % "allowed_tools: [a, b]" + ", args: {}", "", "conflicting-keys", "allowed_tools"),
        (MCP % "authorization: abc", "", "secret-in-contract", "authorization"),
        (MCP % "headers: {X-Api-Key: abc}", "", "secret-in-contract", "X-Api-Key"),
        ("kind: mcp, options: {server_url: 'https://a.example/?key=abc'}", "", "secret-in-contract", "server_url"),
        (MCP % "server_label: s" + ", args: {a: string}, bind: {a: '\"x\"'}", "", "escapes-guard", "bind"),
        (f"{HOSTED}, timeout: 5s", "", "escapes-guard", "timeout"),
        (HOSTED, "tools: {t: {allow: 'true'}}", "escapes-guard", "allow"),
        (HOSTED, "tools: {t: {approval: always}}", "escapes-guard", "approval"),
        ("kind: web_search", "tools: {t: {max_calls: 2}}", "escapes-guard", "max_calls"),
        ("kind: code_interpreter", "tools: {t: {once_per: args.code}}", "escapes-guard", "once_per"),
        ("kind: shell", "tools: [t, sh]", "unsupported-kind", "sh"),
    ],
)
def test_what_cannot_be_sent_or_guarded_is_an_error(tool, stage, code, underlined):
    rest = [part for part in ("mode: direct", "tools: [t]") if part.split()[0] not in stage]
    found = compiled(f"""
    ptc: 1
    name: test
    namespaces: {{n: Some.}}
    tools:
      t: {{{READ}, {tool}}}
      sh: {{{READ}, kind: shell}}
    stages:
      s: {{goal: Go., {", ".join([*rest, *filter(None, [stage])])}}}
    """)
    assert [(each.code, each.span.text) for each in found.diagnostics] == [(code, underlined)]


@pytest.mark.parametrize("description", ["''", "' '", ""])
def test_a_namespace_is_never_sent_without_a_description(description):
    """Field report 18."""
    text = f"ptc: 1\nname: t\nnamespaces:\n  ship: {description}\ntools: {{eta: {{effect: read, namespace: ship}}}}"
    assert [each.severity for each in compiled(text).diagnostics] == ["error"]
