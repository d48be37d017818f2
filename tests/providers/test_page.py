"""The examples of docs/providers.md run."""

from markdown_it import MarkdownIt

import ptc_contracts as ptc
from ptc_contracts.testing import Program, Say, Simulator

from support import ROOT

PROGRAM = """
const { input } = await tools.stage_input({});
const prices = await Promise.all(input.skus.map((sku) => tools.price({ sku })));
text(JSON.stringify({ cents: prices.reduce((sum, each) => sum + each.cents, 0) }));
"""


def test_the_providers_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tokens = MarkdownIt().parse((ROOT / "docs/providers.md").read_text(encoding="utf-8"))
    source, *examples = (token.content for token in tokens if token.type == "fence")
    (tmp_path / "stage.yaml").write_text(source, encoding="utf-8")
    with Simulator([Program(PROGRAM), Say("500 cents.")]) as simulator, simulator.serve() as server:
        for name, value in (server.variables | {"LOCAL_URL": server.url}).items():
            monkeypatch.setenv(name, value)
        exec("\n".join(examples), {})
    assert capsys.readouterr().out.count("{'cents': 500}") == 4
    assert ptc.load("stage.yaml").warnings == ()
