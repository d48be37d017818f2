"""The same random conversations through every entry point. Only the differences in docs/guarantees.md may show."""

import json
import random

import httpx2
import openai

import ptc_contracts as ptc

from support import (
    HANDLERS,
    IDS,
    Played,
    call,
    charge,
    codes,
    emitted,
    message,
    program,
    reply_to,
    response,
    shop,
    total,
)

STAGES = (
    total(more="answer: {mention: output.cents}\n    handoff: [{to: pay}]")
    + """
  pay:
    mode: direct
    goal: Charge.
    tools:
      charge:
        allow: args.id in input.ids and sum(calls.charge[*].args.cents) + args.cents <= stages.total.cents
        approval: args.cents > 100
        once_per: args.id
    output: {charged: integer}
    ensure: {real: 'output.charged == sum(calls.charge[*].args.cents)'}
"""
)


def conversation(seed):
    """A model's responses: an honest conversation with a few random faults. Some cross into the next stage."""
    roll = random.Random(seed)

    def rarely():
        return roll.random() < 0.08

    ids = [id for id in "ab" if not rarely()] + ["z"] * rarely() + ["a"] * rarely()
    lookups = [program("p"), *(call("price", {"id": id}, None if rarely() else "p") for id in ids)]
    output = {"failure": {"reason": "no prices"}} if rarely() else {"cents": 200 + rarely()}
    summary = [emitted(output, "p"), message("It is 999 cents." if rarely() else "It is 200 cents.")]
    writes = [charge(roll.choice("aabz" if rarely() else id), roll.choice([50, 100, 150])) for id in "ab"]
    charged = sum(json.loads(each["arguments"])["cents"] for each in writes)
    paying = [writes] if roll.random() < 0.5 else [[each] for each in writes]
    return [lookups, summary, *paying, [message({"charged": charged + rarely()})]]


def crossing(turns):
    """The same conversation, with the next stage's first calls in the response that ends the first stage."""
    return [turns[0], turns[1] + turns[2], *turns[3:]]


def client_for(turns):
    waiting = [response(*items) for items in turns]

    def respond(request):
        return httpx2.Response(200, json=waiting.pop(0)) if waiting else httpx2.Response(400, json={"error": "over"})

    return openai.OpenAI(
        api_key="none",
        base_url="http://127.0.0.1:1",
        http_client=httpx2.Client(transport=httpx2.MockTransport(respond)),
    )


def replies(items):
    calls = [each for each in items if each["type"] == "function_call"]
    return [reply_to(each, HANDLERS[each["name"]](**json.loads(each["arguments"]))) for each in calls]


def through_wrap(guarded, turns):
    client, history, ran = ptc.wrap(client_for(turns), guarded, IDS, approve=lambda approval: True), [], []
    try:
        for items in turns:
            client.responses.create(model="gpt-5.6-terra", input=history)
            history += items + replies(items)
            ran += [json.loads(each["arguments"]) for each in items if each.get("name") == "charge"]
    except ptc.ContractViolation:
        pass
    return ptc.result_of(client), ran


def verdict(result):
    return (
        result.status,
        result.output,
        result.failure and result.failure.reason,
        [write.args for write in result.writes],
    )


def test_every_entry_point_gives_the_same_verdict():
    guarded, first_codes = shop(STAGES), set()
    for seed in range(150):
        turns = conversation(seed)
        run = ptc.run(guarded, IDS, handlers=HANDLERS, client=client_for(turns), approve=lambda approval: True)
        own_loop = Played(guarded, turns, HANDLERS, IDS)
        if own_loop.guard.done:
            assert (verdict(own_loop.result), codes(own_loop.result)) == (verdict(run), codes(run)), seed
        else:  # The script has no turn for a repair.
            assert codes(run)[-1] == "api-error", seed
        first_codes.add(next(iter(codes(run)), run.status))

        for played in (turns, crossing(turns)):
            wrapped, ran = through_wrap(guarded, played)
            assert ran == [write.args for write in run.writes][: len(ran)], seed
            assert [write.args for write in wrapped.writes] == ran, seed
            assert codes(wrapped)[:1] == codes(run)[:1] or wrapped.failure == run.failure != None, seed  # noqa: E711
            if not run.violations:
                assert verdict(wrapped) == verdict(run), seed

        items = [item for turn in turns for item in (*turn, *replies(turn))]
        verified = ptc.verify(guarded, items, IDS)
        all_charges = [json.loads(item["arguments"]) for item in items if item.get("name") == "charge"]
        assert [write.args for write in verified.writes] == all_charges, seed
        assert codes(verified)[:1] == codes(run)[:1], seed
        if not run.violations:
            assert verdict(verified)[:3] == verdict(run)[:3], seed
    assert first_codes >= {
        "completed",
        "failed",
        "call-not-allowed",
        "duplicate-call",
        "rule-failed",
        "answer-incomplete",
    }
