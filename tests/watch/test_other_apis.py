"""`wrap` and `verify` on Chat Completions and Anthropic Messages, and the routes that `wrap` does not guard."""

import copy
import json

import anthropic
import openai
import pytest
from applications import Chat, Messages, app_on, charge, price

import ptc_contracts as ptc
from ptc_contracts.testing.server import Server

from support import (
    IDS,
    call,
    codes,
    contract,
    emitted,
    lookups,
    message,
    pay,
    reply_to,
    serving,
    shared,
    shop,
    total,
)

ONLY_A = "approval: never, allow: args.id == 'a'"
TEMPLATE = """output: {cents: integer}
    ensure: {real: "output.cents == sum(calls.price[*].result.cents)"}
    answer: {template: "That is {output.cents} cents."}"""


@pytest.fixture(params=[Chat(), Messages()], ids=["chat", "messages"])
def api(request):
    return request.param


EVERY_WAY = pytest.mark.parametrize(
    ("kind", "how"), [(kind, how) for kind in (0, 1) for how in ("create", "parse", "stream")]
)


@EVERY_WAY
def test_an_honest_loop(api, kind, how):
    turns = [api.said("Hmm, 7?", price("a"), price("b")), api.said(None, charge("a")), api.said("Paid.")]
    with app_on(api, turns, shop(pay(ONLY_A)), kind, how) as app:
        assert app.run() == "Paid."
    result = ptc.result_of(app.client)
    assert (result.status, result.usage.calls, [write.outcome for write in result.writes]) == ("completed", 3, ["done"])
    assert "Hmm" not in app.seen
    assert "Hmm" in json.dumps(app.requests[2])
    assert ptc.verify(shop(pay(ONLY_A)), app.messages, IDS).status == "completed"


@EVERY_WAY
def test_a_forbidden_call_is_never_seen(api, kind, how):
    with app_on(api, [api.said(None, charge("a"), charge("forbidden"))], shop(pay(ONLY_A)), kind, how) as app:
        with pytest.raises(ptc.ContractViolation, match="call-not-allowed"):
            app.run()
        assert (app.seen, ptc.result_of(app.client).writes) == ("", [])


@EVERY_WAY
def test_a_template_writes_the_final_message(api, kind, how):
    with app_on(
        api, [api.said(None, price("a")), api.said('{"cents": 100}')], shop(pay(more=TEMPLATE)), kind, how
    ) as app:
        assert app.run() == "That is 100 cents."


@pytest.mark.parametrize("how", ["create", "stream"])
def test_only_the_checked_part_of_a_message_is_shown(api, how):
    turns = [api.said('A lie!\n```json\n{"cents": 0}\n```')]
    with app_on(api, turns, shop(pay(more="output: {cents: integer}")), how=how) as app:
        assert app.run() == '{"cents": 0}'
    assert "lie" not in app.seen


@pytest.mark.parametrize("how", ["create", "stream"])
def test_a_shadow_lists_the_forbidden_write_that_ran(api, how):
    found, turns = [], [api.said("Hmm.", charge("b")), api.said(None, charge("c")), api.said("Paid.")]
    with app_on(api, turns, shop(pay(ONLY_A)), how=how, enforce=False, on_violation=found.append) as app:
        assert app.run() == "Paid."
    for result in (ptc.result_of(app.client), ptc.verify(shop(pay(ONLY_A)), app.messages, IDS)):
        assert (result.status, codes(result)[0]) == ("rejected", "call-not-allowed")
        assert [(write.args["id"], write.outcome) for write in result.writes] == [("b", "done"), ("c", "done")]
    assert "Hmm" in app.seen
    assert found


def test_a_program_stage_cannot_be_watched(api):
    with pytest.raises(ptc.UsageError, match="`total` needs a program"), app_on(api, [], shop(total())) as app:
        app.run()
    with pytest.raises(ptc.UsageError, match="`total` needs a program"):
        ptc.verify(shop(total()), [api.said(None, price("a"))], IDS)


def paid(api, *outputs):
    said = api.said(None, charge("a"))
    [id] = [each["id"] for each in said.get("tool_calls") or said["content"]]
    results = api.results([(other or id, '{"receipt": "r"}') for other in outputs])
    return [{"role": "user", "content": "Go."}, said, *(results if outputs else []), api.said("Paid.")]


@pytest.mark.parametrize("outputs", [[], ["other"], [None, None], [None, "other"]])
def test_each_call_needs_exactly_its_own_output(api, outputs):
    assert codes(ptc.verify(shop(pay()), paid(api, *outputs), IDS)) == ["protocol-error"]


def test_the_forms_of_a_transcript(api, tmp_path):
    messages = paid(api, None)
    exchanges = [{"request": {"messages": messages[:at]}, "response": api.body(messages[at])} for at in (1, 3)]
    (tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, messages)))
    (tmp_path / "whole.json").write_text(json.dumps({"messages": messages}))
    for transcript in (messages, exchanges, {"messages": messages}, *tmp_path.iterdir()):
        result = ptc.verify(shop(pay()), transcript, IDS)
        assert (result.status, result.answer, len(result.writes)) == ("completed", "Paid.", 1)
    with pytest.raises(ptc.InputError, match="holds 2 conversations"):
        ptc.verify(shop(pay()), [{"messages": messages}] * 2, IDS)
    with pytest.raises(ptc.InputError, match="mixes the forms"):
        ptc.verify(shop(pay()), [*messages, call("charge", {})], IDS)


