"""Chat Completions, Anthropic Messages and the local runtime, through the vendors' own SDKs."""

import json

import pytest

from ptc_contracts.testing import Call, Program, Refuse, Say, Simulator

from support import shared

OBJECT = {"type": "object", "properties": {}, "additionalProperties": False}
LOOK = {"name": "look", "input_schema": OBJECT}
GO = {"role": "user", "content": "Go."}
SCRIPT = [[Call("look", {"id": "a"}), Call("look", {"id": "b"})], Say("Both are there.")]


def function(name="look", **fields):
    return {"type": "function", "function": {"name": name, "parameters": OBJECT} | fields}


CHAT = {"model": "any", "messages": [GO], "tools": [function()]}
MESSAGES = {"model": "claude-opus-5-5", "max_tokens": 1000, "messages": [GO], "tools": [LOOK]}


@pytest.mark.parametrize("streamed", [False, True])
def test_the_openai_sdk_runs_a_chat_with_calls(streamed):
    completions = Simulator(SCRIPT).client("openai-chat").chat.completions

    def ask(messages):
        request = CHAT | {"messages": messages}
        if not streamed:
            return completions.create(**request)
        with completions.stream(**request, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    message = ask([GO]).choices[0].message
    assert [json.loads(call.function.arguments) for call in message.tool_calls] == [{"id": "a"}, {"id": "b"}]
    results = [{"role": "tool", "tool_call_id": call.id, "content": "1"} for call in message.tool_calls]
    last = ask([GO, message.to_dict(), *results])
    assert (last.choices[0].message.content, last.choices[0].finish_reason) == ("Both are there.", "stop")
    assert last.usage.prompt_tokens > 0


@pytest.mark.parametrize("streamed", [False, True])
def test_the_anthropic_sdk_runs_a_conversation_with_calls_over_a_port(streamed):
    anthropic = pytest.importorskip("anthropic")

    def ask(messages):
        request = MESSAGES | {"messages": messages}
        if not streamed:
            return client.messages.create(**request)
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    with Simulator(SCRIPT).serve() as server, anthropic.Anthropic(base_url=server.origin, api_key="k") as client:
        first = ask([GO])
        assert [block.type for block in first.content] == ["thinking", "tool_use", "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": block.id, "content": "1"} for block in first.content[1:]]
        last = ask([GO, {"role": "assistant", "content": first.content}, {"role": "user", "content": results}])
    assert (last.content[-1].text, last.stop_reason) == ("Both are there.", "end_turn")


@pytest.mark.parametrize(
    ("turn", "finish_reason", "stop_reason"),
    [(Say("Half", cut_off=True), "length", "max_tokens"), (Refuse("No."), "stop", "refusal")],
)
def test_a_cut_off_message_and_a_refusal_take_each_form(turn, finish_reason, stop_reason):
    simulator = Simulator([turn])
    [choice] = simulator.respond(CHAT, provider="openai-chat").body["choices"]
    assert (choice["finish_reason"], bool(choice["message"]["refusal"])) == (finish_reason, stop_reason == "refusal")
    assert simulator.respond(MESSAGES, provider="anthropic").body["stop_reason"] == stop_reason


def refused(request, provider):
    reply = Simulator(SCRIPT).respond(request, provider=provider)
    assert reply.status == 400
    assert "script" not in reply.body["error"]["message"]
    return reply.body["error"]["message"]


CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
CALLED = [GO, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c1", "content": "1"}]
SCHEMA = {"type": "json_schema", "json_schema": {"name": "o", "schema": OBJECT}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input": "Go."}, "Unknown parameter: 'input'"),
        ({"tools": []}, "one tool or more"),
        ({"tools": None, "tool_choice": "auto"}, "only with 'tools'"),
        ({"stream_options": {"include_usage": True}}, "only with 'stream'"),
        ({"tools": [function(output_schema={})]}, "function.output_schema"),
        ({"tools": [function("x" * 65)]}, "64 characters"),
        ({"tools": [function(strict=True, parameters={"type": "object"})]}, "additionalProperties"),
        ({"model": "gpt-5.4", "max_tokens": 10}, "max_completion_tokens"),
        ({"model": "gpt-5.6-terra", "reasoning_effort": "low"}, "/v1/responses"),
        ({"model": "deepseek-v4", "tool_choice": "required"}, "cannot be made to call"),
        ({"model": "deepseek-v4", "response_format": SCHEMA}, "json_schema"),
        ({"model": "deepseek-v4", "messages": CALLED}, "reasoning_content"),
        ({"model": "gemini-3.5-flash", "messages": CALLED}, "thought_signature"),
        ({"model": "mistral-large", "messages": CALLED}, "nine letters"),
        ({"messages": [GO, {"role": "system", "content": "Be brief."}]}, "only the first"),
        ({"messages": [*CALLED[:2], GO]}, "no 'tool' message follows"),
        ({"messages": [GO, CALLED[2]]}, "must answer one of"),
        ({"messages": [GO, {"role": "assistant", "content": None}]}, "messages[1].content"),
    ],
)
def test_a_bad_chat_request_is_refused(changes, message):
    assert message in refused(CHAT | changes, "openai-chat")


