import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, call, emitted, message, program, serving, shared

FOLDER = EXAMPLES / "build_status"
HANDLERS = ("--handlers", FOLDER / "handlers.py")
RUN = ("run", FOLDER / "stage.yaml", "--input", "input.json", *HANDLERS, "--run-id", "one")


@pytest.fixture
def api(ptcc, monkeypatch):
    Path("input.json").write_text('{"repos": ["acme/web"]}')
    evidence = [{"repo": "acme/web", "failed_tests": ["test_login_timeout"]}]
    with serving(
        [program(), call("get_build_status", {"repo": "acme/web"}, "p1")],
        [emitted({"total": 1, "passed": 0, "failed": 1, "evidence": evidence}), message("acme/web \x1b[2Jfails.")],
        [call("rerun_build", {"repo": "acme/web"})],
        [message({"reran": ["acme/web"]})],
    ) as api:
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield api


def test_pause_resume_show_and_prune(ptcc, api):
    paused = ptcc(*RUN, "--stream")
    assert paused.status == 3
    _, *command = paused.out.splitlines()[-1].partition("   ")[0].split()[1:]
    done = ptcc(*command, "--by", "ada", "--transport", "websocket", "--json")
    assert (done.status, json.loads(done.out)["output"]) == (0, {"reran": ["acme/web"]})

    assert "completed" in ptcc("show").out
    drawn = ptcc("show", "one").out
    for words in ("/* scripted */", "get_build_status", "rules held: every_repo_checked", "approved by ada", "$0.00"):
        assert words in drawn
    assert "\x1b" not in drawn
    assert json.loads(ptcc("show", "one", "--json").out)["timeline"][-1]["kind"] == "finished"
    assert ptcc("prune", "--older-than", "0s").out == "deleted 1 run, kept 0\n"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (("resume", "one", "--journal", "absent.db"), "there is no journal"),
        (RUN[:2], '"repos" is a required property'),
        (RUN[:4], "`get_build_status` has no handler"),
        ((*RUN, "--handlers", "broken.py"), "broken.py:1: ZeroDivisionError"),
        ((*RUN, "--handlers", "no_such_module"), "No module named"),
        ((*RUN, "--journal", "input.json/db"), "cannot use the journal"),
    ],
)
def test_bad_usage_is_one_clear_error_and_no_request(ptcc, api, words, error):
    Path("broken.py").write_text("1 / 0")
    done = ptcc(*words)
    assert (done.status, done.out, api.requests) == (2, "", [])
    assert error in done.err


def test_the_acceptance_cases():
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-B", shared("acceptance/cases.py")], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
