"""A contract with tools of other kinds, and a simulated model that calls each."""

from ptc_contracts.testing import Call, Say, Simulator

HOSTED = """
tools:
  web: {kind: web_search, effect: read}
  sql: {kind: custom, effect: read, args: {query: string}}
  reroute:
    kind: mcp
    effect: write
    args: {id: string}
    options: {server_label: carrier, server_url: 'https://carrier.example'}
stages:
  ship: {mode: direct, goal: Reroute the parcel., tools: [web, sql, reroute]}
"""


def hosted_model():
    calls = [Call("web_search", {"query": "SECRET"}), Call("sql", "select 1"), Call("carrier.reroute", {"id": "A"})]
    return Simulator(
        [*calls, Say("Done.")], hosted={"web_search": lambda **args: [], "carrier.reroute": lambda id: "ok"}
    )
