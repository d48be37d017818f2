# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The stock falls short, and an answer without the figures is sent back.
input: {sku: sku_9}
tools:
  getInventory:
    - result: {sku: sku_9, availableUnits: 3}
  getDemand:
    - result: {sku: sku_9, requestedUnits: 10}

model:
  - program: compare.js
  - say: The stock is a little low.
  - say: The stock falls short, with 3 units against 10 ordered.

expect:
  output: {sku: sku_9, availableUnits: 3, requestedUnits: 10, sufficient: false}
  answer: falls short
  violations: [answer-incomplete]