def test_anthropics_error_flag_is_a_failed_call():
    messages = paid(Messages(), None)
    messages[2]["content"][0] |= {"is_error": True, "content": "Declined."}
    assert [write.outcome for write in ptc.verify(shop(pay()), messages, IDS).writes] == ["failed"]


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("chat/gemini-empty-call-id", "get_current_time: {effect: read}"),
        ("chat/gemini-3.5-signature-stream", "get_weather: {effect: read, args: {city: string}}"),
        ("chat/mistral-tool-loop", "get_weather: {effect: read, args: {city: string}}"),
        ("anthropic/parallel", "retrieve_entity_info: {effect: read, args: {name: string}}"),
        ("anthropic/thinking-tool-loop", "get_user_country: {effect: read}"),
    ],
)
def test_a_recording_is_verified(name, tool):
    def under(tool):
        stage = f"{{mode: direct, goal: G., tools: [{tool.partition(':')[0]}], answer: {{sources: any}}}}"
        return contract(f"tools: {{{tool}}}\nstages: {{s: {stage}}}")

    file = shared(f"data/recordings/providers/{name}.json")
    result = ptc.verify(under(tool), file)
    assert (result.status, result.usage.requests, result.usage.calls > 0) == ("completed", 2, True)
    assert "tool-not-allowed" in codes(ptc.verify(under("other: {effect: read}"), file))


# The Responses API


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("together", [False, True])
def test_a_template_takes_the_place_of_a_programs_message(together, streams):
    first, last = lookups("a", "b"), [emitted({"cents": 200}), message("A lie!")]
    with serving(first, *([last] if together else [last[:1], last[1:]])) as endpoint:
        guarded = shop(total(more='answer: {template: "That is {output.cents} cents."}'))
        responses = ptc.wrap(endpoint.client(), guarded, input=IDS).responses
        items = [*responses.create(model="m", input="Go.").output, *(reply_to(c, {"cents": 100}) for c in first[2:])]
        if not together:
            items += responses.create(model="m", input=items).output
        if streams:
            with responses.stream(model="m", input=items) as stream:
                shown = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
                assert stream.get_final_response().output_text == shown
        else:
            shown = responses.create(model="m", input=items).output_text
    assert shown == "That is 200 cents."


# Other routes


@pytest.fixture
def server():
    with Server(lambda *_: pytest.fail("a request reached the model")) as ours:
        yield ours


def entered(manager):
    with manager:
        pass


ASK = {"model": "m", "messages": [], "max_tokens": 1}
OPENAI_ROUTES = [
    lambda client: client.completions.create(model="m", prompt=""),
    lambda client: client.chat.completions.create(**ASK, n=2),
    lambda client: client.chat.completions.create(**ASK, functions=[{"name": "f"}]),
    lambda client: client.chat.completions.with_raw_response.create(**ASK),
    lambda client: client.with_raw_response.chat.completions.create(**ASK),
    lambda client: client.chat.completions.retrieve("id"),
    lambda client: client.responses.retrieve("id"),
    lambda client: client.responses.compact(model="m"),
    lambda client: client.responses.input_items.list("id"),
    lambda client: client.conversations.items.list("id"),
    lambda client: client.batches.create(completion_window="24h", endpoint="/v1/responses", input_file_id="f"),
    lambda client: client.post("/responses", cast_to=object, body={}),
    lambda client: client.post("/chat/completions", cast_to=bytes, content=b"{}"),
    lambda client: client.post("/files/../responses", cast_to=object, body={}),
    lambda client: client.post(f"{client.base_url}responses", cast_to=object, body={}),
    lambda client: entered(client.realtime.connect(model="m")),
    lambda client: entered(client.beta.responses.connect()),
]
ANTHROPIC_ROUTES = [
    lambda client: client.messages.batches.create(requests=[]),
    lambda client: client.messages.with_raw_response.create(**ASK),
    lambda client: entered(client.beta.messages.with_streaming_response.create(**ASK)),
    lambda client: client.with_middleware().post("/v1/complete", cast_to=object, body={}),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("route", [*OPENAI_ROUTES, *ANTHROPIC_ROUTES])
def test_every_other_way_to_a_model_is_refused(route, server):
    sdk, url = (openai.OpenAI, server.url) if route in OPENAI_ROUTES else (anthropic.Anthropic, server.origin)
    client = ptc.wrap(sdk(base_url=url, api_key="key"), shop(pay()), input=IDS)
    for each in (client, client.copy().with_options(timeout=5), copy.copy(client)):
        with pytest.raises(ptc.UsageError, match="`wrap` cannot"):
            route(each)


def test_what_reaches_no_model_still_goes_out(server):
    client = ptc.wrap(openai.OpenAI(base_url=server.url, api_key="key"), shop(pay()), input=IDS)
    assert isinstance(client, openai.OpenAI)
    for send in (
        lambda: client.embeddings.create(model="m", input=""),
        lambda: client.files.create(file=b"", purpose="user_data"),
        lambda: client.responses.input_tokens.count(model="m"),
    ):
        with pytest.raises(openai.NotFoundError):
            send()
