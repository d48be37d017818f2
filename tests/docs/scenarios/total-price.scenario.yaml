input: {skus: [tea, milk, jam]}
tools:
  price:
    - {args: {sku: tea}, result: {cents: 250}}
    - {args: {sku: milk}, result: {cents: 120}}
    - result: {cents: 310}
model:
  - program: |
      const { input } = await tools.stage_input({});
      let cents = 0;
      for (const sku of input.skus) cents += (await tools.price({ sku })).cents;
      text(JSON.stringify({ cents }));
expect:
  output: {cents: 680}
