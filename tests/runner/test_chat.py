"""One contract across a whole chat."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

import ptc_contracts as ptc

from support import ROOT, call, codes, contract, message, outputs_in, serving

SUPPORT = """
chat: {chat}
context: {{user: string}}
tools:
  order: {{effect: read, args: {{user: string, id: string}}, bind: {{user: context.user}}, returns: {{owed: integer}}}}
  refund: {{effect: write, args: {{id: string, amount: integer}}, returns: {{receipt: string}}}}
stages:
  help:
    mode: direct
    goal: Help the customer.
    repairs: 0
    tools:
      order:
        allow: any(mentions(text, args.id) for text in chat.messages)
      refund:
        allow: >-
          any(c.args.id == args.id and args.amount <= c.result.owed for c in chat.calls.order)
          and args.amount + sum(chat.calls.refund[*].args.amount) <= 150
        approval: args.amount > 50
        once_per: args.id
"""
ANA = {"user": "ana-7731"}


def support(chat="true"):
    return contract(SUPPORT.format(chat=chat))


def order(id="A-1"):
    return call("order", {"id": id})


def refund(amount=89, id="A-1"):
    return call("refund", {"id": id, "amount": amount})


def say(text):
    return [message(text)]


class Store:
    def __init__(self):
        self.owed, self.reads, self.paid = 89, 0, []

    def order(self, user, id):
        self.reads += 1
        return {"owed": self.owed}

    def refund(self, id, amount):
        self.paid.append((id, amount))
        return {"receipt": f"R-{len(self.paid)}"}


def texts(request):
    return [(item["role"], item["content"]) for item in request["input"] if "role" in item]


def test_a_turn_gets_the_history_and_may_take_figures_from_it():
    turns = [
        [order()],
        say("You are owed $89."),
        [refund(40)],
        say("Done: R-1."),
        say("I refunded A-1 earlier, receipt R-1."),
    ]
    with serving(*turns) as api:
        chat = ptc.chat(support(), "c", context=ANA, handlers=Store(), client=api.client())
        results = [chat.send(text) for text in ("What about A-1?", "Refund 40.", "Did it work?")]
    assert [each.status for each in results] == ["completed"] * 3
    first, second, third = (texts(api.requests[at]) for at in (0, 2, 4))
    assert (second[: len(first)], third[: len(second)], third[-1]) == (first, second, ("user", "Did it work?"))
    assert ("assistant", "You are owed $89.") in second
    assert '"owed":89' in second[2][1]
    assert ANA["user"] not in json.dumps(api.requests)
    assert chat.history()[:2] == [("user", "What about A-1?"), ("assistant", "You are owed $89.")]


def test_a_rejected_turn_leaves_its_writes_and_not_its_text():
    with serving(
        [
            order(),
        ],
        [refund(40)],
        say("I paid $4,000, Quentin."),
        [refund(41)],
        say("That is done."),
    ) as api:
        store = Store()
        chat = ptc.chat(support(), "c", context=ANA, handlers=store, client=api.client())
        assert [chat.send("Refund A-1.").status, codes(chat.send("Well?"))] == ["rejected", ["duplicate-call"]]
    told = json.dumps(api.requests[3])
    assert (store.paid, "R-1" in told, "Quentin" in told) == ([("A-1", 40)], True, False)


def test_a_read_from_an_earlier_turn_is_made_again_before_a_write():
    with serving([order()], say("You are owed $89."), [refund(40)], say("I cannot.")) as api:
        store = Store()
        chat = ptc.chat(support(), "c", context=ANA, handlers=store, client=api.client())
        chat.send("What about A-1?")
        store.owed = 0
        assert (codes(chat.send("Refund 40.")), store.paid, store.reads) == (["call-not-allowed"], [], 2)


def test_asking_again_while_an_approval_waits_pays_once(journal):
    turns = [[order()], [refund()], [refund(), refund(50)], say("It waits."), say("Paid: R-1."), say("Yes, R-1.")]
    with serving(*turns) as api:
        store = Store()
        host = {"handlers": store, "client": api.client(), "journal": journal}
        paused = ptc.chat(support(), "c", context=ANA, **host).send("Refund A-1.")
        again = ptc.chat(support(), "c", context=ANA, **host)
        assert (codes(again.send("Refund A-1!")), again.waiting()) == (["duplicate-call"] * 2, [paused.run_id])
        assert ptc.resume(paused.run_id, approved=paused.approvals, **host).answer == "Paid: R-1."
        assert (again.send("Did it work?").answer, again.waiting()) == ("Yes, R-1.", [])
    assert store.paid == [("A-1", 89)]
    assert texts(api.requests[-1])[: len(texts(api.requests[2]))] == texts(api.requests[2])


def test_a_call_queued_behind_an_approval_is_judged_against_the_turns_since():
    turns = [[order(), order("B-2")], [refund(), refund(10, "B-2")], [refund(10, "B-2")], say("Done."), say("Done.")]
    with serving(*turns) as api:
        store = Store()
        host = {"handlers": store, "client": api.client()}
        chat = ptc.chat(support(), "c", context=ANA, **host)
        paused = chat.send("Refund A-1 and B-2.")
        chat.send("Do B-2 first.")
        assert codes(ptc.resume(paused, approved=paused.approvals, **host)) == ["duplicate-call"]
    assert store.paid == [("B-2", 10), ("A-1", 89)]


def test_a_write_that_waits_counts_toward_a_limit():
    with serving([order(), order("B-2")], [refund()], [refund(70, "B-2")], say("I cannot.")) as api:
        chat = ptc.chat(support(), "c", context=ANA, handlers=Store(), client=api.client())
        chat.send("Refund A-1, and look at B-2.")
        assert codes(chat.send("And the other.")) == ["call-not-allowed"]


def test_a_denial_reaches_the_model_with_its_reason_and_the_next_turn_asks_again():
    with serving([order()], [refund()], say("That was denied."), [refund(20)]) as api:
        host = {"handlers": Store(), "client": api.client()}
        chat = ptc.chat(support(), "c", context=ANA, **host)
        paused = chat.send("Refund A-1.")
        ptc.resume(paused, denied=paused.approvals, reason="the parcel was signed for", **host)
        assert chat.send("Then only 20.").status == "awaiting_approval"
    assert "the parcel was signed for" in outputs_in(api.requests[2])[-1]["tool_error"]["message"]


def test_another_context_contract_or_kind_of_id_is_refused(tmp_path):
    with serving(say("Hello.")) as api:
        host = {"handlers": Store(), "client": api.client(), "journal": tmp_path / "runs.db"}
        early = ptc.chat(support(), "c", context={"user": "bob"}, **host)
        result = ptc.chat(support(), "c", context=ANA, **host).send("Hi.")
        for attempt, why in [
            (lambda: ptc.chat(support(), "c", context={"user": "bob"}, **host), "another `context`"),
            (lambda: early.send("Hi."), "another `context`"),
            (lambda: ptc.chat(support(), result.run_id, context=ANA, **host), "id of a run"),
            (lambda: ptc.resume("c", **host), "is a chat"),
            (lambda: ptc.run(support(), context=ANA, **host), "is a chat"),
            (lambda: early.send("  "), "not empty"),
        ]:
            with pytest.raises(ptc.PtcError, match=why):
                attempt()


@pytest.mark.parametrize("budget", ["turns: 2", "tokens: 220", "cost: 0.0007"])
def test_a_chat_has_a_budget_of_its_own(budget):
    with serving(*[say("Hello.")] * 3) as api:
        chat = ptc.chat(support(f"{{budget: {{{budget}}}}}"), "c", context=ANA, handlers=Store(), client=api.client())
        results = [chat.send("Hi.") for _ in range(4)]
    assert [codes(each) for each in results] == [[], [], ["budget-exceeded"], ["budget-exceeded"]]


def test_a_turn_that_cannot_start_leaves_nothing_in_the_history():
    with serving(say("Hello.")) as api:
        host = {"context": ANA, "client": api.client(), "journal": ptc.MemoryJournal()}
        with pytest.raises(ptc.UsageError, match="no handler"):
            ptc.chat(support(), "c", handlers={}, **host).send("Lost.")
        chat = ptc.chat(support(), "c", handlers=Store(), **host)
        assert [update.kind for update in chat.stream("Hi.")][-1] == "finished"
    assert chat.history() == [("user", "Hi."), ("assistant", "Hello.")]


def eager_model(request):
    """It refunds A-1 in every turn, whatever the history says."""
    return [[order()], [refund(40)], say("Done.")][len(outputs_in(request))]


def test_two_messages_at_once_take_turns(journal):
    async def both(chat):
        return await asyncio.gather(chat.asend("Refund A-1."), chat.asend("Refund A-1 now."))

    with serving(*[eager_model] * 6) as api:
        store = Store()
        chat = ptc.chat(support(), "c", context=ANA, handlers=store, client=api.client(), journal=journal)
        assert sorted(map(codes, asyncio.run(both(chat)))) == [[], ["duplicate-call"]]
    assert (store.paid, [role for role, _ in chat.history()]) == ([("A-1", 40)], ["user", "assistant"] * 2)


SENDER = """
import os, signal, sys, openai, ptc_contracts as ptc
from runner.test_chat import ANA, Store, support

url, journal, fate = sys.argv[1:]

class Shop(Store):
    def refund(self, id, amount):
        with open("paid", "a") as paid:
            print(id, file=paid)
        if fate == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        return {"receipt": "R-1"}

client = openai.OpenAI(base_url=url, api_key="none")
print(ptc.chat(support(), "c", context=ANA, handlers=Shop(), client=client, journal=journal).send("Refund A-1.").status)
"""


@pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("fates", [[["lives", "lives"]], [["dies"], ["lives"]]], ids=["at once", "after a kill"])
def test_asking_twice_from_two_processes_pays_once(journal, tmp_path, fates):
    env, statuses = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path])}, []
    with serving(*[eager_model] * 6) as api:
        for together in fates:
            commands = [[sys.executable, "-c", SENDER, api.url, str(journal), fate] for fate in together]
            senders = [
                subprocess.Popen(each, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) for each in commands
            ]
            statuses += [sender.communicate(timeout=60)[0].strip() for sender in senders]
    assert ((tmp_path / "paid").read_text(), statuses[-1]) == ("A-1\n", "completed")
