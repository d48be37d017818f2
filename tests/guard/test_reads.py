"""A write never rests on an outdated read, and rules see the reads that the model saw."""

import json

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Program, Say, Simulator

from support import DONE, HANDLERS, IDS, Played, call, codes, contract, message, pay, raises, shop

BANK = """
tools:
  balance: {{effect: read, args: {{id: string}}, returns: {{cents: integer}}}}
  take: {{effect: write, args: {{id: string, cents: integer}}, returns: {{ok: boolean}}}}
stages:
  s:
    mode: direct
    goal: Withdraw.
    let: {{held: '{{c.args.id: c.result.cents for c in calls.balance}}'}}
    tools:
      balance:
      take: {{allow: 'args.cents <= held[args.id]', {rules}}}
    {more}
"""


class Bank:
    def __init__(self, **cents):
        self.cents, self.reads = cents, 0
        self.handlers = {"balance": self.balance, "take": self.take}

    def balance(self, id):
        self.reads += 1
        return {"cents": self.cents[id]}

    def take(self, id, cents):
        self.cents[id] -= cents
        return {"ok": True}


def bank(rules="approval: never", more=""):
    return contract(BANK.format(rules=rules, more=more))


def balance(id="a"):
    return call("balance", {"id": id})


def take(cents, id="a"):
    return call("take", {"id": id, "cents": cents})


@pytest.mark.parametrize("writes", [[[take(80), take(70)]], [[take(80)], [take(70)]]])
def test_a_write_outdates_the_reads_before_it(writes):
    account = Bank(a=100)
    run = Played(bank(more="budget: {calls: 3}"), [[balance()], *writes, DONE], account.handlers)
    assert (account.cents, codes(run.result), run.result.status) == ({"a": 20}, ["call-not-allowed"], "completed")
    assert "ptc:" not in json.dumps(run.requests)


def test_a_pause_outdates_the_reads_before_it():
    account = Bank(a=100)

    def approve_after_a_withdrawal_elsewhere(approval):
        account.cents["a"] = 10
        return True

    turns = [[balance()], [take(80)], DONE]
    run = Played(bank("approval: always"), turns, account.handlers, approve=approve_after_a_withdrawal_elsewhere)
    assert (account.cents, run.result.writes, codes(run.result)) == ({"a": 10}, [], ["call-not-allowed"])


def test_a_write_whose_facts_cannot_be_read_again_does_not_run():
    account = Bank(a=100)
    run = Played(bank(), [[balance()], [take(1)]], account.handlers)
    account.handlers["balance"] = raises(ptc.ToolError("down"))
    run.say([take(2)])
    run.say(DONE)
    assert (account.cents, codes(run.result)) == ({"a": 99}, ["call-not-allowed"])


@pytest.mark.parametrize(
    ("rules", "reads_each"),
    [("approval: never, once_per: args.id", 1), ("approval: always, once_per: args.id", 2), ("approval: never", 2)],
)
def test_the_reads_grow_in_line_with_the_writes(rules, reads_each):
    ids = [f"n{number}" for number in range(40)]
    account, turns = Bank(**dict.fromkeys(ids, 5)), [list(map(balance, ids)), [take(5, id) for id in ids], DONE]
    run = Played(bank(rules), turns, account.handlers)
    assert (len(run.result.writes), run.result.violations) == (40, [])
    assert 40 * reads_each - 1 <= account.reads <= 40 * reads_each


BEFORE_AND_AFTER = """output: {before: integer, after: integer}
    repairs: 0
    ensure:
      before: output.before == calls.balance[0].result.cents
      after: output.after == calls.balance[-1].result.cents"""


@pytest.mark.parametrize(("before", "status"), [(100, "completed"), (20, "rejected")])
def test_ensure_sees_the_reads_on_both_sides_of_a_write(before, status):
    turns = [[balance()], [take(80)], [balance()], [message({"before": before, "after": 20})]]
    assert Played(bank(more=BEFORE_AND_AFTER), turns, Bank(a=100).handlers).result.status == status


def test_ensure_does_not_see_a_read_that_only_the_guard_made():
    turns = [[balance()], [take(10)], [take(20)], [message({"before": 100, "after": 100})]]
    assert Played(bank(more=BEFORE_AND_AFTER), turns, Bank(a=100).handlers).result.status == "completed"


@pytest.mark.parametrize("retries", [0, 1, 2])
def test_a_failed_read_may_be_made_again_while_retries_last(retries):
    turns = [*([call("price", {"id": "a"})] for _ in range(4)), DONE]
    stage = pay(more=f"retries: {retries}\n    budget: {{calls: 1}}")
    run = Played(shop(stage), turns, {"price": raises(ptc.ToolError("busy"))}, IDS)
    assert (len(run.ran), run.result.status) == (retries + 1, "completed")


