"""The examples of the integration pages, on the simulator. The programs here are model-written."""

import io
import os
import runpy
import subprocess
import sys

from ptc_contracts.testing import Call, Program, Say, Simulator

from support import EXAMPLES

BUILDS = """
const {input} = await tools.stage_input({});
const builds = await Promise.all(input.repos.map(repo => tools.get_build_status({repo})));
const evidence = builds.filter(b => b.status === "failed").map(({repo, failed_tests}) => ({repo, failed_tests}));
const total = builds.length, failed = evidence.length;
text(JSON.stringify({total, passed: total - failed, failed, evidence}));
"""
STOCK = """
const {input: {sku}} = await tools.stage_input({});
const [{availableUnits}, {requestedUnits}] = await Promise.all([tools.getInventory({sku}), tools.getDemand({sku})]);
text(JSON.stringify({sku, availableUnits, requestedUnits, sufficient: availableUnits >= requestedUnits}));
"""


def test_the_agents_sdk_example(tmp_path, monkeypatch, capsys):
    script = {
        "summarize": [Program(BUILDS), Say("acme/web fails.")],
        "rerun": [Call("rerun_build", {"repo": "acme/web"}), Say({"reran": ["acme/web"]})],
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    with Simulator(script) as simulator, simulator.serve() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        runpy.run_path(str(EXAMPLES / "integrations/agents_sdk.py"))
    assert capsys.readouterr().out.endswith("[y/n] acme/web fails.\nreran: ['acme/web']\n")


def test_the_telemetry_example():
    with Simulator([Program(STOCK)]) as simulator, simulator.serve() as server:
        env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "test-key"}
        printed = subprocess.check_output([sys.executable, EXAMPLES / "integrations/telemetry.py"], env=env, text=True)
    *spans, status = printed.splitlines()
    assert (status, spans[-1].partition(" ms  ")[2]) == ("completed", "invoke_workflow inventory")
    assert sum("execute_tool" in span for span in spans) == 2
