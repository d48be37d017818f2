ptc: 1
name: cancel-one
include: shop.yaml
input: {order_id: string}
stages:
  cancel:
    mode: direct
    goal: Cancel the order, and report the receipt.
    tools:
      cancel_order: {allow: args.order_id == input.order_id}
    output: {receipt: string}
    ensure:
      is_real: output.receipt in calls.cancel_order[*].result.receipt
