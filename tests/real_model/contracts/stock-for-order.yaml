ptc: 1
name: stock-for-order
include: shop.yaml
input: {order_id: string}
stages:
  follow:
    mode: program
    goal: Look up the order, and then the units in stock of its product.
    tools:
      get_order: {allow: args.order_id == input.order_id}
      get_stock: {allow: "args.sku in calls.get_order[*].result.sku"}
    output: {units: integer}
    ensure:
      looked_up: input.order_id in calls.get_order[*].args.order_id
      followed: same(calls.get_stock[*].args.sku, calls.get_order[*].result.sku)
      is_real: output.units in calls.get_stock[*].result.units
