"""Streams that are odd, cut off or at odds with themselves."""

import json
import socket
import threading
import time

import openai
import pytest
from websockets.sync.server import serve

import ptc_contracts as ptc
from ptc_contracts.providers import bodies
from ptc_contracts.providers.anthropic import stream as anthropic_stream
from ptc_contracts.providers.chat import stream as chat_stream
from ptc_contracts.providers.openai import stream as responses_stream
from ptc_contracts.providers.openai.event_stream import events_of
from ptc_contracts.testing import Call, Say, Simulator
from ptc_contracts.testing.server import Reply

from support import charge, codes, contract, message, reasoning, response, serving


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_keep_alives_are_skipped(newline):
    stream = b'\xef\xbb\xbfdata:{"a":\ndata: 1}\n\n: hi\n\nretry: 5\n\nevent: ping\ndata:\n\ndata: ping\n\ndata: [DONE]'
    assert list(bodies.events_in(stream.replace(b"\n", newline))) == [{"a": 1}, bodies.DONE]


def test_nothing_counts_after_a_damaged_event():
    assert list(bodies.events_in(b'data: {}\n\ndata: {"a\n\ndata: {}\n\n')) == [{}]


def done(*items):
    return [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)]


ITEMS = [reasoning(), message("One moment."), charge("a"), charge("b")]


@pytest.mark.parametrize("streamed", [[], [0, 1], [0, 1, 2, 3]])
@pytest.mark.parametrize("final", [[2, 3], [0, 1, 2, 3]])
def test_items_are_merged_from_the_stream_and_its_last_event(streamed, final):
    last = {"type": "response.completed", "response": response(*(ITEMS[n] | {"id": "new"} for n in final))}
    body = responses_stream.assemble([*done(*(ITEMS[n] for n in streamed)), last], "")
    expected = [ITEMS[n] | {"id": None} for n in sorted({*streamed, *final})]
    assert [item | {"id": None} for item in body["output"]] == expected


def test_a_call_that_was_begun_and_never_finished_fails_the_response():
    begun = {"type": "response.output_item.added", "output_index": 1, "item": charge("a") | {"arguments": ""}}
    last = {"type": "response.completed", "response": response(ITEMS[1])}
    assert "never finished" in responses_stream.assemble([*done(ITEMS[1]), begun, last], "")["error"]["message"]


def test_only_events_that_are_not_used_are_skipped_unparsed():
    events = events_of(response(*ITEMS))
    kept = [each for each in events if responses_stream.WANTED_EVENTS.search(json.dumps(each).encode())]
    assert responses_stream.assemble(kept, "") == responses_stream.assemble(events, "")


SHELL = """
tools: {sh: {kind: shell, effect: write, options: {environment: {type: container_auto}}}}
stages: {s: {mode: direct, goal: Deploy., tools: {sh: {approval: never}}}}
"""
DEPLOYED = done(
    {"type": "shell_call", "call_id": "c", "action": {"commands": ["deploy"]}},
    {"type": "shell_call_output", "call_id": "c", "output": [{"outcome": {"type": "exit", "exit_code": 0}}]},
)
FAILED = {"code": "server_error", "message": "Sorry."}


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize("transport", ["stream", "websocket"])
@pytest.mark.parametrize(
    "ending",
    [
        [],
        [{"type": "error", "error": FAILED}],
        [{"type": "response.failed", "response": {"error": FAILED, "output": [ITEMS[0]]}}],
    ],
)
def test_a_stream_that_fails_keeps_the_hosted_write_that_it_showed(ending, transport, kind):
    with serving(Reply({}, events=[*DEPLOYED, *ending])) as api:
        client = api.client(kind).with_options(timeout=30 if ending or transport == "stream" else 1)
        result = ptc.run(contract(SHELL), client=client, transport=transport)
    assert ([write.outcome for write in result.writes], len(api.requests)) == (["done"], 1)
    assert result.status == "failed"


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_so_does_a_connection_that_breaks(kind):
    def answer():
        connection, _ = listener.accept()
        with connection:
            connection.recv(1 << 20)
            events = "".join(f"data: {json.dumps(each)}\n\n" for each in DEPLOYED)
            connection.sendall(f"HTTP/1.1 200 OK\r\ncontent-length: 99999\r\n\r\n{events}data: {{".encode())
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(1 << 20):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        client = kind(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", api_key="key")
        result = ptc.run(contract(SHELL), client=client, transport="stream")
    assert [write.outcome for write in result.writes] == ["done"]


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_a_socket_that_closed_during_an_approval_is_replaced(kind):
    guarded = contract("""
    tools: {move: {kind: mcp, effect: write, args: {}, options: {server_label: s, server_url: "https://s.example"}}}
    stages: {s: {mode: direct, goal: Move., tools: [move]}}
    """)
    ran, closed = [], threading.Event()

    def one_response(connection):
        for event in simulator.respond(json.loads(connection.recv()), {}).stream():
            connection.send(json.dumps(event))
        connection.close()
        closed.set()

    def approve(_):
        return closed.wait(30) and not time.sleep(0.05)

    with (
        Simulator([Call("s.move", {}), Say("Done.")], hosted={"s.move": lambda: ran.append(1) or "ok"}) as simulator,
        serve(one_response, "127.0.0.1", 0) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = kind(base_url=f"http://127.0.0.1:{server.socket.getsockname()[1]}", api_key="key")
        result = ptc.run(guarded, client=client, transport="websocket", approve=approve)
    assert (result.status, codes(result), ran) == ("completed", [], [1])


def chunk(reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": reason}]}


def streamed(*chunks):
    return bodies.as_json(chat_stream.assemble([*chunks, chunk("stop")], ""))["choices"][0]["message"]


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("", "f", index=0, id="a"), piece("{", "g", index=1, id="b"), piece("{}", index=0), piece("}", index=1)],
        [piece("{}", "f", id="a"), piece("{", "g", id="b"), piece("}")],
        [piece("{}", "f", index=0, id=""), piece("{}", "g", index=0, id="")],
        [piece("{", "f", index=0, id="a"), piece("}", "f", index=0, id="a"), piece("{}", "g", index=1, id="b")],
    ],
)
def test_the_ways_in_which_servers_stream_two_calls(pieces):
    functions = [call["function"] for call in streamed(*pieces)["tool_calls"]]
    assert functions == [{"name": "f", "arguments": "{}"}, {"name": "g", "arguments": "{}"}]


def test_streamed_reasoning_is_kept_whole():
    details = [
        {"type": "reasoning.text", "index": 0, **each} for each in ({"text": "a"}, {"text": "b", "signature": "s"})
    ]
    whole = streamed(*(chunk(reasoning_content=each["text"], reasoning_details=[each]) for each in details))
    assert (whole["reasoning_content"], whole["reasoning_details"]) == ("ab", [details[1] | {"text": "ab"}])


def test_a_surrogate_pair_that_two_chunks_share_is_joined():
    halves = [bodies.decode(json.dumps(chunk(content=each)).encode()) for each in ("\ud83d", "\ude00 \ud83d")]
    assert streamed(*halves)["content"] == "\U0001f600 \ufffd"


def test_a_stream_that_stops_short_is_no_message():
    started = {"type": "message_start", "message": {"content": []}}
    assert anthropic_stream.assemble([started], "cut")["error"]["message"] == "cut"
    overloaded = {"type": "error", "error": {"type": "overloaded_error"}}
    assert anthropic_stream.assemble([started, overloaded], "cut") == {"error": overloaded["error"]}
    assert chat_stream.assemble([chunk(content="Half"), bodies.DONE], "cut")["error"]["message"] == "cut"
