"""One contract on every provider, and what is particular to Chat Completions and Anthropic Messages."""

import itertools
import json
import sys

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts import events
from ptc_contracts.providers import provider_named
from ptc_contracts.providers.base import Message
from ptc_contracts.testing import Call, Say, Simulator
from ptc_contracts.testing.server import Reply, Server

from support import HANDLERS, IDS, codes, contract, pay, shop, total

MODELS = {"openai": "gpt-5.6-terra", "openai-chat": "gpt-5-mini", "anthropic": "claude-opus-5-5"}
ADAPTERS = ["openai-chat", "anthropic"]
OUTPUT = "output: {cents: integer}\n    ensure: {real: 'output.cents == sum(calls.price[*].result.cents)'}"
SCRIPT = [[Call("price", {"id": "a"}), Call("price", {"id": "b"})], Say('{"cents": 200}')]


def run(guarded, script, provider, model=None, **options):
    with Simulator(script) as simulator:
        options.setdefault("client", simulator.client(provider))
        result = ptc.run(guarded, IDS, handlers=HANDLERS, provider=provider, model=model or MODELS[provider], **options)
    return result, simulator.requests


def first_request(provider, request="{}", model=None, stage=None):
    guarded = shop(stage or pay(more=f"request: {request}"))
    return guarded.guard(IDS, provider=provider, model=model or MODELS[provider]).request()


@pytest.mark.parametrize("transport", ["http", "stream"])
@pytest.mark.parametrize("provider", MODELS)
def test_one_contract_on_every_provider(provider, transport, monkeypatch):
    guarded = shop(pay(more=OUTPUT + "\n    request: {max_output_tokens: 900, reasoning: {effort: low}, store: false}"))
    with Simulator(SCRIPT) as simulator, Server(simulator.routes) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        result = ptc.run(
            guarded, IDS, handlers=HANDLERS, provider=provider, model=MODELS[provider], transport=transport
        )
    assert (result.status, result.output, result.usage.calls) == ("completed", {"cents": 200}, 2)
    assert result.usage.cost > 0
    assert result.usage.simulated


@pytest.mark.parametrize("model", ["deepseek-reasoner", "gemini-3.5-flash", "mistral-large-latest", "gpt-6-luna"])
@pytest.mark.parametrize("transport", ["http", "stream"])
def test_each_vendors_demands_on_chat_completions(model, transport):
    guarded = shop(pay(more=OUTPUT + "\n    request: {max_output_tokens: 900}"))
    assert run(guarded, SCRIPT, "openai-chat", model, transport=transport)[0].status == "completed"


