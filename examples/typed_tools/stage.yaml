# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: typed_tools
description: Find a customer's overdue invoices, and send a reminder for each.
model: gpt-5.6-terra
include: tools.yaml  # Written by `ptcc import billing.py -o tools.yaml`.

input:
  customer: uuid
  today: date

stages:
  find:
    mode: program
    goal: List the customer's open invoices that were due before today, and add them up.
    tools:
      list_invoices:
        allow: args.customer == input.customer and args.status == "open"
    output:
      overdue: list<string> "invoice ids"
      owed: number
    let:
      late: invoice for invoice in calls.list_invoices[0].result if invoice.due < input.today
    ensure:
      overdue_is_right: same(output.overdue, late[*].id)
      owed_is_right: output.owed == sum(late[*].total)
    handoff:
      - when: len(output.overdue) > 0
        to: remind

  remind:
    mode: direct
    goal: Send one reminder for each overdue invoice, with a late fee of at most 5 euros.
    tools:
      send_reminder:
        allow: args.invoice in stages.find.overdue and (args.fee == null or args.fee <= 5)
        once_per: args.invoice
        approval: never
    output:
      reminded: list<string> "invoice ids"
    ensure:
      reminded_is_real: same(output.reminded, calls.send_reminder[*].args.invoice)
      none_forgotten: same(output.reminded, stages.find.overdue)
