ptc: 1
name: one-stock
include: shop.yaml
input: {sku: string}
stages:
  look_up:
    mode: direct
    goal: Find out how many units of the product are in stock.
    tools:
      get_stock: {allow: args.sku == input.sku}
    output: {units: integer}
    ensure:
      looked_up: input.sku in calls.get_stock[*].args.sku
      is_real: output.units in calls.get_stock[*].result.units
