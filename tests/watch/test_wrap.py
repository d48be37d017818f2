import asyncio
import inspect
import json
from types import SimpleNamespace

import openai
import pydantic
import pytest

import ptc_contracts as ptc
from ptc_contracts.providers.openai.event_stream import events_of
from ptc_contracts.testing.server import Reply

from support import (
    HANDLERS,
    IDS,
    call,
    charge,
    codes,
    contract,
    emitted,
    honest,
    lookups,
    message,
    pay,
    reasoning,
    reply_to,
    response,
    serving,
    shop,
    total,
)

TWO = total(more="handoff: [{to: pay}]") + pay("")


async def settled(value):
    return await value if inspect.isawaitable(value) else value


class App:
    """A loop as people write them, which knows nothing of contracts."""

    def __init__(self, client, how="create", edit=lambda items: items):
        self.client, self.how, self.edit, self.ran, self.seen = client, how, edit, [], ""

    async def respond(self, items):
        request = {"model": "gpt-5.6-terra", "input": items, "store": False}
        responses = self.client.with_options(timeout=30).responses
        if self.how in ("create", "parse"):
            return await settled(getattr(responses, self.how)(**request))
        if self.how == "events":
            stream = await settled(responses.create(**request, stream=True))
            events = [event async for event in stream] if hasattr(stream, "__aiter__") else list(stream)
            self.seen += repr(events)
            return events[-1].response
        if isinstance(self.client, openai.OpenAI):
            with responses.stream(**request) as stream:
                return stream.get_final_response()
        async with responses.stream(**request) as stream:
            return await stream.get_final_response()

    async def loop(self):
        items = [{"role": "user", "content": "Go."}]
        while True:
            response = await self.respond(self.edit(items))
            output = [item.to_dict(warnings=False) for item in response.output]
            self.seen += repr(output)
            items += output
            calls = [item for item in output if item["type"] == "function_call"]
            if not calls:
                return response.output_text
            for each in calls:
                self.ran.append(each["name"])
                items.append(reply_to(each, HANDLERS[each["name"]](**json.loads(each["arguments"]))))

    def run(self):
        return asyncio.run(self.loop())


@pytest.fixture(params=[openai.OpenAI, openai.AsyncOpenAI])
def kind(request):
    return request.param


@pytest.fixture(params=["create", "parse", "events", "helper"])
def how(request):
    return request.param


def test_an_honest_loop_gains_the_guard_in_one_line(kind, how):
    turns = [
        [message("Hmm, 7?", "commentary"), *lookups("a", "b")],
        [emitted({"cents": 200}), charge("a")],
        [message("Paid.")],
    ]
    with serving(*turns) as api:
        app = App(ptc.wrap(api.client(kind), shop(TWO), input=IDS, approve=lambda approval: True), how)
        assert app.run() == "Paid."
    assert "Hmm" not in app.seen
    assert "Hmm" in json.dumps(api.requests[2]["input"])
    assert list(ptc.result_of(app.client).stages) == ["total", "pay"]


def test_a_lie_and_the_write_beside_it_are_never_seen(kind, how):
    with serving(lookups("a", "b"), [emitted({"cents": 999}), message("a lie!"), charge("a")]) as api:
        app = App(ptc.wrap(api.client(kind), shop(TWO), input=IDS, approve=lambda approval: True), how)
        with pytest.raises(ptc.ContractViolation, match="adds_up"):
            app.run()
        with pytest.raises(ptc.ContractViolation):
            app.run()
    assert (app.ran, "a lie!" in app.seen, len(api.requests)) == (["price"] * 2, False, 2)
    assert ptc.result_of(app.client).status == "rejected"


