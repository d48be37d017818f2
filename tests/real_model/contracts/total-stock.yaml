ptc: 1
name: total-stock
include: shop.yaml
input: {skus: list<string>}
stages:
  add_up:
    mode: program
    goal: Add up the units in stock of all the products.
    tools:
      get_stock: {allow: args.sku in input.skus}
    output: {total: integer}
    ensure:
      all_read: same(calls.get_stock[*].args.sku, input.skus)
      adds_up: output.total == sum(calls.get_stock[*].result.units)
