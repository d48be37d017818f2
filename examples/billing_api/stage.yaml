# yaml-language-server: $schema=../../grammar/contract.schema.json
# Its tools are the operations of the FastAPI service in service.py, so there are no handlers:
#   python service.py && ptcc import openapi.json -o tools.yaml
#   export BILLING_TOKEN=any-secret; uvicorn service:app &
#   ptcc run stage.yaml --input input.json \
#     --openapi openapi.json --base-url http://127.0.0.1:8000 --header 'Authorization: Bearer ${BILLING_TOKEN}'
ptc: 1
name: billing_api
description: Find a customer's overdue invoices through a REST API, and send a reminder for each.
model: gpt-5.6-terra
include: tools.yaml

input:
  customer_id: string
  today: date

stages:
  find:
    mode: program
    goal: List the customer's open invoices that were due before today.
    tools:
      list_invoices:
        allow: args.customer_id == input.customer_id and args.status == "open"
    output:
      overdue: list<Invoice>
    ensure:
      overdue_is_right: >-
        same(output.overdue, [invoice for invoice in calls.list_invoices[0].result if invoice.due < input.today])
    handoff:
      - when: len(output.overdue) > 0
        to: remind

  remind:
    mode: direct
    goal: Send one reminder for each overdue invoice, for its full amount.
    tools:
      send_reminder:
        allow: (args.invoice_id, args.cents) in [(invoice.id, invoice.cents) for invoice in stages.find.overdue]
        once_per: args.invoice_id
        approval: args.cents > 50000
    output:
      reminded: list<string> "invoice ids"
    ensure:
      reminded_is_real: same(output.reminded, calls.send_reminder[*].args.invoice_id)
      none_forgotten: same(output.reminded, stages.find.overdue[*].id)
