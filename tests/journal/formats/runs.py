"""The runs of the stored fixtures: each one's contract, and what went wrong in it.

A released fixture is never made again, so a run's name and `jobs` must stay as they are. The models are scripted, and
the pinned programs are model-written.
"""

import signal
import threading
import time
from dataclasses import dataclass, field

from journal.formats.shop import Job, asks, run_granted

import ptc_contracts as ptc
from ptc_contracts.testing.server import refusal

from support import emitted, message, program


@dataclass
class Run:
    stages: str
    jobs: dict
    turns: list = field(default_factory=list)
    """The model's first responses: items, a `Reply`, or a function of the shop and the request. None is a good turn."""
    faults: dict = field(default_factory=dict)
    """By tool, or `authorize`: what happens around its first call. It is given a function that makes the call."""
    denied: tuple = ()
    """The writes that the person denies, as the shop would see them."""
    pin: str = ""
    ends: tuple = ("completed",)
    """How the run may end, if it is resumed from a commit before its last."""


def pay(id, euros):
    return "pay", {"id": id, "euros": euros}


def by(name, *calls):
    return [asks(tool, args, name) for tool, args in calls]


def directly(*calls):
    return by(None, *calls)


def raising(error, *, after_acting=False):
    def fault(act):
        if after_acting:
            act()
        raise error

    return fault


def ctrl_c(act):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    time.sleep(0.3)
    return act()


def hang(act):
    time.sleep(6)


def lose_the_response(shop, request):
    run_granted(shop, request)
    raise ConnectionError


def overloaded():
    reply = refusal("Overloaded.", status=503)
    reply.headers["retry-after"] = "0"
    return reply


def direct(rules, more="", name="settle"):
    return f"  {name}: {{mode: direct, goal: Settle the orders., tools: {{{rules}}}, {more}}}\n"


def total(more=""):
    return f"""
  total:
    mode: program
    goal: Add up the prices.
    tools: {{price: {{allow: args.id in input.ids}}}}
    output: {{euros: number}}
    ensure:
      covered: same(calls.price[*].args.id, input.ids)
      adds_up: close(output.euros, sum(calls.price[*].result.euros))
    {more}
"""


def payout(rules, more=""):
    return f"""
  payout:
    mode: program
    goal: Pay the orders.
    tools: {{pay: {{in_program: true, allow: args.id in input.ids, {rules}}}}}
    output: {{paid: integer}}
    ensure: {{counted: output.paid == len(calls.pay)}}
    {more}
"""


A, B, BALANCE = pay("a", 25.2), pay("b", 10), ("balance", {})
PRICES = [("price", {"id": "a"}), ("price", {"id": "b"})]
TOTAL, SETTLE, PAYOUT = {"total": Job(PRICES, {"euros": 45.3})}, {"settle": Job([A, B])}, Job([A, B], {"paid": 2})
REROUTE = {"settle": Job([("reroute", {"id": "a"}), ("reroute", {"id": "b"})])}
UNASKED, ASKED = direct("pay: {approval: never}"), direct("pay: {approval: args.id == 'b'}")
THEN_SETTLE = "handoff: [{to: settle}]"
COVERED = "balance: , pay: {allow: 'args.euros <= calls.balance[-1].result.euros', approval: %s}"
REFUSES = message("") | {"content": [{"type": "refusal", "refusal": "I cannot go on."}]}
SEARCH = {"type": "tool_search_call", "execution": "client", "call_id": "ts", "arguments": {"query": "parcel arrives"}}
WEB = {"type": "web_search_call", "id": "ws", "action": {"query": "q", "sources": [{"url": "https://a.example"}]}}
PIN = """await tools.pay({ id: "a", euros: 25.2 });
await tools.pay({ id: "b", euros: 10 });
text(JSON.stringify({ paid: %d }));"""

