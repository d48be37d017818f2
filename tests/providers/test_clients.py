"""Runs that are given no client share connections, and only where that is safe."""

import asyncio
import os
import threading

import httpx2
import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Say, Simulator
from ptc_contracts.testing.server import Reply, Server

from support import DONE, HANDLERS, IDS, pay, response, shop

CONTRACT = shop(pay())


class Counting:
    """The server gives each connection a thread of its own."""

    def __init__(self):
        self.connections = []

    def __call__(self, request, socket):
        self.connections.append(threading.current_thread())
        return Reply(response(*DONE))


@pytest.fixture
def api(monkeypatch):
    counting = Counting()
    with Server(counting) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield counting


def run(**options):
    return ptc.run(CONTRACT, IDS, handlers=HANDLERS, **options).status


def test_later_runs_use_the_first_ones_connection(api):
    assert [run(), run(transport="stream"), run()] == ["completed"] * 3
    assert len(set(api.connections)) == 1


def test_a_changed_variable_takes_effect(api, monkeypatch):
    run()
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    run()
    assert len(set(api.connections)) == 2
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(ptc.UsageError, match="OPENAI_API_KEY"):
        run()


def test_each_event_loop_has_its_own_and_closes_them(api):
    async def twice():
        return [(await ptc.arun(CONTRACT, IDS, handlers=HANDLERS)).status for _ in range(2)]

    assert asyncio.run(twice()) == asyncio.run(twice()) == ["completed"] * 2
    assert len(set(api.connections)) == 2
    for each in api.connections:
        each.join(30)
        assert not each.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_leaves_its_parents_connection_alone(api):
    run()
    if (child := os.fork()) == 0:
        status = None
        try:
            status = run()
        finally:
            os._exit(status != "completed")
    assert os.waitpid(child, 0)[1] == 0
    run()
    before, forked, after = api.connections
    assert before is after is not forked


@pytest.mark.parametrize("transport", ["http", "stream"])
@pytest.mark.parametrize("provider", ["openai", "openai-chat", "anthropic"])
def test_later_requests_are_what_the_sdk_would_have_sent(provider, transport, monkeypatch):
    sent, send = [], httpx2.AsyncHTTPTransport.handle_async_request

    def noting(self, request):
        sent.append((request.url, dict(request.headers), request.content, request.extensions["timeout"]))
        return send(self, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", noting)
    turns = [None, Reply({"error": {"message": "Busy."}}, 503, {"retry-after": "0"}), None, Reply({}, 401)]
    with (
        Simulator([Say("Done.")]) as simulator,
        Server(lambda request, _: turns.pop(0) or simulator.respond(request, None, provider)) as server,
    ):
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        assert [run(provider=provider, transport=transport) for _ in range(3)] == ["completed", "completed", "failed"]
    assert sent == sent[:1] * 4
