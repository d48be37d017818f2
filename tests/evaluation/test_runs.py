"""Small evaluations on the simulator. The two arms are two model names on one direct stage, so no program runs."""

import asyncio

import msgspec
import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.evaluation import Case, Criteria, Evaluation, derive, text
from ptc_contracts.testing import Call, Program, Say, Simulator
from ptc_contracts.testing.server import refusal

from support import HANDLERS, contract, pay, shop, total

ADD_UP = """const {input} = await tools.stage_input({});
text(await tools.price({id: input.ids[0]}));"""
LUNA = "direct:gpt-5.6-luna"


def charging(conversation):
    if conversation.turn < 2:
        return [Call("price", {"id": "a"}), Call("charge", {"id": "a", "cents": 100})][conversation.turn]
    return Say(f"Charged {conversation.results[0][2].get('cents', 'some')} cents.")


def cases(count=1, **fields):
    return [msgspec.convert({"id": f"c{n}", "input": {"ids": ["a"]}} | fields, Case) for n in range(count)]


def evaluate(model=charging, source=None, hosted=None, **options):
    source = source or shop(pay("approval: always"))
    with Simulator(model, hosted=hosted) as simulator:
        usual = {"cases": cases(), "handlers": HANDLERS, "client": simulator.async_client()}
        return Evaluation(contract=source, arms=derive(source, models=["terra", "luna"]), **usual | options).run()


def test_a_write_runs_only_if_asked_for_and_then_only_if_approved():
    charged = []
    handlers = HANDLERS | {"charge": lambda id, cents: charged.append(id) or {"receipt": "r"}}
    report = evaluate(handlers=handlers, cases=cases(expect={"writes": {"charge": [{"cents": 100}]}}))
    assert [run.correct for run in report.runs] == [True, True]
    with pytest.raises(ptc.UsageError, match="pass --approve"):
        evaluate(handlers=handlers, real_writes=True)
    evaluate(handlers=handlers, real_writes=True, approve=True, cases=cases(approve=False))
    assert charged == []
    evaluate(handlers=handlers, real_writes=True, approve=True)
    assert charged == ["a", "a"]


def with_tool(tool, rules="{}"):
    return contract(
        f"input: any\ntools: {{t: {tool}}}\nstages: {{s: {{mode: direct, goal: g, tools: {{t: {rules}}}}}}}"
    )


def never(conversation):
    raise AssertionError("a request was sent")


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ("{effect: write, kind: mcp, options: {server_url: 'https://a.example'}}", "nothing can stand in"),
        ("{effect: write, returns: {id: 'string /R-[0-9]+/'}}", "no fitting result"),
        ("{effect: read, kind: web_search}", "--fee t="),
        ("{effect: read}", "has no handler"),
    ],
)
def test_what_cannot_be_run_safely_is_refused_before_any_request(tool, said):
    with pytest.raises(ptc.UsageError, match=said):
        evaluate(never, with_tool(tool))


@pytest.mark.parametrize(
    ("tool", "call"),
    [
        ("{effect: write, returns: {at: datetime, n: integer(5..), s: enum<a | b>, xs: list<uuid>(1..)}}", Call("t")),
        ("{effect: write}", Call("t")),
        ("{effect: write, kind: shell, options: {environment: {type: local}}}", Call("shell", {"commands": ["ls"]})),
        ("{effect: write, kind: apply_patch}", Call("apply_patch", {"type": "delete_file", "path": "a"})),
    ],
)
def test_a_write_of_any_local_kind_gets_a_made_up_success(tool, call):
    report = evaluate([call, Say("Done.")], with_tool(tool), cases=cases(expect={"writes": {"t": [{}]}}))
    assert [(run.faults, run.violations) for run in report.runs] == [([], [])] * 2


def test_hosted_calls_count_as_evidence_and_their_fees_as_cost():
    report = evaluate(
        [Call("web_search", {"queries": ["q"]}), Say("Found.")],
        with_tool("{effect: read, kind: web_search}"),
        hosted={"web_search": lambda **args: {"sources": ["https://a.example"]}},
        cases=cases(expect={"calls": {"t": [{"queries": ["q"]}]}}),
        fees={"web_search": 0.25},
    )
    assert [run.faults for run in report.runs] == [[], []]
    assert report.arms[0].measures["cost"].value == pytest.approx(0.25 + report.runs[0].usage.cost)
    assert report.record.spent == pytest.approx(0.5 + sum(run.usage.cost for run in report.runs))


