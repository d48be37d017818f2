import os
import subprocess
import sys

import pytest

from support import EXAMPLES, call, emitted, message, program, serving

FOLDER = EXAMPLES / "integrations"


@pytest.fixture
def env(postgres):
    evidence = [{"repo": "acme/web", "failed_tests": ["test_login_timeout"]}]
    with serving(
        [program(), call("get_build_status", {"repo": "acme/web"}, "p1")],
        [emitted({"total": 1, "passed": 0, "failed": 1, "evidence": evidence}), message("acme/web fails.")],
        [call("rerun_build", {"repo": "acme/web"})],
        [message({"reran": ["acme/web"]})],
    ) as api:
        yield os.environ | {"OPENAI_BASE_URL": api.url, "OPENAI_API_KEY": "none", "PTCC_JOURNAL": postgres}


def printed(env, name, *words):
    return subprocess.check_output([sys.executable, FOLDER / name, *words], env=env, text=True, timeout=120)


def test_the_shared_journal(env):
    run_id, status = printed(env, "shared_journal.py", "start").split()
    assert status == "awaiting_approval"
    assert printed(env, "shared_journal.py", "approve") == f"{run_id} completed {{'reran': ['acme/web']}}\n"


def test_the_worker_and_the_client(env, temporal_address):
    env["TEMPORAL_ADDRESS"] = temporal_address
    with subprocess.Popen([sys.executable, FOLDER / "temporal_worker.py"], env=env) as worker:
        try:
            lines = printed(env | {"OPENAI_API_KEY": ""}, "temporal_client.py").splitlines()
        finally:
            worker.terminate()
    assert lines == ["approving rerun_build {'repo': 'acme/web'}", "completed {'reran': ['acme/web']}"]
    assert worker.returncode == 0
