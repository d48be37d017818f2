"""Scenarios and simulator scripts for chats."""

import json

import pytest
from runner.test_chat import ANA, SUPPORT, Store, support
from runner.test_chat_life import PROVIDERS, TWO_STAGES, look

import ptc_contracts as ptc
from ptc_contracts.cli import main
from ptc_contracts.testing import Call, Say, Simulator, run_scenario
from ptc_contracts.testing.scenarios.fixtures import ScenarioFakes
from ptc_contracts.testing.scenarios.suite import check
from ptc_contracts.testing.scenarios.variants import moved

from support import EXAMPLES, codes, contract

CONTRACT = SUPPORT.format(chat="true")
HEAD = """
context: {user: ana}
tools: {order: [{result: {owed: 70}}], refund: [{result: {receipt: R-1}}]}
"""
TWO_WAITING = f"""{HEAD}
chat:
  - user: Refund A-1.
    model: [{{call: {{order: {{id: A-1}}}}}}, {{call: {{refund: {{id: A-1, amount: 70}}}}}}]
    expect: {{status: awaiting_approval}}
  - user: "And B-2.\\n\\nThanks."
    model: [{{call: {{order: {{id: B-2}}}}}}, {{call: {{refund: {{id: B-2, amount: 60}}}}}}]
    expect: {{status: awaiting_approval, requests: 2}}
  - decision: [{{tool: refund, args: {{id: B-2}}, answer: approve}}]
    message: 2
    model: [{{say: "Paid: R-1."}}]
    expect: {{answer: R-1}}
  - decision: deny
    reason: It was signed for.
    model: [{{say: That was denied.}}]
  - user: Which receipt?
    model: [{{say: R-1.}}]
expect:
  writes: [{{tool: refund, args: {{id: B-2}}}}]
  approvals: []
"""


@PROVIDERS
def test_approvals_wait_across_messages_and_are_decided_in_any_order(scenario, provider):
    outcome = run_scenario(moved(scenario(TWO_WAITING, contract=CONTRACT), provider, None))
    assert outcome.report() == ""
    assert [part.result.answer for part in outcome.parts] == [None, None, "Paid: R-1.", "That was denied.", "R-1."]
    assert "It was signed for." in repr(outcome.parts[3].steps)


def test_an_approval_that_is_denied_at_once_has_a_reason_too(scenario):
    text = f"{HEAD}approvals: [{{tool: refund, answer: deny, reason: Too late.}}]\n"
    text += (
        "chat: [{user: A-1, model: [{call: {order: {id: A-1}}}, {call: {refund: {id: A-1, amount: 70}}}, {say: No.}]}]"
    )
    outcome = run_scenario(scenario(text, contract=CONTRACT))
    assert (outcome.passed, "Too late." in repr(outcome.steps)) == (True, True)


@pytest.mark.parametrize(
    ("old", "new", "marked", "said"),
    [
        ("{answer: R-1}", "{answer: R-2}", "R-2", "does not contain"),
        ("  writes: [{tool: refund, args: {id: B-2}}]", "  writes: []", "writes", "the writes are"),
        ("    model: [{say: R-1.}]\n", "", "user", "no moves for message 3"),
    ],
)
def test_a_failure_is_shown_at_its_entry(scenario, old, new, marked, said):
    read = scenario(TWO_WAITING.replace(old, new), contract=CONTRACT)
    [finding] = run_scenario(read).findings
    assert (read.locate(finding).span.text.startswith(marked), said in finding.message) == (True, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: [{say: Hi.}]", "needs the user's messages"),
        ("chat: []", "needs the user's messages"),
        ("chat: [{user: Hi.}]\nmodel: []", "`model` cannot stand with `chat`"),
        ("chat: [{user: Hi.}]\nexpect: {answer: Hi}", "`answer` cannot stand for a whole chat"),
        ("chat: [{user: ' '}]", "cannot be empty"),
        ("chat: [Hello]", "chat"),
        ("chat: [{model: []}]", "one of `user`"),
        ("chat: [{user: Hi., decision: deny}]", "cannot stand with"),
        ("chat: [{user: Hi., reason: x}]", "cannot stand with `user`"),
        ("chat: [{user: Hi.}, {decision: deny}]", "no earlier message waits"),
        (
            "chat: [{user: Hi., expect: {status: awaiting_approval}}, {decision: deny, message: 2}]",
            "message 2 does not",
        ),
        ("chat: [{user: Hi., expect: {status: awaiting_approval}}, {decision: maybe}]", "`approve`"),
        ("chat: [{user: Hi., expect: {writes: [{tool: refnud}]}}]", "`refund`"),
        ("chat: [{user: Hi., model: {hlep: []}}]", "`help`"),
    ],
)
def test_a_mistake_is_named(scenario, text, said):
    with pytest.raises(ptc.ContractError, match=said):
        scenario(HEAD + text, contract=CONTRACT)