@pytest.mark.parametrize(
    ("fields", "lost"),
    [
        ({"expect": {"answer": {"mention": [100], "omit": ["refund"]}}}, set()),
        ({"expect": {"answer": {"mention": [10]}}}, {"correct", "answer"}),
        ({"expect": {"answer": {"omit": ["charged"]}}}, {"correct", "answer"}),
        ({"expect": {"stages": {"pay": None}, "answer": {}}}, {"correct", "output"}),
        ({"expect": {"writes": {}}}, {"correct", "writes"}),
        ({"expect": {"calls": {"price": [{"id": "a"}, {"id": "b"}]}}}, {"correct", "coverage"}),
        ({"tools": {"price": [{"args": {"id": "a"}, "error": "down"}]}}, {"tool_success"}),
        ({"tools": {"price": []}, "expect": {"calls": {"price": [{}]}}}, {"correct", "coverage", "tool_success"}),
    ],
)
def test_each_measure_is_scored_by_itself(fields, lost):
    run = evaluate(cases=cases(**fields)).runs[0]
    assert {name for name, score in run.quality.items() if score < 1} == lost


def test_a_rejected_run_is_not_correct_even_if_it_says_what_was_expected():
    source = shop(pay(more="ensure: {r: len(calls.price) == 2}"))
    model = [Say("100")]
    run = evaluate(model, source, cases=cases(expect={"answer": {"mention": [100]}})).runs[0]
    assert (run.status, run.quality) == ("rejected", {"correct": 0, "output": 0, "answer": 0, "clean": 0})
    assert ("said", "100") in [(line.kind, line.text) for line in run.trace]


def test_a_stub_that_is_used_up_in_one_run_is_whole_in_the_next():
    stubs = [{"error": "down", "times": 1}, {"result": {"cents": 100}}]
    report = evaluate(cases=cases(tools={"price": stubs}))
    assert [run.quality["tool_success"] for run in report.runs] == [0.5, 0.5]


def test_the_local_runtime_and_other_providers_are_arms():
    def model(conversation):
        return Say("Done.") if conversation.has_new_output else Program(ADD_UP)

    source = shop(total())
    arms = derive(source, ["program", "local"], ["terra", "anthropic:claude-sonnet-5-5", "openai-chat:qwen3:8b"])
    with Simulator(model) as simulator:
        clients = [simulator.async_client(), simulator.async_client("anthropic")]
        given = {"cases": cases(expect={"output": {"cents": 100}}), "handlers": HANDLERS, "max_cost": None}
        report = Evaluation(contract=source, arms=arms, client=clients, baseline="local:anthropic", **given).run()
    assert [(run.arm, run.correct, run.usage.requests) for run in report.runs] == [
        ("local:anthropic:claude-sonnet-5-5", True, 1),
        ("program:gpt-5.6-terra", True, 3),
        ("local:gpt-5.6-terra", True, 1),
        ("local:openai-chat:qwen3:8b", True, 1),
    ]
    assert report.simulated


def test_a_route_that_no_provider_has_is_refused():
    assert [arm.route for arm in derive(shop(total()), providers=["anthropic"])] == ["direct", "local"]
    with pytest.raises(ptc.UsageError, match="take the route `local`"):
        derive(shop(total()), ["direct", "program"], providers=["anthropic"])


def test_a_fallback_from_the_pin_is_counted_and_paid_for():
    source = shop(total())
    good = "const p = await tools.price({id: 'a'}); text(JSON.stringify(p))"
    with Simulator([Program(good)]) as simulator:
        arms = derive(source, ["program", "pinned"], pins={"total": "text('{\"cents\": 1}')"})
        report = Evaluation(
            contract=source, arms=arms, cases=cases(), handlers=HANDLERS, client=simulator.client()
        ).run()
    pinned = report.arms[1]
    assert (pinned.fallbacks, pinned.incorrect, pinned.measures["clean"].value) == (1, 0, 0)
    assert pinned.measures["cost"].value > 0


def test_repeats_do_not_stand_in_for_cases():
    report = evaluate([Say("Hi.")], cases=cases(2), repeats=20)
    assert (len(report.runs), report.arms[1].differences["correct"].cases) == (80, 2)
    assert (report.arms[1].verdict, report.passed) == ("not enough evidence", False)


