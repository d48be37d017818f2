"""`once_per … across: runs`, from the contract to the journal."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator

from support import ROOT, codes, contract

REFUNDS = """
context: {{tenant: string}}
tools:
  refund:
    effect: write
    args: {{tenant: string, order: string, euros: number}}
    bind: {{tenant: context.tenant}}
stages:
  s:
    mode: direct
    goal: Refund.
    tools:
      refund: {{once_per: {{key: args.order, across: runs, {more}}}, approval: args.euros > 100, tolerate: 1}}
"""


class Desk:
    """Makes runs that each refund some orders, and lists what was really paid."""

    def __init__(self, journal, more=""):
        self.journal, self.contract, self.paid = journal, contract(REFUNDS.format(more=more)), []

    def refund(self, tenant, order, euros):
        self.paid.append((tenant, order, euros))
        return {}

    def host(self, euros=10, orders="A", handler=None):
        script = [[Call("refund", {"order": order, "euros": euros}) for order in orders], Say("Done.")]
        client = Simulator(script).client()
        return {"handlers": {"refund": handler or self.refund}, "client": client, "journal": self.journal}

    def run(self, euros=10, orders="A", handler=None, tenant="t", **options):
        return ptc.run(self.contract, context={"tenant": tenant}, **self.host(euros, orders, handler), **options)

    def resume(self, run, orders="A", **answers):
        return ptc.resume(run, **self.host(orders=orders), **answers)


@pytest.fixture
def desk(journal):
    return Desk(journal)


def failing(error):
    def handler(tenant, order, euros):
        raise error

    return handler


def test_a_key_is_paid_once_for_each_tenant(desk):
    assert codes(desk.run()) == []
    again = desk.run(20, "AB")
    assert (codes(again), [write.args["order"] for write in again.writes]) == (["duplicate-call"], ["B"])
    assert codes(desk.run(tenant="other")) == []
    assert desk.paid == [("t", "A", 10), ("t", "B", 20), ("other", "A", 10)]


def test_a_write_that_waits_for_approval_holds_its_key(desk):
    paused = desk.run(500)
    assert (codes(desk.run()), desk.paid) == (["duplicate-call"], [])
    assert desk.resume(paused, approved=paused.approvals).status == "completed"
    assert (codes(desk.run()), desk.paid) == (["duplicate-call"], [("t", "A", 500)])


def test_after_a_denial_even_a_small_amount_asks(desk):
    desk.run(500, approve=lambda _: False)
    paused = desk.run(10)
    assert (paused.status, desk.paid) == ("awaiting_approval", [])
    desk.resume(paused, approved=paused.approvals)
    assert desk.paid == [("t", "A", 10)]


def test_a_definite_failure_or_the_hosts_refusal_frees_the_key(desk):
    desk.run(handler=failing(ptc.ToolError("No funds.")))
    desk.run(authorize=lambda call: False)
    assert (codes(desk.run()), desk.paid) == ([], [("t", "A", 10)])


@pytest.mark.parametrize(("resolution", "later"), [("done", ["duplicate-call"]), ("failed", [])])
def test_an_unknown_outcome_holds_the_key_until_it_is_resolved(desk, resolution, later):
    stopped = desk.run(handler=failing(OSError()))
    assert codes(desk.run()) == ["duplicate-call"]
    desk.resume(stopped, resolved={stopped.writes[0].id: resolution})
    assert codes(desk.run()) == later


def test_a_key_is_free_again_after_its_period(journal):
    brief, long = Desk(journal, "for: 100ms"), Desk(journal, "for: 30d")
    brief.run(orders="A")
    long.run(orders="B")
    time.sleep(0.11)
    assert (codes(brief.run(orders="A")), codes(long.run(orders="B"))) == ([], ["duplicate-call"])


def test_pruning_frees_no_key(desk):
    desk.run(run_id="one")
    desk.run(500, "B")
    assert desk.journal.prune(0, unfinished=True) == 2
    assert (codes(desk.run(orders="AB", run_id="one")), len(desk.paid)) == (["duplicate-call"] * 2, 1)


def test_a_run_with_no_journal_is_refused():
    with pytest.raises(ptc.UsageError, match="needs a journal"):
        Desk(None).run()


def test_a_cancelled_run_leaves_its_next_write_unstarted_and_not_unknown(desk):
    async def main():
        async def cancelling(tenant, order, euros):
            task.cancel()
            await asyncio.sleep(0.02)
            return desk.refund(tenant, order, euros)

        host = desk.host(orders="AB", handler=cancelling)
        task = asyncio.create_task(ptc.arun(desk.contract, context={"tenant": "t"}, run_id="one", **host))
        await asyncio.wait([task])

    asyncio.run(main())
    assert len(desk.paid) == 1
    assert (codes(desk.resume("one", "AB")), len(desk.paid)) == ([], 2)


class Crash(BaseException):
    pass


class Crashing(ptc.MemoryJournal):
    """Loses its process just before the operation with a given number."""

    def __init__(self, number):
        super().__init__()
        self.left = number

    def _step(self, operation, *arguments):
        self.left -= 1
        if self.left < 0:
            raise Crash
        return operation(*arguments)

    def append(self, *arguments):
        self._step(super().append, *arguments)

    def claim_key(self, *arguments):
        return self._step(super().claim_key, *arguments)

    def settle_key(self, *arguments):
        self._step(super().settle_key, *arguments)


@pytest.mark.parametrize("granted", [True, False])
def test_a_crash_at_any_point_neither_pays_twice_nor_leaves_a_key_held(granted):
    for number in itertools.count(1):
        desk = Desk(Crashing(number), "for: 1ms")
        try:
            desk.run(500, "AB", run_id="one", approve=lambda _: granted)
            break
        except Crash:
            desk.journal.left = 1000
        host = desk.host(500, "AB") | {"approve": lambda _: granted}
        result = ptc.resume("one", **host)
        for write in (each for each in result.writes if each.outcome == "unknown"):
            happened = ("t", write.args["order"], 500) in desk.paid
            result = ptc.resume("one", resolved={write.id: "done" if happened else "retry"}, **host)
        assert (result.status, [order for _, order, _ in desk.paid]) == ("completed", ["A", "B"] if granted else [])
        time.sleep(0.002)
        assert codes(desk.run(orders="AB", approve=lambda _: True)) == [], number
    assert number > 6


RACER = """
import json, sys
from journal.test_across_runs import Desk
desk = Desk(sys.argv[1])
desk.run(orders=[sys.argv[2]])  # All is imported before the race.
print(flush=True); input()
for order in range(10):
    desk.run(orders=[str(order), str(order + 1)])
print(json.dumps([order for _, order, _ in desk.paid[1:]]))
"""


def test_processes_that_race_pay_each_order_once(place):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "env": env}
    with ExitStack() as stack:
        racers = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", RACER, place, me], **pipes)) for me in "xy"
        ]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(b"\n")
        paid = [int(order) for racer in racers for order in json.loads(racer.stdout.read())]
    assert sorted(paid) == list(range(11))
    with closing(ptc.open_journal(place)) as journal:
        assert {run.state for run in journal.runs()} == {"completed"}
