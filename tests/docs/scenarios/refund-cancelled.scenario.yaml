description: The small refund is paid with its fee rounded up, and the large one is denied.
input: {ids: [A-1, A-2, A-3], limit: 500}
tools:
  get_order:
    - {args: {id: A-1}, result: {status: cancelled, paid: 2.90}}
    - {args: {id: A-2}, result: {status: open, paid: 45.30}}
    - {args: {id: A-3}, result: {status: cancelled, paid: 240}}
  refund:
    - result: {receipt: R-1}
approvals: deny
model:
  - call: [{get_order: {id: A-1}}, {get_order: {id: A-2}}, {get_order: {id: A-3}}]
  - call: [{refund: {id: A-1, amount: 2.75}}, {refund: {id: A-3, amount: 228}}]
  - output: {refunded: [A-1], declined: [A-3]}
expect:
  output: {refunded: [A-1], declined: [A-3]}
  writes:
    - {tool: refund, args: {id: A-1, amount: 2.75}}
