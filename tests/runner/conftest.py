import pytest

import ptc_contracts as ptc


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def journal(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return ptc.MemoryJournal() if request.param == "memory" else tmp_path / "runs.db"
