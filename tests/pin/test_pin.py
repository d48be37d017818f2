"""`ptcc pin`. The programs here are model-written."""

import pytest

import ptc_contracts as ptc
from ptc_contracts.cli import main

from support import HANDLERS as SHOP_HANDLERS
from support import IDS, call, charge, emitted, message, program, serving, shop

CONTRACT = """
ptc: 1
name: test
model: gpt-5.6-terra
input: {ids: list<string>, least: integer}
tools: {price: {effect: read, args: {id: string}, returns: {cents: integer}}}
stages:
  total:
    mode: program
    goal: Count the dear ones.
    tools: [price]
    output: {dear: integer}
    ensure:
      covered: same(calls.price[*].args.id, input.ids)
      counted: output.dear == len([c for c in calls.price if c.result.cents >= input.least])
"""
CODE = """const { input } = await tools.stage_input({});
const found = await Promise.all(input.ids.map((id) => tools.price({ id })));
text(JSON.stringify({ dear: found.filter((each) => (each.cents * 100) / 100 >= input.least).length }));
"""
HANDLERS = {"price": lambda id: {"cents": 999}}


@pytest.fixture
def pin(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/stage.yaml").write_text(CONTRACT)

    def after_a_run(code, *words, least=100, dear=2):
        turns = [
            [program() | {"code": code}, call("stage_input", {}, "p1")],
            [call("price", {"id": id}, "p1") for id in ("sku-1", "k")],
            [emitted({"dear": dear}), message("Done.")],
            [message("Done.")],
        ]
        with serving(*turns) as api:
            host = {"handlers": HANDLERS, "client": api.client(), "journal": ".ptcc/runs.db"}
            run = ptc.run(ptc.load("app/stage.yaml"), {"ids": ["sku-1", "k"], "least": least}, **host)
        return main(["pin", run.run_id, *words]), "".join(capsys.readouterr())

    return after_a_run


def test_a_pinned_program_serves_other_inputs(pin, tmp_path):
    status, said = pin(CODE)
    assert (status, "program: total.js" in said) == (0, True)
    (tmp_path / "app/stage.yaml").write_text(CONTRACT + "    program: total.js\n")
    result = ptc.run(ptc.load("app/stage.yaml"), {"ids": ["x"], "least": 1000}, handlers=HANDLERS)
    assert (result.output, result.stages["total"].route) == ({"dear": 0}, "pinned")


@pytest.mark.parametrize(
    ("old", "new", "least", "why"),
    [
        ("input.ids", '["sku-1", "k"]', 100, "`input.ids[0]`"),
        ("input.ids", "[input.ids[0], 'k']", 100, "`input.ids[1]`"),
        ("input.ids", "'sku-1,'.split(',').slice(0, 1).concat(input.ids[1])", 100, "`input.ids[0]`"),
        ("input.least", "750", 750, "`input.least`"),
        ("input.least", "100", 100, "`input.least`"),
        ("found.filter", "found.filter((each) => 'sku-1').filter", 100, "sku-1"),
        ("input.ids", "input.ids.slice(1)", 100, "leaves out a call"),
        ("{ id }", "{ id: id + '!' }", 100, "did not do in the run"),
        (">=", "<", 100, "emits"),
        ("text(", "hostedOnly(", 100, "hostedOnly"),
    ],
)
def test_a_program_that_fits_only_its_run_is_refused(pin, tmp_path, old, new, least, why):
    status, said = pin(CODE.replace(old, new), least=least)
    assert (status, why in said, (tmp_path / "app/total.js").exists()) == (1, True, False)


def test_a_rejected_program_is_not_pinned(pin):
    status, said = pin(CODE, dear=7)
    assert (status, "no program of the model's passed" in said) == (2, True)


def test_a_reviewed_file_is_not_overwritten(pin, tmp_path):
    (tmp_path / "app/total.js").write_text("// mine")
    assert (pin(CODE)[0], (tmp_path / "app/total.js").read_text()) == (2, "// mine")
    assert pin(CODE, "--force")[0] == 0


@pytest.mark.parametrize(("old", "new", "least"), [("input.least", "(input.least ?? 0)", 0), ("100", "20", 20)])
def test_a_number_that_only_happens_to_be_in_the_input_is_no_objection(pin, old, new, least):
    assert pin(CODE.replace(old, new), least=least)[0] == 0


def test_a_repair_that_leaves_out_the_writes_is_refused(tmp_path, capsys):
    stage = (
        "  s: {mode: program, goal: Pay., output: {n: integer}, tools: {charge: {in_program: true, approval: never}}}"
    )
    repair = [program("p2") | {"code": "text('{\"n\": 1}')"}, emitted({"n": 1}, "p2"), message("Paid.")]
    with serving([program(), charge("a", by="p1")], [emitted("oops")], repair) as api:
        run = ptc.run(shop(stage), IDS, handlers=SHOP_HANDLERS, client=api.client(), journal=tmp_path / "runs.db")
    assert main(["pin", run.run_id, "--journal", str(tmp_path / "runs.db")]) == 1
    assert "leaves out a write to `charge`" in capsys.readouterr().err
