# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A reminder for an invoice that is not yet due never reaches the service.
input: ../input.json

model:
  find:
    - program: find.js
    - say: INV-2 is overdue.
  remind:
    - call: {send_reminder: {invoice_id: INV-3, cents: 4000}}
    - call: {send_reminder: {invoice_id: INV-2, cents: 12500}}
    - output: {reminded: [INV-2]}

expect:
  output: {reminded: [INV-2]}
  violations: [call-not-allowed]
  writes:
    - {tool: send_reminder, args: {invoice_id: INV-2, cents: 12500}}

# Without these, `ptcc test --openapi openapi.json …` asks the real service.
tools:
  list_invoices:
    - result:
        - {id: INV-2, customer_id: acme, status: open, due: '2026-12-01', cents: 12500}
        - {id: INV-3, customer_id: acme, status: open, due: '2027-02-01', cents: 4000}
  send_reminder:
    - result: {id: REM-1, invoice_id: INV-2, cents: 12500}
