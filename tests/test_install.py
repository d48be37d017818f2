"""Installing as users do. It needs a package index and half a minute, so it runs only with CI_FULL=1."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from support import EXAMPLES, ROOT, SHARED

pytestmark = pytest.mark.skipif(not os.environ.get("CI_FULL"), reason="set CI_FULL=1")


def test_a_wheel_from_the_sdist_and_a_git_url_both_work_outside_the_checkout(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    contracts = [*tmp_path.glob("examples/*/stage.yaml"), *SHARED.glob("acceptance/*.yaml")]
    for number, source in enumerate([next(tmp_path.glob("dist/*.whl")), f"git+{ROOT.as_uri()}"]):
        run(scripts / "pip", "uninstall", "--yes", "ptc-contracts")
        run(scripts / "pip", "install", source)
        run(scripts / "ptcc", "init", f"starter{number}")
        run(scripts / "ptcc", "check", "--deny-warnings", f"starter{number}/stage.yaml", *contracts)
        assert [run(scripts / "ptcc", "compile", each).stderr for each in contracts] == [""] * len(contracts)
