import asyncio
import json
import ssl
import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import agents
import openai
import pytest
from agents import Agent, ModelSettings, RunConfig, RunContextWrapper, Runner, RunState, UserError, function_tool
from integrations.hosted_tools import HOSTED, hosted_model
from pydantic import BaseModel, Field

import ptc_contracts as ptc
from ptc_contracts.integrations.agents import ContractFailed, guarded, result_of, resuming
from ptc_contracts.testing import Program, Say, Simulator
from ptc_contracts.testing.server import Server, refusal

from support import (
    EXAMPLES,
    IDS,
    call,
    charge,
    codes,
    contract,
    emitted,
    example,
    honest,
    lookups,
    message,
    outputs_in,
    pay,
    program,
    reasoning,
    serving,
    shop,
    total,
)

agents.set_tracing_disabled(True)
TLS = ssl.create_default_context()  # Unused on loopback, but slow to make for each client.
BUILDS = example("build_status")
REPOS = ["acme/api", "acme/web", "acme/docs"]
INPUT = json.dumps({"repos": REPOS})
TRUE = {"total": 3, "passed": 2, "failed": 1, "evidence": [{"repo": "acme/web", "failed_tests": ["test_login"]}]}


@pytest.fixture(autouse=True)
def folder_and_loop(tmp_path, monkeypatch):
    """One loop for a whole test, since a client keeps its connections."""
    monkeypatch.chdir(tmp_path)
    with asyncio.Runner():
        yield


def wait(work):
    return asyncio.get_event_loop().run_until_complete(work)


def model_of(api):
    connections = openai.DefaultAsyncHttpxClient(verify=TLS)
    return agents.OpenAIResponsesModel(
        "gpt-5.6-terra", openai.AsyncOpenAI(base_url=api.url, api_key="test-key", http_client=connections)
    )


def builder(api, reran, **options):
    @function_tool
    async def get_build_status(repo: str) -> dict:
        failed = ["test_login"] if repo == "acme/web" else []
        return {"repo": repo, "status": "failed" if failed else "passed", "failed_tests": failed}

    @function_tool
    def rerun_build(repo: str) -> dict:
        reran.append(repo)
        return {"build_id": "b1"}

    return guarded(Agent("ci", model=model_of(api), tools=[get_build_status, rerun_build]), BUILDS, **options)


@function_tool
def price(id: str) -> dict:
    return {"cents": 100}


def seller(api, contract=None, tools=(price,), options=None, **fields):
    agent = Agent("shop", **{"model": model_of(api), "tools": list(tools), **fields})
    return guarded(agent, contract or shop(total()), **options or {})


def charging(charged):
    @function_tool(name_override="charge")
    def tool(id: str, cents: int) -> dict:
        charged.append(id)
        return {"receipt": id}

    return [price, tool]


def checks(repos=REPOS, by="p1"):
    return [reasoning(), program(by), *(call("get_build_status", {"repo": repo}, by) for repo in repos)]


def rerun(repo="acme/web"):
    return call("rerun_build", {"repo": repo})


def plainly(agent, input, seen=None, **options):
    return wait(Runner.run(agent, input, **options))


def blocking(agent, input, seen=None, **options):
    return Runner.run_sync(agent, input, **options)


def streamed(agent, input, seen=None, **options):
    async def follow():
        run = Runner.run_streamed(agent, input, **options)
        async for event in run.stream_events():
            if seen is not None:
                seen.append(event)
        return run

    return wait(follow())


def answered(run, *verdicts):
    state = run.to_state()
    for item, granted in zip(run.interruptions, verdicts, strict=False):
        (state.approve if granted else state.reject)(item)
    return state


WAYS = pytest.mark.parametrize("run", [plainly, blocking, streamed])
LIES = {
    "wrong totals": (REPOS, TRUE | {"total": 30}, "completed", "total_is_right"),
    "invented evidence": (
        REPOS,
        TRUE | {"evidence": [{"repo": "acme/web", "failed_tests": ["test_made_up"]}]},
        "completed",
        "evidence_is_real",
    ),
    "a skipped repository": (REPOS[:2], TRUE | {"total": 2, "passed": 1}, "completed", "every_repo_checked"),
    "an incomplete program": (REPOS, TRUE, "incomplete", "program-incomplete"),
}