@pytest.mark.parametrize("provider", ADAPTERS)
def test_a_repair_only_appends(provider):
    result, requests = run(shop(pay(more=OUTPUT)), [SCRIPT[0], Say('{"cents": 1}'), SCRIPT[1]], provider)
    assert (result.status, codes(result)) == ("completed", ["rule-failed"])
    for earlier, later in itertools.pairwise(requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later | {"messages": None} == earlier | {"messages": None}


@pytest.mark.parametrize("provider", ADAPTERS)
def test_the_guards_request_suits_the_sdks_own_create(provider):
    more = OUTPUT + "\n    request: {temperature: 0, top_p: 1, max_output_tokens: 64000}"
    guard = shop(pay(more=more)).guard(IDS, provider=provider, model="claude-sonnet-4-5")
    with Simulator(SCRIPT) as simulator:
        client = simulator.client(provider)
        create = client.messages.create if provider == "anthropic" else client.chat.completions.create
        while not guard.done:
            for call in guard.observe(create(**guard.request())):
                guard.record(call, HANDLERS[call.name](**call.args))
    assert guard.result.output == {"cents": 200}
    assert simulator.requests[0]["temperature"] == 0


REQUEST = (
    "{max_output_tokens: 9, reasoning: {effort: minimal, summary: auto}, truncation: auto, store: true, stop: END}"
)


@pytest.mark.parametrize(
    ("provider", "model", "sent"),
    [
        ("openai-chat", "qwen3", {"max_tokens": 9, "reasoning_effort": "minimal", "stop": "END"}),
        ("openai-chat", "gpt-5-mini", {"max_completion_tokens": 9, "reasoning_effort": "minimal", "stop": "END"}),
        ("anthropic", None, {"max_tokens": 9, "output_config": {"effort": "low"}, "stop_sequences": ["END"]}),
    ],
)
def test_request_fields_are_translated_or_left_out(provider, model, sent):
    built = ("model", "messages", "system", "tools", "tool_choice", "cache_control")
    assert {k: v for k, v in first_request(provider, REQUEST, model).items() if k not in built} == sent


def test_another_apis_fields_never_reach_the_responses_api():
    request = first_request("openai", "{max_tokens: 9, output_config: {effort: high}, thinking: {type: adaptive}}")
    assert (request["max_output_tokens"], request["reasoning"]) == (9, {"effort": "high"})
    assert request.keys().isdisjoint({"max_tokens", "output_config", "thinking"})


def test_a_servers_own_fields_are_passed_on():
    request = first_request("openai-chat", "{top_k: 5, extra_body: {reasoning: {max_tokens: 9}}}")
    assert request["extra_body"] == {"top_k": 5, "reasoning": {"max_tokens": 9}}
    with pytest.raises(ptc.ContractError, match=r"cannot set `extra_body\.tools`"):
        first_request("openai-chat", "{extra_body: {tools: []}}")


@pytest.mark.parametrize(("provider", "field"), [("openai-chat", "response_format"), ("anthropic", "output_config")])
def test_an_output_schema_is_sent_only_if_no_tool_can_be_called(provider, field):
    assert field not in first_request(provider, stage=pay(more=OUTPUT))
    assert "cents" in json.dumps(
        first_request(provider, stage="  s: {mode: direct, goal: G., output: {cents: integer}}")[field]
    )


@pytest.mark.parametrize("text", ['```json\n{"cents": 200}\n```', 'The total:\n\n```\n{"cents": 200}\n```\n'])
@pytest.mark.parametrize("provider", MODELS)
def test_an_output_in_a_code_block(provider, text):
    result, _ = run(shop(pay(more=OUTPUT)), [SCRIPT[0], Say(text)], provider)
    assert (result.output, codes(result)) == ({"cents": 200}, [])


def conversation_on(provider, guarded, opening):
    [stage] = guarded.using(provider, "local").checked.stages.values()
    chosen = provider_named(provider)
    return chosen.conversation(stage, chosen.fixed_fields(stage) | {"model": "m"}, opening)


@pytest.mark.parametrize("provider", MODELS)
def test_the_local_runtime_offers_one_function_and_never_forces_it(provider):
    conversation = conversation_on(provider, shop(total()), [Message("user", "Go.")])
    conversation.apply(events.AskModel(force_program=True))
    first = conversation.request()
    [tool] = first["tools"]
    function = tool.get("function", tool)
    assert (function["name"], (function.get("parameters") or tool["input_schema"])["required"]) == (
        "run_program",
        ["code"],
    )
    assert first.get("tool_choice") in (None, "auto", {"type": "auto"})
    conversation.apply(events.AskModel("Answer.", answer_only=True))
    assert conversation.request()["tools"] == first["tools"]
    assert conversation.request()["tool_choice"] in ("none", {"type": "none"})


def test_a_chats_history_is_a_prefix_that_anthropic_caches():
    history = [
        Message("user", "Hi."),
        Message("assistant", ""),
        Message("user", "Hello?"),
        Message("assistant", "Yes."),
    ]
    request = conversation_on("anthropic", shop(pay()), [*history, Message("user", "Pay.")]).request()
    blocks = [(each["role"], *each["content"]) for each in request["messages"]]
    assert [(role, block["text"], "cache_control" in block) for role, block in blocks] == [
        ("user", "Hi.\n\nHello?", False),
        ("assistant", "Yes.", True),
        ("user", "Pay.", False),
    ]
    assert request["cache_control"] == request["system"][0]["cache_control"] == {"type": "ephemeral"}


def completion(*calls, content=None, reason="stop", **fields):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls) or None, **fields}
    return {
        "choices": [{"message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 1},
    }


def charge(id, who, arguments=None):
    return {"id": id, "function": {"name": "charge", "arguments": arguments or json.dumps({"id": who, "cents": 1})}}


def test_empty_and_repeated_ids_across_a_resume(tmp_path):
    turns = [
        completion(charge("call_0", "a")),
        completion(charge("call_0", "b"), charge("", "c"), charge("call_0", "d")),
    ]
    turns, requests = iter([*turns, completion(content="Done.")]), []
    host = {"handlers": HANDLERS, "journal": tmp_path / "runs.db"}
    with Server(lambda request, _: requests.append(request) or Reply(next(turns))) as server:
        host["client"] = openai.OpenAI(base_url=server.url, api_key="key")
        result = ptc.run(shop(pay("approval: always")), IDS, provider="openai-chat", **host)
        while result.approvals:
            result = ptc.resume(result.run_id, approved=result.approvals, **host)
    assert (result.status, [write.args["id"] for write in result.writes]) == ("completed", list("abcd"))
    *_, asked, first, second, third = requests[-1]["messages"]
    ids = [call["id"] for call in asked["tool_calls"]]
    assert (ids[0], [len(id) for id in set(ids[1:])]) == ("call_0", [9, 9])
    answered = [(each["tool_call_id"], json.loads(each["content"])["receipt"]) for each in (first, second, third)]
    assert answered == list(zip(ids, ["r-b", "r-c", "r-d"], strict=True))


def observed(*bodies, provider="openai-chat", stage=None):
    guard = shop(stage or pay()).guard(IDS, provider=provider)
    return guard, [call for body in bodies for call in guard.observe(body)]


def message(*blocks, reason="end_turn"):
    return {"content": list(blocks), "stop_reason": reason, "usage": {"input_tokens": 9, "output_tokens": 1}}


USE = {"type": "tool_use", "id": "t", "name": "charge", "input": {"id": "a", "cents": 1}}


@pytest.mark.parametrize(
    ("provider", "body", "code"),
    [
        ("openai-chat", completion(charge("c", "a"), reason="length"), "response-incomplete"),
        ("openai-chat", completion(charge("c", "a"), refusal="No."), "model-refusal"),
        ("openai-chat", completion({"function": 1}), "protocol-error"),
        ("anthropic", message(USE, reason="max_tokens"), "response-incomplete"),
        ("anthropic", message(USE, reason="model_context_window_exceeded"), "response-incomplete"),
        ("anthropic", message(USE, reason="refusal"), "model-refusal"),
        ("anthropic", message(USE, {"type": "server_tool_use"}), "protocol-error"),
    ],
)
def test_no_call_runs_from_a_response_that_is_not_whole(provider, body, code):
    guard, calls = observed(body, provider=provider)
    assert (calls, codes(guard.result)) == ([], [code])


def test_what_a_server_would_refuse_is_not_sent_back():
    guard, _ = observed(completion(charge("c", "a", '{"id": "a')))
    assert json.loads(guard.request()["messages"][-2]["tool_calls"][0]["function"]["arguments"])
    guard, _ = observed(message({"type": "text", "text": " "}), provider="anthropic")
    assert [each["role"] for each in guard.request()["messages"]] == ["user", "user"]


def test_reasoning_in_the_text_is_no_part_of_the_answer():
    assert observed(completion(content="<think>Hm.</think>\n\nDone."))[0].result.answer == "Done."


@pytest.mark.parametrize("provider", ADAPTERS)
def test_namespaced_and_deferred_tools_are_ordinary_functions(provider):
    guarded = contract("""
    input: {ids: list<string>}
    namespaces: {shop: The shop.}
    tools: {price: {effect: read, args: {id: string}, namespace: shop, defer: true}}
    stages: {s: {mode: direct, goal: Look., tools: [price]}}
    """)
    result, _ = run(guarded, [Call("price", {"id": "a"}), Say("Done.")], provider)
    assert (result.status, codes(result), result.usage.calls) == ("completed", [], 1)


def test_an_argument_name_that_anthropic_refuses():
    guarded = contract("""
    tools: {look: {effect: read, parameters: {type: object, properties: {"filter[id]": {type: string}}}}}
    stages: {s: {mode: direct, goal: Look., tools: [look]}}
    """)
    with pytest.raises(ptc.PtcError, match=r"refuses the name of the argument .filter\[id\]"):
        guarded.using("anthropic")


def test_what_is_missing_is_named(monkeypatch):
    def start(**options):
        ptc.run(shop(pay()), IDS, handlers=HANDLERS, provider="anthropic", **options)

    with pytest.raises(ptc.UsageError, match="ANTHROPIC_API_KEY"):
        start()
    with pytest.raises(ptc.UsageError, match="no `websocket` transport"):
        start(transport="websocket")
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(ptc.UsageError, match="its `anthropic` extra"):
        start()


def test_a_thinking_budget_leaves_room_for_the_message():
    assert first_request("anthropic", "{thinking: {type: enabled, budget_tokens: 20000}}")["max_tokens"] == 36_000


def test_reasoning_that_the_chat_template_opened_is_no_part_of_the_answer():
    assert observed(completion(content="Hm.\n</think>\n\nDone."))[0].result.answer == "Done."
    assert observed(completion(content="Use </think> to end."))[0].result.answer == "Use </think> to end."


@pytest.mark.parametrize(
    "text", ['<tool_call>\n{"name": "charge"}\n</tool_call>', 'Yes.\n[TOOL_CALLS]charge{"id": "a"}']
)
def test_a_call_that_the_server_left_as_text_is_never_the_answer(text):
    guard = shop(pay()).guard(IDS, provider="openai-chat")
    while not guard.done:
        guard.observe(completion(content=text))
    assert (guard.result.status, guard.result.answer, codes(guard.result)[-1]) == (
        "rejected",
        None,
        "answer-incomplete",
    )
    assert "tool-call parser" in guard.result.violations[-1].message


@pytest.mark.parametrize(("tokens", "counted"), [(7.0, 7), ("7", 7), ("unknown", 0)])
def test_odd_ids_usage_and_finish_reasons_do_not_cost_a_good_message(tokens, counted):
    body = completion(content="Done.") | {"id": 5, "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}
    body["choices"][0]["finish_reason"] = "COMPLETE"
    result = observed(body)[0].result
    assert (result.answer, result.usage.input_tokens) == ("Done.", counted)
    body = message({"type": "text", "text": "Done."}) | {"stop_reason": "stop", "usage": {"input_tokens": tokens}}
    assert observed(body, provider="anthropic")[0].result.answer == "Done."


def test_a_streamed_call_may_repeat_its_name_after_null_arguments():
    pieces = [{"name": "price", "arguments": None}, {"name": "price", "arguments": '{"id": "a"}'}]
    chunks = [{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": each}]}}]} for each in pieces]
    body = provider_named("openai-chat").endpoint.assemble([*chunks, {"choices": [{"finish_reason": "stop"}]}], "")
    assert [each["function"] for each in body["choices"][0]["message"]["tool_calls"]] == pieces[1:]


def test_a_call_in_a_second_choice_is_neither_lost_nor_passed_unchecked():
    body = completion(content="Done.")
    body["choices"] += completion(charge("c", "a"))["choices"]
    assert codes(observed(body)[0].result) == ["protocol-error"]
    chunk = {"choices": [{"index": index, "delta": {"content": "a"}, "finish_reason": "stop"} for index in (0, 1)]}
    assert "error" in provider_named("openai-chat").endpoint.assemble([chunk], "")


@pytest.mark.parametrize("provider", MODELS)
def test_an_output_between_tags(provider):
    result, _ = run(shop(pay(more=OUTPUT)), [SCRIPT[0], Say('<output>{"cents": 200}</output>')], provider)
    assert (result.output, codes(result)) == ({"cents": 200}, [])


@pytest.mark.parametrize(
    ("tokens", "echoed", "expected"),
    [(20, {}, ["response-incomplete"]), (19, {}, []), (20, {"max_output_tokens": 20}, [])],
)
def test_a_server_that_calls_a_cut_off_response_completed(tokens, echoed, expected):
    guarded = shop("  s: {mode: direct, goal: G., request: {max_output_tokens: 20}}")
    guard = guarded.guard(IDS, model="m")
    guard.request()
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is"}]}
    usage = {"input_tokens": 5, "output_tokens": tokens}
    list(guard.observe({"id": "r", "status": "completed", "output": [message], "usage": usage} | echoed))
    assert codes(guard.result) == expected
