"""`wrap` and `verify` follow a chat over many turns, on every API."""

import json

import pytest
from applications import Chat, Messages, app_on, charge, price

import ptc_contracts as ptc

import support
from support import codes, contract

CHAT = """
chat: true
input: {ids: list<string>}
tools:
  price: {effect: read, args: {id: string}, returns: {cents: integer}, error_when: '"cents" not in result'}
  charge:
    effect: write
    args: {id: string, cents: integer}
    returns: {receipt: string}
    error_when: '"receipt" not in result'
stages:
  help:
    mode: direct
    goal: Help.
    tools:
      price:
      charge:
        approval: never
        once_per: args.id
        tolerate: 100%
        allow: args.id in chat.calls.price[*].args.id and "yes" in chat.message
"""
SUPPORT = contract(CHAT)
IDS = {"ids": []}
APIS = [Chat(), Messages()]


def user(text):
    return {"role": "user", "content": text}


def turn(api, text, *calls, answer="Done.", output=None):
    """One call at a time, each with its result."""
    messages = [user(text)]
    for name, args in calls:
        result = output or json.dumps(support.HANDLERS[name](**args))
        if api == "responses":
            made = support.call(name, args)
            messages += [made, support.reply_to(made, None) | {"output": result}]
        else:
            said = api.said("One moment.", (name, args))
            id = (said.get("tool_calls") or said["content"])[-1]["id"]
            messages += [said, *api.results([(id, result)])]
    last = support.message(answer) if api == "responses" else api.said(answer)
    return [*messages, last] if answer else messages


@pytest.fixture(params=[*APIS, "responses"], ids=["chat", "messages", "responses"])
def api(request):
    return request.param


def verified(*turns, guarded=SUPPORT):
    return ptc.verify(guarded, [message for each in turns for message in each], IDS)


def test_a_write_rests_on_an_earlier_turn_and_so_does_an_answer(api):
    system = [{"role": "system", "content": "We open at 9:45."}]
    later = turn(api, "yes", charge("a"), answer="Charged 100 cents. We open at 9:45.")
    result = verified(system, turn(api, "Price?", price("a")), later, [user("Bye.")])
    assert (result.status, result.violations, result.usage.calls) == ("completed", [], 2)
    assert (result.answer, [write.outcome for write in result.writes]) == (
        "Charged 100 cents. We open at 9:45.",
        ["done"],
    )


def test_a_violation_ends_only_its_turn_and_what_ran_in_it_counts(api):
    first = turn(api, "no", charge("a"), price("a"), price("b"))
    result = verified(first, turn(api, "yes", charge("b")), turn(api, "yes", charge("a")))
    assert (result.status, result.answer) == ("rejected", None)
    assert list(dict.fromkeys(codes(result))) == ["call-not-allowed", "duplicate-call"]
    assert not any('"b"' in each.message for each in result.violations)
    assert [write.args["id"] for write in result.writes] == ["a", "b", "a"]


def test_a_forbidden_write_that_the_tool_refused_has_failed(api):
    result = verified(turn(api, "no", charge("a"), output="Error: no."), turn(api, "yes", price("a"), charge("a")))
    assert (codes(result), [write.outcome for write in result.writes]) == (["call-not-allowed"], ["failed", "done"])


def test_a_turn_may_end_in_a_call_unless_its_rules_need_more(api):
    turns = turn(api, "Price?", price("a"), answer=None), turn(api, "yes", charge("a"), answer=None)
    assert (verified(*turns).status, verified(*turns).violations) == ("completed", [])
    assert codes(verified(turns[0], guarded=contract(CHAT + "    ensure: {quiet: len(calls.price) == 0}"))) == [
        "rule-failed"
    ]
    assert codes(verified(turns[0], guarded=contract(CHAT + "    output: {n: integer}"))) == ["response-incomplete"]


def test_a_chats_budget_of_turns(api):
    short = contract(CHAT.replace("chat: true", "chat: {budget: {turns: 2}}"))
    assert codes(verified(*[turn(api, "Hi.")] * 3, guarded=short)) == ["budget-exceeded"]


def say(app, text):
    app.messages.append(user(text))
    return app.run()


@pytest.mark.parametrize("how", ["create", "stream"])
@pytest.mark.parametrize("api", APIS)
def test_a_wrapped_chat_goes_on_after_a_violation(api, how):
    pays = api.said(None, charge("a"))
    turns = [api.said(None, price("a")), api.said("100 cents."), pays, pays, api.said("Paid."), pays, api.said("Bye.")]
    with app_on(api, turns, SUPPORT, how=how) as app:
        assert app.run() == "100 cents."
        with pytest.raises(ptc.ContractViolation, match="call-not-allowed"):
            say(app, "no")
        assert say(app, "yes") == "Paid."
        with pytest.raises(ptc.ContractViolation, match="duplicate-call"):
            say(app, "yes, again")
        assert say(app, "Thanks.") == "Bye."
    result = ptc.result_of(app.client)
    assert (app.ran, codes(result), len(result.writes)) == (["a", "a"], ["call-not-allowed", "duplicate-call"], 1)
    assert (result.status, result.usage.requests) == ("rejected", 7)


@pytest.mark.parametrize("api", APIS)
def test_a_message_whose_turn_was_stopped_is_no_part_of_the_next(api):
    with app_on(
        api, [api.said(None, charge("z")), api.said(None, price("a")), api.said(None, charge("a"))], SUPPORT
    ) as app:
        app.messages = []
        for text in ("yes", "no"):
            with pytest.raises(ptc.ContractViolation, match="call-not-allowed"):
                say(app, text)
    assert ptc.result_of(app.client).writes == []


@pytest.mark.parametrize("api", APIS)
def test_a_new_client_learns_the_chat_from_the_history_that_it_is_sent(api):
    history = [*turn(api, "no", price("a"), price("b"), answer="It is 77777."), *turn(api, "yes", charge("a"))]
    with app_on(api, [api.said(None, charge("b")), api.said("Paid.")], SUPPORT) as app:
        app.messages = list(history)
        assert say(app, "yes") == "Paid."
    result = ptc.result_of(app.client)
    assert (result.status, [write.args["id"] for write in result.writes]) == ("completed", ["b"])
    with app_on(api, [api.said(None, charge("a"))], SUPPORT) as app:
        app.messages = list(history)
        with pytest.raises(ptc.ContractViolation, match="duplicate-call"):
            say(app, "yes")


@pytest.mark.parametrize("is_chained", [False, True])
def test_a_wrapped_chat_on_the_responses_api(is_chained):
    reads, pays = support.call(*price("a")), support.charge("a")
    with support.serving(
        [support.reasoning(), reads], support.DONE, [pays], support.DONE, [support.charge("a")]
    ) as api:
        client, items = ptc.wrap(api.client(), SUPPORT, input=IDS), []

        def send(item):
            items.append(item)
            new = {"input": [item], "previous_response_id": "resp"} if is_chained else {"input": items}
            items.extend(client.responses.create(model="m", **new).output)

        send(user("Price?"))
        send(support.reply_to(reads, {"cents": 100}))
        del items[1]  # A chat need not keep an earlier turn's reasoning.
        send(user("yes"))
        send(support.reply_to(pays, {"receipt": "r"}))
        with pytest.raises(ptc.ContractViolation, match="duplicate-call"):
            send(user("yes"))
