"""The promise against repeated and reworded writes, changing data, pauses and decimal amounts, on every route.

Real programs run on the simulator. The checks here use none of the guard's code.
"""

import json
import random
from collections import Counter
from fractions import Fraction

import pytest

import ptc_contracts as ptc
from ptc_contracts.loop import loop
from ptc_contracts.testing import Call, Program, Say, Simulator

from support import contract

REFUNDS = """
{top}
input: {{ids: list<string>}}
tools:
  order: {{effect: read, args: {{id: string}}, returns: {{paid: number, back: number}}}}
  refund: {{effect: write, args: {{id: string, amount: number, note: string}}, returns: {{receipt: string}}}}
stages:
  pay:
    mode: {mode}
    goal: Refund what is left of each order.
    repairs: 3
    let: {{left: '{{c.args.id: c.result.paid - c.result.back for c in {calls}.order}}'}}
    tools:
      order: {{allow: args.id in input.ids, tolerate: 9}}
      refund:
        allow: 0 < args.amount <= left[args.id]
        approval: args.amount > 20
        tolerate: 9
        {rules}
    output: {{total: number}}
    ensure: {{real: 'output.total == sum({calls}.refund[*].args.amount)'}}
"""
IDS = {"ids": ["a", "b"]}


def exact(number):
    return Fraction(round(number * 100), 100)