@pytest.mark.parametrize(
    ("expecting", "verdict", "reason"),
    [
        (0, "not enough evidence", "expect nothing"),
        (3, "not enough evidence", "too few cases (3)"),
        (12, "accepted", ""),
    ],
)
def test_only_cases_that_expect_something_can_get_an_arm_accepted(expecting, verdict, reason):
    some = cases(12, expect={"writes": {"charge": [{"cents": 100}]}})[:expecting]
    empty = cases(12, expect={"stages": {"pay": {}}, "answer": {}})[expecting:]
    arm = evaluate(cases=some + empty, criteria=Criteria(margin=0.3)).arms[1]
    assert (arm.verdict, reason in arm.reason) == (verdict, True)


def test_no_more_runs_overlap_than_allowed():
    active, seen = [], []

    async def price(id):
        active.append(id)
        seen.append(len(active))
        while len(seen) < 3:
            await asyncio.sleep(0.001)
        active.pop()
        return {"cents": 1}

    evaluate(handlers={"price": price}, cases=cases(5), concurrency=3)
    assert max(seen) == 3


def test_the_cap_stops_an_evaluation_and_a_resume_makes_only_the_missing_runs(tmp_path):
    options = {"cases": cases(6), "folder": tmp_path, "concurrency": 1}
    dearest = evaluate().runs[0].usage.cost
    stopped = evaluate(max_cost=dearest * 2, **options)
    assert 0 < len(stopped.runs) < 12
    assert dearest * 2 <= stopped.record.spent < dearest * 2.5
    assert "spending cap" in stopped.notes[0]
    assert "missing" in stopped.arms[1].reason
    assert evaluate(never, max_cost=dearest * 2, resume=True, **options).runs == stopped.runs

    with (tmp_path / "runs.jsonl").open("a") as file:
        file.write('{"run": {"arm": "dir')
    begun = []
    whole = evaluate(lambda talk: begun.append(talk.turn) or charging(talk), resume=True, **options)
    assert (len(whole.runs), begun.count(0)) == (12, 12 - len(stopped.runs))
    again = evaluate(never, resume=True, **options)
    assert (again.arms, again.simulated, again.record.spent) == (whole.arms, True, whole.record.spent)


def test_a_folder_is_neither_overwritten_nor_resumed_under_other_conditions(tmp_path):
    evaluate(folder=tmp_path)
    kept = (tmp_path / "runs.jsonl").read_bytes()
    with pytest.raises(ptc.UsageError, match="already holds"):
        evaluate(folder=tmp_path)
    with pytest.raises(ptc.UsageError, match="`contract` changed"):
        evaluate(source=shop(pay()), folder=tmp_path, resume=True)
    assert (tmp_path / "runs.jsonl").read_bytes() == kept
    relabelled = evaluate(folder=tmp_path, resume=True, cases=cases(expect={"writes": {}}))
    assert [run.correct for run in relabelled.runs] == [False, False]


@pytest.mark.parametrize(("code", "scored"), [("invalid_api_key", 0), ("context_length_exceeded", 5)])
def test_an_outage_is_no_evidence_but_an_overflowing_context_is(code, scored):
    asked = []

    def model(conversation):
        if conversation.request["model"] == "gpt-5.6-luna":
            return Say("Hi.")
        asked.append(1)
        return refusal("No.", code=code)

    report = evaluate(model, cases=cases(5), concurrency=1)
    assert (report.arms[0].runs, report.arms[0].incorrect, len(asked)) == (scored, scored, scored or 3)
    assert not report.passed
    assert LUNA in "\n".join(text.lines(report))


@pytest.mark.parametrize("transport", ["http", "stream", "websocket"])
def test_a_simulator_behind_a_url_is_recognised(transport):
    with Simulator(charging) as simulator, simulator.serve() as server:
        report = evaluate(client=openai.OpenAI(base_url=server.url, api_key="test-key-12345"), transport=transport)
    assert next(text.lines(report)).startswith("SIMULATED")


def test_a_model_without_a_price_needs_the_cap_lifted_and_shows_no_saving():
    source = shop(pay())
    with Simulator([Say("Hi.")]) as simulator:
        given = {"arms": derive(source, models=["terra", "mine"]), "handlers": HANDLERS, "client": simulator.client()}
        with pytest.raises(ptc.UsageError, match="no price is known for `mine`"):
            Evaluation(contract=source, cases=cases(), **given).run()
        report = Evaluation(contract=source, cases=cases(35, expect={"writes": {}}), max_cost=None, **given).run()
    assert (report.arms[1].verdict, report.arms[1].answered_by) == ("not enough evidence", ["mine"])
    assert "cost of some runs is unknown" in report.arms[1].reason
