"""One small contract, to which each test adds the keys that it is about."""

import textwrap

from support import Played, call, contract, emitted, message, program

ORDERS = {"A-1": {"cents": 1650, "note": "left at door 77"}, "A-2": {"cents": 820, "note": "no damage found"}}
HANDLERS = {"get_order": lambda id, **_: ORDERS[id]}
INPUT, CONTEXT = {"ids": ["A-1", "A-2"]}, {"tenant": "t-4242"}


def shop(keys, mode="program"):
    return contract(
        f"""
input: {{ids: list<string>}}
context: {{tenant: string}}
tools:
  get_order:
    description: Orders are kept for 90 days.
    effect: read
    args: {{tenant: string, id: string, reason?: string}}
    bind: {{tenant: context.tenant}}
    returns: {{cents: integer, note: string}}
stages:
  review:
    mode: {mode}
    goal: Review the orders. Call 555-0100 for help.
    tools: [get_order]
    repairs: 0
"""
        + textwrap.indent(textwrap.dedent(keys), "    ")
    )


def play(keys, *turns, mode="program"):
    return Played(shop(keys, mode), turns, HANDLERS, INPUT, CONTEXT)


def after_program(keys, output, *answers):
    """A program reads both orders and emits the output. The first answer comes in the same response."""
    reads = [program(), *(call("get_order", {"id": id}, "p1") for id in ORDERS)]
    said = [message(answer) for answer in answers]
    return play(keys, reads, [emitted(output), *said[:1]], *([each] for each in said[1:]))


def after_calls(keys, answer, **arguments):
    return play(keys, [call("get_order", {"id": id, **arguments}) for id in ORDERS], [message(answer)], mode="direct")
