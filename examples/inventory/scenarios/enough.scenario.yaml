# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The stock covers the orders.
input: ../input.json
handlers: ../handlers.py

model:
  - program: compare.js
  - say: There is enough, with 42 units in stock and 31 ordered.

expect:
  output: {sku: sku_123, availableUnits: 42, requestedUnits: 31, sufficient: true}
  violations: []
