import textwrap
from pathlib import Path

import pytest

from ptc_contracts.testing import load_scenario

from support import SHOP, total

collect_ignore = ["released"]  # test_released.py runs them.

ADD_UP = """
const {input} = await tools.stage_input({});
const prices = await Promise.all(input.ids.map(id => tools.price({id})));
text(JSON.stringify({cents: prices.reduce((sum, each) => sum + each.cents, 0)}));
"""


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    """Reads a scenario from text, in a folder with a contract and `add_up.js`."""
    monkeypatch.chdir(tmp_path)
    Path("add_up.js").write_text(ADD_UP)

    def read(text, stages=None, contract=None):
        body = textwrap.dedent(contract) if contract else SHOP.format(stages=stages or total(), price="", charge="")
        Path("stage.yaml").write_text(f"ptc: 1\nname: test\nmodel: gpt-5.6-terra\n{body}")
        Path("a.scenario.yaml").write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return load_scenario("a.scenario.yaml")

    return read
