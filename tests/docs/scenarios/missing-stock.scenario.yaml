description: The stock takes three pages, and one wanted SKU is on none.
input: {warehouse: north, wanted: [nail, saw, glue]}
tools:
  list_stock:
    - {args: {cursor: null}, result: {skus: [axe, nail], next: p2}}
    - {args: {cursor: p2}, result: {skus: [rope], next: p3}}
    - {args: {cursor: p3}, result: {skus: [saw], next: null}}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const stocked = new Set();
      let cursor = null;
      do {
        const page = await tools.list_stock({ warehouse: input.warehouse, cursor });
        page.skus.forEach((sku) => stocked.add(sku));
        cursor = page.next;
      } while (cursor);
      text(JSON.stringify({ missing: [...new Set(input.wanted)].filter((sku) => !stocked.has(sku)) }));
  - say: There is no glue.
expect:
  output: {missing: [glue]}