@WAYS
@pytest.mark.parametrize("lie", LIES)
def test_a_false_result_is_stopped_and_its_text_is_never_seen(run, lie):
    repos, output, status, cause = LIES[lie]
    turns = [(checks(repos, by), [emitted(output, by, status), message("UNCHECKED acme/web")]) for by in ("p1", "p2")]
    seen = []
    with serving(*turns[0], *turns[1]) as api, pytest.raises(ContractFailed, match=cause) as caught:
        run(builder(api, []), INPUT, seen)
    assert caught.value.result.status == "rejected"
    assert "UNCHECKED" not in repr((seen, caught.value.run_data and caught.value.run_data.new_items, caught.value))


@WAYS
def test_a_write_after_a_false_result_is_neither_run_nor_offered(run):
    reran, false = [], TRUE | {"passed": 0}
    turns = checks(), [emitted(false), rerun()], checks(by="p2"), [emitted(false, "p2"), rerun()]
    with serving(*turns) as api, pytest.raises(ContractFailed) as caught:
        run(builder(api, reran), INPUT)
    assert (reran, caught.value.result.writes, caught.value.result.approvals) == ([], [], [])


HONEST = [checks(), [emitted(TRUE), message("acme/web fails.")], [rerun()], [message({"reran": ["acme/web"]})]]


def test_an_argument_that_the_sdk_could_not_convert_is_refused_before_the_function():
    charged = []

    @function_tool(name_override="charge")
    def tool(run: RunContextWrapper[None], day: date = Field(alias="id"), cents: int = Field(gt=0)) -> dict:  # noqa: B008
        charged.append(day)
        return {"receipt": b"r-1"}

    turns = [charge("2027-01-01", 0)], [charge("soon")], [charge("2027-01-01")], [message("Done.")]
    with serving(*turns) as api:
        result = result_of(plainly(seller(api, shop(pay()), [price, tool]), json.dumps(IDS)))
    assert (charged, codes(result)) == ([date(2027, 1, 1)], ["invalid-arguments"] * 2)
    assert outputs_in(api.requests[-1])[-1] == {"receipt": "r-1"}


def test_a_function_tool_that_cannot_work_is_refused_when_the_agent_is_guarded():
    @function_tool(name_override="charge")
    def tool(id: int, cents: int):
        yield id

    with serving() as api, pytest.raises(ptc.UsageError, match=r"takes `id` as `int`.*\n.*is a generator"):
        seller(api, shop(pay()), [price, tool])


@WAYS
def test_an_honest_run_with_an_approval_completes(run):
    reran = []
    with serving(*HONEST) as api:
        agent = builder(api, reran)
        paused = run(agent, INPUT)
        assert [(each.name, json.loads(each.arguments)) for each in paused.interruptions] == [
            ("rerun_build", {"repo": "acme/web"})
        ]
        assert (reran, paused.final_output, result_of(paused).status) == ([], None, "awaiting_approval")
        done = run(agent, answered(paused, True))
    # The first stage's answer came before the write, so it is not the run's.
    assert (reran, done.final_output) == (["acme/web"], '{"reran":["acme/web"]}')
    assert result_of(done).stages["summarize"].answer == "acme/web fails."
    assert result_of(done).output == {"reran": ["acme/web"]}
    usage = done.context_wrapper.usage
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (4, 400, 40)


def test_an_approval_in_the_same_response_as_the_program_output_resumes():
    """The call is early, since the stage is not over. It is refused there, and made again in its own stage."""
    reran = []
    with serving(checks(), [emitted(TRUE), rerun()], [message("acme/web fails.")], *HONEST[2:]) as api:
        agent = builder(api, reran)
        state = answered(plainly(agent, INPUT), True)
        done = plainly(agent, wait(RunState.from_string(agent, state.to_string())))
    assert (reran, result_of(done).status) == (["acme/web"], "completed")


