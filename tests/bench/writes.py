"""Whether a write costs the same in a long run as in a short one, under each rule that looks at other calls."""

import gc
import time
from pathlib import Path

import work
from measure import microseconds, row, table

import ptc_contracts as ptc

_CONTRACT = """
ptc: 1
name: payments
input: {ids: list<string>}
tools:
  get_order: {effect: read, args: {id: string}, returns: {id: string, cents: integer}}
  pay: {effect: write, args: {id: string, cents: integer}, returns: {receipt: string}}
stages:
  pay_all:
    mode: program
    goal: Pay each order.
    program: pay.js
    tools:
      get_order: {}
      pay: {in_program: true, %s}
    budget: {calls: 20000, time: 1h}
    output: {paid: integer}
    ensure:
      count_is_right: output.paid == len(calls.pay)
"""
PROGRAMS = {
    "at once": """
        const { input } = await tools.stage_input({});
        const orders = await Promise.all(input.ids.map((id) => tools.get_order({ id })));
        text({ paid: (await Promise.all(orders.map((order) => tools.pay(order)))).length });
    """,
    "in sequence": """
        const { input } = await tools.stage_input({});
        for (const id of input.ids) await tools.pay(await tools.get_order({ id }));
        text({ paid: input.ids.length });
    """,
}
_RESTS_ON_A_READ = "allow: 'any(c.args.id == args.id and c.result.cents >= args.cents for c in calls.get_order)'"
RULES = {
    "No rule": "approval: never",
    "`once_per`": "approval: never, once_per: args.id",
    "`once_per` across runs": "approval: never, once_per: {key: args.id, across: runs}",
    "An approval for each": "approval: always",
    "`allow` on a read": f"approval: never, {_RESTS_ON_A_READ}",
    "`allow` on a read, and `once_per`": f"approval: never, once_per: args.id, {_RESTS_ON_A_READ}",
    "`allow` on the earlier writes": "approval: never, allow: 'args.id not in calls.pay[*].args.id'",
}


async def get_order(id: str):
    return {"id": id, "cents": 100}


async def pay(id: str, cents: int):
    return {"receipt": f"receipt-{id}"}


async def _agree(approval):
    return True


def _contract_and_input(folder, rules, program, count):
    (Path(folder) / "pay.js").write_text(program, encoding="utf-8")
    return work.loaded(folder, _CONTRACT % rules), {"ids": [f"order-{n}" for n in range(count)]}


def _has_paid(result, count):
    return result.status == "completed" and len(result.writes) == count


def paying(folder, rules, program, count):
    contract, data = _contract_and_input(folder, rules, program, count)

    async def run():
        result = await ptc.arun(contract, data, handlers=[get_order, pay], approve=_agree, journal=ptc.MemoryJournal())
        return _has_paid(result, count)

    return run


def _cpu(bench, run, runs=1):
    gc.collect()
    began = time.process_time()
    if not all(bench.runner.run(run()) for _ in range(runs)):
        raise SystemExit("not every order was paid")
    return (time.process_time() - began) / runs


def writes(bench):
    """Many writes"""
    counts = bench.sizes(100, 1000, 5000)
    for shape, program in PROGRAMS.items():
        note = f"The host's CPU for each order. A pinned program reads and pays the orders {shape}."
        table(note, "Rules of the write", *(f"{count:,} orders" for count in counts))
        for name, rules in RULES.items():
            _cpu(bench, paying(bench.folder, rules, program, 10))  # A warm-up.
            gc.freeze()
            seconds = [_cpu(bench, paying(bench.folder, rules, program, n), 3 if n < 1000 else 1) / n for n in counts]
            row(name, *map(microseconds, seconds))


def _resuming(bench, program, count):
    """A run that has paid all its orders but the last, which waits for an approval."""
    rules = f"approval: 'args.id == \"order-{count - 1}\"', once_per: args.id"
    contract, data = _contract_and_input(bench.folder, rules, program, count)
    options = {"handlers": [get_order, pay], "journal": ptc.MemoryJournal()}
    paused = bench.runner.run(ptc.arun(contract, data, **options))

    async def run():
        return _has_paid(await ptc.aresume(paused, approved=paused.approvals, **options), count)

    return run


def resume(bench):
    """Resuming a long run"""
    counts = bench.sizes(100, 1000, 5000)
    note = "The host's CPU for each order, to replay a run that waits to pay its last order, and to finish it."
    table(note, "The program works", *(f"{count:,} orders" for count in counts))
    for shape, program in PROGRAMS.items():
        row(shape.capitalize(), *(microseconds(_cpu(bench, _resuming(bench, program, n)) / n) for n in counts))