def test_only_a_chat_contract_takes_messages(scenario):
    with pytest.raises(ptc.ContractError, match="contract is no chat"):
        scenario("input: {ids: [a]}\nchat: [{user: Hi.}]")


def test_mutation_finds_the_rules_that_a_chat_lacks(scenario):
    weak = CONTRACT.replace("any(mentions(text, args.id) for text in chat.messages)", "true")
    text = TWO_WAITING.replace("approvals: []", "")
    strong, lax = (check(scenario(text, contract=each), mutating=True).survivors for each in (CONTRACT, weak))
    assert [(each.field, each.lie[:13]) for each in strong] == [("answer", "at message 2,")]
    assert lax


@PROVIDERS
def test_each_message_has_turns_for_each_stage(scenario, provider):
    model = {"look": [{"program": look("a").code}], "reply": [{"say": "It is $89."}]}
    data = {"tools": {"order": [{"result": {"owed": 89, "remark": ""}}]}, "chat": [{"user": "a?", "model": model}] * 2}
    checked = check(moved(scenario(json.dumps(data), contract=TWO_STAGES), provider, None), mutating=True)
    assert checked.outcome.report() == ""
    assert {each.lie[:12] for each in checked.mutants if not each.survived} == {"at message 1", "at message 2"}


def test_the_command_tells_a_chat_entry_by_entry(capsys):
    assert main(["test", "-v", str(EXAMPLES / "support_chat/scenarios/denied.scenario.yaml")]) == 0
    told = capsys.readouterr().out
    assert told.index('message 2: "A-1001"') < told.index("decision on message 2") < told.index("no_false_refund")
    assert told.count("needs approval") == 1


def test_a_served_scenario_answers_by_the_number_of_the_message(scenario):
    read = scenario(
        f"{HEAD}chat: [{{user: a, model: [{{say: One.}}]}}, {{user: b, model: [{{say: Two.}}]}}]", contract=CONTRACT
    )
    with ScenarioFakes(read).simulator() as model:
        chats = [ptc.chat(support(), "c", context=ANA, handlers=Store(), client=model.client()) for _ in range(2)]
        assert [chat.send("Anything.").answer for _ in range(2) for chat in chats] == ["One."] * 2 + ["Two."] * 2


@PROVIDERS
def test_a_list_of_turns_goes_on_through_messages_repairs_and_approvals(provider):
    read, pay = Call("order", {"id": "A-1"}), Call("refund", {"id": "A-1", "amount": 89})
    script = [Say("It is $4,711."), Say("Hello."), read, pay, Say("It waits."), Say("Paid: R-1."), Say("Bye.")]
    source = contract(CONTRACT.replace("repairs: 0", "repairs: 1"))
    with Simulator(script) as model:
        for greeting in ("Hi.", "Hi.", "Hey.\n\nYou."):  # Each chat starts at the top.
            host = {"handlers": Store(), "client": model.client(provider)}
            chat = ptc.chat(source, "c", context=ANA, provider=provider, **host)
            assert codes(chat.send(greeting)) == ["answer-ungrounded"]
            paused = chat.send("Refund A-1.")
            chat.send("Well?")
            ptc.resume(paused, approved=paused.approvals, **host)
            chat.send("Thanks.")
            assert [text for role, text in chat.history() if role != "user"] == [
                "Hello.",
                "It waits.",
                "Paid: R-1.",
                "Bye.",
            ]
        assert "no move left for message 5" in chat.send("More.").violations[-1].message


@PROVIDERS
def test_a_function_is_given_the_users_messages_and_this_turn(provider):
    seen = []

    def script(conversation):
        seen.append((conversation.chat, conversation.turn, conversation.data))
        return Say("Done.") if conversation.results else Call("order", {"id": "A-1"})

    with Simulator(script) as model:
        chat = ptc.chat(support(), "c", context=ANA, handlers=Store(), provider=provider, client=model.client(provider))
        texts = ["A-1\n\nplease", "Again"]
        assert [chat.send(text).status for text in texts] == ["completed"] * 2
    assert [each[:2] for each in seen] == [(texts[:1], 0), (texts[:1], 1), (texts, 0), (texts, 1)]
    assert all(isinstance(data, dict) for _, _, data in seen)
