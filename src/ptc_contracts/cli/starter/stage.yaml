# yaml-language-server: $schema=contract.schema.json
ptc: 1
name: low-stock
model: gpt-5.6-terra

input:
  skus: list<string>(1..500)
  minimum: integer(0..)

tools:
  get_stock:
    description: Return the units in stock for one SKU.
    effect: read
    args:
      sku: string
    returns:
      units: integer(0..)

stages:
  survey:
    mode: program
    goal: Find every SKU of the input that has fewer units than the minimum.
    tools:
      get_stock:
        allow: args.sku in input.skus
    output:
      low: list<string>
    # The output is accepted only if these hold against the calls that really ran.
    ensure:
      every_sku_checked: same(calls.get_stock[*].args.sku, unique(input.skus))
      low_is_right: same(output.low, [c.args.sku for c in calls.get_stock if c.result.units < input.minimum])
    # The guard writes the answer from the accepted output, so it cannot say anything else.
    answer:
      template: "{len(output.low)} of {len(unique(input.skus))} SKUs are low: {output.low}."
