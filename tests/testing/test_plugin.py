import subprocess
import sys
from pathlib import Path

import ptc_contracts as ptc
from ptc_contracts.cli import main
from ptc_contracts.testing import Say

from support import HANDLERS, IDS, pay, shop


def pytest_in(folder, *words):
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "-pptc_contracts", "-psyrupy", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_it_collects_scenarios_and_keeps_readable_snapshots(tmp_path):
    main(["init", str(tmp_path)])
    (tmp_path / "test_it.py").write_text("def test_it(ptc_snapshot):\n    ptc_snapshot('stage.yaml')")
    assert "2 passed" in pytest_in(tmp_path, "--snapshot-update").stdout
    [prompt] = tmp_path.glob("__snapshots__/**/*.md")
    assert prompt.read_text(encoding="utf-8") == ptc.load(tmp_path / "stage.yaml").prompt()
    assert len(list(tmp_path.glob("__snapshots__/**/*.json"))) == 1

    contract = Path(tmp_path, "stage.yaml")
    contract.write_text(contract.read_text().replace("same(output.low, [", "subset(output.low, ["))
    out = pytest_in(tmp_path, "--ptc-mutate", "-k", "test_it or scenario").stdout
    assert "2 failed" in out
    assert "subset(output.low" in out
    assert "Traceback" not in out


def test_it_imports_nothing_heavy():
    script = "import sys, ptc_contracts.testing.plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"openai", "yaml", "lark", "msgspec", "syrupy", "websockets"}.isdisjoint(loaded)


def test_the_simulator_fixture_gives_a_client(ptc_simulator):
    assert ptc.run(shop(pay()), IDS, handlers=HANDLERS, client=ptc_simulator([Say("Hi.")]).client()).answer == "Hi."


def test_the_server_fixture_catches_thedefault_client(ptc_server):
    simulator = ptc_server([Say("Hi.")])
    assert ptc.run(shop(pay()), IDS, handlers=HANDLERS, transport="websocket").answer == "Hi."
    assert len(simulator.requests) == 1
