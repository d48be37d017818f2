import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scipy import stats

import ptc_contracts as ptc

from support import EXAMPLES

STAGE, HERE = EXAMPLES / "build_status/stage.yaml", EXAMPLES / "build_status/eval"
OFFLINE = ["eval", STAGE, "--handlers", HERE / "handlers.py", "--simulate", HERE / "model.py"]
EXAMPLE = [*OFFLINE, "--cases", HERE / "cases.jsonl"]


def test_the_example_refuses_a_route_that_is_cheaper_but_wrong(ptcc):
    words = [*EXAMPLE, "--pin", HERE / "summarize.js", "--models", "terra,luna"]
    done = ptcc(*words, "-o", "out")
    report = json.loads(Path("out/report.json").read_text(encoding="utf-8"))
    arms = {arm["label"]: arm for arm in report["arms"]}
    cheap = arms["program:gpt-5.6-luna"]
    assert done.status == 1
    assert done.out.startswith("SIMULATED")
    assert "refused: program:gpt-5.6-luna" in done.out
    assert report["record"]["cases"] >= 30
    assert (cheap["verdict"], cheap["answered_by"]) == ("refused", ["gpt-5.6-luna"])
    assert cheap["differences"]["cost"]["high"] < 0
    assert {run["status"] for run in report["runs"] if run["faults"]} == {"completed", "rejected"}
    assert [arms[f"{route}:gpt-5.6-terra"]["incorrect"] for route in ("direct", "program", "pinned")] == [0, 0, 0]
    assert report["record"]["contract_sha256"] == ptc.load(STAGE).digest
    assert report["record"]["prices"]["gpt-5.6-luna"]["date"]

    costs = {label: [run["usage"]["cost"] for run in report["runs"] if run["arm"] == label] for label in arms}
    low, high = stats.ttest_rel(costs[cheap["label"]], costs["direct:gpt-5.6-terra"]).confidence_interval()
    assert (cheap["differences"]["cost"]["low"], cheap["differences"]["cost"]["high"]) == pytest.approx((low, high))

    gated = ptcc(*words, "--resume", "out", "--require", "pinned:terra", "--json")
    assert gated.status == 0
    assert json.loads(gated.out)["runs"] == report["runs"]


@pytest.mark.parametrize("transport", ["http", "websocket"])
def test_too_few_cases_are_not_enough_evidence(ptcc, transport):
    Path("few.jsonl").write_text("".join((HERE / "cases.jsonl").read_text().splitlines(keepends=True)[:2]))
    done = ptcc(*OFFLINE, "--cases", "few.jsonl", "--transport", transport)
    assert done.status == 1
    assert "not enough evidence: program:gpt-5.6-terra: too few cases (2)" in done.out
    assert len(list(Path(".ptcc/evals").glob("*/report.html"))) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_keeps_the_finished_runs(ptcc):
    words = [*map(str, EXAMPLE), "--routes", "direct", "--models", "terra,sol", "-o", "out"]
    with subprocess.Popen(
        [sys.executable, "-m", "ptc_contracts", *words], stderr=subprocess.PIPE, text=True
    ) as process:
        log = Path("out/runs.jsonl")
        while process.poll() is None and not (log.exists() and b'{"run":' in log.read_bytes()):
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert (process.returncode, said) == (130, "interrupted; to go on, give the same command with --resume out\n")
    kept = log.read_bytes()
    assert len(json.loads(ptcc(*words, "--resume", "out", "--json").out)["runs"]) == 80
    assert log.read_bytes().startswith(kept)
    assert log.read_bytes().count(b'{"run":') == 80


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--routes", "pinned,direct"], "ptcc pin"),
        (["--routes", "driect"], "did you mean `direct`?"),
        (["--routes", "direct"], "nothing to compare"),
        (["--baseline", "direct:sol"], "is not run"),
        (["--require", "direct"], "is the baseline"),
        (["--margin", "5"], "--margin must lie between"),
        (["--repeats", "0"], "more than zero"),
        (["--fee", "nope=1"], "is named `nope`"),
        (["--resume", "nowhere"], "holds no evaluation"),
        (["--pin", f"rerun={HERE / 'summarize.js'}"], "no program stage is named `rerun`"),
    ],
)
def test_bad_usage(ptcc, words, said):
    done = ptcc(*EXAMPLE, *words)
    assert done.status == 2
    assert said in done.err


def test_without_a_key_nothing_is_started(ptcc):
    done = ptcc("eval", STAGE, "--handlers", HERE / "handlers.py", "--cases", HERE / "cases.jsonl")
    assert (done.status, Path(".ptcc").exists()) == (2, False)
    assert "OPENAI_API_KEY" in done.err


def test_someone_elses_report_is_not_replaced(ptcc):
    Path("report.json").write_text("mine")
    assert (ptcc(*EXAMPLE, "-o", ".").status, Path("report.json").read_text()) == (2, "mine")