RUNS = {
    # Every way in which a run can stop.
    "repair": Run(
        total(THEN_SETTLE) + ASKED,
        TOTAL | SETTLE,
        [[program("p0"), *by("p0", *PRICES)], [emitted({"euros": 1}, "p0"), message("1 euro.")]],
        {"price": raising(ptc.TransientError())},
    ),
    "approvals": Run(direct("pay: "), SETTLE, [directly(A, B)], denied=(["pay", "b", 10],)),
    "api-errors": Run(UNASKED, SETTLE, [None, overloaded(), None, refusal("No such key.", status=401)]),
    "unknown-done": Run(UNASKED, SETTLE, [directly(A, B)], {"pay": raising(OSError("reset"), after_acting=True)}),
    "unknown-retry": Run(UNASKED, SETTLE, [directly(A, B)], {"pay": raising(OSError("reset"))}),
    "declined": Run(
        direct("pay: {approval: never, tolerate: 1}"), SETTLE, faults={"pay": raising(ptc.ToolError("No funds."))}
    ),
    "idempotent": Run(
        direct("book: {approval: never}"),
        {"settle": Job([("book", {"id": "a"}), ("book", {"id": "b"})])},
        faults={"book": raising(ptc.TransientError(), after_acting=True)},
    ),
    "ctrl-c-in-a-read": Run(total(), TOTAL, faults={"price": ctrl_c}),
    "ctrl-c-in-a-write": Run(UNASKED, SETTLE, [directly(A, B)], {"pay": ctrl_c}),
    "ctrl-c-before-a-write": Run(UNASKED, SETTLE, [directly(A, B)], {"authorize": ctrl_c}),
    "out-of-time": Run(total("budget: {time: 5s}"), TOTAL, faults={"price": hang}, ends=("completed", "rejected")),
    "pinned": Run(payout("approval: args.id == 'b'", "program: pin.js"), {"payout": PAYOUT}, pin=PIN % 2),
    "unpinned": Run(payout("approval: never", "program: pin.js"), {"payout": PAYOUT}, pin=PIN % 3),
    "hosted": Run(direct("reroute: {approval: args.id == 'b'}"), REROUTE),
    "hosted-lost": Run(direct("reroute: {approval: never}"), REROUTE, [None, lose_the_response]),
    "search": Run(
        direct("eta: , web: , pay: {approval: never}", "tool_search: client"),
        {"settle": Job([A])},
        [[WEB, SEARCH], directly(("eta", {}))],
    ),
    # Runs that a later guard would have taken another way.
    "repeated-write": Run(ASKED, SETTLE, [directly(A), directly(A), directly(B, B)]),
    "reworded-write": Run(ASKED, SETTLE, [directly(A), directly(pay("a", 45.3 - 20.1))]),
    "void-program": Run(
        payout("approval: args.id == 'b'"),
        {"payout": PAYOUT},
        [[program("p0"), *by("p0", pay("z", 1))], by("p0", A), [emitted({"paid": 1}, "p0")]],
    ),
    "reworded-repair": Run(
        payout("approval: never"),
        {"payout": PAYOUT},
        [[program("p0"), *by("p0", A)], [emitted({"paid": 2}, "p0")]],
    ),
    "fallback": Run(
        direct("pay: {approval: never}", "on_failure: mend")
        + direct("pay: {approval: args.id == 'c', max_calls: 2}", name="mend"),
        SETTLE | {"mend": Job([B, pay("c", 5), pay("d", 5)])},
        [directly(A, B), [REFUSES]],
    ),
    "once-per-after-denial": Run(
        direct("pay: {once_per: args.id, approval: args.euros > 20}"),
        {"settle": Job([A, pay("a", 15), pay("b", 30)])},
        denied=(["pay", "a", 25.2],),
    ),
    "read-before-a-write": Run(
        direct(COVERED % "args.id == 'c'"), {"settle": Job([BALANCE, pay("a", 60), pay("b", 60), pay("c", 5)])}
    ),
    "read-before-a-pause": Run(direct(COVERED % "always"), {"settle": Job([BALANCE, pay("a", 60)])}),
    "failed-read": Run(
        direct("price: {tolerate: 2}, pay: "),
        {"settle": Job([PRICES[0], A])},
        [directly(PRICES[0]), directly(PRICES[0])],
        {"price": raising(ptc.ToolError("Try later."))},
    ),
    "float-residue-refused": Run(
        direct("pay: {allow: 45.3 - 20.1 - args.euros >= 0, approval: args.id == 'b'}"), SETTLE
    ),
    "float-residue-allowed": Run(
        direct("pay: {allow: 45.3 - 20.1 - args.euros != 0, approval: args.id == 'b'}"), SETTLE
    ),
    "float-residue-passed": Run(
        direct("pay: {approval: never}", f"ensure: {{odd: 45.3 - 20.1 - 25.2 != 0}}, {THEN_SETTLE}", name="first")
        + direct("pay: "),
        {"first": Job([A]), "settle": Job([B])},
        ends=("completed", "rejected"),
    ),
    "ungrounded-answer": Run(
        total(THEN_SETTLE) + ASKED,
        TOTAL | SETTLE,
        [[program("p0"), *by("p0", *PRICES)], [emitted({"euros": 45.3}, "p0"), message("€45.30, down 17% on 2019.")]],
    ),
}
