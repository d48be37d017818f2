"""Stages with a pinned program. The programs here are model-written."""

import json
import os
import subprocess
import sys

import pytest
import yaml

import ptc_contracts as ptc

from support import EXAMPLES, HANDLERS, IDS, codes, honest, message, pay, raises, serving, shared, shop, total

SUM = """
const { input } = await tools.stage_input({});
const found = await Promise.all(input.ids.map((id) => tools.price({ id })));
if (found.some((each) => each.tool_error)) text(JSON.stringify({ failure: { reason: "no price", missing: [] } }));
else text(JSON.stringify({ cents: found.reduce((sum, each) => sum + each.cents, 0) }));
"""


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def make(code, more="", rest="", rules=""):
        (tmp_path / "total.js").write_text(code)
        return shop(total(rules, f"program: total.js\n    {more}") + rest)

    return make


def test_a_pinned_stage_needs_no_model(pinned):
    result = ptc.run(pinned(SUM), IDS, handlers=HANDLERS)
    assert (result.status, result.output, result.usage.requests) == ("completed", {"cents": 200}, 0)
    assert (result.stages["total"].route, result.stages["total"].fallback) == ("pinned", None)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        (SUM.replace("each.cents, 0", "each.cents, 1"), "adds_up"),
        (SUM.replace("if (found", "throw new Error('oops'); if (found"), "oops"),
        (SUM + "while (true);", "longer than"),
        (SUM + "while (true) await tools.price({id: 'a'});", "without end"),
        (SUM + "await tools.price({id: 'z'});", "refused"),
    ],
)
def test_the_model_takes_over_and_the_ledger_spares_the_calls(pinned, code, why):
    ran = []
    handlers = {"price": lambda id: ran.append(id) or {"cents": 100}}
    with serving(*honest()) as api:
        result = ptc.run(
            pinned(code, f"budget: {{time: {5 if 'longer' in why else 60}s, calls: 9}}"),
            IDS,
            handlers=handlers,
            client=api.client(),
        )
    assert (result.status, result.stages["total"].route, sorted(ran)) == ("completed", "program", ["a", "b"])
    assert why in result.stages["total"].fallback
    assert api.requests[0]["tool_choice"] == {"type": "programmatic_tool_calling"}


def test_a_fallback_without_a_key_can_be_resumed(pinned):
    result = ptc.run(pinned("throw 1"), IDS, handlers=HANDLERS)
    assert (result.status, codes(result)) == ("failed", ["program-incomplete", "api-error"])
    with serving(*honest()) as api:
        assert ptc.resume(result, handlers=HANDLERS, client=api.client()).status == "completed"


def test_a_reported_failure_ends_the_stage(pinned):
    result = ptc.run(pinned(SUM), IDS, handlers={"price": raises(ptc.ToolError("no"))})
    assert (result.status, result.failure.reason) == ("failed", "no price")


def test_the_model_writes_only_the_answer(pinned):
    with serving([message("Cheap.")], [message("200 cents.")]) as api:
        result = ptc.run(pinned(SUM, "answer: {mention: output.cents}"), IDS, handlers=HANDLERS, client=api.client())
    assert (result.answer, result.stages["total"].route) == ("200 cents.", "pinned")
    assert [request["tool_choice"] for request in api.requests] == ["none", "none"]
    assert '{"cents":200}' in api.requests[0]["input"][-1]["content"]


def test_a_program_that_waits_for_approval_goes_on_from_the_journal(pinned):
    contract = pinned(SUM.replace("const found", "Math.random(); const found"), rules="approval: args.id == 'b'")
    paused = ptc.run(contract, IDS, handlers=HANDLERS, journal="runs.db")
    result = ptc.resume(paused.run_id, approved=paused.approvals, handlers=HANDLERS, journal="runs.db")
    assert (result.output, result.usage.calls, result.stages["total"].route) == ({"cents": 200}, 2, "pinned")


def test_a_pinned_stage_hands_off_and_an_own_loop_asks_the_model(pinned):
    contract = pinned(SUM, "handoff: [{to: pay}]", pay())
    with serving([message("Nothing to pay.")]) as api:
        assert list(ptc.run(contract, IDS, handlers=HANDLERS, client=api.client()).stages) == ["total", "pay"]
    assert contract.guard(IDS).request()["tool_choice"] == {"type": "programmatic_tool_calling"}


def alone(folder, example, stage, code):
    """An example's program stage by itself, pinned, and with no model."""
    written = yaml.safe_load((EXAMPLES / example / "stage.yaml").read_text(encoding="utf-8"))
    kept = {key: value for key, value in written["stages"][stage].items() if key not in ("answer", "handoff")}
    del written["model"]
    (folder / "pinned.js").write_text(code)
    text = yaml.safe_dump(written | {"stages": {stage: kept | {"program": "pinned.js"}}}, sort_keys=False)
    (folder / "stage.yaml").write_text(text)
    return folder / "stage.yaml"


BUILDS = """
const { input } = await tools.stage_input({});
const builds = await Promise.all([...new Set(input.repos)].map((repo) => tools.get_build_status({ repo })));
const evidence = builds.filter((b) => b.status === "failed").map(({ repo, failed_tests }) => ({ repo, failed_tests }));
const failed = evidence.length;
text(JSON.stringify({ total: builds.length, passed: builds.length - failed, failed, evidence }));
"""


def test_the_command_imports_no_api_client(tmp_path):
    example = EXAMPLES / "build_status"
    words = ["run", alone(tmp_path, "build_status", "summarize", BUILDS), "--json"]
    words += ["--input", example / "input.json", "--handlers", example / "handlers.py"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI")}
    command = [sys.executable, "-X", "importtime", "-m", "ptc_contracts", *words]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["stages"]["summarize"]["route"] == "pinned"
    assert "openai" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


REFUNDS = """
const { input } = await tools.stage_input({});
const { orders } = await tools.get_user({ user_id: input.user_id });
const found = await Promise.all(orders.map((order_id) => tools.get_order({ order_id })));
const sum = (order, kind) =>
  order.payment_history.filter((p) => p.transaction_type === kind).reduce((s, p) => s + p.amount, 0);
const owed = found
  .map((o, i) => ({ order_id: orders[i], amount: Math.round((sum(o, "payment") - sum(o, "refund")) * 100) / 100 }))
  .filter((debt, i) => found[i].status === "cancelled" && debt.amount > 0);
const refunded = found.reduce((s, o) => s + sum(o, "refund"), 0);
text(JSON.stringify({ refunded, owed }));
"""


def test_five_hundred_real_shaped_customers_pass_and_a_cent_off_does_not(tmp_path):
    users, orders = (json.loads(shared(f"data/tau-retail/{name}.json").read_text()) for name in ("users", "orders"))
    handlers = {
        "get_user": lambda tenant, user_id: users[user_id],
        "get_order": lambda tenant, order_id: orders[order_id],
    }

    def passing(code):
        contract = ptc.load(alone(tmp_path, "refunds", "review", code))
        results = {id: ptc.run(contract, {"user_id": id}, context={"tenant": "t"}, handlers=handlers) for id in users}
        return {id for id, result in results.items() if result.status == "completed"}

    refunds = {o["user_id"] for o in orders.values() for p in o["payment_history"] if p["transaction_type"] == "refund"}
    assert (len(passing(REFUNDS)), bool(refunds)) == (500, True)
    assert passing(REFUNDS.replace("{ refunded,", "{ refunded: refunded && refunded + 0.01,")) == users.keys() - refunds