def strict(count=1, **properties):
    schema = OBJECT | {"properties": properties}
    return {"tools": [{"name": f"t{index}", "strict": True, "input_schema": schema} for index in range(count)]}


USE = {"type": "tool_use", "id": "c1", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "1"}
NOTE = {"type": "text", "text": "Note."}


def exchange(used, answered):
    return {"messages": [GO, {"role": "assistant", "content": used}, {"role": "user", "content": answered}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_tokens": None}, "max_tokens"),
        ({"max_tokens": 128_001}, "at most 128000"),
        ({"model": "claude-haiku-4-5", "max_tokens": 64_001}, "at most 64000"),
        ({"temperature": 0}, "temperature"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, "budget_tokens"),
        ({"thinking": {"type": "disabled"}}, "cannot turn it off"),
        ({"tool_choice": {"type": "any"}}, "cannot be made to call"),
        ({"tool_choice": "none"}, "tool_choice"),
        ({"tools": [LOOK | {"parameters": {}}]}, "tools.0.parameters"),
        ({"tools": [LOOK | {"cache_control": {"type": "ephemeral"}}] * 5}, "at most 4"),
        (strict(21), "at most 20"),
        (strict(13, a={"type": "string"}, b={"type": "string"}), "24 optional"),
        (strict(17, a={"type": ["string", "null"]}), "16 unions"),
        (strict(a={"$ref": "#"}), "refer to itself"),
        (strict(a={"type": "integer", "minimum": 0}), "'minimum'"),
        ({"messages": [{"role": "system", "content": "Be brief."}]}, "the field 'system'"),
        (exchange([USE], [NOTE]), "must begin with one 'tool_result'"),
        (exchange([USE], [NOTE, RESULT]), "must begin with one 'tool_result'"),
        (exchange([NOTE], [RESULT]), "no 'tool_use' block"),
        (exchange([USE | {"input": "{}"}], [RESULT]), "expected an object"),
        (exchange([USE | {"id": "a.b"}], [RESULT]), "content.0.id"),
        (exchange([], [NOTE]), "must not be empty"),
    ],
)
def test_a_bad_messages_request_is_refused(changes, message):
    assert message in refused(MESSAGES | changes, "anthropic")


def test_a_thinking_block_must_come_back_unchanged_after_the_same_prefix():
    thought, *uses = Simulator(SCRIPT).respond(MESSAGES, provider="anthropic").body["content"]
    results = [RESULT | {"tool_use_id": use["id"]} for use in uses]
    assert "must begin with the 'thinking'" in refused(MESSAGES | exchange(uses, results), "anthropic")
    assert "changed" in refused(MESSAGES | exchange([thought | {"thinking": "x"}, *uses], results), "anthropic")
    assert "changed" in refused(MESSAGES | exchange([thought, *uses], results) | {"tools": []}, "anthropic")


def test_anthropic_caches_only_when_asked_and_counts_cached_tokens_apart():
    request = MESSAGES | {"system": "word " * 2000}
    plain = Simulator(SCRIPT).respond(request, provider="anthropic").body["usage"]
    asked = Simulator(SCRIPT).respond(request | {"cache_control": {"type": "ephemeral"}}, provider="anthropic")
    assert plain["cache_creation_input_tokens"] == 0
    assert asked.body["usage"]["cache_creation_input_tokens"] == plain["input_tokens"]
    assert asked.body["usage"]["input_tokens"] == 0


def test_every_request_that_anthropic_accepted_is_accepted():
    for file in shared("data/recordings/providers/anthropic").glob("*.json"):
        for recorded in json.loads(file.read_text(encoding="utf-8")):
            if "http_status" not in recorded and recorded.get("request"):
                reply = Simulator([Say("Done.")]).respond(recorded["request"], provider="anthropic")
                assert reply.status == 200, (file.name, reply.body)


def test_on_the_local_runtime_a_rejected_program_gets_no_message():
    simulator = Simulator([Program("bad"), Say("Wrong."), Program("good"), Say("Short."), Say("Right.")])
    messages, said = [{"role": "system", "content": "# Stage: total"}, GO], []
    for choice in ("auto", "auto", "none", "none"):
        request = CHAT | {"messages": messages, "tools": [function("run_program")], "tool_choice": choice}
        message = simulator.respond(request, provider="openai-chat").body["choices"][0]["message"]
        [call] = message.get("tool_calls", [None])
        said.append(json.loads(call["function"]["arguments"])["code"] if call else message["content"])
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": "{}"} if call else GO]
    assert said == ["bad", "good", "Short.", "Right."]