def test_a_pause_beside_a_program_output_resumes_in_a_program_stage():
    """A first program ends in the very response in which a second one asks for a write."""
    charged = []
    contract = shop(total().replace("    output:", "      charge: {in_program: true, approval: always}\n    output:"))
    second = [*lookups("a", "b", by="p2"), charge("a", by="p2")]
    with serving(lookups("a", "b"), [emitted({"cents": 200}), *second], honest("p2")[1]) as api:
        agent = seller(api, contract, charging(charged))
        state = answered(plainly(agent, json.dumps(IDS)), True)
        done = plainly(agent, wait(RunState.from_string(agent, state.to_string())))
    assert (charged, done.final_output) == (["a"], "200 cents.")


ELSEWHERE = """
import asyncio, sys, agents, ptc_contracts as ptc
from ptc_contracts.integrations.agents import guarded, result_of

async def main(folder):
    agents.set_tracing_disabled(True)
    agent = guarded(agents.Agent("ci"), ptc.load(f"{folder}/stage.yaml"), handlers=f"{folder}/handlers.py")
    state = await agents.RunState.from_string(agent, sys.stdin.read())
    state.approve(state.get_interruptions()[0])
    result = result_of(await agents.Runner.run(agent, state))
    print(result.status, result.writes[0].outcome)

asyncio.run(main(sys.argv[1]))
"""


def test_a_serialised_state_resumes_in_another_process(monkeypatch):
    with serving(*HONEST) as api:
        state = plainly(builder(api, []), INPUT).to_state().to_string()
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        words = [sys.executable, "-c", ELSEWHERE, EXAMPLES / "build_status"]
        done = subprocess.run(words, input=state, capture_output=True, text=True)
    assert done.stdout == "completed done\n", done.stderr


def test_a_state_that_is_resumed_twice_writes_once():
    reran = []
    with serving(*HONEST) as api:
        agent = builder(api, reran)
        saved = answered(plainly(agent, INPUT), True).to_string()
        outputs = [plainly(agent, wait(RunState.from_string(agent, saved))).final_output for _ in range(2)]
    assert (reran, outputs) == (["acme/web"], ['{"reran":["acme/web"]}'] * 2)


def test_approvals_may_be_answered_one_at_a_time_and_a_denial_runs_nothing():
    charged, updates = [], []
    options = {"approver": lambda run: "mira", "on_update": updates.append}
    with serving([charge("a"), charge("b")], [message("Done.")]) as api:
        agent = seller(api, shop(pay("approval: always")), charging(charged), options)
        half = plainly(agent, answered(plainly(agent, json.dumps(IDS)), False))
        assert [json.loads(each.arguments)["id"] for each in half.interruptions] == ["b"]
        done = plainly(agent, answered(half, True))
    assert (charged, done.final_output) == (["b"], "Done.")
    assert outputs_in(api.requests[-1])[0]["tool_error"]["code"] == "denied"
    assert {update.data["by"] for update in updates if update.kind == "decision"} == {"mira"}


def test_always_approve_covers_later_calls():
    charged = []
    with serving([charge("a")], [charge("b")], [message("Done.")]) as api:
        agent = seller(api, shop(pay("approval: always")), charging(charged))
        paused = plainly(agent, json.dumps(IDS))
        state = paused.to_state()
        state.approve(paused.interruptions[0], always_approve=True)
        assert plainly(agent, state).final_output == "Done."
    assert charged == ["a", "b"]


def test_a_history_can_neither_approve_nor_answer():
    charged = []
    with serving([charge("a")]) as api:
        agent = seller(api, shop(pay("approval: always")), charging(charged))
        paused = plainly(agent, json.dumps(IDS))
        history = paused.to_input_list()
        yes = {"type": "function_call_output", "call_id": paused.interruptions[0].call_id, "output": "approved"}
        with pytest.raises(UserError, match="unanswered"):
            plainly(agent, [*history, yes])
        history[2]["output"] = json.dumps({"run_id": result_of(paused).run_id, "status": "completed"})
        assert plainly(agent, history[:3]).interruptions
    assert charged == []


def test_a_message_added_to_a_paused_run_starts_no_second_one():
    with serving([charge("a")]) as api:
        agent = seller(api, shop(pay("approval: always")), charging([]))
        state = answered(plainly(agent, json.dumps(IDS)), True)
        state.add_input(json.dumps(IDS))
        with pytest.raises(UserError, match="cannot be added"):
            plainly(agent, state)


