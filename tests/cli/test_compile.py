import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, shared


def test_the_starter_compiles_cleanly_and_is_never_overwritten(ptcc):
    assert ptcc("init").status == 0
    compiled = ptcc("compile", "stage.yaml")
    assert (compiled.status, compiled.err) == (0, "")
    assert json.loads(Path("build/low-stock/survey/tools.json").read_text())[-1]["name"] == "stage_input"
    assert (ptcc("init").status, ptcc("check", "build/low-stock/guard.json").status) == (2, 0)


def test_the_acceptance_contracts_are_clean(ptcc):
    files = [shared("acceptance/build_status.yaml"), shared("acceptance/inventory.yaml")]
    assert ptcc("check", *files, "--format", "json").out == "[]\n"


def edit(old, new):
    Path("stage.yaml").write_text(Path("stage.yaml").read_text().replace(old, new))


def test_check_finds_stale_files_and_compile_removes_only_its_own(ptcc):
    ptcc("init")
    assert ptcc("compile", "stage.yaml", "-o", "out", "--check").status == 1
    assert not Path("out").exists()
    ptcc("compile", "stage.yaml", "-o", "out")
    assert ptcc("compile", "stage.yaml", "-o", "out", "--check").status == 0
    Path("out/survey/notes.md").write_text("mine")
    edit("survey:", "count:")
    stale = ptcc("compile", "stage.yaml", "-o", "out", "--check")
    assert (stale.status, "prompt.md" in stale.out) == (1, True)
    ptcc("compile", "stage.yaml", "-o", "out")
    assert [path.name for path in Path("out/survey").iterdir()] == ["notes.md"]


def test_formats_and_exit_statuses(ptcc):
    ptcc("init")
    edit("low: list<string>", "low: list<string>\n      note: string")
    assert (ptcc("check", "stage.yaml").status, ptcc("check", "stage.yaml", "--deny-warnings").status) == (0, 1)
    edit("args.sku in", "args.skew in")
    [found] = json.loads(ptcc("check", "stage.yaml", "--format", "json").out)
    assert list(found) == ["severity", "code", "message", "help", "file", "line", "column"]
    assert (found["code"], found["line"], found["column"]) == ("unknown-field", 25, 21)
    assert ptcc("check", "stage.yaml", "--format", "github").out.startswith("::error file=stage.yaml,line=25,col=21,")
    assert [ptcc("compile", name).status for name in ("stage.yaml", "absent.yaml", ".")] == [1, 2, 2]
    assert not Path("build").exists()


def test_verify_explains_both_sides(ptcc):
    text = shared("data/recordings/openai/ptc-sequential.items.json").read_text()
    Path("log.json").write_text(text.replace('Units\\": 42', 'Units\\": 40'))
    Path("input.json").write_text('{"sku": "sku_123"}', encoding="utf-8-sig")
    done = ptcc("verify", shared("acceptance/inventory.yaml"), "log.json", "--input", "input.json")
    assert done.status == 1
    assert "`output.availableUnits` is 42" in done.out
    assert "`calls.getInventory[0].result.availableUnits` is 40" in done.out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_the_output_is_an_error_and_no_traceback():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "ptc_contracts", "graph", EXAMPLES / "refunds/stage.yaml"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot write: No space left on device\n")
