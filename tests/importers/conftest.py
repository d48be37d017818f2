import json
from pathlib import Path

import pytest
from cli.conftest import ptcc  # noqa: F401


@pytest.fixture
def bring(ptcc):  # noqa: F811
    """Import a list of tools into tools.yaml."""

    def run(tools, *words):
        Path("list.json").write_text(json.dumps({"tools": tools}))
        return ptcc("import", "list.json", "-o", "tools.yaml", *words)

    return run