class Shop:
    """Orders, a sloppy model and a person. While a run is paused, others may refund part of an order."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.paid = {"a": Fraction("45.30"), "b": Fraction("12.90")}
        self.back = {"a": Fraction("20.10"), "b": Fraction("0.10")}
        self.made, self.approved, self.attempt, self.overdrawn = [], [], 0, False
        self.handlers = {"order": self.order, "refund": self.refund}

    def order(self, id):
        if self.random.random() < 0.05:
            raise ptc.ToolError("busy")
        return {"paid": float(self.paid[id]), "back": float(self.back[id])}

    def refund(self, id, amount, note):
        if self.random.random() < 0.05:
            raise ptc.ToolError("declined")
        self.back[id] += exact(amount)
        self.overdrawn |= self.back[id] > self.paid[id]
        self.made.append({"id": id, "amount": amount, "note": note, "attempt": self.attempt})
        return {"receipt": "r"}

    def some_refunds(self):
        pick = self.random.choice
        amounts = [25.2, 45.3 - 20.1, 12.8, 0.3, 0.1 + 0.2, 5]
        return [{"id": pick("aab"), "amount": pick(amounts), "note": pick("xxy")} for _ in range(pick([1, 1, 2, 3]))]

    def claimed_total(self):
        return sum(each["amount"] for each in self.made) + 0.01 * (self.random.random() < 0.3)

    def programs(self, conversation):
        if conversation.has_new_output:
            return Say("Done.")
        self.attempt += 1
        earlier = [{key: each[key] for key in ("id", "amount", "note")} for each in self.made]
        again = earlier if self.random.random() < 0.6 else []
        writes = again + (self.some_refunds() if not again or self.random.random() < 0.4 else [])
        left_out = 0 if again else sum(each["amount"] for each in earlier)
        return Program(f"""
            const {{ input }} = await tools.stage_input({{}});
            await Promise.all(input.ids.map((id) => tools.order({{ id }})));
            const writes = {json.dumps(writes)}, results = [];
            if ({self.random.choice(["true", "false"])})
              results.push(...await Promise.all(writes.map((w) => tools.refund(w))));
            else for (const w of writes) results.push(await tools.refund(w));
            {self.random.choice(["", "", "null.x;"])}
            const total = writes.reduce((sum, w, i) => sum + (results[i].receipt ? w.amount : 0), {left_out});
            text(JSON.stringify({{ total: total + {self.random.choice([0, 0, 0, 0.01])} }}));
        """)

    def direct(self, conversation):
        roll = self.random.random()
        if roll < 0.3:
            return [Call("order", {"id": id}) for id in "ab"]
        if roll < 0.7:
            return [Call("refund", each) for each in self.some_refunds()]
        return Say({"total": self.claimed_total()})

    def settle(self, result, host):
        """Answer approvals one at a time, each in a resume of its own."""
        while result.approvals:
            approval = self.random.choice(result.approvals)
            if self.random.random() < 0.3:
                id = self.random.choice("ab")
                self.back[id] = min(self.paid[id], self.back[id] + Fraction("7.35"))
            granted = self.random.random() < 0.75
            self.approved += [approval.args] * granted
            result = ptc.resume(result, **{"approved" if granted else "denied": [approval]}, **host)
        return result

    def check(self, has_key, seed):
        assert not self.overdrawn, seed
        sameness = Counter(
            (each["id"], *(() if has_key else (exact(each["amount"]), each["note"]))) for each in self.made
        )
        assert max(sameness.values(), default=1) == 1, seed
        for each in self.made:
            may_be_reworded = not has_key and each["attempt"] > self.made[0]["attempt"]
            if each["amount"] > 20 or may_be_reworded:
                assert {key: each[key] for key in ("id", "amount", "note")} in self.approved, seed

    def check_output(self, result, seed):
        if result.status == "completed":
            assert exact(result.output["total"]) == sum(exact(each["amount"]) for each in self.made), seed
        else:
            assert (result.output, result.answer) == (None, None), seed


def refunds(mode, has_key, chat=False):
    rules = ["once_per: args.id"] * has_key + ["in_program: true"] * (mode == "program")
    top, calls = ("chat: true", "chat.calls") if chat else ("", "calls")
    return contract(REFUNDS.format(top=top, calls=calls, mode=mode, rules="\n        ".join(rules)))


ROUTES = [
    ("program", "openai", "hosted"),
    ("program", "openai", "local"),
    ("program", "anthropic", "local"),
    ("direct", "openai", "hosted"),
    ("direct", "openai-chat", "local"),
]


@pytest.mark.parametrize(("mode", "provider", "runtime"), ROUTES)
@pytest.mark.parametrize("has_key", [False, True])
@pytest.mark.parametrize("new_release", [False, True])
def test_the_promise_holds(mode, provider, runtime, has_key, new_release, monkeypatch):
    """With `new_release`, each resume finds that the guard would now have decided otherwise."""
    if new_release:
        monkeypatch.setattr(loop, "same_effects", lambda *decisions: False)
    guarded, completed_with_writes = refunds(mode, has_key).using(provider, runtime), 0
    for seed in range(25):
        shop = Shop(seed)
        with Simulator(shop.programs if mode == "program" else shop.direct) as model:
            host = {"handlers": shop.handlers, "client": model.async_client(provider)}
            result = shop.settle(ptc.run(guarded, IDS, **host), host)
        shop.check(has_key, seed)
        shop.check_output(result, seed)
        done = [write.args for write in result.writes if write.outcome == "done"]
        assert done == [{key: each[key] for key in ("id", "amount", "note")} for each in shop.made], seed
        completed_with_writes += result.status == "completed" and bool(done)
    assert completed_with_writes


@pytest.mark.parametrize("has_key", [False, True])
def test_the_promise_holds_across_a_chat(has_key):
    guarded, late_approvals = refunds("direct", has_key, chat=True), 0
    for seed in range(40):
        shop, waiting = Shop(seed), []
        with Simulator(shop.direct) as model:
            host = {"handlers": shop.handlers, "client": model.async_client()}
            chat = ptc.chat(guarded, "one", input=IDS, **host)
            for _ in range(5):
                result = chat.send("Refund my orders.")
                if result.approvals and shop.random.random() < 0.6:
                    waiting.append(result)  # The user writes again before anyone has answered.
                else:
                    shop.check_output(shop.settle(result, host), seed)
            for result in waiting:
                shop.check_output(shop.settle(result, host), seed)
                late_approvals += 1
        shop.check(has_key, seed)
    assert late_approvals
