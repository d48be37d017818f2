input: {skus: [tea, milk]}
tools:
  price:
    - {args: {sku: tea}, result: {cents: 250}}
    - {args: {sku: milk}, result: {cents: 90}}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const prices = await Promise.all(input.skus.map((sku) => tools.price({ sku })));
      text({ cents: prices.reduce((sum, each) => sum + each.cents, 0) });
