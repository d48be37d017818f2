"""Whether a write costs the same in a long run as in a short one, under each rule that looks at other calls."""

import itertools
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


def paying(folder, rules, program, count):
    (Path(folder) / "pay.js").write_text(program, encoding="utf-8")
    contract, data = work.loaded(folder, _CONTRACT % rules), {"ids": [f"order-{n}" for n in range(count)]}

    async def run():
        result = await ptc.arun(contract, data, handlers=[get_order, pay], approve=_agree, journal=ptc.MemoryJournal())
        return result.status == "completed" and len(result.writes) == count

    return run


def writes(bench):
    """Many writes"""
    counts = bench.sizes(100, 1000, 5000)
    note = "The host's CPU for each order, which a pinned program reads and then pays. The journal is in memory."
    table(note, "Rules of the write", *(f"{count:,} orders" for count in counts))
    for (shape, program), (name, rules) in itertools.product(PROGRAMS.items(), RULES.items()):
        seconds = bench.medians([bench.waited(paying(bench.folder, rules, program, n)) for n in counts], bool)
        row(f"{name}, {shape}", *(microseconds(each / count) for each, count in zip(seconds, counts, strict=True)))
