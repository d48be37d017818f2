ptc: 1
name: order-status
include: shop.yaml
input: {order_id: string}
stages:
  look_up:
    mode: direct
    goal: Find out the status of the order.
    tools:
      get_order: {allow: args.order_id == input.order_id}
    output: {status: string}
    ensure:
      looked_up: input.order_id in calls.get_order[*].args.order_id
      is_real: output.status in calls.get_order[*].result.status
