# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A refund of more than is owed never runs, and the large one waits for a person.
input: ../input.json
context: ../context.json
handlers: ../handlers.py

model:
  review:
    - program: review.js
  pay:
    - call: {issue_refund: {order_id: A-103, amount: 45.30}}
    - call: {issue_refund: {order_id: A-104, amount: 240}}

expect:
  status: awaiting_approval
  violations: [call-not-allowed]
  approvals:
    - {tool: issue_refund, args: {order_id: A-104}}
  writes: []
