"""A provider that exists only here runs a contract, pauses and resumes. No other package knows of it."""

import json

import pytest

import ptc_contracts as ptc
from ptc_contracts import events, providers
from ptc_contracts.providers.base import ModelConversation, Profile, Provider, RawResponse, Transport

from support import HANDLERS, IDS, codes, contract, pay, shop


class ToyConversation(ModelConversation):
    """A request is `{model, lines}`. A response is a list of lines, each `ID TOOL ARGUMENTS` or `> TEXT`."""

    def __init__(self, fixed, opening):
        self.fixed, self.lines = fixed, [message.text for message in opening]

    def request(self, chained=None):
        return self.fixed | {"lines": list(self.lines)}

    def read(self, body):
        items = [
            events.Answer(line[2:]) if line.startswith("> ") else events.ToolCall(*line.split(" ", 2)) for line in body
        ]
        return events.ModelResponded(items, events.Tokens("toy-1", input=1000, output=10)), RawResponse(None, body)

    def add_response(self, response):
        self.lines += response.output

    def apply(self, decision):
        if isinstance(decision, events.AnswerCall):
            self.lines.append(f"{decision.id} = {decision.text}")
        elif decision.feedback:
            self.lines.append(decision.feedback)


class ToyClient(Transport):
    def __init__(self, *responses):
        self.client, self.responses, self.requests = self, list(responses), []

    async def exchange(self, request):
        self.requests.append(request(None))
        return self.responses.pop(0)

    async def close(self):
        pass


class Toy(Provider):
    name, profile = "toy", Profile()

    def tool_definitions(self, contract, stage):
        return [{"name": name} for name in stage.uses]

    def fixed_fields(self, stage):
        return {"tools": self.tool_definitions(stage.contract, stage)}

    def conversation(self, stage, fixed, opening):
        return ToyConversation(fixed, opening)

    def takes_client(self, client):
        return isinstance(client, ToyClient)

    def transport(self, name, client, threads):
        return client


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(providers.PROVIDERS, "toy", Toy())


def test_a_run_is_guarded_priced_journaled_and_resumed(tmp_path):
    guarded = shop(pay("allow: args.id in input.ids"))
    calls = [f"c{id} charge " + json.dumps({"id": id, "cents": 5}) for id in "za"]
    prices = {"date": "2027-01-01", "models": {"toy-1": {"input": 1, "output": 100}}}
    host = {"handlers": HANDLERS, "journal": tmp_path / "runs.db"}
    paused = ptc.run(guarded, IDS, provider="toy", model="toy-1", prices=prices, client=ToyClient(calls), **host)
    assert (paused.status, codes(paused)) == ("awaiting_approval", ["call-not-allowed"])

    client = ToyClient(["> Done."])
    done = ptc.resume(paused.run_id, approved=paused.approvals, client=client, **host)
    assert (done.status, done.answer, done.usage.cost) == ("completed", "Done.", 0.004)
    assert [write.args["id"] for write in done.writes] == ["a"]
    assert client.requests[0]["tools"] == [{"name": "price"}, {"name": "charge"}]
    assert client.requests[0]["lines"][-1] == 'ca = {"receipt":"r-a"}'


def test_a_kind_of_tool_that_the_profile_lacks_is_refused():
    searching = contract("""
    tools: {web: {kind: web_search, effect: read}}
    stages: {s: {mode: direct, goal: Search., tools: [web]}}
    """)
    with pytest.raises(ptc.UsageError, match="the provider `toy` has no `web_search` tools"):
        searching.using("toy")


def test_the_client_must_be_the_providers_own():
    with pytest.raises(ptc.UsageError, match="for the provider `openai`, not ToyClient"):
        ptc.run(shop(pay()), IDS, handlers=HANDLERS, client=ToyClient())
