# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: Two invoices are overdue, and each gets one reminder.
input: ../input.json
handlers: ../billing.py

model:
  find:
    - program: find.js
    - say: I-1 and I-2 are overdue.
  remind:
    - call:
        - send_reminder: {invoice: I-1, fee: 2.50}
        - send_reminder: {invoice: I-2}
    - output: {reminded: [I-1, I-2]}

expect:
  stages:
    find:
      output: {overdue: [I-1, I-2], owed: 155.30}
  output: {reminded: [I-1, I-2]}
  writes:
    - {tool: send_reminder, args: {invoice: I-1, fee: 2.50}}
    - {tool: send_reminder, args: {invoice: I-2}}
