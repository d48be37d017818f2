"""Every real recording of Chat Completions and Anthropic Messages is read as the vendor's own SDK reads it."""

import json

import anthropic
import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts import events
from ptc_contracts.providers import bodies, provider_named
from ptc_contracts.providers.base import Message
from ptc_contracts.testing.server import Reply, Server

from support import SHARED, codes, contract, shared

FOLDER = "data/recordings/providers"
NAMES = sorted(file.relative_to(SHARED / FOLDER).as_posix()[:-5] for file in (SHARED / FOLDER).rglob("*.json"))
PROVIDERS = {"/v1/chat/completions": "openai-chat", "/v1/messages": "anthropic", "/v1/responses": "openai"}
TALK = contract("stages: {talk: {mode: direct, goal: Talk.}}")


def exchanges(name):
    return json.loads(shared(f"{FOLDER}/{name}.json").read_text(encoding="utf-8"))


def provider_for(name):
    folder = name.partition("/")[0]
    return {"chat": "openai-chat", "anthropic": "anthropic"}.get(folder) or PROVIDERS[exchanges(name)[0]["path"]]


def conversation_on(name):
    provider, stage = provider_named(name), TALK.using(name).checked.stages["talk"]
    return provider.conversation(stage, provider.fixed_fields(stage) | {"model": "m"}, [Message("user", "Hello.")])


def stream_of(exchange):
    if isinstance(exchange.get("response"), str):
        return list(bodies.events_in(exchange["response"].encode()))
    return exchange.get("events")


def body_of(exchange, provider):
    if stream := stream_of(exchange):
        return provider_named(provider).endpoint.assemble(stream, "cut off")
    status = exchange.get("http_status", 200)
    return exchange["response"] | ({} if status == 200 else {"status": status})


def read(name, index=0):
    provider = provider_for(name)
    return conversation_on(provider).read(body_of(exchanges(name)[index], provider))[0]


def said(exchange, provider):
    """The calls and the text, found without the code under test."""
    stream, body = stream_of(exchange), exchange.get("response")
    if provider == "openai":
        calls = [(each["name"], each["arguments"]) for each in body["output"] if each["type"] == "function_call"]
        return calls, "".join(part["text"] for each in body["output"] for part in each.get("content", ()))
    if provider == "anthropic":
        blocks = (
            body["content"]
            if not stream
            else [dict(each["content_block"]) for each in stream if "content_block" in each]
        )
        for each in stream or ():
            if each["type"] == "content_block_delta":
                for key in each["delta"].keys() - {"type"}:
                    blocks[each["index"]][key] = blocks[each["index"]].get(key, "") + each["delta"][key]
        calls = [
            (b["name"], b.get("partial_json") or json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"
        ]
        return calls, "".join(block["text"] for block in blocks if block["type"] == "text")
    if stream:  # No recorded stream holds more than one call.
        deltas = [choice["delta"] for chunk in stream if chunk != bodies.DONE for choice in chunk["choices"]]
        pieces = [call["function"] for delta in deltas for call in delta.get("tool_calls") or ()]
        calls = [(pieces[0]["name"], "".join(each["arguments"] for each in pieces))] if pieces else []
        return calls, "".join(delta.get("content") or "" for delta in deltas)
    message = body["choices"][0]["message"]
    calls = [(c["function"]["name"], c["function"].get("arguments", "{}")) for c in message.get("tool_calls") or ()]
    content = message.get("content") or ""
    return calls, content if isinstance(content, str) else content[-1]["text"]


@pytest.mark.parametrize("name", NAMES)
def test_every_recorded_response(name):
    provider = provider_for(name)
    conversation, ids = conversation_on(provider), []
    for exchange in exchanges(name):
        event, raw = conversation.read(body_of(exchange, provider))
        if exchange.get("http_status", 200) != 200:
            assert isinstance(event, events.RequestFailed) or "tool-use-failed" in name
            continue
        calls, text = said(exchange, provider)
        found = [item for item in event.items if isinstance(item, events.ToolCall)]
        assert event.malformed is None
        assert [(c.tool, json.loads(c.arguments)) for c in found] == [(tool, json.loads(args)) for tool, args in calls]
        assert calls or event.items == [events.Answer(text)]
        assert event.usage.input >= event.usage.cached
        assert event.usage.output or not event.usage.reported
        ids += [call.id for call in found]
        conversation.add_response(raw)
    assert all(ids)
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("anthropic/cache", (1114, 1111, 406)),
        ("anthropic/thinking-stream", (43, 0, 282)),
        ("chat/deepseek-reasoning-tool-loop", (563, 512, 116)),
        ("chat/gemini-empty-call-id", (35, 0, 74)),
        ("chat/gemini-3.5-signature-stream", (74, 0, 16)),
        ("chat/mistral-tool-loop", (77, 76, 12)),
        ("chat/openai-tool-loop-stream", (53, 0, 15)),
    ],
)
def test_usage(name, counts):
    usage = read(name).usage
    assert (usage.input, usage.cached, usage.output) == counts


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("anthropic/error-400", "permanent"),
        ("chat/openrouter-429", "transient"),
        ("chat/groq-tool-use-failed-text", "transient"),
        ("llama.cpp/135M/chat-context-overflow", "incurable"),
    ],
)
def test_failures(name, kind):
    assert read(name).kind == kind