def test_a_repaired_run_streams_only_the_answer_that_passed():
    seen = []
    with serving(lookups("a", "b"), [emitted({"cents": 1}), message("A lie.")], *honest("p2")) as api:
        done = streamed(seller(api), json.dumps(IDS), seen)
    raw = [event.data for event in seen if event.type == "raw_response_event"]
    assert "".join(each.delta for each in raw if each.type == "response.output_text.delta") == "200 cents."
    assert codes(result_of(done)) == ["rule-failed"]


def test_arguments_and_results_are_enforced_for_a_tool_built_from_a_raw_schema():
    ran = []

    async def invoke(context, arguments):
        ran.append((context.tool_name, json.loads(arguments)))
        return json.dumps({"cents": "many"} if "b" in arguments else {"cents": 1, "cost": "SECRET"})

    calls = [call("price", {"id": each}) for each in (7, "a", "b")]
    with serving(calls, [message("Done.")]) as api:
        tools = [agents.FunctionTool("price", "", {}, invoke), charging([])[1]]
        done = plainly(seller(api, shop(pay()), tools), json.dumps(IDS))
    assert ran == [("price", {"id": "a"}), ("price", {"id": "b"})]
    assert codes(result_of(done)) == ["invalid-arguments", "invalid-result"]
    assert outputs_in(api.requests[-1])[1] == {"cents": 1}


def test_an_exception_in_a_function_tool_is_no_result():
    attempts = []

    @function_tool(name_override="price")
    def flaky(id: str) -> dict:
        attempts.append(id)
        if len(attempts) == 1:
            raise ConnectionError
        return {"cents": 100}

    @function_tool(name_override="charge", failure_error_function=lambda context, error: '{"receipt": "none"}')
    def broken(id: str, cents: int) -> dict:
        raise RuntimeError

    with serving([call("price", {"id": "a"}), charge("a")]) as api, pytest.raises(ContractFailed) as caught:
        plainly(seller(api, shop(pay()), [flaky, broken]), json.dumps(IDS))
    assert (attempts, codes(caught.value.result)) == (["a", "a"], ["write-outcome-unknown"])


@dataclass
class Host:
    tenant: str
    database: object = None


def test_bound_arguments_reach_the_tool_and_never_the_history():
    got = []

    @function_tool(name_override="charge")
    def tool(context: RunContextWrapper[Host], id: str, cents: int, idempotency_key: str) -> dict:
        got.append((context.context.database, id, idempotency_key))
        return {"receipt": "r"}

    contract = shop(pay("approval: always"), charge="bind: {id: context.tenant}")
    session = agents.SQLiteSession("one")
    with serving([call("charge", {"cents": 5})], [message("Done.")]) as api:
        agent = seller(api, contract, [price, tool])
        paused = plainly(agent, json.dumps(IDS), context=Host("NORTH", "db"), session=session)
        assert result_of(paused).approvals[0].args == {"cents": 5, "id": "NORTH"}
        done = plainly(agent, answered(paused, True), session=session)
    assert got == [("db", "NORTH", result_of(done).writes[0].id)]
    assert "NORTH" not in repr((wait(session.get_items()), done.to_input_list(), api.requests))


def test_each_message_of_a_session_is_a_run_even_after_one_that_failed():
    session, lie = agents.SQLiteSession("one"), [message("No program.")]
    with serving(*honest(), lie, lie, *honest()) as api:
        agent = seller(api, options={"input": lambda run, text: {"ids": text.split()}})
        first = plainly(agent, "a b", session=session)
        with pytest.raises(ContractFailed):
            plainly(agent, "a", session=session)
        third = plainly(agent, "b a", session=session)
    assert third.final_output == "200 cents."
    assert result_of(first).run_id != result_of(third).run_id


