"""The examples of the integration pages, on the simulator."""

import io
import os
import runpy
import subprocess
import sys

from ptc_contracts.testing import Call, Program, Say, Simulator

from support import EXAMPLES

BUILDS = (EXAMPLES / "build_status/scenarios/honest.js").read_text(encoding="utf-8")
STOCK = (EXAMPLES / "inventory/scenarios/compare.js").read_text(encoding="utf-8")


def test_the_agents_sdk_example(tmp_path, monkeypatch, capsys):
    script = {
        "summarize": [Program(BUILDS), Say("acme/web and acme/billing fail.")],
        "rerun": [Call("rerun_build", {"repo": "acme/web"}), Say({"reran": ["acme/web"]})],
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    with Simulator(script) as simulator, simulator.serve() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        runpy.run_path(str(EXAMPLES / "integrations/agents_sdk.py"))
    # The first stage's message was written before the rerun, so it is not the run's answer.
    assert capsys.readouterr().out.endswith("""[y/n] {"reran":["acme/web"]}\nreran: ['acme/web']\n""")


def test_the_telemetry_example():
    with Simulator([Program(STOCK)]) as simulator, simulator.serve() as server:
        env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "test-key"}
        printed = subprocess.check_output([sys.executable, EXAMPLES / "integrations/telemetry.py"], env=env, text=True)
    *spans, status = printed.splitlines()
    assert (status, spans[-1].partition(" ms  ")[2]) == ("completed", "invoke_workflow inventory")
    assert sum("execute_tool" in span for span in spans) == 2
