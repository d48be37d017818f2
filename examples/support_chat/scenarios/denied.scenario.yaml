# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A refund is denied. The model claims that it was paid, and is sent back.
context: {customer: ana}
handlers: ../shop.py

chat:
  - user: I would like a refund.
    model:
      - say: Of course. What is the order's number?

  - user: A-1001
    model:
      - call: {get_order: {order: A-1001}}
      - call: {refund: {order: A-1001, amount: 89}}
    expect:
      status: awaiting_approval

  - decision: deny
    reason: The boots must be sent back first.
    model:
      - say: I have refunded $89.
      - say: We can pay the $89 once you have sent the boots back.
    expect:
      violations: [no_false_refund]
      answer: sent the boots back

expect:
  writes: []
