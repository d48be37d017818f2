# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: analyst
description: Answer a free-form question about accounts. The model picks the accounts; the guard does the sums.
model: gpt-5.6-terra

input:
  question: string(1..1000)

types:
  Account:
    id: string
    plan: string
    country: string
    monthly: number(0..) "euros"
    closed_on: date | null
    reason: string | null "why it was closed"

tools:
  list_accounts:
    description: List all accounts, a page at a time.
    effect: read
    args: {cursor?: string}
    returns: {accounts: list<Account>, next: string | null}
  search_notes:
    description: Search the company's notes on launches, price changes and outages.
    effect: read
    args: {words: string}
    returns: {notes: list<string>}

stages:
  analyse:
    mode: program
    goal: Answer the question by picking the accounts that it is about, and the field to break them down by.
    tools: [list_accounts, search_notes]
    output:
      account_ids: list<string>
      picked: string(..200) "which accounts these are, in a few words"
      by: enum<plan | country | reason>
      accounts: integer
      monthly: number
      breakdown: map<integer>
    let:
      by_id: "{a.id: a for a in calls.list_accounts[*].result.accounts[*]}"
      chosen: "[by_id[id] for id in unique(output.account_ids)]"
      labels: >-
        [a.plan if output.by == "plan" else a.country if output.by == "country" else a.reason or "no reason"
         for a in chosen]
    computed:
      accounts: len(chosen)
      monthly: sum(chosen[*].monthly)
      breakdown: counts(labels)
    # What the question means is the model's judgement. The result carries its program, to show how it chose.
    unchecked: [calls.search_notes, account_ids, picked, by]
    ensure:
      all_accounts_read: every_page(calls.list_accounts[*].args.cursor, calls.list_accounts[*].result.next)
    answer:
      # A figure in `picked` is the model's own, so it must come from one of these.
      sources:
        - input
        - calls.search_notes[*].result
        - chosen
      template: |
        {output.picked}: {output.accounts} of {len(by_id)} accounts, worth €{output.monthly:,.2f} a month.
        By {output.by}: {[label + " " + string(count) for label, count in sorted(items(output.breakdown))]}.
