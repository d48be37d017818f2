# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The small refund is paid, and the large one is denied and reported as declined.
input: ../input.json
context: ../context.json
handlers: ../handlers.py
approvals:
  - {tool: issue_refund, args: {order_id: A-104}, answer: deny}

model:
  review:
    - program: review.js
  pay:
    - call:
        - issue_refund: {order_id: A-103, amount: 25.20}
        - issue_refund: {order_id: A-104, amount: 240}
    - output: {paid: [A-103], declined: [A-104]}

expect:
  stages:
    review:
      output:
        refunded: 80
        owed: [{order_id: A-103, amount: 25.20}, {order_id: A-104, amount: 240}]
  output: {paid: [A-103], declined: [A-104]}
  answer: "Refunded 25.20 for these orders: A-103. Not refunded: A-104."
  writes:
    - {tool: issue_refund, args: {tenant: north, order_id: A-103, amount: 25.20}}
