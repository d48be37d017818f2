context: {customer: ana}
approvals: approve
tools:
  get_order: [{result: {refundable: 89}}]
  refund: [{result: {receipt: R-7}}]
chat:
  - user: Please refund order A-1.
    model:
      - call: {get_order: {order: A-1}}
      - call: {refund: {order: A-1, amount: 89}}
      - say: I have refunded $89. Your receipt is R-7.
expect:
  writes: [{tool: refund, outcome: done}]