@pytest.mark.parametrize(
    ("rules", "status"), [("", "completed"), ("{tolerate: 0}", "rejected"), ("{tolerate: 1}", "completed")]
)
def test_an_explicit_tolerate_binds_a_direct_stages_reads(rules, status):
    stage = pay(more="repairs: 0").replace("price:", f"price: {rules}")
    run = Played(shop(stage), [[call("price", {"id": "a"})], DONE], {"price": raises(ptc.ToolError("down"))}, IDS)
    assert run.result.status == status


@pytest.mark.parametrize(
    ("tenant", "quoted"),
    [("acme-77", "ACME-77"), ("eu", "'eu'"), ("a b/c&d", "a%20b%2Fc%26d"), ("müller-ag", "m\\u00fcller-ag")],
)
@pytest.mark.parametrize("raised", [True, False])
def test_a_tools_error_does_not_show_the_context(tenant, quoted, raised):
    text = f"no such queue in {quoted}"
    handler = raises(ptc.ToolError(text, code=quoted)) if raised else lambda id: text
    guarded = shop(pay(), price="" if raised else "error_when: true")
    run = Played(guarded, [[call("price", {"id": "a"})], DONE], HANDLERS | {"price": handler}, IDS, {"tenant": tenant})
    reply = run.requests[-1]["input"][-1]["output"]
    assert "no such queue in" in reply
    assert json.dumps(quoted)[1:-1] not in reply


CORRECTED = """
tools:
  balance: {effect: read, args: {id: string}, returns: {cents: integer}}
  take: {effect: write, args: {id: string, cents: integer}, returns: {ok: boolean}}
stages:
  s:
    mode: program
    goal: Withdraw, and report the balance before and after.
    tools: {balance: , take: {in_program: true, approval: never}}
    output: {before: integer, after: integer}
    ensure:
      before: output.before == calls.balance[0].result.cents
      after: output.after == calls.balance[-1].result.cents
"""
READ = "(await tools.balance({id: 'a'})).cents"
TAKE = "await tools.take({id: 'a', cents: 30});"


@pytest.mark.parametrize("runtime", ["hosted", "local"])
@pytest.mark.parametrize(("write", "output"), [(TAKE, {"before": 100, "after": 70}), (f"if (false) {TAKE}", None)])
def test_a_corrected_program_sees_what_was_true_before_the_write_that_it_makes_again(runtime, write, output):
    corrected = f"const before = {READ}; {write} const after = {READ}; text(JSON.stringify({{before, after}}));"
    script, account = [Program(f"{READ}; {TAKE} null.x;"), Program(corrected), Say("Done.")], Bank(a=100)
    result = ptc.run(contract(CORRECTED), handlers=account.handlers, client=Simulator(script).client(), runtime=runtime)
    assert (result.output, account.cents) == (output, {"a": 70})


def test_a_write_is_judged_by_the_reads_ahead_of_it_in_its_batch():
    account = Bank(a=100)
    run = Played(
        contract(
            BANK.format(rules="approval: never", more="").replace("effect: read,", "effect: read, repeatable: true,")
        ),
        [[balance()]],
        account.handlers,
    )
    account.cents["a"] = 5
    run.say([balance(), take(80)])
    run.say(DONE)
    assert (account.cents, codes(run.result)) == ({"a": 5}, ["call-not-allowed"])


def test_a_corrected_program_makes_its_reads_again_within_the_same_budget():
    guarded = contract(
        CORRECTED.replace("balance: ,", "balance: {max_calls: 1},")
        .replace("[0]", "[*]")
        .replace("[-1]", "[*]")
        .replace("== calls", "in calls")
    )
    work = f"const before = {READ}; {TAKE}"
    script = [Program(f"{work} null.x;"), Program(f"{work} return {{before, after: before}};")]
    result = ptc.run(guarded, handlers=Bank(a=100).handlers, client=Simulator(script).client(), runtime="local")
    assert (result.status, codes(result)) == ("completed", ["program-incomplete"])


def test_a_corrected_program_that_goes_on_from_the_earlier_writes_sees_the_present():
    guarded = contract(
        CORRECTED.replace("[0]", "[-1]").replace("approval: never", "approval: never, once_per: args.cents")
    )
    rest = f"await tools.take({{id: 'a', cents: 5}}); const after = {READ}; return {{before: after, after}};"
    script = [Program(f"{READ}; {TAKE} null.x;"), Program(f"{READ}; {rest}")]
    result = ptc.run(guarded, handlers=Bank(a=100).handlers, client=Simulator(script).client(), runtime="local")
    assert result.output == {"before": 65, "after": 65}