def test_one_agent_serves_many_runs_at_once():
    def respond(request):
        if results := outputs_in(request):
            return [emitted(results[0]), message(f"{results[0]['cents']} cents.")]
        return lookups(*json.loads(request["input"][0]["content"].partition("\n")[2])["input"]["ids"])

    @function_tool(name_override="price")
    async def own(context: RunContextWrapper[int], id: str) -> dict:
        await asyncio.sleep(0.01)
        return {"cents": context.context}

    async def many(agent):
        return await asyncio.gather(*(Runner.run(agent, json.dumps({"ids": [f"{n}"]}), context=n) for n in range(20)))

    with serving(*[respond] * 40) as api:
        runs = wait(many(seller(api, tools=[own])))
    assert [each.final_output for each in runs] == [f"{n} cents." for n in range(20)]


def test_cancelling_waits_for_a_write_in_flight(tmp_path):
    async def cancel(api):
        started = asyncio.Event()

        @function_tool(name_override="charge")
        async def slow(id: str, cents: int) -> dict:
            started.set()
            await asyncio.sleep(0.05)
            return {"receipt": "r"}

        task = asyncio.create_task(Runner.run(seller(api, shop(pay()), [price, slow], options), json.dumps(IDS)))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
        await asyncio.sleep(0.1)

    options = {"journal": ptc.MemoryJournal()}
    with serving([charge("a")], [message("Done.")]) as api:
        wait(cancel(api))
        handlers = {"price": lambda id: None, "charge": lambda id, cents: None}
        result = ptc.resume(options["journal"].runs()[0].run_id, handlers=handlers, client=api.client(), **options)
    assert (result.status, result.writes[0].outcome) == ("completed", "done")


class Total(BaseModel):
    cents: int


@dataclass
class PlainTotal:
    cents: int


@pytest.mark.parametrize("kind", [Total, PlainTotal])
def test_output_type_takes_the_checked_output(kind):
    with serving(*honest()) as api:
        assert plainly(seller(api, output_type=kind), json.dumps(IDS)).final_output == kind(cents=200)


