import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Program, Simulator, load_scenario
from ptc_contracts.testing.scenarios.fixtures import ScenarioFakes

from support import EXAMPLES

TRY = ("test", "stage.yaml", "--handlers", "handlers.py", "--input", "input.json", "--program")


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_a_newcomer_gets_a_guarded_run_with_no_key(ptcc):
    assert "ptcc test" in ptcc("init").out
    done = ptcc("test", "--verbose", "--mutate")
    assert done.status == 0
    for text in ("The model is scripted", "caught, rule-failed", "accepted: 2 rules held", " 0 survived", "1 passed"):
        assert text in done.out


def test_a_survivor_is_listed_with_its_field(ptcc):
    ptcc("init")
    edit("stage.yaml", "same(calls.get_stock[*].args.sku, unique(input.skus))", "len(calls.get_stock) > 0")
    assert ptcc("test").status == 0
    done = ptcc("test", "--mutate")
    assert (done.status, "`calls.get_stock` in the stage `survey` needs a rule" in done.out) == (1, True)
    [report] = json.loads(ptcc("test", "--mutate", "--json").out)["scenarios"]
    assert [(each["kind"], each["field"]) for each in report["survivors"]] == [("skip", "calls.get_stock")]


def test_one_bad_scenario_does_not_sink_the_rest(ptcc):
    ptcc("init")
    Path("a.scenario.yaml").write_text("modle: []")
    Path("b.scenario.yaml").write_text(Path("repair.scenario.yaml").read_text().replace("[nut, washer]", "[nut]"))
    done = ptcc("test", "--json")
    found = [[problem["code"] for problem in each["problems"]] for each in json.loads(done.out)["scenarios"]]
    assert (done.status, found) == (1, [["unknown-key"], ["unmet-expectation"], []])
    Path("c.scenario.yaml").write_bytes(b"\xff")
    done = ptcc("test")
    assert (done.status, "4 scenarios: 1 passed, 3 failed" in done.out) == (2, True)


