"""Each contract lacks one rule. A mutant must survive without it, and none with it."""

import pytest

from ptc_contracts.testing import mutate, run_scenario
from ptc_contracts.testing.mutation.mutate import survivors

BALANCE = """
input: {customer: string}
tools:
  balance: {effect: read, args: {customer_id: string}, returns: {cents: integer}}
stages:
  s:
    mode: program
    goal: Give the balance.
    tools: {balance: {RULE}}
    output: {cents: integer}
    ensure: {real: "output.cents == calls.balance[0].result.cents"}
"""
ONE_BALANCE = """
input: {customer: c1}
tools: {balance: [{result: {cents: 5}}]}
model: [{program: 'text(await tools.balance({customer_id: "c1"}))'}]
"""
STOCK = """
input: {wanted: list<string>}
tools:
  stock: {effect: read, args: {"cursor?": string}, returns: {skus: list<string>, next: string | null}}
stages:
  s:
    mode: program
    goal: List what is not in stock.
    tools: [stock]
    output: {missing: list<string>}
    ensure:
      paged: calls.stock[*].args.cursor + [null] == [null] + calls.stock[*].result.next RULE
      right: same(output.missing, [s for s in input.wanted if s not in calls.stock[*].result.skus[*]])
"""
TWO_PAGES = """
input: {wanted: [a, c, d]}
tools: {stock: [{args: {cursor: p2}, result: {skus: [c], next: null}}, {result: {skus: [a, b], next: p2}}]}
model:
  - program: |
      const {input} = await tools.stage_input({});
      let all = [], cursor = null;
      do { const page = await tools.stock({cursor}); all.push(...page.skus); cursor = page.next; } while (cursor);
      text({missing: input.wanted.filter((sku) => !all.includes(sku))});
"""
REFUND = """
input: {ids: list<string>}
tools:
  order: {effect: read, args: {id: string}, returns: {total: integer}}
  refund: {effect: write, args: {id: string, cents: integer, note: string}}
stages:
  s:
    mode: direct
    goal: Refund each order in full.
    tools:
      order:
      refund:
        approval: never
        allow: any(c.args.id == args.id and ALLOWED for c in calls.order)
    output: {paid: list<string>}
    ensure:
      real: same(output.paid, calls.refund[*].args.id)
      all_paid: same(output.paid, input.ids)
"""
TWO_REFUNDS = """
input: {ids: [o-1, o-2]}
tools:
  order: [{args: {id: o-1}, result: {total: 30}}, {result: {total: 70}}]
  refund: [{result: ok}]
model:
  - call: [{order: {id: o-1}}, {order: {id: o-2}}]
  - call: [{refund: {id: o-1, cents: 30, note: We are sorry.}}, {refund: {id: o-2, cents: 70, note: We are sorry.}}]
  - output: {paid: [o-1, o-2]}
"""
CHASE = """
input: {ids: list<string>}
tools: {remind: {effect: write, args: {id: string}}}
stages:
  chase:
    mode: direct
    goal: Send the reminders.
    tools: {remind: {allow: args.id in input.ids, approval: APPROVAL}}
    answer: {mention: input.ids}
    RULE
"""
REMINDED = """
input: {ids: [a1, b2]}
tools: {remind: [{result: ok}]}
approvals: approve
model: [{call: [{remind: {id: a1}}, {remind: {id: b2}}]}, {say: I reminded a1 and b2.}]
"""
SENT = 'ensure: {sent: "same(calls.remind[*].args.id, input.ids)"}'
TRIED = 'ensure: {tried: "same(calls.remind[*].args.id + errors.remind[*].args.id, input.ids)"}'
INCIDENTS = """
tools: {log: {kind: shell, effect: read, options: {environment: {type: container_auto}}}}
stages:
  s:
    mode: direct
    goal: Say whether there is an incident.
    tools: [log]
    output: {incident: boolean}
    ensure:
      read: len(calls.log) == 1 RULE
      real: output.incident == any("INC-" in text for text in calls.log[*].result[*].stdout)
"""
ONE_INCIDENT = """
tools: {log: [{result: INC-7}]}
model: [{call: {log: {commands: [incidents]}}}, {output: {incident: true}}]
"""
TIED = BALANCE.replace("RULE", "allow: args.customer_id == input.customer")
AGAIN = (
    TIED
    + """    on_failure: again
  again:
    mode: direct
    goal: Give the balance.
    tools: [balance]
    output: {cents: integer}
    RULE
"""
)
EXACT = "args.cents == c.result.total"


@pytest.mark.parametrize(
    ("contract", "text", "weak", "strong", "expected"),
    [
        (
            BALANCE,
            ONE_BALANCE,
            "",
            "allow: args.customer_id == input.customer",
            "argument calls.balance.args.customer_id",
        ),
        (STOCK, TWO_PAGES, "", "and len(calls.stock) > 0", "no-calls calls.stock"),
        (
            REFUND.replace("ALLOWED", f"{EXACT} RULE"),
            TWO_REFUNDS,
            "",
            "and args.id in input.ids",
            "argument calls.refund.args.id",
        ),
        (
            REFUND.replace("ALLOWED", "args.id in input.ids and RULE"),
            TWO_REFUNDS,
            "args.cents <= c.result.total",
            EXACT,
            "argument calls.refund.args.cents",
        ),
        (CHASE.replace("APPROVAL", "always"), REMINDED, TRIED, SENT, "fail errors.remind"),
        (CHASE.replace("APPROVAL", "never, tolerate: 1"), REMINDED, TRIED, SENT, "fail errors.remind"),
        (CHASE.replace("APPROVAL", "never, tolerate: 1"), REMINDED, "", SENT, "skip calls.remind; fail errors.remind"),
        (
            INCIDENTS,
            ONE_INCIDENT,
            "",
            "and all(code == 0 for code in calls.log[*].result[*].exit_code)",
            "fail calls.log.result.exit_code",
        ),
        (
            AGAIN,
            ONE_BALANCE,
            "",
            'ensure: {real: "output.cents == calls.balance[0].result.cents"}',
            "fallback on_failure",
        ),
    ],
    ids=["subject", "paging", "outsider", "amount", "denied", "failed", "undone", "command", "fallback"],
)
def test_the_missing_rule_is_found(scenario, contract, text, weak, strong, expected):
    def survived(rule):
        outcome = run_scenario(scenario(text, contract=contract.replace("RULE", rule)))
        assert outcome.passed, outcome.report()
        return "; ".join(f"{each.kind} {each.field}" for each in survivors(mutate(outcome)))

    assert (survived(weak), survived(strong)) == (expected, "")


def test_nested_arguments_are_altered_and_a_ruled_choice_is_left_to_the_model(scenario):
    contract = """
    input: {team: string}
    tools:
      count:
        effect: read
        args: {where: {teams: list<string>, labels: map<string>, "since?": date}, limit: integer}
        returns: {n: integer, limit: integer}
    stages:
      s:
        mode: program
        goal: Count the team's tickets.
        tools: {count: {allow: args.limit <= 100}}
        output: {n: integer}
        ensure: {real: "output.n == calls.count[0].result.n"}
    """
    text = """
    input: {team: core}
    tools: {count: [{result: {n: 4, limit: 50}}]}
    model:
      - program: 'text({n: (await tools.count({where: {teams: ["core"], labels: {k: "v"}}, limit: 50})).n})'
    """
    found = survivors(mutate(run_scenario(scenario(text, contract=contract))))
    assert {each.field for each in found} == {"calls.count.args.where.teams[*]", "calls.count.args.where.labels.k"}
