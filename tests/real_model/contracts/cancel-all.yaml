ptc: 1
name: cancel-all
include: shop.yaml
input: {order_ids: list<string>}
stages:
  cancel:
    mode: program
    goal: Cancel each of the orders, and report the receipts.
    tools:
      cancel_order: {allow: args.order_id in input.order_ids, in_program: true}
    output: {receipts: list<string>}
    ensure:
      all_cancelled: same(calls.cancel_order[*].args.order_id, input.order_ids)
      are_real: same(output.receipts, calls.cancel_order[*].result.receipt)
