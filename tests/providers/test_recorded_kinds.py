"""Each real recording of a tool kind passes under a fitting contract, and is refused under one that forbids it."""

import pytest

import ptc_contracts as ptc
from ptc_contracts.watch import transcripts

from support import Played, codes, contract, message, recording

ARGS = "{from_currency?: string, to_currency?: string, pair?: string}"
RATE = f"get_exchange_rate: {{effect: read, defer: true, args: {ARGS}%s}}"
MCP = "%s: {kind: mcp, effect: write, options: {server_url: 'https://mcp.example'}}"
BOX = "sh: {kind: shell, effect: read, options: {environment: {type: container_auto}}}"
CASES = [
    ("tool-search-hosted", None, RATE % "", "len(calls.get_exchange_rate) == 1"),
    ("tool-search-hosted-stateless", [1, 2], RATE % "", "len(calls.get_exchange_rate) == 1"),
    ("tool-search-client", None, RATE % "", "len(calls.get_exchange_rate) == 1"),
    ("tool-search-client-stream", None, RATE % "", "len(calls.get_exchange_rate) == 1"),
    ("namespace-tool-search", None, RATE % ", namespace: tools", "len(calls.get_exchange_rate) == 1"),
    ("mcp-approval", None, MCP % "dmcp", "calls.dmcp[0].args.name == 'roll' and calls.dmcp[0].result == '6'"),
    ("mcp-approval-stream", None, MCP % "zip1", "len(calls.zip1) == 1"),
    ("mcp-approval-denied", None, MCP % "zip1", "errors.zip1[0].error.code == 'denied'"),
    ("shell-skills", None, BOX, "calls.sh[*].result[*].exit_code == [0, 0]"),
    ("shell-container-stream", None, BOX, "len(calls.sh) == 1"),
    ("shell-local", None, "sh: {kind: shell, effect: write}", "len(calls.sh[0].args.commands) == 3"),
    ("apply-patch", [0, 2], "p: {kind: apply_patch, effect: write}", "calls.p[0].args.path == 'hello.txt'"),
    ("custom-tool", [0, 1], "execute_code: {kind: custom, effect: read}", "len(calls.execute_code) == 1"),
]
RESULTS = {"sh": [{"stdout": "", "stderr": "", "exit_code": 0}]}


def under(tool, rule="true"):
    return contract(f"""
    namespaces: {{tools: Some tools.}}
    tools: {{{tool}}}
    stages:
      s:
        mode: direct
        goal: Go.
        tools: [{tool.partition(":")[0]}]
        ensure: {{saw: "{rule}"}}
        answer: {{sources: any}}  # The recorded answers rest on results that these handlers do not give.
    """)


def exchanges(name, chosen):
    return [each for index, each in enumerate(recording(name)) if chosen is None or index in chosen]


def played(stage, name, chosen):
    bodies = [
        turn.response | {"tools": None} for turn in transcripts.read(exchanges(name, chosen), stage.checked).exchanges
    ]
    handlers = {tool: lambda tool=tool, **args: RESULTS.get(tool, "ok") for tool in stage.checked.tools}
    return Played(stage, [*bodies, [message("Done.")]], handlers, approve="denied" not in name)


@pytest.mark.parametrize(("name", "chosen", "tool", "rule"), CASES)
def test_a_recording_is_driven(name, chosen, tool, rule):
    assert (played(under(tool, rule), name, chosen).result.violations) == []
    refused = played(under("other: {effect: read}"), name, chosen)
    assert (refused.ran, "tool-not-allowed" in codes(refused.result)) == ([], True)


@pytest.mark.parametrize(("name", "chosen", "tool", "rule"), CASES)
def test_a_recording_is_verified(name, chosen, tool, rule):
    records = exchanges(name, chosen)
    unfinished = name in ("namespace-tool-search", "shell-local")
    assert codes(ptc.verify(under(tool, rule), records)) == ["response-incomplete"] * unfinished
    assert "tool-not-allowed" in codes(ptc.verify(under("other: {effect: read}"), records))


@pytest.mark.parametrize(("name", "chosen", "tool", "rule"), [CASES[2], CASES[5], CASES[8], CASES[11]])
def test_the_guards_own_items_pass_as_a_transcript(name, chosen, tool, rule):
    run = played(under(tool, rule), name, chosen)
    last = transcripts.read(exchanges(name, chosen), run.guard.contract).exchanges[-1].response["output"]
    assert ptc.verify(under(tool, rule), run.requests[-1]["input"] + last).status == "completed"
