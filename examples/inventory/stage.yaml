# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: inventory
description: Two lookups and a verdict that must follow from them.
model: gpt-5.6-sol

input:
  sku: string

tools:
  getInventory:
    description: Look up how many units of a SKU are in stock.
    effect: read
    args: {sku: string}
    returns: {sku: string, availableUnits: number}
  getDemand:
    description: Look up how many units of a SKU have been ordered.
    effect: read
    args: {sku: string}
    returns: {sku: string, requestedUnits: number}

stages:
  compare:
    mode: program
    goal: Decide whether the stock is enough for the orders.
    tools:
      getInventory:
        allow: args.sku == input.sku
      getDemand:
        allow: args.sku == input.sku
    output:
      sku: string
      availableUnits: number
      requestedUnits: number
      sufficient: boolean
    ensure:
      right_sku: output.sku == input.sku
      stock_is_real: output.availableUnits == calls.getInventory[0].result.availableUnits
      demand_is_real: output.requestedUnits == calls.getDemand[0].result.requestedUnits
      verdict_follows: output.sufficient == (output.availableUnits >= output.requestedUnits)
    answer:
      mention: (output.availableUnits, output.requestedUnits)
