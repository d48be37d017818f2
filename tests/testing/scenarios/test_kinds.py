"""One scenario with a tool of every kind, run, mutated and exported."""

from pathlib import Path

import pytest

from ptc_contracts.testing import load_scenario, mutate, run_scenario
from ptc_contracts.testing.scenarios.export import scenario_text

CONTRACT = """
namespaces: {shipping: Parcels on their way.}
tools:
  eta: {effect: read, args: {parcel: string}, returns: {days: integer}, namespace: shipping, defer: true}
  scans:
    kind: mcp
    effect: read
    upstream: list_scans
    options: {server_label: carrier, server_url: "https://carrier.example/mcp", authorization: "${NEVER_SET}"}
    args: {parcel: string}
    returns: {count: integer}
  desk: {kind: mcp, effect: write, options: {server_label: helpdesk, server_url: "https://desk.example/mcp"}}
  sql: {kind: custom, effect: read}
  incident: {kind: shell, effect: read, options: {environment: {type: container_auto}}}
  terminal: {kind: shell, effect: read}
  edit: {kind: apply_patch, effect: write}
  python: {kind: code_interpreter, effect: read, options: {container: {type: auto}}}
  news: {kind: web_search, effect: read}
  manuals: {kind: file_search, effect: read, options: {vector_store_ids: [vs_1]}}
stages:
  trace:
    mode: program
    goal: Trace the parcel.
    tool_search: SEARCH
    tools: [eta, scans]
    output: {days: integer, scans: integer}
    ensure:
      days_are_real: output.days == calls.eta[0].result.days
      scans_are_real: output.scans == calls.scans[0].result.count
    handoff: [{to: explain}]
  explain:
    mode: direct
    goal: Explain the delay.
    tools: [desk, sql, incident, python, news, manuals]
    handoff: [{to: note}]
  note:
    mode: direct
    goal: Note it down.
    tools: [terminal, edit]
    output: {edits: integer}
    ensure: {edits_are_real: output.edits == len(calls.edit)}
"""
SCENARIO = """
tools:
  eta: [{result: {days: 3}}]
  scans: [{args: {parcel: P1}, result: {count: 2}}]
  desk.open_ticket: [{result: T-1}]
  sql: [{result: "1"}]
  incident: [{result: Look for strikes.}]
  python: [{result: "72"}]
  terminal: [{result: [{stdout: notes.md, stderr: "", exit_code: 0}]}]
  edit: [{result: done}]
approvals: approve
model:
  trace:
    - search: shipping
    - program: |
        const [{ days }, { count }] = await Promise.all([tools.eta({ parcel: "P1" }), tools.scans({ parcel: "P1" })]);
        text({ days, scans: count });
  explain:
    - call: {incident: {commands: [cat SKILL.md]}}
    - call: [{news: {query: strike}}, {manuals: {query: delays}}, {python: {code: 3 * 24}}, {sql: {input: select 1}}]
    - call: {desk.open_ticket: {title: Late}}
    - say: A strike holds it up.
      citations: [{url: "https://news.example/strike", title: Strike}]
  note:
    - call: {terminal: {commands: [ls]}}
    - call: {edit: {type: create_file, path: late.md, diff: +strike}}
    - output: {edits: 1}
expect:
  stages: {trace: {output: {days: 3, scans: 2}}}
  violations: []
  writes: [{tool: desk}, {tool: edit, args: {path: late.md}}]
"""


@pytest.mark.parametrize("search", ["hosted", "client"])
def test_every_kind_can_be_scripted_mutated_and_exported(scenario, search):
    outcome = run_scenario(scenario(SCENARIO, contract=CONTRACT.replace("SEARCH", search)))
    assert outcome.passed, outcome.report()
    assert outcome.result.stages["explain"].citations[0]["title"] == "Strike"

    mutants = mutate(outcome)
    assert {each.field for each in mutants} >= {"output.days", "calls.eta", "calls.scans", "calls.edit"}
    assert {each.field for each in mutants if each.survived} == {  # No rule speaks of these.
        "calls.eta.args.parcel",
        "calls.scans.args.parcel",
        "calls.desk",
        "errors.desk",
    }

    text = scenario_text(outcome.scenario.contract.checked, outcome.steps, "stage.yaml")
    Path("saved.scenario.yaml").write_text(text, encoding="utf-8")
    again = run_scenario(load_scenario("saved.scenario.yaml"))
    assert again.passed, again.report()
    assert (again.result.stages, again.result.usage.calls) == (outcome.result.stages, outcome.result.usage.calls)
