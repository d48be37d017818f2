tools:
  list_stock:
    - {args: {cursor: null}, result: {items: [{sku: a, units: 1200}], next: b}}
    - result: {items: [{sku: b, units: 34}], next: null}
model:
  - program: |
      let cursor = null;
      do cursor = (await tools.list_stock({ cursor })).next;
      while (cursor);
      text("{}");
expect:
  answer: 1,234 units are in stock.
  violations: []