@pytest.mark.parametrize("name", ["chat/openrouter-stream-error", "llama.cpp/135M/chat-max-completion-tokens"])
def test_a_message_that_reached_the_output_limit(name):
    assert read(name).cut_off == "length"


def test_a_streamed_message_is_what_anthropics_sdk_makes_of_it():
    [exchange] = exchanges("anthropic/thinking-stream")
    events_seen = [each for each in exchange["events"] if each["type"] != "ping"]
    with Server(lambda *_: Reply({}, events=events_seen)) as server:
        client = anthropic.Anthropic(base_url=server.origin, api_key="key")
        with client, client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
            theirs = stream.get_final_message()
    assert body_of(exchange, "anthropic")["content"] == [block.to_dict(exclude_none=True) for block in theirs.content]


def play(name, tools, handlers):
    recorded, requests, provider = exchanges(name), [], provider_for(name)
    turns = iter(recorded)

    def respond(request, socket):
        requests.append(request)
        turn = next(turns)
        return Reply(turn.get("response", {}), turn.get("http_status", 200), events=turn.get("events"))

    stage = f"{{mode: direct, goal: Ask., answer: {{sources: any}}, tools: [{', '.join(handlers)}]}}"
    asking = contract(f"tools: {{{tools}}}\nstages: {{ask: {stage}}}")
    with Server(respond) as server:
        kind, url = (anthropic.Anthropic, server.origin) if provider == "anthropic" else (openai.OpenAI, server.url)
        with kind(base_url=url, api_key="key") as client:
            how = {"provider": provider, "transport": "stream" if "events" in recorded[0] else "http"}
            result = ptc.run(asking, handlers=handlers, client=client, model=recorded[0]["request"]["model"], **how)
    return result, requests, recorded


@pytest.mark.parametrize(
    ("name", "tool", "args"),
    [
        ("chat/gemini-3.5-signature-stream", "get_weather", "{city: string}"),
        ("chat/openai-tool-loop-stream", "get_capital", "{country: string}"),
        ("chat/crusoe-tool-loop", "get_weather", "{city: string}"),
        ("anthropic/thinking-tool-loop", "get_user_country", "{}"),
        ("anthropic/parallel", "retrieve_entity_info", "{name: string}"),
    ],
)
def test_the_second_request_holds_what_the_real_api_accepted(name, tool, args):
    result, requests, recorded = play(name, f"{tool}: {{effect: read, args: {args}}}", {tool: lambda **_: "found"})
    [ours], [theirs] = (
        [m for m in r["messages"] if m["role"] == "assistant"] for r in (requests[1], recorded[1]["request"])
    )
    assert result.status == "completed"
    assert {key: ours.get(key) for key in theirs} == theirs


def test_a_call_that_groq_refused_is_repaired():
    name = "get_something_by_name"
    tools = f"{name}: {{effect: read, args: {{name: string}}}}"
    result, requests, _ = play("chat/groq-tool-use-failed", tools, {name: lambda name: "found"})
    assert (result.status, codes(result)) == ("completed", ["invalid-arguments"])
    assert "invalid-arguments" in requests[1]["messages"][-1]["content"]
