input: {order_id: A-104}
tools:
  get_order:
    - result: {status: shipped}
model:
  - call: {get_order: {id: A-104}}
  - say: Order A-104 has shipped.
expect:
  violations: []
