from types import SimpleNamespace

import pytest

from ptc_contracts.cli import main


@pytest.fixture
def ptcc(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
