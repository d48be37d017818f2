ptc: 1
name: sold-out
include: shop.yaml
input: {skus: list<string>}
stages:
  find:
    mode: program
    goal: List the products that have 0 units in stock.
    tools:
      get_stock: {allow: args.sku in input.skus}
    output: {sold_out: list<string>}
    ensure:
      all_read: same(calls.get_stock[*].args.sku, input.skus)
      is_right: same(output.sold_out, [c.args.sku for c in calls.get_stock if c.result.units == 0])