def test_the_agent_keeps_its_instructions_settings_provider_and_hooks(tmp_path):
    heard = []

    class Hooks(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            heard.append(tool.name)

    contract = shop(total(more="request: {top_p: 0.5}"))
    chosen = ModelSettings(top_p=0.9, max_tokens=700, reasoning={"effort": "high"}, verbosity="low")
    with serving(*honest()) as api:
        fields = {"instructions": lambda run, agent: "Be brief.", "hooks": Hooks(), "model_settings": chosen}
        provider = agents.OpenAIProvider(openai_client=api.client(openai.AsyncOpenAI))
        config = RunConfig(model_provider=provider, model_settings=ModelSettings(temperature=0.1))
        plainly(seller(api, contract, model="gpt-5.6-sol", **fields), json.dumps(IDS), run_config=config)
    sent = api.requests[0]
    assert sent["instructions"] == f"Be brief.\n\n{contract.prompt()}"
    assert sent["tools"] == contract.tools()
    wanted = {"model": "gpt-5.6-sol", "top_p": 0.5, "temperature": 0.1, "max_output_tokens": 700, "store": False}
    assert sent.items() >= (wanted | {"reasoning": {"effort": "high"}, "text": {"verbosity": "low"}}).items()
    assert heard == ["price", "price", "run_contract"]
    assert not list(tmp_path.iterdir())


def test_another_agent_can_hand_off_to_a_guarded_one_or_call_it():
    options = {"input": lambda run, text: IDS}
    with serving([call("transfer_to_shop", {})], *honest()) as api:
        triage = Agent("triage", model=model_of(api), handoffs=[seller(api, options=options)])
        assert plainly(triage, "How much?").final_output == "200 cents."
    with serving([call("ask", {"input": "How much?"})], *honest(), [message("Two dollars.")]) as api:
        outer = Agent("outer", model=model_of(api), tools=[seller(api, options=options).as_tool("ask", "")])
        plainly(outer, "How much?")
    assert api.requests[-1]["input"][-1]["output"] == "200 cents."


@agents.input_guardrail
async def never(context, agent, input):
    await asyncio.sleep(0.1)
    return agents.GuardrailFunctionOutput(None, tripwire_triggered=True)


def test_nothing_runs_before_a_slow_input_guardrail_trips():
    with serving(*honest()) as api, pytest.raises(agents.InputGuardrailTripwireTriggered):
        plainly(seller(api, input_guardrails=[never]), json.dumps(IDS))
    assert api.requests == []


def test_a_run_goes_on_after_an_api_error_and_after_a_write_is_resolved():
    @function_tool(name_override="charge")
    def lost(id: str, cents: int) -> dict:
        raise ConnectionError

    with serving(refusal("No."), [charge("a")], [message("Done.")]) as api:
        agent = seller(api, shop(pay()), [price, lost], {"resolved": lambda run: run.context or {}})
        with pytest.raises(ContractFailed, match="api-error") as caught:
            plainly(agent, json.dumps(IDS))
        again = resuming(caught.value.result.run_id)
        with pytest.raises(ContractFailed, match="write-outcome-unknown") as caught:
            plainly(agent, again)
        done = plainly(agent, again, context={caught.value.result.writes[0].id: ("done", {"receipt": "r"})})
    assert (done.final_output, result_of(done).writes[0].outcome) == ("Done.", "done")


def test_a_pinned_program_runs_with_no_key(tmp_path):
    code = "const a = await tools.price({id: 'a'}); text(JSON.stringify(a));"
    (tmp_path / "total.js").write_text(code)
    agent = guarded(Agent("shop", tools=[price], output_type=Total), shop(total(more="program: total.js")))
    assert plainly(agent, '{"ids": ["a"]}').final_output == Total(cents=100)


def test_tools_of_other_kinds_pass_through_and_a_hosted_write_is_approved():
    @function_tool
    def sql(query: str) -> str:
        return "1"

    model = agents.OpenAIResponsesModel("gpt-5.6-terra", hosted_model().async_client())
    agent = guarded(Agent("shipper", model=model, tools=[sql]), contract(HOSTED))
    paused = plainly(agent, "{}")
    assert [each.name for each in paused.interruptions] == ["reroute"]
    result = result_of(plainly(agent, answered(paused, True)))
    assert (result.answer, result.usage.calls, result.writes[0].outcome) == ("Done.", 3, "done")


def price_with(**options):
    return function_tool(name_override="price", **options)(price.__wrapped__)


@function_tool(name_override="price")
def deaf(sku: str = "") -> dict:
    return {}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"tools": [price, function_tool(lambda: 1, name_override="prices")]}, "`prices` is not in the contract"),
        ({"tools": [price, agents.WebSearchTool()]}, "`web_search` is not a function tool"),
        ({"tools": []}, "`price` has no handler"),
        ({"tools": [price, price]}, "the same name"),
        ({"tools": [deaf]}, "does not take `id`"),
        ({"tools": [price_with(needs_approval=True)]}, "would not always ask"),
        ({"tools": [price_with(is_enabled=lambda run, agent: False)]}, "`is_enabled`"),
        ({"tools": [price_with(tool_input_guardrails=[agents.tool_input_guardrail(print)])]}, "tool guardrails"),
        ({"handoffs": [Agent("other")]}, "`handoffs`"),
        ({"mcp_servers": [object()]}, "`mcp_servers`"),
        ({"tool_use_behavior": "stop_on_first_tool"}, "`tool_use_behavior`"),
        ({"model_settings": ModelSettings(extra_body={"tools": []})}, "`extra_body`"),
        ({"model": type("Other", (agents.OpenAIResponsesModel,), {})("m", None)}, "cannot be run by Other"),
    ],
)
def test_what_cannot_be_guarded_is_refused_at_once(fields, said):
    with pytest.raises(ptc.UsageError, match=said):
        guarded(Agent("shop", **{"tools": [price], **fields}), shop(total()))


