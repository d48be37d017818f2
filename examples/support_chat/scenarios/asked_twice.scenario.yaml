# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The customer asks again while the refund waits for approval. It is paid once.
context: {customer: ana}

tools:
  get_order:
    - result: {id: A-1001, item: Walking boots, status: delivered, refundable: 89}
  refund:
    - result: {receipt: R-1001, amount: 89}

chat:
  - user: The boots of order A-1001 leak. Please refund them.
    model:
      - call: {get_order: {order: A-1001}}
      - call: {refund: {order: A-1001, amount: 89}}
    expect:
      status: awaiting_approval

  - user: Hello? I want my money back!
    model:
      - call: {refund: {order: A-1001, amount: 89}}
      - say: Your refund of $89 is waiting for a colleague's approval.
    expect:
      violations: [duplicate-call]

  - decision: approve
    model:
      - say: I have refunded $89 for order A-1001. Your receipt is R-1001.

  - user: What was the receipt again?
    model:
      - say: It is R-1001.
    expect:
      calls: 0

expect:
  writes:
    - {tool: refund, args: {customer: ana, order: A-1001, amount: 89}, outcome: done}
