"""Random misbehaving models, handlers and people, against the promise. The checks here use none of the guard's code."""

import json
import random

import ptc_contracts as ptc

from support import IDS, Played, call, charge, emitted, message, program, shop, total

STAGES = (
    total(more="repairs: 2\n    answer: {mention: output.cents}\n    handoff: [{to: pay}]")
    + """
  pay:
    mode: direct
    goal: Charge.
    tools:
      charge:
        allow: args.id in input.ids and sum(calls.charge[*].args.cents) + args.cents <= stages.total.cents
        approval: args.cents > 50
    output: {charged: integer}
    ensure: {real: 'output.charged == sum(calls.charge[*].args.cents)'}
"""
)
PRICES = {"a": 70, "b": 80}


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.approved, self.attempted, self.charged, self.programs = [], [], [], 0

    def rarely(self):
        return self.random.random() < 0.06

    def trouble(self):
        if self.rarely():
            raise self.random.choice([ptc.ToolError("no"), TimeoutError(), KeyError()])

    def price(self, id):
        self.trouble()
        return {"cents": "?" if self.rarely() else PRICES[id]}

    def charge(self, id, cents):
        self.attempted.append({"id": id, "cents": cents})
        self.trouble()
        self.charged.append(cents)
        return {"receipt": "r"}

    def approve(self, approval):
        if granted := self.random.random() < 0.7:
            self.approved.append(approval.args)
        return granted

    def stray(self):
        by = self.random.choice([None, f"p{self.programs}", "p1", "nobody"])
        return self.random.choice(
            [charge("a", 10, by), call("price", {"id": "z"}, by), call("price", "{", by), message("All good."),
             emitted({"cents": 1}, by or "p1"), emitted({"cents": 150}, by or "p1", "incomplete"), {"type": "mcp_call"}]
        )  # fmt: skip

    def turn(self, request):
        pick, last = self.random.choice, request["input"][-1]
        if "text" in request:
            writes = [charge(pick("abbz"), pick([10, 50, 70, 80, 140])) for _ in range(pick([0, 0, 1, 2, 3]))]
            items = writes or [message({"charged": sum(self.charged) + self.rarely()})]
        elif last.get("caller"):
            items = [emitted({"cents": 150 + self.rarely()}, f"p{self.programs}"), message(f"{150 + self.rarely()}")]
        else:
            self.programs += 1
            by = f"p{self.programs}"
            items = [program(by), *(call("price", {"id": id}, by) for id in "aba" if not self.rarely())]
        while self.random.random() < 0.12:
            items.insert(self.random.randrange(len(items) + 1), self.stray())
        return items


def test_the_promise_holds():
    contract, statuses = shop(STAGES), set()
    for seed in range(1500):
        world = World(seed)
        run = Played(contract, [], {"price": world.price, "charge": world.charge}, IDS, approve=world.approve)
        while not run.guard.done:
            run.say(world.turn(run.guard.request()))
        result = run.result
        statuses.add(result.status)

        assert all(args["id"] in PRICES for _, args in run.ran), seed
        assert len({json.dumps(each) for each in world.attempted}) == len(world.attempted), seed
        assert all(each["cents"] <= 50 or each in world.approved for each in world.attempted), seed
        assert sum(world.charged) <= 150, seed
        assert [write.args for write in result.writes] == world.attempted, seed
        assert not world.attempted or "total" in result.stages, seed
        if "total" in result.stages:
            assert result.stages["total"].output == {"cents": 150}, seed
            assert "150" in result.stages["total"].answer, seed
            assert {args["id"] for name, args in run.ran if name == "price"} == {"a", "b"}, seed
        if result.status == "completed":
            assert result.output == {"charged": sum(world.charged)}, seed
            assert {write.outcome for write in result.writes} <= {"done"}, seed
        else:
            assert (result.output, result.answer) == (None, None), seed
    assert statuses == {"completed", "rejected", "failed"}
