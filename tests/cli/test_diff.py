import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support import EXAMPLES, ROOT

STAGE = """
ptc: 1
name: n
include: ../shared/tools.yaml
stages:
  s: {mode: program, goal: Go., tools: [t], output: {n: integer}, program: s.js}
"""
TOOLS = "tools: {t: {effect: read, timeout: 5s, returns: {n: integer}}}"


def git(*words):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], check=True, capture_output=True
    )


@pytest.fixture
def repository(ptcc):
    for name, text in {"a b/stage.yaml": STAGE, "a b/s.js": "text(1)", "lib/tools.yaml": TOOLS}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("shared").symlink_to("lib")
    git("init")
    git("add", ".")
    git("commit", "-m", "First")


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("calls: 3", "calls: 30", 1, "stages.rerun.budget.calls: raised\n      - 3\n      + 30"),
        ("build_id: string", "id: string", 1, "breaks: 2"),
        ("calls: 3", "calls: 2", 0, "narrows: 1"),
        ("three at most", "at most three", 0, "wording: 1"),
        ("args.repo in input.repos", "(args.repo  in  input.repos)", 0, "no change in meaning"),
    ],
)
def test_only_widening_and_breaking_exit_1(ptcc, old, new, status, said):
    original = EXAMPLES / "build_status/stage.yaml"
    Path("new.yaml").write_text(original.read_text().replace(old, new))
    done = ptcc("diff", original, "new.yaml")
    assert done.status == status
    assert said in done.out
    assert ("**Needs review**" in ptcc("diff", original, "new.yaml", "--format", "markdown").out) == bool(status)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/stage.yaml")), ids=lambda file: file.parent.name)
def test_a_contract_means_the_same_as_its_compiled_form(ptcc, file):
    ptcc("compile", file, "-o", "out")
    assert json.loads(ptcc("diff", file, "out/guard.json", "--format", "json").out)[0]["changes"] == []


def test_an_edited_prompt_in_a_compiled_contract_shows(ptcc):
    ptcc("compile", EXAMPLES / "refunds/stage.yaml", "-o", "out")
    Path("edited.json").write_text(Path("out/guard.json").read_text().replace("never follow", "follow"))
    assert "stages.pay.prompt" in ptcc("diff", "out/guard.json", "edited.json").out


def test_includes_and_pinned_programs_come_from_the_commit(ptcc, repository, monkeypatch):
    assert ptcc("diff", "--against", "HEAD", "a b/stage.yaml").status == 0
    Path("lib/tools.yaml").write_text(TOOLS.replace("5s", "50s"))
    Path("a b/s.js").write_text("text(2)")
    monkeypatch.chdir("a b")
    done = ptcc("diff", "--against", "HEAD", "stage.yaml", "--format", "json")
    found = [(each["place"], each["old"], each["new"]) for each in json.loads(done.out)[0]["changes"]]
    assert (done.status, found) == (1, [("tools.t.timeout", "5", "50"), ("stages.s.program", "text(1)", "text(2)")])


def test_a_contract_that_the_commit_lacks_widens(ptcc, repository):
    shutil.copy(EXAMPLES / "refunds/stage.yaml", "new.yaml")
    done = ptcc("diff", "--against", "HEAD", "a b/stage.yaml", "new.yaml")
    assert done.status == 1
    assert "issue_refund: the stage can call this write, at times without approval" in done.out


def test_an_include_that_the_commit_lacks_is_not_taken_from_disk(ptcc, repository):
    git("rm", "--cached", "lib/tools.yaml")
    git("commit", "-m", "Second")
    done = ptcc("diff", "--against", "HEAD", "a b/stage.yaml")
    assert done.status == 1
    assert "that commit has no such file" in done.err


@pytest.mark.parametrize(
    ("words", "said"),
    [(["--against", "nope"], "no commit `nope`"), (["--against=--all"], "no commit `--all`"), ([], "give two files")],
)
def test_bad_usage(ptcc, repository, words, said):
    done = ptcc("diff", "a b/stage.yaml", *words)
    assert done.status == 2
    assert said in done.err


def test_the_pre_commit_hooks_run_as_defined(ptcc):
    check, fresh = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    shutil.copy(EXAMPLES / "refunds/stage.yaml", "stage.yaml")
    assert ptcc(*shlex.split(check["entry"])[1:], "stage.yaml").status == 0
    command = [*shlex.split(fresh["entry"])[1:], *fresh["args"]]
    assert ptcc(*command).status == 1
    ptcc("compile", "stage.yaml")
    assert ptcc(*command).status == 0
