# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A fee with three decimal places never reaches the function, and the model sends the call again.
input: {customer: 6f1c2d3e-0000-4000-8000-000000000001, today: "2027-01-15"}
handlers: ../billing.py

model:
  find:
    - program: find.js
    - say: I-1 is overdue.
  remind:
    - call: {send_reminder: {invoice: I-1, fee: 1.201}}
    - call: {send_reminder: {invoice: I-1, fee: 1.20}}
    - output: {reminded: [I-1]}

expect:
  violations: [invalid-arguments]
  writes:
    - {tool: send_reminder, args: {invoice: I-1, fee: 1.20}}