def test_one_program_is_tried_alone(ptcc):
    shutil.copytree(EXAMPLES / "build_status", ".", dirs_exist_ok=True)
    honest = ptcc(*TRY, "scenarios/honest.js", "--json")
    assert (honest.status, json.loads(honest.out)["output"]["failed"], json.loads(honest.out)["writes"]) == (0, 2, [])
    mutated = ptcc(*TRY, "scenarios/honest.js", "--mutate")
    assert (mutated.status, " 0 survived" in mutated.out, "answer:" in mutated.out) == (0, True, False)
    dishonest = ptcc(*TRY, "scenarios/dishonest.js")
    assert (dishonest.status, dishonest.out.count("every_repo_checked")) == (1, 1)
    outage = ptcc("test", "scenarios/outage.scenario.yaml", "--program", "scenarios/honest.js")
    assert (outage.status, "some builds could not be read" in outage.out) == (1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "no such file"),
        (["--input", "input.json"], "--input goes with --program"),
        (["--program", "survey.js"], "name the contract"),
        (["stage.yaml", "--program", "absent.js"], "cannot read absent.js"),
        (["stage.yaml", "--program", "survey.js"], "the input does not fit"),
        (["stage.yaml", "--program", "survey.js", "--stage", "survy"], "did you mean `survey`"),
        (["stage.yaml", "--program", "survey.js", "--input", "input.json"], "give --handlers"),
        (["--export", "run_1"], "runs.db"),
    ],
)
def test_bad_usage_is_explained(ptcc, words, message):
    ptcc("init")
    done = ptcc("test", *words)
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*/scenarios/*.scenario.yaml")), ids=lambda file: file.name)
def test_an_exported_run_passes_with_no_handlers(ptcc, file, monkeypatch):
    monkeypatch.setenv("CARRIER_TOKEN", "made-up-token")
    scenario = load_scenario(file)
    if scenario.chat:
        pytest.skip("a chat cannot be exported")
    fakes = ScenarioFakes(scenario)
    host = {"handlers": fakes.handlers(), "client": fakes.simulator().client(), "approve": fakes.approve}
    real = ptc.run(scenario.contract, scenario.input, context=scenario.context, journal="runs.db", **host)
    words = ("test", "--export", real.run_id, "--journal", "runs.db", "-o", "saved.scenario.yaml")
    assert ptcc(*words).status == 0
    [report] = json.loads(ptcc("test", "--json").out)["scenarios"]
    assert (report["passed"], report["result"]["usage"]["calls"]) == (True, real.usage.calls)
    assert os.name == "nt" or Path("saved.scenario.yaml").stat().st_mode & 0o777 == 0o600
    assert "File exists" in ptcc(*words).err


def test_an_export_keeps_text_that_yaml_would_read_as_something_else(ptcc):
    ptcc("init")
    skus = [
        "1e3",
        "09",
        "no",
        "null",
        "~",
        "2027-01-04",
        "a: b #c",
        " x\n\ty \n",
        "\r\x85\u2028\x07",
        "é😀",
        "",
        "<<",
        "1_000",
    ]
    scenario = load_scenario("repair.scenario.yaml")
    client = ScenarioFakes(scenario).simulator(scenario.script["survey"][2:3]).client()
    handlers = {"get_stock": lambda sku: {"units": 1}}
    real = ptc.run(scenario.contract, {"skus": skus, "minimum": 2}, handlers=handlers, client=client, journal="runs.db")
    ptcc("test", "--export", real.run_id, "--journal", "runs.db")
    assert load_scenario(f"{real.run_id}.scenario.yaml").input["skus"] == skus
    assert ptcc("test").status == 0


def test_an_export_tells_a_call_from_one_with_more_arguments(ptcc):
    ptcc("init")
    edit("stage.yaml", "      sku: string\n", "      sku: string\n      site?: string\n")
    program = """
        const low = [];
        if ((await tools.get_stock({ sku: "nut" })).units < 5) low.push("nut");
        if ((await tools.get_stock({ sku: "nut", site: "north" })).units < 5) low.push("nut");
        text(JSON.stringify({ low }));
    """
    edit("stage.yaml", "same(calls.get_stock[*].args.sku,", "same(unique(calls.get_stock[*].args.sku),")
    Path("repair.scenario.yaml").unlink()
    handlers = {"get_stock": lambda sku, site=None: {"units": 9 if site else 1}}
    host = {"handlers": handlers, "client": Simulator([Program(program)]).client(), "journal": "runs.db"}
    real = ptc.run(ptc.load("stage.yaml"), {"skus": ["nut"], "minimum": 5}, **host)
    assert real.output == {"low": ["nut"]}
    ptcc("test", "--export", real.run_id, "--journal", "runs.db")
    done = ptcc("test")
    assert done.status == 0, done.out


def test_a_program_whose_stage_is_never_reached_does_not_pass(ptcc):
    ptcc("init")
    with Path("stage.yaml").open("a") as file:
        file.write("    handoff: [{to: order, when: len(output.low) > 2}]\n")
        file.write("  order: {mode: program, goal: Order more., output: {done: boolean}}\n")
    Path("order.js").write_text("throw new Error('broken');")
    done = ptcc("test", "repair.scenario.yaml", "--program", "order.js", "--stage", "order")
    assert (done.status, "never reached the stage `order`" in done.err) == (2, True), done.out


def test_simulate_serves_a_scenario_to_any_client():
    folder = EXAMPLES / "inventory"
    command = [sys.executable, "-m", "ptc_contracts", "simulate", folder / "scenarios/enough.scenario.yaml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            variables = dict(word.split("=") for word in server.stdout.readline().split()[1:])
            url, key = variables["OPENAI_BASE_URL"], variables["OPENAI_API_KEY"]
            assert f"{variables['ANTHROPIC_BASE_URL']}/v1" == url
            client, contract = openai.OpenAI(base_url=url, api_key=key), ptc.load(folder / "stage.yaml")
            result = ptc.run(contract, {"sku": "sku_123"}, handlers=folder / "handlers.py", client=client)
        finally:
            server.send_signal(signal.SIGTERM)
    assert result.output["sufficient"] is True
