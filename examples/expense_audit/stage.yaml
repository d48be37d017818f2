# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: expense-audit
description: Match each expense claim to its receipt and its card charge.
model: gpt-5.6-terra

input:
  report: string /ER-[0-9]+/

include: records.yaml

tools:
  list_claims:
    description: List the claims of an expense report.
    effect: read
    args: {report: string}
    returns:
      claims: list<Claim>
  get_receipt:
    description: Look up the receipt that was filed for a claim. It is null if there is none.
    effect: read
    args: {claim: string}
    returns:
      receipt: Receipt | null
  list_charges:
    description: List the company card's charges for an expense report.
    effect: read
    args: {report: string}
    returns:
      charges: list<Charge>

stages:
  audit:
    mode: program
    goal: >-
      Audit every claim of the report, and name the first problem of each that has one. A claim needs a receipt for the
      same amount, and a card charge from the same merchant for that amount on the day it was spent or within three days
      after.
    tools:
      list_claims:
        allow: args.report == input.report
      list_charges:
        allow: args.report == input.report
      get_receipt:
        allow: args.claim in claims[*].id
    output:
      claimed: Money
      payable: Money "the total of the claims that have no problem"
      findings: list<Finding>
    let:
      claims: calls.list_claims[0].result.claims
      charges: calls.list_charges[0].result.charges
      receipts: dict((c.args.claim, c.result.receipt) for c in calls.get_receipt)
      problems: >-
        {c.id: "no_receipt" if receipts[c.id] == null
          else "wrong_amount" if receipts[c.id].total != c.amount
          else "not_charged" if not any(
            k.merchant == c.merchant and k.amount == c.amount
            and 0 <= days_between(c.spent_on, date(k.posted_at)) <= 3
            for k in charges)
          else null
         for c in claims}
    ensure:
      both_lists_read: len(calls.list_claims) == 1 and len(calls.list_charges) == 1
      every_receipt_sought: same(calls.get_receipt[*].args.claim, claims[*].id)
      claimed_is_right: output.claimed == sum(claims[*].amount)
      payable_is_right: output.payable == sum(c.amount for c in claims if problems[c.id] == null)
      findings_are_right: >-
        same([(f.claim, f.problem) for f in output.findings],
             [(id, problem) for id, problem in items(problems) if problem != null])
    answer:
      mention:
        - output.payable
        - output.findings[*].claim