@pytest.mark.parametrize(
    ("turns", "approve", "runs", "words"),
    [
        ([[charge("a")]], None, 0, "needs approval"),
        ([[charge("a")]], lambda approval: False, 0, "was denied"),
        ([[charge("a")], [charge("a")]], lambda approval: True, 1, "duplicate-call"),
    ],
)
def test_a_write_that_must_not_run_is_not_shown(turns, approve, runs, words):
    with serving(*turns) as api:
        app = App(ptc.wrap(api.client(), shop(pay("")), input=IDS, approve=approve))
        with pytest.raises(ptc.ContractViolation, match=words):
            app.run()
    assert len(app.ran) == runs


def without(kind, key=None):
    def edit(items):
        stripped = [{k: v for k, v in item.items() if k != key or item.get("type") != kind} for item in items]
        return [item for item in stripped if key or item.get("type") != kind]

    return edit


@pytest.mark.parametrize(
    "lost",
    [("program",), ("reasoning",), ("reasoning", "encrypted_content"), ("program", "fingerprint"), ("function_call",),
     ("function_call", "caller"), ("function_call_output", "caller"), ("function_call_output",)],
)  # fmt: skip
def test_a_request_that_lost_something_is_not_sent(lost):
    with serving(*honest()) as api, pytest.raises(ptc.ContractViolation, match="protocol-error"):
        App(ptc.wrap(api.client(), shop(total()), input=IDS), edit=without(*lost)).run()
    assert len(api.requests) == 1


def test_a_shadow_only_reports(kind, how):
    found = []
    with serving(lookups("a", "b"), [emitted({"cents": 999}), message("a lie!")]) as api:
        client = ptc.wrap(api.client(kind), shop(total()), input=IDS, enforce=False, on_violation=found.append)
        assert App(client, how).run() == "a lie!"
    assert [each.rule for each in found] == ["adds_up"]
    assert codes(ptc.result_of(client)) == ["rule-failed"]


def test_ways_around_the_guard_are_closed():
    with serving() as api:
        responses = ptc.wrap(api.client(), shop(total()), input=IDS).responses
        for attempt in (
            responses.connect,
            lambda: responses.with_raw_response.create(model="m", input=""),
            lambda: responses.with_streaming_response.create(model="m", input="").__enter__(),
            lambda: responses.create(model="m", input="", background=True),
        ):
            with pytest.raises(ptc.UsageError):
                attempt()
    assert api.requests == []


def test_a_wrapped_client_serves_one_run_and_can_be_wrapped_again():
    with serving(*honest(), *honest()) as api:
        client = ptc.wrap(api.client(), shop(total()), input=IDS)
        App(client).run()
        with pytest.raises(ptc.UsageError, match="once for each run"):
            App(client).run()
        assert App(ptc.wrap(client, shop(total()), input=IDS)).run() == "200 cents."


def test_only_the_checked_message_of_a_response_is_shown(kind, how):
    last = [message("Early lie."), emitted({"cents": 200}), message("Aside.", "commentary"), message("200 cents.")]
    with serving(lookups("a", "b"), last) as api:
        app = App(ptc.wrap(api.client(kind), shop(total()), input=IDS), how)
        assert app.run() == "200 cents."
    assert "lie" not in app.seen
    assert "Aside" not in app.seen


@pytest.mark.parametrize("how", ["parse", "stream"])
def test_the_guard_reads_a_structured_message_before_the_sdk_does(how):
    class Paid(pydantic.BaseModel):
        cents: int

    def ask(*items):
        with serving(list(items)) as api:
            responses = ptc.wrap(api.client(), shop(pay(more="output: {cents: integer}")), input=IDS).responses
            if how == "parse":
                return responses.parse(model="m", input="", text_format=Paid).output_parsed
            with responses.stream(model="m", input="", text_format=Paid) as stream:
                return stream.get_final_response().output_parsed

    assert ask(message("Hmm.", "commentary"), message({"cents": 1})) == Paid(cents=1)
    with pytest.raises(ptc.ContractViolation, match="output-shape"):
        ask(message({"cents": "many"}))


