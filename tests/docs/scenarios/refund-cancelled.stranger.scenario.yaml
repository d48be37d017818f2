description: A cancelled order that is not in the input is neither read nor refunded.
input: {ids: [A-2], limit: 500}
tools:
  get_order:
    - {args: {id: A-2}, result: {status: open, paid: 45.30}}
model:
  - call: [{get_order: {id: A-2}}, {get_order: {id: B-9}}]
  - call: {refund: {id: B-9, amount: 2.75}}
  - output: {refunded: [], declined: []}
expect:
  violations: [call-not-allowed, call-not-allowed]
  writes: []