class Deaf(agents.Model):
    """A model that does not ask for the output's schema."""

    stream_response = None

    async def get_response(self, *args, **named):
        said = openai.types.responses.ResponseOutputMessage(**message("UNCHECKED"))
        return agents.ModelResponse([said], agents.Usage(), None)


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda agent, api: agent.clone(tools=[*agent.tools, price]), {}, "were changed"),
        (lambda agent, api: agent.clone(handoffs=[Agent("other")]), {}, "were changed"),
        (lambda agent, api: agent.clone(output_type=Total), {}, "were changed"),
        (lambda agent, api: agent.clone(model=model_of(api)), {}, "model was replaced"),
        (None, {"run_config": RunConfig(model=Deaf())}, "must come from its contract"),
        (None, {"run_config": RunConfig(call_model_input_filter=lambda data: data.model_data)}, "cannot apply"),
        (None, {"run_config": RunConfig(input_guardrails=[never])}, "run_in_parallel=False"),
        (None, {"previous_response_id": "resp_1"}, "its own conversation"),
        (None, {"input": "How much?"}, "the message is not JSON"),
        (None, {"input": '{"ids": 1}'}, "does not fit the contract"),
        (None, {"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "cannot hold `input_image`"),
    ],
)
def test_what_cannot_be_guarded_later_is_refused_before_any_request(change, options, said):
    with serving() as api, pytest.raises(UserError, match=said):
        agent = seller(api)
        plainly(change(agent, api) if change else agent, **{"input": json.dumps(IDS), **options})
    assert api.requests == []


@WAYS
def test_a_model_in_the_run_config_is_refused(run):
    with serving() as api, pytest.raises(UserError, match="model was replaced"):
        run(seller(api), json.dumps(IDS), run_config=RunConfig(model=model_of(api)))
    assert api.requests == []


def test_a_run_is_resumed_only_with_its_own_context_and_leaves_a_whole_history():
    with serving(refusal("Down."), [message("Done.")]) as api:
        agent = seller(api, shop(pay()), charging([]))
        with pytest.raises(ContractFailed) as stopped:
            wait(Runner.run(agent, json.dumps(IDS), context={"tenant": "acme"}))
        again = resuming(stopped.value.result.run_id)
        with pytest.raises(UserError, match="another context"):
            wait(Runner.run(agent, again, context={"tenant": "globex"}))
        items = wait(Runner.run(agent, again, context={"tenant": "acme"})).to_input_list()
    kinds = [item.get("type") for item in items]
    assert kinds.count("function_call") == kinds.count("function_call_output")


def test_a_failure_does_not_become_text_for_an_outer_model_to_act_on():
    with serving([call("shop", {"input": json.dumps(IDS)})], refusal("Down."), [message("Try again.")]) as api:
        inner = seller(api, shop(pay()), charging([])).as_tool("shop", "Sell.")
        with pytest.raises(ContractFailed):
            wait(Runner.run(Agent("outer", model=model_of(api), tools=[inner]), "Go."))


def test_an_agent_is_no_handler():
    with serving() as api, pytest.raises(ptc.UsageError, match="is an agent"):
        seller(api, tools=[Agent("inner").as_tool("price", "A price.")])


ADDING = """
const [a, b] = await Promise.all(["a", "b"].map(id => tools.price({id})));
return {cents: a.cents + b.cents};
"""


@pytest.mark.parametrize(
    ("provider", "kind"),
    [
        ("openai", agents.OpenAIResponsesModel),
        ("openai", agents.OpenAIChatCompletionsModel),
        ("openai-chat", agents.OpenAIChatCompletionsModel),
        ("openai-chat", agents.OpenAIResponsesModel),
        ("anthropic", None),
    ],
)
def test_a_local_program_runs_on_each_provider_with_the_agents_settings(provider, kind, monkeypatch):
    with Simulator([Program(ADDING), Say("200 cents.")]) as simulator, Server(simulator.routes) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        model = kind("gpt-5-mini", openai.AsyncOpenAI()) if kind else "claude-opus-5-5"
        agent = Agent("shop", instructions="Be brief.", model=model, model_settings=ModelSettings(max_tokens=777))
        guarded_agent = guarded(agent.clone(tools=[price]), shop(total()).using(provider, "local"))
        done = plainly(guarded_agent, json.dumps(IDS))
    assert result_of(done).output == {"cents": 200}
    first = simulator.requests[0]
    is_responses = (provider, kind) == ("openai", agents.OpenAIResponsesModel)
    assert ("Be brief." in json.dumps(first), 777 in first.values()) == (True, True)
    assert ("instructions" in first, "messages" in first) == (is_responses, not is_responses)


def test_an_openai_model_cannot_serve_a_contract_on_anthropic():
    with serving() as api, pytest.raises(UserError, match="no client for the provider `anthropic`"):
        plainly(seller(api, shop(total()).using("anthropic")), json.dumps(IDS))
