input: {order_id: A-104, cents: 8900}
tools:
  refund:
    - result: null
model:
  - call: {refund: {order_id: A-104, cents: 8900}}
  - output: {paid: true}
expect:
  writes: [{tool: refund, outcome: done}]