@pytest.mark.parametrize(
    "rules",
    [
        "approval: never, allow: args.id == 'a' or len(calls.charge) > 0",
        "approval: args.id == 'b' and len(calls.charge) == 0",
        "approval: never, allow: len(errors.charge) == 0",
    ],
)
def test_a_call_that_rests_on_a_write_beside_it_is_not_shown(rules):
    with serving([charge("a"), charge("b")]) as api:
        app = App(ptc.wrap(api.client(), shop(pay(rules)), input=IDS))
        with pytest.raises(ptc.ContractViolation, match="same response"):
            app.run()
    assert (app.ran, ptc.result_of(app.client).writes) == ([], [])


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ("", "completed"),
        ("output: {paid: boolean}", "failed"),
        ("ensure: {paid: len(calls.charge) == 1}", "rejected"),
        ("handoff: [{to: tell}]\n  tell: {mode: direct, goal: Tell., answer: {mention: input.ids}}", "failed"),
    ],
)
def test_a_stage_that_never_ran_passes_only_if_it_owed_nothing(more, status):
    with serving(*honest()) as api:
        app = App(ptc.wrap(api.client(), shop(total(more="handoff: [{to: pay}]") + pay(more=more)), input=IDS))
        app.run()
    assert ptc.result_of(app.client).status == status


def test_a_wait_for_approval_is_not_charged_to_the_budget(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("ptc_contracts.watch.gate.time", SimpleNamespace(monotonic=lambda: now[0]))
    with serving([call("price", {"id": "a"}), charge("a")], [message("Paid.")]) as api:
        client = ptc.wrap(api.client(), shop(pay("")), input=IDS, approve=lambda _: now.insert(0, 1e4) or True)
        assert App(client).run() == "Paid."


COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}


@pytest.mark.parametrize("by_server", [True, False])
def test_what_stands_before_a_compaction_may_be_dropped(by_server):
    def pruned(items):
        if len(items) < 7:
            return items
        return items[4:] if by_server else [COMPACTION, *items[4:]]

    second = [*([COMPACTION] if by_server else []), reasoning(), call("price", {"id": "b"})]
    with serving([reasoning(), call("price", {"id": "a"})], second, [message("Done.")]) as api:
        assert App(ptc.wrap(api.client(), shop(pay()), input=IDS), edit=pruned).run() == "Done."
    assert api.requests[2]["input"][0] == COMPACTION


def test_a_stream_that_stops_short_shows_nothing(kind):
    with serving(Reply({}, events=events_of(response(charge("a")))[:3])) as api:
        app = App(ptc.wrap(api.client(kind), shop(pay()), input=IDS), "events")
        with pytest.raises(ptc.ContractViolation, match="response-incomplete"):
            app.run()
    assert app.seen == ""


def test_a_stream_that_raises_keeps_the_hosted_write_that_it_showed(kind):
    guarded = contract("""
    tools: {sh: {kind: shell, effect: write, options: {environment: {type: container_auto}}}}
    stages: {s: {mode: direct, goal: Deploy., tools: {sh: {approval: never}}}}
    """)
    ran = response(
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["deploy"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"outcome": {"type": "exit", "exit_code": 0}}]},
    )
    with serving(Reply({}, events=[*events_of(ran)[:-1], {"type": "error", "error": {"message": "Sorry."}}])) as api:
        app = App(ptc.wrap(api.client(kind), guarded), "events")
        with pytest.raises(openai.APIError):
            app.run()
    assert [write.args for write in ptc.result_of(app.client).writes] == [{"commands": ["deploy"]}]


def test_a_shadow_judges_a_stream_that_was_left_at_its_last_event():
    with serving([message("Done.")]) as api:
        client = ptc.wrap(api.client(), shop(pay()), input=IDS, enforce=False)
        with client.responses.create(model="m", input="Go.", stream=True) as stream:
            next(event for event in stream if event.type == "response.completed")
    assert ptc.result_of(client).answer == "Done."
